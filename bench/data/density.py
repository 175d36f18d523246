"""True density maps, in which every person keeps a mass of exactly 1."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.records.settings import Kernel

TRUNCATE = 4.0
"""A kernel ends this many σ from its centre."""
_CHUNK = 256
_NARROWEST = 1e-3

Points = NDArray[np.floating[Any]]


def true_density(
    points: Points,
    size: tuple[int, int],
    stride: float | tuple[float, float] = 1,
    kernel: Kernel = Kernel(),  # noqa: B008 (frozen)
) -> NDArray[np.float32]:
    """People per cell, for N×2 points in an image of `size` (width, height).

    Each person is a Gaussian around pixel (⌊x⌋, ⌊y⌋), rescaled to a mass of 1 within the frame.
    A cell holds the sum of the pixels that it covers; the last ones may overhang the edge.
    """
    across, down = stride if isinstance(stride, tuple) else (stride, stride)
    x_edges, y_edges = cell_edges(size[0], across), cell_edges(size[1], down)
    density = np.zeros((len(y_edges) - 1, len(x_edges) - 1), np.float32)
    pixels = head_pixels(points, size)
    sigmas = kernel_sigmas(points, kernel)
    # The Gaussian is separable, so a group of people is one matrix product. Taken to and fro
    # along bands of rows, each group touches only a patch of the map.
    band = pixels[:, 1] // math.sqrt(size[0] * size[1] * _CHUNK / max(len(pixels), 1))
    order = np.lexsort((np.where(band % 2, -pixels[:, 0], pixels[:, 0]), band))
    for start in range(0, len(order), _CHUNK):
        group = order[start : start + _CHUNK]
        own = sigmas[:1] if kernel.kind == "fixed" else sigmas[group]
        cumulative = _cumulative_profiles(own, max(size))
        rows, vertical = _cell_masses(pixels[group, 1], cumulative, y_edges)
        columns, horizontal = _cell_masses(pixels[group, 0], cumulative, x_edges)
        density[rows, columns] += vertical.T @ horizontal
    return density


def cell_edges(length: int, stride: float) -> NDArray[np.float64]:
    """Where the cells along one side begin and end, in pixels; the last one ends at the frame."""
    # Rounded, so that a stride given as length / cells gives back that many cells.
    cells = max(1, math.ceil(round(length / stride, 6)))
    edges = np.arange(cells + 1, dtype=np.float64) * stride
    edges[-1] = length
    return edges


def head_pixels(points: Points, size: tuple[int, int] | None) -> NDArray[np.int64]:
    """The pixel that each point lies on; those out of the frame are clamped to its edge."""
    pixels = np.floor(np.asarray(points, np.float64).reshape(-1, 2))
    if size is not None:
        pixels = np.minimum(np.maximum(pixels, 0), (size[0] - 1, size[1] - 1))
    return pixels.astype(np.int64)


def kernel_sigmas(points: Points, kernel: Kernel) -> NDArray[np.float64]:
    """Each person's σ. The adaptive kernel uses as many neighbours as there are, up to its own."""
    if kernel.kind == "fixed" or len(points) < 2:
        return np.full(len(points), kernel.sigma)
    from scipy.spatial import KDTree

    distances, _ = KDTree(points).query(points, min(kernel.neighbours + 1, len(points)))
    return np.asarray(kernel.beta * distances[:, 1:].mean(axis=1), np.float64)


def _cumulative_profiles(sigmas: NDArray[np.float64], longest: int) -> NDArray[np.float64]:
    """For each σ, the mass up to each pixel edge of a window centred on the person's pixel."""
    radii = np.floor(TRUNCATE * sigmas + 0.5)[:, None]
    reach = int(min(radii.max(), longest))
    offsets = np.arange(-reach, reach + 1)
    spread = np.minimum(np.abs(offsets), radii) / np.maximum(sigmas, _NARROWEST)[:, None]
    cumulative = np.zeros((len(sigmas), len(offsets) + 1))
    np.cumsum(np.exp(-0.5 * spread**2) * (np.abs(offsets) <= radii), axis=1, out=cumulative[:, 1:])
    return cumulative


def _cell_masses(
    centres: NDArray[np.int64], cumulative: NDArray[np.float64], edges: NDArray[np.float64]
) -> tuple[slice, NDArray[np.float32]]:
    """The cells that these people touch along one side, and each person's share in each."""
    window = cumulative.shape[1] - 1
    starts = centres - window // 2
    first = max(int(edges.searchsorted(starts.min(), "right")) - 1, 0)
    last = min(int(edges.searchsorted(starts.max() + window)), len(edges) - 1)
    touched = edges[first : last + 1]
    whole = touched.astype(np.int64)
    own_row = np.arange(len(cumulative))[:, None] * (window + 1)

    def mass_before(pixel_edges: NDArray[np.int64]) -> NDArray[np.float64]:
        places: NDArray[np.int64] = (pixel_edges - starts[:, None]).clip(0, window)
        return np.asarray(cumulative.take(places + own_row))

    before = mass_before(whole)
    if (touched != whole).any():
        before += (mass_before(whole + 1) - before) * (touched - whole)
    masses = (before[:, 1:] - before[:, :-1]) / (before[:, -1:] - before[:, :1])
    return slice(first, last), masses.astype(np.float32)
