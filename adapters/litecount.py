"""litecount, bench's own baseline: a pretrained mobile backbone under a light density head."""

from collections.abc import Mapping
from typing import Any, ClassVar

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bench import BenchError, Blueprint, Preprocessing
from bench.models.checkpoints import pretrained_state

from .density import DensityAdapter, DensityLoss, DensityNetwork
from .layers import convolution

_STRIDES = (4, 8, 16)
_EMPTY = -4.0
"""The output at first: a softplus of 0.02 people per cell."""


def _backbone(name: str) -> nn.Module:
    """A timm network that gives its features at three strides, without the layers beyond."""
    # Checked first, since timm would fetch a name such as `hf-hub:...` from the network.
    if not timm.is_model(architecture := name.partition(".")[0]):
        raise BenchError(f"timm has no backbone {name!r}. Give a name from timm.list_models().")
    with torch.device("meta"):
        whole: Any = timm.create_model(architecture, features_only=True)
    strides = whole.feature_info.reduction()
    if not set(_STRIDES) <= set(strides):
        raise BenchError(f"{name} has no features at strides 4, 8 and 16. Give another backbone.")
    indices = [strides.index(stride) for stride in _STRIDES]
    body: Any = timm.create_model(architecture, features_only=True, out_indices=indices)
    # The EfficientNet and MobileNet families keep their later stages, and would run them.
    last = body.feature_info.module_name()[-1]
    if last.startswith("blocks.") and isinstance(getattr(body, "blocks", None), nn.Sequential):
        body.blocks = body.blocks[: int(last.split(".")[1]) + 1]
    network: nn.Module = body
    return network


class Fusion(nn.Module):
    """A backbone's features at strides 4, 8 and 16, added up at stride 8."""

    def __init__(self, backbone: str, width: int) -> None:
        super().__init__()
        self.body = _backbone(backbone)
        fine, middle, coarse = self.body.feature_info.channels()  # type: ignore[union-attr,operator]
        self.fine = nn.Conv2d(fine, width, 2, stride=2)
        self.middle = nn.Conv2d(middle, width, 1)
        self.coarse = nn.Conv2d(coarse, width, 1)
        self.mix = nn.Sequential(
            *convolution(width, width, norm=True), *convolution(width, width // 2, norm=True)
        )

    def forward(self, images: Tensor) -> Tensor:
        fine, middle, coarse = self.body(images)
        context = F.interpolate(self.coarse(coarse), scale_factor=2.0, mode="bilinear")
        mixed: Tensor = self.mix(self.fine(fine) + self.middle(middle) + context)
        return mixed


class LiteCount(DensityAdapter):
    """Density at stride 8 from MobileNetV2, or any timm backbone. Not from the papers."""

    remark = "not from the papers"
    sizes: ClassVar[Mapping[str, Blueprint]] = {
        "lite": Blueprint(
            architecture={"backbone": "mobilenetv2_100.ra_in1k", "width": 64},
            preprocessing=Preprocessing(multiple=16, margin=192),
        )
    }

    def build(self, backbone: str, width: int) -> DensityNetwork:
        network = DensityNetwork(Fusion(backbone, width), width // 2)
        assert network.head.bias is not None
        nn.init.constant_(network.head.bias, _EMPTY)
        return network

    def load_backbone(self) -> str:
        name: str = self.blueprint.architecture["backbone"]
        default = timm.get_pretrained_cfg(name)
        tagged = name if "." in name or default is None else f"{name}.{default.tag}"
        body = self.network.features.get_submodule("body")
        # Where timm flattens a network to expose its features, dots in the names become `_`.
        state = {key.replace(".", "_"): value for key, value in pretrained_state(tagged).items()}
        body.load_state_dict({key: state[key.replace(".", "_")] for key in body.state_dict()})
        return tagged

    def densities(self, output: Tensor) -> Tensor:
        return F.softplus(output[:, 0])

    def learnt_density(self, output: Tensor, occupied: Tensor) -> Tensor:
        return self.densities(output)

    def cell_loss(self, density: Tensor, truth: Tensor, loss: DensityLoss) -> Tensor:
        """Poisson deviance."""
        return density - truth + torch.xlogy(truth, truth) - truth * (density + 1e-9).log()
