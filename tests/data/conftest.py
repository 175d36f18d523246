import json

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from bench.data.datasets import open_dataset


class Folder:
    """Writes small datasets. Every image has pixels of its own."""

    def __init__(self, root):
        self.root, self._random = root, np.random.default_rng(0)

    def path(self, name):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def pixels(self, name, pixels, **options):
        Image.fromarray(pixels).save(path := self.path(name), **options)
        return path

    def image(self, name, size=(64, 48), orientation=1):
        exif = Image.Exif()
        exif[0x0112] = orientation
        pixels = self._random.integers(0, 256, (size[1], size[0], 3), np.uint8)
        return self.pixels(name, pixels, exif=exif)

    def text(self, name, text):
        (path := self.path(name)).write_bytes(text.encode())
        return path

    def json(self, name, content):
        return self.text(name, json.dumps(content))

    def mat(self, name, **arrays):
        savemat(path := self.path(name), arrays)
        return path

    def coco(self, name, boxes, size=(64, 48)):
        """`boxes` maps each file name to its people's x, y, width, height."""
        images = [
            {"id": id, "file_name": file, "width": size[0], "height": size[1]}
            for id, file in enumerate(boxes)
        ]
        annotations = [
            {"image_id": id, "category_id": 1, "bbox": box}
            for id, own in enumerate(boxes.values())
            for box in own
        ]
        categories = [{"id": 1, "name": "person"}]
        return self.json(
            name, {"images": images, "annotations": annotations, "categories": categories}
        )

    def read(self, name=".", **options):
        """Every sample by id."""
        dataset = open_dataset(self.root / name, **options)
        return {sample.id: sample for split in dataset.splits.values() for sample in split}

    def counts(self, name=".", **options):
        return {id: sample.count for id, sample in self.read(name, **options).items()}


@pytest.fixture
def folder(tmp_path_factory):
    # Not `tmp_path`, whose name would read as a test split.
    return Folder(tmp_path_factory.mktemp("survey"))
