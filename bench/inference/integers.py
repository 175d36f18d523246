"""Convolution in 8-bit integers, as a pass over a tuned and calibrated network."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from numba import prange
from torch import Tensor, nn

from bench.inference.activations import LINEAR, RELU
from bench.inference.convolution import Fused
from bench.inference.lanes import follow_torch_threads, inline, kernel
from bench.inference.reduced import Range, to_floats

_OWN_RANGE = 0.5
"""How far a channel's step follows its own range and not the widest one's. The rest is room for
what the calibration images did not show."""
_NARROWEST = 1 / 64


class Grid(NamedTuple):
    """The 256 levels of a convolution's input."""

    steps: Tensor
    """One for each channel."""
    zero: int

    @classmethod
    def over(cls, seen: Range) -> "Grid":
        """The levels that cover what was seen."""
        low, high = float(seen.low.min()), max(float(seen.high.max()), 1e-6)
        widest = (high - low) / 255
        zero = round(-low / widest)
        needed = torch.maximum(seen.high / max(255 - zero, 1), -seen.low / max(zero, 1)) / widest
        return cls(widest * needed.float().clamp(_NARROWEST, 1) ** _OWN_RANGE, zero)

    def levels(self, features: Tensor, slope: float = 1.0) -> Tensor:
        """The nearest levels, after a leaky ReLU, in one pass where torch would take five."""
        follow_torch_threads()
        source = features.permute(0, 2, 3, 1).to(torch.bfloat16).contiguous()
        levels = torch.empty(source.shape, dtype=torch.uint8)
        bits, flat = (t.flatten(0, 2).numpy() for t in (source.view(torch.uint16), levels))
        zero = np.float32(self.zero + 0.5)
        _round_cells(bits, (1 / self.steps).numpy(), np.float32(slope), zero, flat)
        return levels.permute(0, 3, 1, 2)


@kernel
def _round_cells(bits: Any, inverses: Any, slope: Any, zero: Any, levels: Any) -> None:
    for cell in prange(len(bits)):
        for c in range(len(inverses)):
            value = np.uint32(np.uint32(bits[cell, c]) << 16).view(np.float32) * inverses[c]
            level = max(value, value * slope) + zero
            levels[cell, c] = np.uint8(min(max(level, np.float32(0)), np.float32(255)))


def rounded(kernels: Tensor) -> Tensor:
    """Kernels within ±127 as 8-bit integers, keeping the sum of each one's taps to within ½.

    Neighbouring inputs are alike, so the taps' errors add up, and a count then adds up the cells'.
    """
    follow_torch_threads()
    levels = torch.empty(kernels.shape, dtype=torch.int8)
    _round_taps(*(t.flatten(0, 1).flatten(1).numpy() for t in (kernels.contiguous(), levels)))
    return levels


@kernel
def _round_taps(kernels: Any, levels: Any) -> None:
    for row in prange(len(kernels)):
        _round_kernel(kernels[row], levels[row])


@inline
def _round_kernel(taps: Any, levels: Any) -> None:
    lost = 0.0
    for tap in range(len(taps)):
        levels[tap] = np.rint(taps[tap])
        lost += taps[tap] - levels[tap]
    # The taps that were closest to going the other way make up the difference.
    way = 1 if lost > 0 else -1
    for _ in range(round(abs(lost))):
        best = 0
        for tap in range(len(taps)):
            if way * (taps[tap] - levels[tap]) > way * (taps[best] - levels[best]):
                best = tap
        levels[best] += way


def to_integers(network: nn.Module, ranges: dict[Fused, Range], floats: torch.dtype) -> None:
    """Compute the wide convolutions in 8 bits, and pass `floats` between the other operations."""
    grids = {
        fused: Grid.over(seen)
        for fused, seen in ranges.items()
        if seen.cells and fused.layer.in_channels >= 16 and fused.layer.groups == 1
        if not fused.final
    }
    computations = {}
    for fused, grid in grids.items():
        # A result that only other integer convolutions read is passed on in 8 bits.
        stays = fused.consumers and grids.keys() >= set(fused.consumers)
        onward = grids[fused.consumers[0]] if stays else None
        computations[fused] = _Convolution(fused, grid, ranges[fused].mean, onward, floats)
    to_floats(network, floats)
    for fused, compute in computations.items():
        fused.compute = compute


class _Convolution:
    """One chain in integers. The channels' steps are folded into the kernels on both sides."""

    def __init__(
        self, fused: Fused, grid: Grid, mean: Tensor, onward: Grid | None, floats: torch.dtype
    ) -> None:
        layer, activation = fused.layer, fused.activation
        self._fused, self._grid, self._onward = fused, grid, onward
        weights = layer.weight * grid.steps[:, None, None]
        steps = weights.abs().amax((1, 2, 3)).clamp_min(1e-20) / 127
        weights /= steps[:, None, None, None]
        levels = rounded(weights.clamp_(-127, 127))
        # Rounding the kernels shifts each channel's mean, and a density map sums any shift.
        lost = (weights - levels).sum((2, 3)) @ (mean / grid.steps) * steps
        bias = lost + (0 if layer.bias is None else layer.bias)
        self._output: tuple[float, int, torch.dtype | None] = (1.0, 0, floats)
        if onward and activation in (LINEAR, RELU):
            steps, bias = steps / onward.steps, bias / onward.steps
            self._output, self._onward = (1.0, onward.zero, None), None
        # PyTorch's integer convolution fuses no leaky ReLU, so that is applied to its floats.
        leaks = activation.name == "leaky_relu"
        self._during, self._after = (LINEAR, activation) if leaks else (activation, LINEAR)
        self._levels, self._steps, self._bias = levels, steps, bias
        self._zeros = torch.zeros(len(steps), dtype=torch.long)
        self._geometry = (layer.stride, layer.padding, layer.dilation, 1)
        self._kernels = lru_cache(maxsize=2)(self._pack)

    def _pack(self, size: torch.Size, images: int) -> Tensor:
        packed: Tensor = torch.ops.onednn.qconv_prepack(
            self._levels, self._steps, 1.0, self._grid.zero, *self._geometry, [images, *size]
        )
        return packed

    def __call__(self, features: Tensor, shortcut: Tensor | None) -> Tensor:
        fused = self._fused
        if not len(features):
            return fused.direct(features.to(fused.layer.weight.dtype), shortcut)
        if features.dtype != torch.uint8:
            features = self._grid.levels(features)
        kernels = self._kernels(features.shape[1:], min(len(features), 64))
        inputs = (features, 1.0, self._grid.zero, kernels, self._steps, self._zeros)
        settings = (self._bias, *self._geometry, *self._output)
        convolve = torch.ops.onednn.qconv_pointwise
        if shortcut is None:
            result = fused.pooled(convolve(*inputs, *settings, *self._during, ""))
            if self._onward:
                return self._onward.levels(result, self._after.slope or 0)
            return self._after.apply_(result)
        if not fused.absorbs(features, shortcut):
            return fused.joined(convolve(*inputs, *settings, *LINEAR, ""), shortcut)
        # oneDNN adds into this tensor, and the network may still need the shortcut.
        total = shortcut.to(self._output[2], memory_format=torch.channels_last, copy=True)
        torch.ops.onednn.qconv2d_pointwise.binary(
            *inputs, total, *settings, 1.0, 0, "sum", None, *self._during, ""
        )
        return total
