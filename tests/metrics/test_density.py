import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from bench.data.density import true_density
from bench.records.settings import Kernel

ADAPTIVE = Kernel(kind="adaptive")


def blur_per_head(points, size, sigmas):
    total = np.zeros(size[::-1])
    for (x, y), sigma in zip(points, sigmas, strict=True):
        one = np.zeros(size[::-1])
        one[int(np.clip(y, 0, size[1] - 1)), int(np.clip(x, 0, size[0] - 1))] = 1
        one = gaussian_filter(one, sigma, mode="constant")
        total += one / one.sum()
    return total


@pytest.mark.parametrize(("kernel", "heads"), [(Kernel(), 20), (ADAPTIVE, 20), (ADAPTIVE, 300)])
def test_equals_a_blur_per_head_summed_into_cells(kernel, heads):
    size = (150, 67)
    points = np.random.default_rng(0).uniform(-5, np.add(size, 5), (heads, 2))
    distances = np.sort(np.linalg.norm(points[:, None] - points, axis=2))
    sigmas = 0.3 * distances[:, 1:4].mean(1) if kernel is ADAPTIVE else [15] * heads
    expected = blur_per_head(points, size, sigmas)
    assert true_density(points, size, 1, kernel) == pytest.approx(expected, abs=1e-6)
    cells = np.pad(expected, ((0, 5), (0, 2))).reshape(9, 8, 19, 8).sum((1, 3))
    assert true_density(points, size, 8, kernel) == pytest.approx(cells, abs=1e-5)
    halves = expected.repeat(2, 1).reshape(67, 60, 5).sum(2) / 2
    assert true_density(points, size, (2.5, 1), kernel) == pytest.approx(halves, abs=1e-5)


@given(
    st.lists(st.tuples(*[st.sampled_from([-40.0, 0, 0.5, 8, 16.9, 500, 1022.9, 2e3])] * 2)),
    st.sampled_from([(1, 1), (17, 9), (1023, 767)]),
    st.sampled_from([3, 8, 7.3, 32]),
    st.sampled_from([Kernel(), Kernel(sigma=0.01), ADAPTIVE]),
)
def test_every_head_keeps_its_mass(points, size, stride, kernel):
    density = true_density(np.array(points).reshape(-1, 2), size, stride, kernel)
    assert density.shape == (math.ceil(size[1] / stride), math.ceil(size[0] / stride))
    assert density.dtype == np.float32
    assert density.min() >= 0
    assert density.sum() == pytest.approx(len(points), rel=1e-5)


@pytest.mark.parametrize("heads", [0, 1, 2, 3])
def test_adaptive_kernel_with_few_heads(heads):
    points = np.array([[5.0, 5], [30, 20], [60, 40]])[:heads]
    assert true_density(points, (64, 48), 1, ADAPTIVE).sum() == pytest.approx(heads, abs=1e-5)
