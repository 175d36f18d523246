import subprocess
import sys
import tomllib
from pathlib import Path

import pytest


def test_the_version_is_the_projects(cli):
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
    done = cli("--version")
    assert (done.returncode, done.stdout) == (0, f"bench {project['project']['version']}\n")


@pytest.mark.parametrize("flag", ["--help", "--version"])
def test_no_heavy_library_is_loaded_for(flag):
    command = [sys.executable, "-X", "importtime", "-m", "bench", flag]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in loaded and not loaded & {"torch", "numpy", "pydantic"}
