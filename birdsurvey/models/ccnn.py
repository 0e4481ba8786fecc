"""CCNN (Oñoro-Rubio and López-Sastre 2016), the counter that A-CCNN trains per patch size."""

from torch import Tensor, nn
from torch.nn import functional

from birdsurvey.models.layers import ConvNorm, Head, MaxPool

INPUT_PX = 72
"""A patch is resized to this."""


class Ccnn(nn.Module):
    """Turns a resized patch, or any larger picture at its scale, into a density map."""

    def __init__(self, patch_px: int, channels: tuple[int, int]) -> None:
        super().__init__()
        self.scale = INPUT_PX / patch_px
        self.sigma_px = patch_px / 24
        self.layers = nn.Sequential(
            ConvNorm(3, 32, 7),
            MaxPool(),
            ConvNorm(32, 32, 7),
            MaxPool(),
            ConvNorm(32, 64, 5),
            ConvNorm(64, channels[0], 1),
            ConvNorm(*channels, 1),
            Head(channels[1], 1, -5),
        )

    def forward(self, x: Tensor) -> Tensor:
        return functional.softplus(self.layers(x).float())
