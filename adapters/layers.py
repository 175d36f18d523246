"""The convolution block of the density networks."""

from torch import nn


def convolution(
    inputs: int,
    outputs: int,
    kernel: int = 3,
    dilation: int = 1,
    *,
    norm: bool,
    pool: bool = False,
    bias: bool = False,
) -> list[nn.Module]:
    """A size-keeping convolution, a 2×2 max-pool if `pool`, BatchNorm if `norm`, and ReLU.

    Pooling commutes with ReLU, and coming first it leaves a quarter of the work. `bias` keeps the
    bias that BatchNorm makes redundant.
    """
    padding = dilation * (kernel // 2)
    return [
        nn.Conv2d(inputs, outputs, kernel, 1, padding, dilation, bias=bias or not norm),
        *([nn.MaxPool2d(2)] if pool else []),
        *([nn.BatchNorm2d(outputs)] if norm else []),
        nn.ReLU(inplace=True),
    ]
