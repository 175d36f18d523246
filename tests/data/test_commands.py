import json
import shutil

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

from bench.data.datasets import open_dataset
from bench.data.writers import convert
from bench.errors import BenchError

BOXES = {"=a.jpg": [[8, 12, 16, 24], [1.5, 2.25, 3, 4]], "deep/b é.png": []}


@pytest.fixture
def boxes(folder):
    for split in ("train", "test"):
        for name in BOXES:
            folder.image(f"in/{split}/{name}")
        path = folder.coco(f"in/annotations/{split}.json", BOXES)
        content = json.loads(path.read_text())
        content["categories"].append({"id": 2, "name": "DontCare"})
        content["annotations"].append({"image_id": 0, "category_id": 2, "bbox": [0, 0, 6, 8]})
        path.write_text(json.dumps(content))
    return folder.root / "in"


def assert_same(before, after):
    assert list(before) == list(after)
    for one, other in zip(before.values(), after.values(), strict=True):
        assert (one.count, one.counted.count) == (other.count, other.counted.count)
        assert (one.image and one.image.sha256) == (other.image and other.image.sha256)
        for rows, same in ((one.points, other.points), (one.boxes, other.boxes)):
            assert same is None if rows is None else np.allclose(rows, same, atol=1e-4)


@pytest.mark.parametrize("format", ["coco", "yolo", "csv"])
def test_boxes_survive_a_round_trip(folder, boxes, format):
    convert(open_dataset(boxes), format, folder.root / "out")
    assert open_dataset(folder.root / "out").format == format
    assert_same(folder.read("in"), folder.read("out"))


@pytest.mark.parametrize(
    ("format", "rows"),
    [
        ("coco", "image,x,y\n=a.jpg,1.5,-2\nb.jpg,,"),
        ("csv", "image,x,y\n=a.jpg,1.234,-2\nb.jpg,,"),
        ("csv", "image,count\n=a.jpg,1.234000\nb.jpg,0"),
    ],
)
def test_points_and_counts_survive_without_images(folder, format, rows):
    convert(open_dataset(folder.text("in/labels.csv", rows)), format, folder.root / "out")
    assert_same(folder.read("in"), folder.read("out"))
    assert all("\n=" not in file.read_text() for file in folder.root.glob("out/*.csv"))


def test_pycocotools_reads_what_is_written(folder, boxes):
    convert(open_dataset(boxes), "coco", folder.root / "out")
    coco = COCO(folder.root / "out/annotations/test.json")
    people = coco.loadAnns(coco.getAnnIds(catIds=coco.getCatIds(catNms=["person"])))
    assert [annotation["bbox"] for annotation in people] == BOXES["=a.jpg"]


def test_points_become_yolo_boxes_only_on_request_and_tiles_become_files(folder):
    folder.image("in/a.jpg", (128, 48))
    folder.mat("in/a_ann.mat", annPoints=[[100, 20]])
    dataset = open_dataset(folder.text("tiled.yaml", "path: in\ntile: 64"))
    with pytest.raises(BenchError, match="--box-size"):
        convert(dataset, "yolo", folder.root / "out")
    assert sorted(path.name for path in folder.root.iterdir()) == ["in", "tiled.yaml"]
    convert(dataset, "yolo", folder.root / "out", box_size=8)
    right = folder.read("out")["train/a_r0c1.png"]
    assert np.allclose(right.boxes, [[32, 16, 40, 24]])
    assert np.array_equal(right.image.read(), dataset.splits["all"][1].image.read())


def test_names_from_a_label_file_stay_inside_the_output(folder):
    folder.image("in/a.jpg")
    folder.coco("in/labels.json", {"../../../a.jpg": []})
    convert(open_dataset(folder.root / "in"), "coco", folder.root / "out")
    assert (folder.root / "out/images/all/a.jpg").is_file()


def test_convert_command_never_overwrites(cli, boxes, tmp_path):
    assert cli("data", "convert", boxes, "--to", "csv", "--out", "new").returncode == 0
    assert (tmp_path / "new/labels.csv").is_file()
    again = cli("data", "convert", boxes, "--to", "coco", "--out", "new")
    assert again.returncode == 2 and "already exists" in again.stderr


def test_check_warns_of_a_leak_and_exits_0(cli, boxes, tmp_path):
    shutil.copy(boxes / "train/=a.jpg", boxes / "test/=a.jpg")
    done = cli("data", "check", boxes, "--json")
    found = json.loads(done.stdout)
    assert done.returncode == 0 and "identical" in found["warnings"][0]
    test = found["splits"]["test"]
    assert (test["images"], test["people"], test["ignored_people"]) == (2, 2, 1)
    with Image.open(tmp_path / found["contact_sheet"]) as sheet:
        assert sheet.width > 64


def test_the_contact_sheet_replaces_itself_but_no_image_of_the_dataset(cli, boxes):
    image = boxes / "test/=a.jpg"
    before = image.read_bytes()
    done = cli("data", "check", boxes, "--sheet", image)
    assert done.returncode == 2 and "is a picture of this dataset" in done.stderr
    assert image.read_bytes() == before
    assert [cli("data", "check", boxes).returncode for _ in range(2)] == [0, 0]


def test_check_lists_every_problem_and_exits_2(cli, boxes):
    (boxes / "train/deep/b é.png").unlink()
    for split in ("train", "test"):
        image = boxes / split / "=a.jpg"
        image.write_bytes(image.read_bytes()[:-300])
    done = cli("data", "check", boxes)
    assert done.returncode == 2 and done.stdout.count("error: ") == 3
