"""Cutting a narrower scout and narrower CCNNs out of trained ones.

Each layer keeps the channels that tell the most about the rest, as far as those matter to the
maps. Its kernel is then fitted by least squares, so that they hold what they held before.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from birdsurvey.models.card import Architecture
from birdsurvey.models.layers import ConvNorm, Head, layers
from birdsurvey.models.networks import Networks, rescaled

Layer = ConvNorm | Head
Maps = Callable[[Any, Tensor], Tensor]
RIDGE = 1e-3


def narrowed(wide: Networks, architecture: Architecture, batches: Sequence[Tensor]) -> Networks:
    """Networks of a narrower architecture, whose maps of these crops are near the wide ones'."""
    narrow = Networks(architecture).to(batches[0].device).eval()
    _cut(wide.eval().scout, narrow.scout, lambda scout, x: scout(x).sigmoid(), batches)
    narrow.dam.load_state_dict(wide.dam.state_dict())
    for theirs, ours in zip(wide.ccnns, narrow.ccnns, strict=True):
        _cut(theirs, ours, lambda ccnn, x: ccnn(rescaled(x, ccnn.scale)), batches)
    return narrow


def _cut(wide: nn.Module, narrow: nn.Module, maps: Maps, batches: Sequence[Tensor]) -> None:
    theirs = wide.state_dict()
    if all(theirs[name].shape == ours.shape for name, ours in narrow.state_dict().items()):
        narrow.load_state_dict({name: theirs[name] for name in narrow.state_dict()})
        return
    spreads = _spreads(wide, maps, batches)
    kept = {
        name: _telling(spreads[name], _conv(layer).out_channels) for name, layer in layers(narrow)
    }
    wanted: dict[str, list[Tensor]] = defaultdict(list)

    def note(name: str, layer: Layer, inputs: tuple[Tensor, ...]) -> None:
        y = layer.normalised(*inputs) if isinstance(layer, ConvNorm) else layer.forward(*inputs)
        wanted[name].append(y[:, kept[name]])

    def fit(name: str, layer: Layer, inputs: tuple[Tensor, ...]) -> None:
        _fit(layer, inputs[0], torch.cat(wanted.pop(name)))

    with torch.no_grad():
        with _before_each_layer(wide, note):
            for x in batches:
                maps(wide, x)
        # Each layer is fitted as the crops reach it, and so makes up for those before it.
        with _before_each_layer(narrow, fit):
            maps(narrow, torch.cat(list(batches)))


def _spreads(network: nn.Module, maps: Maps, batches: Sequence[Tensor]) -> dict[str, Tensor]:
    """The covariance of each layer's channels, each in units of its effect on the maps."""
    outputs: dict[str, Tensor] = {}
    hooks = [
        layer.register_forward_hook(lambda _, __, y, name=name: outputs.update({name: y}))
        for name, layer in layers(network)
    ]
    spreads: dict[str, Tensor] = defaultdict(lambda: batches[0].new_zeros(()))
    for x in batches:
        heights = (maps(network, x) + 1e-6).sqrt()
        slopes = torch.autograd.grad(heights, list(outputs.values()), torch.randn_like(heights))
        for (name, y), slope in zip(outputs.items(), slopes, strict=True):
            effect = slope.square().sum((0, 2, 3)).sqrt()
            rows = y.detach().transpose(0, 1).flatten(1) * effect[:, None]
            spreads[name] = spreads[name] + torch.atleast_2d(rows.cov())
    for hook in hooks:
        hook.remove()
    return spreads


def _telling(spread: Tensor, count: int) -> list[int]:
    """Channels, each of which explains the most of the spread that those before it left."""
    left, chosen = spread.double(), list[int]()
    for _ in range(count):
        explained = left.square().sum(0) / (left.diagonal() + 1e-30)
        explained[chosen] = -1
        chosen.append(best := int(explained.argmax()))
        left = left - left[:, best, None] * left[best] / (left[best, best] + 1e-30)
    return sorted(chosen)


def _fit(layer: Layer, x: Tensor, wanted: Tensor) -> None:
    """Set a layer's weights so that it makes of `x` what is wanted, before any ReLU."""
    conv, outputs = _conv(layer), wanted.shape[1]
    moments = x.new_zeros((), dtype=torch.float64)
    for some, target in zip(x.split(4), wanted.split(4), strict=True):
        patches = functional.unfold(some, conv.kernel_size, 1, conv.padding, conv.stride)  # type: ignore[arg-type]
        rows = torch.cat([patches, target.flatten(2), torch.ones_like(patches[:, :1])], 1)
        rows = rows.transpose(0, 1).flatten(1)
        moments = moments + (rows @ rows.T).double() / wanted[:, 0].numel()
    means = moments[-1, :-1]
    spread = moments[:-1, :-1] - means.outer(means)
    own = spread[:-outputs, :-outputs]
    ridge = (RIDGE * own.diagonal().mean() + 1e-12) * torch.eye(len(own), device=own.device)
    kernel = torch.linalg.solve(own + ridge, spread[:-outputs, -outputs:]).T
    if isinstance(layer, Head):
        assert layer.bias is not None
        layer.bias.copy_(means[-outputs:] - kernel @ means[:-outputs])
    else:  # Each filter gets a length of 1, so that one learning rate suits them all.
        lengths, norm = kernel.norm(dim=1).clamp_min(1e-6), layer.norm
        assert isinstance(norm, nn.BatchNorm2d)
        kernel = kernel / lengths[:, None]
        norm.running_mean = (kernel @ means[:-outputs]).float()
        norm.running_var = (kernel @ own * kernel).sum(1).float()
        norm.weight.copy_(lengths * (norm.running_var + norm.eps).sqrt())
        norm.bias.copy_(means[-outputs:])
    conv.weight.copy_(kernel.reshape(conv.weight.shape))


@contextmanager
def _before_each_layer(network: nn.Module, call: Callable[..., None]) -> Iterator[None]:
    hooks = [each.register_forward_pre_hook(partial(call, name)) for name, each in layers(network)]
    yield
    for hook in hooks:
        hook.remove()


def _conv(layer: Layer) -> nn.Conv2d:
    return layer if isinstance(layer, Head) else layer.conv
