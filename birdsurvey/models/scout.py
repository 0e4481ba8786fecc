"""The scout: a first pass, at a fourteenth of DAM's time, that clears empty ground."""

from torch import nn

from birdsurvey.models.layers import ConvNorm, Head

SCOUT_PX = 32
"""The scout gives one logit for each square of this side: does it hold a bird?"""


class Scout(nn.Sequential):
    def __init__(self) -> None:
        super().__init__(
            ConvNorm(3, 32, 5, 4),
            ConvNorm(32, 32),
            ConvNorm(32, 48, stride=2),
            ConvNorm(48, 48),
            ConvNorm(48, 80, stride=2),
            ConvNorm(80, 80),
            ConvNorm(80, 128, stride=2),
            ConvNorm(128, 128),
            Head(128, 1, -3),
        )
