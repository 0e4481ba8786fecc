"""Random changes of light and colour, made to a whole batch on its device."""

import torch
from torch import Tensor
from torch.nn import functional

from birdsurvey.models.layers import GREY
from birdsurvey.models.networks import normalised
from birdsurvey.training.pictures import UNLABELLED


def recoloured(pixels: Tensor, strength: float) -> Tensor:
    """A batch of four-band crops as the networks take them, each in another light."""
    bands = pixels.permute(0, 3, 1, 2).contiguous()  # Band by band is twice as fast.
    rgb = bands[:, :3] / 255

    def spread(width: float, bands: int = 1, side: int = 1) -> Tensor:
        """Random numbers around 0 for each crop."""
        size = len(rgb), bands, side, side
        return (torch.rand(size, device=rgb.device) * 2 - 1) * width * strength

    grey = rgb.mean(1, keepdim=True)
    chroma = rgb - grey
    hue = spread(1) ** 3 * 2.2
    quarter_turn = (chroma.roll(1, 1) - chroma.roll(-1, 1)) / 3**0.5
    saturation = spread(0.7).exp() * (spread(1) <= 0.8 * strength)
    rgb = grey + saturation * (chroma * hue.cos() + quarter_turn * hue.sin())
    rgb = rgb.clamp_min(1e-3).log_().mul_(spread(0.45).exp()).exp_()
    mean = rgb.mean((2, 3), keepdim=True)
    rgb = (mean + (rgb - mean) * spread(0.45).exp()) * (spread(0.35) + spread(0.09, 3)).exp()
    # Shade, a lamp or the lens lights one part of a crop far more than another.
    light = (spread(0.8, side=3) + spread(0.5) - 0.2) * (spread(1) > 0.5 * strength)
    rgb = rgb * functional.interpolate(light, rgb.shape[2:], mode="bilinear").exp()
    rgb = rgb + torch.randn_like(rgb[:, :1]) * spread(0.16) ** 2

    # Ground with no data is grey when counting, but many files have a black or white rim instead.
    kind = spread(1)
    rim = torch.where(kind.abs() > 0.75, 255.0 * (kind > 0), GREY)
    shown = torch.where(bands[:, 3:] >= UNLABELLED - 1, rgb.clamp(0, 1) * 255, rim)
    return normalised(shown.contiguous(memory_format=torch.channels_last))
