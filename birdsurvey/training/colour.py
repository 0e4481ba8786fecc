"""Random changes of light and colour, made to a whole batch on its device."""

import torch
from torch import Tensor
from torch.nn import functional

from birdsurvey.models.layers import GREY
from birdsurvey.models.networks import normalised
from birdsurvey.training.pictures import UNLABELLED


def recoloured(pixels: Tensor, strength: float) -> Tensor:
    """A batch of four-band crops as the networks take them, each in another light."""
    rgb = pixels[..., :3].float() / 255

    def spread(width: float, *shape: int) -> Tensor:
        """A random number around 0 for each crop."""
        size = (len(rgb), *[1] * (3 - len(shape)), *shape)
        return (torch.rand(size, device=rgb.device) * 2 - 1) * width * strength

    grey = rgb.mean(3, keepdim=True)
    chroma = rgb - grey
    hue = spread(1) ** 3 * 2.2
    quarter_turn = (chroma.roll(1, 3) - chroma.roll(-1, 3)) / 3**0.5
    saturation = spread(0.7).exp() * (spread(1) <= 0.8 * strength)
    rgb = grey + saturation * (chroma * hue.cos() + quarter_turn * hue.sin())
    rgb = rgb.clamp_min(1e-3) ** spread(0.45).exp()
    mean = rgb.mean((1, 2), keepdim=True)
    rgb = (mean + (rgb - mean) * spread(0.45).exp()) * (spread(0.35) + spread(0.09, 3)).exp()
    # Shade, a lamp or the lens lights one part of a crop far more than another.
    light = (spread(0.8, 3, 3, 1) + spread(0.5) - 0.2) * (spread(1) > 0.5 * strength)
    light = functional.interpolate(light.permute(0, 3, 1, 2), rgb.shape[1:3], mode="bilinear")
    rgb = rgb * light.permute(0, 2, 3, 1).exp()
    rgb = rgb + torch.randn_like(rgb[..., :1]) * spread(0.16) ** 2

    # Ground with no data is grey when counting, but many files have a black or white rim instead.
    kind = spread(1)
    rim = torch.where(kind.abs() > 0.75, 255.0 * (kind > 0), GREY)
    shown = torch.where(pixels[..., 3:] >= UNLABELLED - 1, rgb.clamp(0, 1) * 255, rim)
    return normalised(shown.permute(0, 3, 1, 2))
