"""Exact speed-ups, as passes over any adapter's network."""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval
from torch.utils._pytree import tree_leaves

from bench.inference.activations import LINEAR, activation_of
from bench.inference.chains import Chain, find_chains
from bench.inference.convolution import Fused


def tuned(network: nn.Module, probe: Tensor) -> nn.Module:
    """A copy for inference, on the probe's device, that computes the same in float32.

    A trace can misread a network, so the copy must agree with the original on the probe, a small
    input; if it does not, only the memory layout is changed.
    """
    plain = _twin(network).to(probe.device)
    expected = _outputs(plain, probe)
    _unshare_activations(plain)
    # Joining delays a convolution, which is sound only if the probe shows it to be.
    chains = list(find_chains(plain, joining=expected is not None))
    fused = {(chain.owner, chain.name): _fuse(chain) for chain in chains}
    for chain in chains:
        consumers = tuple(fused[chain.owner, name] for name in chain.consumers)
        fused[chain.owner, chain.name].consumers = consumers
    channels_last(plain)
    if expected is not None and not _agree(expected, _outputs(plain, probe)):
        return channels_last(_twin(network).to(probe.device))
    for one in fused.values():
        one.forget_layouts()
    return plain


def _twin(network: nn.Module) -> nn.Module:
    """A copy for inference that shares the weights' memory: passes replace, and never overwrite."""
    shared: dict[int, Any] = {
        id(weights): nn.Parameter(weights.data, requires_grad=False)
        for weights in network.parameters()
    }
    return copy.deepcopy(network, shared).eval()


def _unshare_activations(network: nn.Module) -> None:
    """Ultralytics uses one activation module in every block; a chain can take only its own."""
    for owner in list(network.modules()):
        for name, layer in list(owner.named_children()):
            if activation_of(layer):
                setattr(owner, name, copy.copy(layer))


def channels_last(network: nn.Module) -> nn.Module:
    """Lay the kernels out so that convolutions need not reorder their inputs and outputs."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            layer.weight.data = layer.weight.data.to(memory_format=torch.channels_last)
    return network


def _fuse(chain: Chain) -> Fused:
    """Put one module in the convolution's place, and take out the steps that it now does."""
    owner = chain.owner
    layer = owner.get_submodule(chain.name)
    assert isinstance(layer, nn.Conv2d)
    for name in (chain.pool, chain.activator):
        if name:
            owner.set_submodule(name, nn.Identity())
    if chain.norm:
        norm = owner.get_submodule(chain.norm)
        assert isinstance(norm, nn.BatchNorm2d)
        layer = fuse_conv_bn_eval(layer, norm)
        rest = getattr(norm, "act", None) if chain.activation == LINEAR else None
        owner.set_submodule(chain.norm, rest or nn.Identity())
    if chain.scale != 1:
        for name, weights in list(layer.named_parameters()):
            setattr(layer, name, nn.Parameter(weights * chain.scale, requires_grad=False))
    final = chain.norm is None and chain.activation == LINEAR and layer.out_channels < 64
    fused = Fused(layer, chain.activation, chain.pool is not None, final, chain.join is not None)
    owner.set_submodule(chain.name, fused)
    return fused


def _outputs(network: nn.Module, probe: Tensor) -> list[Tensor] | None:
    try:
        with torch.inference_mode():
            return [leaf for leaf in tree_leaves(network(probe.clone())) if torch.is_tensor(leaf)]
    except Exception:  # The probe is too small for it, or a pass broke it.
        return None


def _agree(expected: list[Tensor], found: list[Tensor] | None) -> bool:
    if found is None or [t.shape for t in found] != [t.shape for t in expected]:
        return False
    gaps = ((a.float() - b.float(), a.float()) for a, b in zip(expected, found, strict=True))
    return not any(gap.norm() > 1e-3 * whole.norm() + 1e-6 for gap, whole in gaps)
