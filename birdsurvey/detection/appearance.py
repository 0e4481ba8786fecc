"""What a bird looks like, in numbers that tell one class from another.

They come from a close-up at a fixed size: its colours, and the early layers of the bundled trunk.
"""

from functools import cache

import cv2
import numpy as np
import torch
from torch import Tensor

from birdsurvey.geometry import Floats, Indices, Pixels
from birdsurvey.models.backbones import ResNet18
from birdsurvey.models.file import ModelFile
from birdsurvey.models.networks import Networks, half_precision, normalised

VERSION = 1
"""Raise this with any change to the numbers, since results keep them."""
SIDE_PX, SIZES = 48, 2
"""A close-up has this side, and is this many of its bird's sizes wide."""
POOLS_PX = (4, 9)
"""Features are averaged under two bells: over the bird's middle, and over all of it."""
_BRIGHTNESS = (3.2, 3.9, 4.6, 5.3), 0.4
_RED_GREEN = (-0.25, -0.08, 0.08, 0.25), 0.1
_GREEN_BLUE = (-0.45, -0.2, 0, 0.2, 0.45, 0.8), 0.13
PARTS: Indices = np.repeat(np.arange(4), [2 * 64, 2 * 64, 2 * 128, 4 * 4 * 6])
"""For each feature, whether it is of the stem, the first stage, the second, or the colours."""
_BATCH = 128


def close_ups(rgb: Pixels, xy: Floats, size_px: Floats) -> Pixels:
    """Birds × side × side × RGB, with most of the difference in the light around them taken out."""
    rgb, found = np.ascontiguousarray(rgb), np.empty((len(xy), SIDE_PX, SIDE_PX, 3), np.uint8)
    xy = xy.clip(0, np.subtract(rgb.shape[1::-1], 0.5))
    for index, ((x, y), size) in enumerate(zip(xy.tolist(), size_px.tolist(), strict=True)):
        side = max(round(size * SIZES), 4)
        rows, columns = (
            slice(max(int(at) - side, 0), int(at) + side, side // 6 + 1) for at in (y, x)
        )
        around = np.sort(rgb[rows, columns], None)
        gain = (100 / (int(around[len(around) // 2]) + 10)) ** 0.7
        square = cv2.getRectSubPix(rgb, (side, side), (x - 0.5, y - 0.5))
        method = cv2.INTER_AREA if side > SIDE_PX else cv2.INTER_CUBIC
        square = cv2.resize(square, (SIDE_PX, SIDE_PX), interpolation=method)
        found[index] = cv2.convertScaleAbs(square, alpha=gain)
    return found


def described(pictures: Pixels) -> Floats:
    """Birds × features: the mean of each close-up's and those of it upside down."""
    return (features(pictures) + features(pictures[:, ::-1, ::-1])) / 2


def views(pictures: Pixels, count: int) -> Floats:
    """Examples × views × features. After the first, each is turned, blurred and lit at random."""
    rng, found = np.random.default_rng(0), [described(pictures)]
    for _ in range(count - 1):
        changed = np.empty_like(pictures)
        for index, picture in enumerate(pictures):
            turned = np.rot90(picture[:, :: rng.choice([1, -1])], int(rng.integers(4)))
            light = np.exp(0.15 * (rng.normal() + 0.07 * rng.normal(size=3)))
            lit = np.ascontiguousarray(turned * light, np.float32)
            changed[index] = cv2.GaussianBlur(lit, (0, 0), 0.1 + 1.2 * abs(rng.normal())).clip(
                0, 255
            )
        found.append(features(changed))
    return np.stack(found, 1)


def features(pictures: Pixels) -> Floats:
    """Birds × features, of the close-ups just as they are."""
    backbone, dtype = _backbone()
    found = np.empty((len(pictures), len(PARTS)), np.float32)
    with torch.inference_mode():
        for start in range(0, len(pictures), _BATCH):
            x = torch.from_numpy(pictures[start : start + _BATCH].copy())
            layers = backbone(normalised(x.permute(0, 3, 1, 2), dtype))
            parts = [*map(_pooled, layers), _colours(x)]
            found[start : start + _BATCH] = torch.cat(parts, 1).sqrt().numpy()
    return found


def _pooled(layer: Tensor) -> Tensor:
    side = layer.shape[-1]
    offsets = torch.arange(side) * (SIDE_PX // side) + 0.5 - SIDE_PX / 2
    bells = torch.stack([_bell(offsets / width) for width in POOLS_PX])
    return (bells.to(layer.dtype) @ layer.permute(0, 2, 3, 1).flatten(1, 2)).flatten(1).float()


def _colours(x: Tensor) -> Tensor:
    """A soft histogram of the bird's own pixels, in brightness and two ratios of colour."""
    body = slice(SIDE_PX // 4, -SIDE_PX // 4, 2)
    logs = (x[:, body, body].flatten(1, 2) + 12.0).log()
    red, green, blue = logs.unbind(2)
    axes = (logs.mean(2), _BRIGHTNESS), (red - green, _RED_GREEN), (green - blue, _GREEN_BLUE)
    bright, warm, yellow = (
        (-0.5 * ((values[..., None] - torch.tensor(bins)) / width) ** 2).clamp(min=-20).exp()
        for values, (bins, width) in axes
    )
    bright = bright * _bell(torch.linspace(-1.4, 1.4, SIDE_PX // 4))[:, None]
    return (bright.mT @ (warm[..., None] * yellow[..., None, :]).flatten(2)).flatten(1)


def _bell(offsets: Tensor) -> Tensor:
    return torch.softmax(-0.5 * (offsets[:, None] ** 2 + offsets**2).flatten(), 0)


@cache
def _backbone() -> tuple[ResNet18, torch.dtype]:
    """Always the bundled one, so that a bird's numbers hold for whichever model counts."""
    model, cpu = ModelFile.load(), torch.device("cpu")
    dtype = half_precision(cpu) or torch.float32
    backbone = Networks.load(model).frozen(model.card, cpu, dtype).dam.trunk.backbone
    assert isinstance(backbone, ResNet18)
    backbone.stages = backbone.stages[:2]
    return backbone, dtype
