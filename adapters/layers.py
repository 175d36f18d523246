"""The convolution block of the density networks."""

from torch import nn


def convolution(
    inputs: int, outputs: int, kernel: int = 3, dilation: int = 1, *, norm: bool, bias: bool = False
) -> list[nn.Module]:
    """A size-keeping convolution, BatchNorm if `norm`, and ReLU. `bias` keeps a redundant bias."""
    padding = dilation * (kernel // 2)
    return [
        nn.Conv2d(inputs, outputs, kernel, 1, padding, dilation, bias=bias or not norm),
        *([nn.BatchNorm2d(outputs)] if norm else []),
        nn.ReLU(inplace=True),
    ]
