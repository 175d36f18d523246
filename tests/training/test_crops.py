import cv2
import numpy as np
import pytest

import bench
from bench.data.datasets import open_dataset
from bench.training.crops import Crops
from bench.training.recipe import Recipe

RAW = {"mean": (0,), "deviation": (255,)}


@pytest.mark.parametrize(
    ("zoom", "jitter", "crop"), [(1, 0, 48), (2, 0.3, 64), (1, 0, None), (1, 0, 128)]
)
def test_labels_stay_on_their_people(dots, zoom, jitter, crop):
    recipe = Recipe(crop=crop, batch_size=24, near_people=0.5, scale_jitter=jitter)
    samples = open_dataset(dots).splits["train"]
    batch = Crops(samples, recipe, bench.Preprocessing(zoom=zoom, **RAW), seed=0).batch(0)
    checked = 0
    for image, boxes, points in zip(batch.images, batch.boxes, batch.points, strict=True):
        white = (image[0].numpy() > 0.55).astype(np.uint8)
        stats = cv2.connectedComponentsWithStats(white, connectivity=4)[2][1:]
        blocks = np.column_stack([stats[:, :2], stats[:, :2] + stats[:, 2:4]])
        assert len(points) == len(boxes) <= len(blocks)
        for box in boxes.numpy():
            assert np.abs(blocks - box).max(1).min() <= (0.8 if jitter else 0)
            checked += 1
    assert checked > 20


def test_a_batch_depends_on_seed_step_and_rank_alone(dots):
    def images(seed, steps, rank=0):
        crops = Crops(
            open_dataset(dots).splits["train"], Recipe(crop=32), bench.Preprocessing(), seed
        )
        return [crops.batch(step, rank).images for step in steps][-1]

    assert images(0, [0, 1, 2]).equal(images(0, [2]))
    for other in (images(1, [2]), images(0, [1]), images(0, [2], rank=1)):
        assert not other.equal(images(0, [2]))
