import csv
from itertools import combinations

import numpy as np
import pytest
from scipy.io import loadmat

from bench.metrics.congestion import congestion, density_cuts, levels_by_count, levels_by_density


def test_area_equals_painted_squares():
    points = np.random.default_rng(0).uniform(0, 500, (40, 2))
    canvas = np.zeros((700, 700), bool)
    for x, y in points.astype(int):
        canvas[y : y + 121, x : x + 121] = True
    assert congestion(points, (500, 500)) == 40 / canvas.sum()


def test_images_without_overlap_share_one_value():
    corner = congestion(np.array([[0.0, 0]]), (900, 900))
    assert corner == congestion(np.array([[100.0, 100], [221, 100], [600, 600]])) == 1 / 121**2
    assert congestion(np.zeros((0, 2))) is None


def test_cuts_give_the_best_of_all_partitions():
    values = np.sort(np.random.default_rng(1).lognormal(-9, 0.5, 25))
    best = min(
        combinations(range(1, 25), 2),
        key=lambda at: sum(part.var() * len(part) for part in np.split(values, at)),
    )
    levels = levels_by_density(list(values), density_cuts(list(values)))
    assert [m.sum() for m in levels.values()] == [len(part) for part in np.split(values, best)]


@pytest.mark.parametrize(
    ("values", "names"),
    [([None], ["empty"]), ([1e-4, 1e-4], ["low"]), ([1e-4, 2e-4, None], ["low", "high", "empty"])],
)
def test_few_distinct_values_give_fewer_levels(values, names):
    assert list(levels_by_density(values, density_cuts(values))) == names


def test_levels_by_count_overlap():
    counts = np.array([8, 0, 1, 2, 4, 5])
    levels = {name: list(counts[m]) for name, m in levels_by_count(counts, 0.4).items()}
    assert levels == {"low": [0, 1, 2, 4, 5], "medium": [8, 4, 5], "high": [8]}
    assert levels_by_count([0, 0]) == {}


def test_shanghaitech_b(shared_data):
    with (shared_data / "mcnn/part_B_test_counts.csv").open() as file:
        rows = list(csv.DictReader(file))
    folder = next((shared_data / "shanghaitech/part_B_final/test_data").glob("ground*"))
    heads = {
        path.stem[3:]: loadmat(path)["image_info"][0, 0][0, 0]["location"]
        for path in folder.glob("*.mat")
    }
    assert congestion(heads["IMG_1"], (1024, 768)) == pytest.approx(1.06610e-4, rel=1e-5)
    points = [heads[row["image"].split("/")[-1].removesuffix(".jpg")] for row in rows]
    truth = np.array([len(p) for p in points])
    errors = np.abs([float(row["count"]) for row in rows] - truth)
    values = [congestion(p, (1024, 768)) for p in points]
    levels = levels_by_density(values, density_cuts(values)).values()
    assert [m.sum() for m in levels] == [193, 102, 21]
    assert [errors[m].mean() for m in levels] == pytest.approx([14.96, 28.38, 103.92], abs=0.005)
    assert [m.sum() for m in levels_by_count(truth).values()] == [211, 90, 51]
