"""The scout: a cheap first pass, that clears empty ground."""

from itertools import pairwise

from torch import nn

from birdsurvey.models.card import Architecture
from birdsurvey.models.layers import ConvNorm, Head

SCOUT_PX = 32
"""The scout gives one logit for each square of this side: does it hold a bird?"""
LARGE_PX = 18
"""Any second logit says whether it holds one of this size or more, for the look from afar."""


class Scout(nn.Sequential):
    def __init__(self, architecture: Architecture) -> None:
        widths = architecture.scout_channels
        layers: list[nn.Module] = [ConvNorm(3, widths[0], 5, 4), ConvNorm(widths[0], widths[0])]
        for inputs, outputs in pairwise(widths):
            layers += [ConvNorm(inputs, outputs, stride=2), ConvNorm(outputs, outputs)]
        super().__init__(*layers, Head(widths[-1], 1 + architecture.scout_sizes, -3))
