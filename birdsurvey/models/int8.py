"""Convolutions in 8-bit integers, which an x86 CPU runs twice as fast as float32.

Each activation is a byte that spans the range which training measured for it. Pooling and
enlarging keep a range, so bytes pass from layer to layer without going back to floats.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from birdsurvey.models.card import Range, Ranges
from birdsurvey.models.layers import GREY, GREY_SPREAD, ConvNorm, Head, JoinedConvNorm, layers

SPANNED = 0.7
"""Bytes span this share of a range: clipping its rare extremes costs less than coarser steps."""


class Coding(NamedTuple):
    """A byte stands for (byte − zero) × step."""

    step: float
    zero: int

    @classmethod
    def of(cls, span: Range) -> Self:
        low, high = span
        width = max(high - low, 1e-6)
        return cls(width * SPANNED / 255, round(-low / width * 255))


PIXELS = Coding(1 / GREY_SPREAD, GREY)


class ByteConv(nn.Module):
    """Stands in for a folded ConvNorm, which gives bytes, or for a Head, which gives floats."""

    def __init__(self, layer: ConvNorm | Head, ranges: Sequence[Range]) -> None:
        super().__init__()
        self.conv = layer if isinstance(layer, Head) else layer.conv
        self.input, *others, self.output = map(Coding.of, ranges)
        self.other = others[0] if others else PIXELS
        self.dtype = torch.float32 if isinstance(layer, Head) else None
        self.activation = "relu" if isinstance(layer, ConvNorm) and layer.relu else "none"
        if self.conv.in_channels == 3:
            self.input = PIXELS
        if self.dtype:
            self.output = Coding(1, 0)
        self.geometry = (self.conv.stride, self.conv.padding, self.conv.dilation, 1)
        self.first_joined = layer.first_inputs if isinstance(layer, JoinedConvNorm) else None

    @cached_property
    def kernel(self) -> tuple[Tensor, Tensor, Tensor]:
        """The packed weights, with each output's step and zero. Unused layers are never packed."""
        weight = self.conv.weight.clone()
        if self.first_joined:
            weight[:, self.first_joined :] *= self.other.step / self.input.step
        # AVX2 adds pairs of products in 16 bits, which bytes far from 0 would overflow.
        most = 63 if self.input.zero else 127
        steps = weight.abs().amax((1, 2, 3)).clamp_min(1e-12) / most
        # Each rounding error is carried to the next weight. Left alone, they bias a count by 2%.
        sums = (weight.flatten(1) / steps[:, None]).double().cumsum(1).round()
        whole = sums.diff(prepend=sums.new_zeros(len(sums), 1)).clamp(-most, most).to(torch.int8)
        whole = whole.view(weight.shape)
        packed = torch.ops.onednn.qconv_prepack(whole, steps, *self.input, *self.geometry)
        return packed, steps, torch.zeros(len(steps), dtype=torch.int64)

    def forward(self, x: Tensor, other: Tensor | None = None) -> Any:
        convolve = torch.ops.onednn.qconv2d_pointwise
        rest = (self.conv.bias, *self.geometry, *self.output, self.dtype)
        ending: tuple[Any, ...] = (self.activation, [], "")
        if other is not None and not self.first_joined:
            added = (*self.other, "sum", None)
            return convolve.binary(x, *self.input, *self.kernel, other, *rest, *added, *ending)
        if other is not None:
            x = torch.cat([x, (other / self.other.step).round_().clamp_(max=255).byte()], 1)
        return convolve(x, *self.input, *self.kernel, *rest, *ending)


def runs_on(device: torch.device) -> bool:
    return device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")


def convert(networks: nn.Module, ranges: Ranges) -> None:
    """Replace every layer of folded networks, which then take pixels as they are."""
    for name, layer in layers(networks):
        networks.set_submodule(name, ByteConv(layer, ranges[name]))


@contextmanager
def measuring(networks: nn.Module, known: Ranges) -> Iterator[Ranges]:
    """The known ranges, widened by whatever the networks see meanwhile."""
    ranges = dict(known)

    def widen(name: str, _: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        tensors = (*inputs, output)
        ranges[name] = tuple(
            (min(low, tensor.min().item()), max(high, tensor.max().item()))
            for tensor, (low, high) in zip(
                tensors, ranges.get(name, [(0.0, 0.0)] * len(tensors)), strict=True
            )
        )

    hooks = [each.register_forward_hook(partial(widen, name)) for name, each in layers(networks)]
    yield ranges
    for hook in hooks:
        hook.remove()
