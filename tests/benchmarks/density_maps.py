"""True density maps beside a whole-image blur per head, at full resolution: density_maps.py [W H].

The blur's time is extrapolated from 20 heads, evenly spaced by their σ.
"""

import sys
import time

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree

from bench.data.density import true_density
from bench.records.settings import Kernel

if __name__ == "__main__":
    size = tuple(map(int, sys.argv[1:])) or (960, 540)
    for kind in ("fixed", "adaptive"):
        for heads in (100, 10_000):
            points = np.random.default_rng(0).random((heads, 2)) * size
            nearest = KDTree(points).query(points, 4)[0][:, 1:].mean(1)
            sigmas = np.sort(0.3 * nearest) if kind == "adaptive" else np.full(heads, 15)
            began = time.perf_counter()
            for sigma in sigmas[heads // 40 :: heads // 20]:
                spike = np.zeros(size[::-1], np.float32)
                spike[size[1] // 2, size[0] // 2] = 1
                gaussian_filter(spike, sigma, mode="constant")
            blur, ours = (time.perf_counter() - began) / 20 * heads, []
            for _ in range(5):
                began = time.perf_counter()
                true_density(points, size, 1, Kernel(kind=kind))
                ours.append(time.perf_counter() - began)
            own = np.median(ours)
            print(f"{kind}, {heads} heads: {blur:.2f} s against {own:.4f} s, {blur / own:.0f}×")
