"""DAM: a mask, a strong and a weak density map, an attention blend, and a bird size."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from birdsurvey.models.card import DESCRIPTOR, Architecture
from birdsurvey.models.fuzzy import AVERAGE_PX
from birdsurvey.models.layers import ConvNorm, Head, JoinedConvNorm
from birdsurvey.models.trunks import TRUNKS

MAP_PX = 2
"""Side of one pixel of DAM's maps: birds of 6 px that stand side by side get a peak each."""
UNIT = 0.1
"""Birds per map pixel for an activation of 1."""


class Maps(NamedTuple):
    """DAM's outputs, each batch × 1 × height × width. A part that is switched off is None."""

    density: Tensor
    log_size: Tensor
    mask_logit: Tensor | None
    strong: Tensor | None
    """This and `weak` are only for the losses, and are None while counting."""
    weak: Tensor | None
    descriptor: Tensor | None = None
    """DESCRIPTOR channels, at the stride of the trunk's appearance."""


class Dam(nn.Module):
    """The network. With only its weak decoder, it is a plain density regressor."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.trunk = trunk = TRUNKS[architecture.trunk]()
        # Decoders work at the trunk's stride, with one channel for each map pixel of a square.
        self.spread = trunk.stride // MAP_PX
        pixels = self.spread**2

        def decoder(start: float) -> nn.Module:
            return nn.Sequential(trunk.decoder(), Head(trunk.decoder_channels[-1], pixels, start))

        self.mask = decoder(-4) if architecture.strong else None
        self.intermediate = decoder(-1) if architecture.strong else None
        self.weak = decoder(-6) if architecture.weak else None
        self.attention = None
        if architecture.strong and architecture.weak:
            self.attention = nn.Sequential(
                JoinedConvNorm(trunk.channels, 2 * pixels, 16),
                ConvNorm(16, 16),
                ConvNorm(16, 16),
                Head(16, 2, 0),
            )
        self.size = nn.Sequential(
            ConvNorm(trunk.channels, 24, 1), Head(24, 1, math.log(AVERAGE_PX))
        )
        self.descriptor = None
        if architecture.descriptor:
            # Its weights are the principal components of the trunk's, and are not learnt.
            self.descriptor = Head(trunk.appearance_channels, DESCRIPTOR, 0)

    def forward(self, x: Tensor) -> Maps:
        features, appearance = self.trunk.encode(x)
        mask_logit = strong = weak = None
        if self.mask is not None and self.intermediate is not None:
            mask_logit = self.mask(features).float()
            strong = mask_logit.sigmoid() * _positive(self.intermediate(features))
        if self.weak is not None:
            weak = _positive(self.weak(features))
        density = weak if strong is None else strong
        assert density is not None
        if self.attention is not None and strong is not None and weak is not None:
            joined = self.attention[0](features, torch.cat([strong, weak], 1) / UNIT)
            for_strong, for_weak = self.attention[1:](joined).float().split(1, 1)
            # The softmax of two.
            density = weak.lerp(strong, (for_strong - for_weak).sigmoid())
        log_size = functional.interpolate(self.size(features).float(), scale_factor=self.spread)
        if not torch.is_grad_enabled():
            strong = weak = None
        mask_logit, strong, weak = [
            None if part is None else self._spread_out(part) for part in (mask_logit, strong, weak)
        ]
        density = self._spread_out(density)
        descriptor = None if self.descriptor is None else self.descriptor(appearance).float()
        return Maps(density, log_size, mask_logit, strong, weak, descriptor)

    def _spread_out(self, channels: Tensor) -> Tensor:
        return functional.pixel_shuffle(channels.contiguous(), self.spread)


def _positive(activation: Tensor) -> Tensor:
    if torch.is_grad_enabled():
        return functional.softplus(activation.float()) * UNIT
    # The same to a ten-millionth of a bird, and seven times as fast on a CPU.
    return activation.float().clamp(-30, 80).exp_().add_(1).log_().mul_(UNIT)
