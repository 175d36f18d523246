"""One box may flip; more, or a drop that no flip explains, may not."""

import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.records.results import Results
from bench.report.gate import compare
from bench.report.tolerances import load_tolerances

PERFECT = {"yolov3": 0.0}


def failed(old, new, **options):
    outcome = compare(Results.model_validate(old), Results.model_validate(new), **options)
    return {check.metric for check in outcome.failures}


def moved(runs, noise, steps, sizes=(4, 3, 2)):
    def change(name, counts, members):
        for image, step in steps.items():
            counts[image] += step

    return runs.build(noise, sizes), runs.build(noise, sizes, change)


@given(image=st.integers(0, 8), step=st.sampled_from([-1, 1]), noise=st.sampled_from([0, 0.1, 0.4]))
def test_any_one_box_may_appear_or_vanish(runs, image, step, noise):
    assert not failed(*moved(runs, {"yolov3": noise}, {image: step}))


@pytest.mark.parametrize("steps", [{0: -2}, {0: -1, 1: -1}, {7: 1, 8: 1}])
def test_two_boxes_in_a_level_fail(runs, steps):
    assert "mae" in failed(*moved(runs, PERFECT, steps))


def test_the_room_is_configurable(runs):
    def boxes(number):
        return load_tolerances().model_copy(update={"borderline_boxes": number})

    assert {"mae", "recall"} <= failed(*moved(runs, PERFECT, {0: -1}), tolerances=boxes(0))
    assert not failed(*moved(runs, PERFECT, {0: -2}), tolerances=boxes(2))


def test_a_density_model_has_no_such_room(runs):
    assert "mae" in failed(*moved(runs, {"can": 0.001}, {0: -1}))


def test_no_room_for_errors_unless_a_count_moved(runs):
    old, new = moved(runs, PERFECT, {})
    new["models"]["yolov3"]["congestion"]["density"]["high"]["mae"] = 0.2
    assert failed(old, new) == {"mae"}


def average_precision(hits, people):
    """COCO's 101-point AP of boxes in order of score, by brute force."""
    found = np.cumsum(hits)
    precision, recall = found / np.arange(1, len(hits) + 1), found / people
    return np.mean([precision[recall >= r].max(initial=0) for r in np.linspace(0, 1, 101)])


@given(seed=st.integers(0, 999), quality=st.sampled_from([0.6, 0.9, 1]), rank=st.floats(0, 0.99))
def test_any_one_hit_may_turn_false(runs, seed, quality, rank):
    old = runs.build(PERFECT, (2, 1, 1 + seed % 9))
    new, people = copy.deepcopy(old), int(old["data"]["people"])
    hits = np.random.default_rng(seed).random(people) < quality
    for run in (old, new):
        share = hits.sum() / people
        scores = {"precision": share, "recall": share, "ap50": average_precision(hits, people)}
        run["models"]["yolov3"]["metrics"] |= scores
        hits[np.flatnonzero(hits)[int(rank**4 * hits.sum())]] = False
    assert not failed(old, new)


@pytest.mark.parametrize("steps", [{}, {0: -1, 30: -1, 40: 1}])
def test_a_drop_in_ap_that_no_single_flip_explains_fails(runs, steps):
    old, new = moved(runs, PERFECT, steps, (24, 12, 12))
    new["models"]["yolov3"]["metrics"]["ap50"] -= 0.006
    assert "ap50" in failed(old, new)


@pytest.mark.parametrize(
    ("boxes", "precision", "fails"), [(1, 1, False), (5, 0, False), (5, 1, True)]
)
def test_precision_may_become_undefined_with_the_last_box(runs, boxes, precision, fails):
    old, new = moved(runs, PERFECT, {})
    for run, count, value in ((old, boxes, precision), (new, 0, None)):
        run["models"]["yolov3"]["counts"][-2:] = [count, 0]
        run["models"]["yolov3"]["congestion"]["density"]["high"]["precision"] = value
    assert failed(old, new) == ({"precision"} if fails else set())
