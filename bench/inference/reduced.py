"""Lower precisions for a tuned network: which there are, calibration, and 16-bit floats."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from bench.inference.convolution import ONEDNN, Fused

FLOATS = {"bf16": torch.bfloat16, "fp16": torch.float16}


def precisions(device: torch.device) -> list[str]:
    """The precisions that this hardware computes natively, fastest first."""
    if device.type == "cuda":
        return ["fp16", *["bf16"] * torch.cuda.is_bf16_supported(including_emulation=False)]
    if device.type != "cpu" or not ONEDNN:
        return []
    native = {"int8": torch.cpu._is_vnni_supported(), "bf16": torch.cpu._is_avx512_bf16_supported()}
    return [name for name, present in native.items() if present]


def inner_layers(network: nn.Module) -> list[Fused]:
    """The convolutions whose precision may be lowered."""
    return [layer for layer in network.modules() if isinstance(layer, Fused) and not layer.final]


def output_layers(network: nn.Module) -> list[Fused]:
    """The convolutions that stay in float32."""
    return [layer for layer in network.modules() if isinstance(layer, Fused) and layer.final]


def to_floats(network: nn.Module, dtype: torch.dtype) -> None:
    """Compute every convolution but the output layers in a 16-bit type."""
    for fused in inner_layers(network):
        if not fused.beats_16_bits:
            fused.lower(dtype)


class Range:
    """What a convolution was fed during calibration, channel by channel."""

    def __init__(self) -> None:
        self.low = self.high = self._sum = torch.zeros(())
        self.cells = 0

    def observe(self, _: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        """Take in one input, as a forward pre-hook."""
        if inputs[0].numel():
            cells = inputs[0].permute(0, 2, 3, 1).flatten(0, 2)
            self.low, self.high = cells.amin(0).minimum(self.low), cells.amax(0).maximum(self.high)
            self._sum = self._sum + cells.sum(0, dtype=torch.float32)
            self.cells += len(cells)

    @property
    def mean(self) -> Tensor:
        """Over all cells."""
        return self._sum / self.cells


@contextmanager
def calibrating(layers: Iterable[Fused]) -> Iterator[dict[Fused, Range]]:
    """Record these convolutions' inputs while the network runs."""
    ranges = {fused: Range() for fused in layers}
    hooks = [fused.register_forward_pre_hook(seen.observe) for fused, seen in ranges.items()]
    yield ranges
    for hook in hooks:
        hook.remove()


def correct_outputs(exact: dict[Fused, Range], reduced: dict[Fused, Range]) -> None:
    """Shift each output layer's bias, so that its mean on the calibration images is the exact one.

    Rounding leaves a tiny offset in every cell, which a count adds up thousands of times.
    """
    for fused, seen in reduced.items():
        layer = fused.layer
        if seen.cells and exact[fused].cells and layer.bias is not None and layer.groups == 1:
            gap = exact[fused].mean - seen.mean
            layer.bias.data = layer.bias + layer.weight.sum((2, 3)) @ gap
