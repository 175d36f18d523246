import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import maximum_filter

from bench.data.masks import CLASSES, MaskFile
from bench.data.sample import Sample
from bench.errors import BenchError
from bench.records.prediction import Prediction
from bench.records.settings import Scoring
from bench.scoring.masking import ValidMap, mask_prediction, truth_segmenter, valid_weights

SIZE = (160, 40)
ROAD, BUILDING = CLASSES.index("road"), CLASSES.index("building")
# The wall stands at x = 80. Pooling over 7 cells of 8 pixels carries the road on to x = 104.
ON_ROAD, BESIDE_WALL, PAST_THE_POOL, ON_ROOF = 20, 103, 104, 150


def street(stride):
    classes = np.full((40 // stride, 160 // stride), BUILDING)
    classes[:, : 80 // stride] = ROAD
    return Prediction(class_map=classes, stride=(stride, stride))


def crowd(stride):
    density = np.zeros((-(-40 // stride), 160 // stride))
    for x, people in ((ON_ROAD, 1), (BESIDE_WALL, 2), (PAST_THE_POOL, 4), (ON_ROOF, 8)):
        density[0, x // stride] += people
    return Prediction(density=density, stride=(stride, stride))


@pytest.mark.parametrize("class_stride", [1, 4, 8])
@pytest.mark.parametrize("density_stride", [1, 4, 8])
def test_the_roof_is_cleared_and_the_wall_is_not(density_stride, class_stride):
    counter, segmenter = crowd(density_stride), street(class_stride)
    masked = mask_prediction(counter, segmenter, SIZE, Scoring())
    assert masked.count == 1 + 2
    assert (masked.density.shape, masked.stride) == (counter.density.shape, counter.stride)
    assert mask_prediction(counter, segmenter, SIZE, Scoring(pool_kernel=1)).count == 1


def test_a_coarse_cell_keeps_its_valid_share():
    assert mask_prediction(crowd(16), street(1), SIZE, Scoring()).count == 1 + (2 + 4) / 2


def test_boxes_and_points_are_kept_by_their_centres():
    xs = np.array([ON_ROAD, BESIDE_WALL, PAST_THE_POOL, ON_ROOF, -5])
    points = np.column_stack([xs, [20] * 5])
    boxes = Prediction(boxes=np.hstack([points - 30, points + 30]), scores=[0.9, 0.6, 1, 1, 0.1])
    masked = mask_prediction(boxes, street(1), SIZE, Scoring())
    assert (masked.count, masked.scores.tolist()) == (2, pytest.approx([0.9, 0.6, 0.1]))
    masked = mask_prediction(Prediction(points=points), street(8), SIZE, Scoring())
    assert masked.points[:, 0].tolist() == [ON_ROAD, BESIDE_WALL, -5]


def test_weights_between_zero_and_one():
    settings = Scoring(valid={"building": 0.25})
    assert valid_weights(settings).tolist() == [0.25, 0, 0, 1, 0, 1, 1]
    assert mask_prediction(crowd(8), street(8), SIZE, settings).count == 3 + 12 / 4
    with pytest.raises(BenchError, match=r"rood.*road"):
        valid_weights(Scoring(valid={"rood": 1}))


def test_a_model_masked_by_itself_is_no_longer_a_segmenter():
    both = Prediction(density=crowd(8).density, class_map=street(8).class_map, stride=(8, 8))
    masked = mask_prediction(both, both, SIZE, Scoring())
    assert (masked.count, masked.class_map) == (3, None)


def test_unlabelled_pixels_remove_nobody(tmp_path):
    classes = street(1).class_map.copy()
    classes[:, 144:] = 255
    Image.fromarray(classes).save(tmp_path / "mask.png")
    oracle = truth_segmenter(Sample("a", mask=MaskFile(tmp_path / "mask.png")))
    assert mask_prediction(crowd(8), oracle, SIZE, Scoring()).count == 1 + 2 + 8


@pytest.mark.parametrize("kernel", [1, 2, 7, 31])
def test_pooling_equals_scipy(kernel):
    weights = np.random.default_rng(0).random((9, 14), np.float32)
    expected = maximum_filter(weights, kernel, mode="constant")
    assert np.array_equal(ValidMap(weights, (112, 72)).pooled(kernel).weights, expected)


def test_what_cannot_mask_or_be_masked_is_refused():
    with pytest.raises(BenchError, match="cannot be masked"):
        mask_prediction(Prediction(count=3), street(8), SIZE, Scoring())
    with pytest.raises(BenchError, match="no class map"):
        mask_prediction(crowd(8), crowd(8), SIZE, Scoring())
