"""What commonly goes wrong with counting networks on frames of awkward sizes."""

import numpy as np
import pytest

import bench
from bench.data.scenes import render


@pytest.mark.parametrize("size", [(1023, 767), (17, 9)])
def test_people_in_the_last_row_and_column_count(white, size):
    pixels = np.zeros((size[1], size[0], 3), np.uint8)
    pixels[:6, :4] = pixels[-6:, -4:] = 255
    assert bench.load(f"{white}:White", device="cpu").count(pixels) == pytest.approx(2, abs=1e-4)


def test_an_8k_frame_is_counted_in_tiles_with_everybody_once(white):
    pixels = np.zeros((4320, 7680, 3), np.uint8)
    pixels[2000:2006] = pixels[:, 3000:3004] = 255  # Two bands, which cross every seam.
    model, sizes = bench.load(f"{white}:White", device="cpu"), []
    decode = model.adapter.decode
    model.adapter.decode = lambda output, size: sizes.append(size) or decode(output, size)
    assert model.count(pixels) == pytest.approx(7680 / 4 + 4320 / 6 - 1, rel=1e-5)
    assert np.max(sizes) <= model.adapter.blueprint.preprocessing.tile


def test_a_network_with_global_pooling_is_not_biased_by_the_frames_size():
    image = np.asarray(render(5000, size=(480, 320), crowding=(0.97, 0.5)).image)
    model = bench.load("can", "demo", device="cpu")
    alone = model.count(image)
    assert alone > 10
    assert model.count(np.tile(image, (3, 3, 1))) == pytest.approx(9 * alone, rel=0.1)
