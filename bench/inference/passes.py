"""Exact speed-ups, as passes over any adapter's network."""

import copy
from collections import Counter
from collections.abc import Iterator

import torch
from torch import fx, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


def tuned(network: nn.Module, device: torch.device) -> nn.Module:
    """A copy for inference that computes the same, in float32."""
    network = copy.deepcopy(network).eval().requires_grad_(False)
    for owner, convolution, norm in list(_normalised_convolutions(network)):
        _fold(owner, convolution, norm)
    return channels_last(network.to(device))


def channels_last(network: nn.Module) -> nn.Module:
    """Lay the kernels out so that convolutions need not reorder their inputs and outputs."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            layer.weight.data = layer.weight.data.to(memory_format=torch.channels_last)
    return network


class _Tracer(fx.Tracer):
    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        return isinstance(m, nn.BatchNorm2d) or super().is_leaf_module(m, module_qualified_name)


def _normalised_convolutions(module: nn.Module) -> Iterator[tuple[nn.Module, str, str]]:
    """Each convolution that feeds one BatchNorm and nothing else, by owner and names.

    Tracing only finds the pairs: the module's own `forward` still runs afterwards.
    """
    if not any(isinstance(layer, nn.BatchNorm2d) for layer in module.modules()):
        return
    try:
        graph = _Tracer().trace(module)
    except Exception:  # Control flow on tensors; its parts may still be traceable.
        for child in module.children():
            yield from _normalised_convolutions(child)
        return
    calls = [node for node in graph.nodes if node.op == "call_module"]
    times = Counter(node.target for node in calls)
    for node in calls:
        user = next(iter(node.users)) if len(node.users) == 1 else None
        if user is None or times[node.target] != 1 or times[user.target] != 1:
            continue
        if user.op == "call_module" and type(module.get_submodule(node.target)) is nn.Conv2d:
            yield module, node.target, str(user.target)


def _fold(owner: nn.Module, convolution_name: str, norm_name: str) -> None:
    convolution, norm = owner.get_submodule(convolution_name), owner.get_submodule(norm_name)
    # timm's BatchNormAct2d also applies an activation, which must stay.
    foldable = type(norm).__name__ in ("BatchNorm2d", "BatchNormAct2d")
    if foldable and isinstance(norm, nn.BatchNorm2d) and norm.running_mean is not None:
        assert isinstance(convolution, nn.Conv2d)
        owner.set_submodule(convolution_name, fuse_conv_bn_eval(convolution, norm))
        owner.set_submodule(norm_name, getattr(norm, "act", nn.Identity()))
