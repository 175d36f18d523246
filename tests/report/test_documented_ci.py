import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

PAGE = (Path(__file__).parents[2] / "docs" / "gate.md").read_text(encoding="utf-8")
GITHUB, GITLAB = re.findall(r"```yaml\n(.*?)```", PAGE, re.S)


@pytest.mark.skipif(not shutil.which("actionlint"), reason="no `actionlint` on PATH")
def test_the_workflow_passes_actionlint():
    done = subprocess.run(["actionlint", "-"], input=GITHUB, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_the_gitlab_job_compares_and_leaves_its_artifacts(runs, cli, tmp_path):
    job = yaml.safe_load(GITLAB)["counting-gate"]
    shutil.copy(
        runs.save(runs.build(), tmp_path / "candidate") / "results.json", tmp_path / "baseline.json"
    )
    assert cli(*job["script"][-1].split()[1:]).returncode == 0
    assert (tmp_path / job["artifacts"]["reports"]["junit"]).is_file()
    assert (tmp_path / job["artifacts"]["paths"][0]).is_file()
