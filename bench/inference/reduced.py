"""Lower precisions, as passes over a tuned network: 16-bit floats, and 8-bit integers."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache, partial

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
        if fused.beats_16_bits:
            continue
        fused.to(dtype)
        fused.forget_kernels()
        fused.compute = partial(_in_type, fused, dtype)


def _in_type(fused: Fused, dtype: torch.dtype, features: Tensor) -> Tensor:
    return fused.direct(features.to(dtype))


@dataclass
class Range:
    """What a convolution was fed during calibration."""

    low: float = 0.0
    high: float = 1e-6
    means: list[Tensor] = field(default_factory=list)

    def observe(self, _: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        """Take in one input, as a forward pre-hook."""
        if inputs[0].numel():
            low, high = inputs[0].permute(0, 2, 3, 1).aminmax()
            self.low, self.high = min(self.low, float(low)), max(self.high, float(high))
            self.means.append(inputs[0].mean((0, 2, 3), dtype=torch.float32))

    @property
    def grid(self) -> tuple[float, int]:
        """The step between the 256 levels, and the level that stands for zero."""
        step = (self.high - self.low) / 255
        return step, round(-self.low / step)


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
        if seen.means and exact[fused].means and layer.bias is not None and layer.groups == 1:
            gap = torch.stack(exact[fused].means).mean(0) - torch.stack(seen.means).mean(0)
            layer.bias.data = layer.bias + layer.weight.sum((2, 3)) @ gap


def to_integers(network: nn.Module, ranges: dict[Fused, Range], floats: torch.dtype) -> None:
    """Compute the wide convolutions in 8 bits, and pass `floats` between the other operations."""
    wide = {
        fused: seen
        for fused, seen in ranges.items()
        if seen.means and fused.layer.in_channels >= 16 and fused.layer.groups == 1
        if not fused.final
    }
    computations = {}
    for fused, seen in wide.items():
        # A result that only other integer convolutions read never leaves 8 bits.
        stays = fused.consumers and not fused.slope and wide.keys() >= set(fused.consumers)
        computations[fused] = _integer(fused, seen, wide[fused.consumers[0]] if stays else floats)
    to_floats(network, floats)
    for fused, compute in computations.items():
        fused.compute = compute


def _integer(fused: Fused, seen: Range, output: Range | torch.dtype) -> Callable[[Tensor], Tensor]:
    from bench.inference.transforms import quantised

    layer = fused.layer
    steps = layer.weight.abs().amax((1, 2, 3)).clamp_min(1e-12) / 127
    levels = (layer.weight / steps[:, None, None, None]).round()
    # Rounding the kernels shifts each channel's mean, and a density map sums any shift.
    lost = (layer.weight - levels * steps[:, None, None, None]).sum((2, 3))
    bias = lost @ torch.stack(seen.means).mean(0) + (0 if layer.bias is None else layer.bias)
    kernels, zeros = levels.to(torch.int8).contiguous(), torch.zeros(len(steps), dtype=torch.long)
    geometry = (layer.stride, layer.padding, layer.dilation, 1)
    target = (*output.grid, None) if isinstance(output, Range) else (1.0, 0, output)
    # PyTorch's integer convolution fuses no leaky ReLU, so that is applied to its floats.
    operation = "relu" if fused.slope == 0 else "none"

    @lru_cache(maxsize=2)
    def packed(shape: torch.Size) -> Tensor:
        result: Tensor = torch.ops.onednn.qconv_prepack(
            kernels, steps, *seen.grid, *geometry, shape
        )
        return result

    def compute(features: Tensor) -> Tensor:
        if not len(features):
            return fused.direct(features.to(layer.weight.dtype))
        if features.dtype != torch.uint8:
            features = quantised(features, *seen.grid)
        weights = packed(torch.Size([min(len(features), 64), *features.shape[1:]])), steps, zeros
        result = torch.ops.onednn.qconv_pointwise(
            features, *seen.grid, *weights, bias, *geometry, *target, operation, [], ""
        )
        result = fused.pooled(result)
        return torch.nn.functional.leaky_relu_(result, fused.slope) if fused.slope else result

    return compute
