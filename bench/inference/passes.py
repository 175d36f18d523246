"""Exact speed-ups, as passes over any adapter's network."""

import copy
from collections import Counter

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
    input. If it does not, fewer steps are fused, and at last only the memory layout is changed.
    """

    def plain() -> nn.Module:
        return copy.deepcopy(network).eval().requires_grad_(False).to(probe.device)

    candidate = plain()
    expected = _outputs(candidate, probe)
    for bold in (False,) if expected is None else (True, False):
        fused = _fuse_all(candidate, bold)
        if expected is None or _agree(expected, _outputs(candidate, probe)):
            for one in fused:
                one.forget_layouts()
            return candidate
        candidate = plain()
    return channels_last(candidate)


def _fuse_all(network: nn.Module, bold: bool) -> list[Fused]:
    _unshare_activations(network)
    chains = list(find_chains(network, bold))
    # A convolution that two owners hold cannot take on the steps of either.
    holders = Counter(chain.owner.get_submodule(chain.name) for chain in chains)
    chains = [chain for chain in chains if holders[chain.owner.get_submodule(chain.name)] == 1]
    fused = {(chain.owner, chain.name): _fuse(chain) for chain in chains}
    for chain in chains:
        keys = [(chain.owner, name) for name in chain.consumers]
        if fused.keys() >= set(keys):
            fused[chain.owner, chain.name].consumers = tuple(fused[key] for key in keys)
    for owner in {chain.owner for chain in chains if chain.shares_input}:
        owner.register_forward_pre_hook(_reorder_once)
    channels_last(network)
    return list(fused.values())


def _reorder_once(_: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """Or each branch of an Inception block would reorder RoIAlign's crops for itself."""
    return tuple(one.contiguous(memory_format=torch.channels_last) for one in inputs)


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
    fused = Fused(
        layer,
        chain.activation,
        chain.pool is not None,
        final,
        None if chain.join is None else chain.scale,
    )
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
