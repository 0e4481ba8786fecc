"""Photographs of single birds with their ground removed, as species to paste."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from birdsurvey.geometry import Floats
from birdsurvey.synthetic.sprites import Sprite

WHOLE, BOXY = 0.93, 0.72
"""A portrait is one piece, and does not fill its box as a cropped head or a building does."""


def usable(files: Sequence[bytes]) -> list[bytes]:
    """The picture files that seem to show one whole bird."""
    return [data for data in files if _one_bird(_decoded(data)[..., 3] > 127)]


def portraits(rng: Generator, files: Sequence[bytes]) -> list[Sprite]:
    """A few birds, as they were photographed or all in one plain plumage."""
    plumage = rng.choice([0, 235, 30], p=(0.55, 0.3, 0.15)) * rng.uniform(0.85, 1.08)
    sprites = []
    for index in rng.integers(len(files), size=3):
        rgba = _decoded(files[index])[:, :: rng.choice([-1, 1])]
        rgb, alpha = rgba[..., :3], rgba[..., 3] / 255
        if plumage:
            light = rgb.mean(2, keepdims=True)
            shading = (light - light[alpha > 0.5].mean()) * rng.uniform(0.15, 0.6)
            rgb = plumage + shading + (rgb - light) * rng.uniform(0, 0.3)
        sprites.append(Sprite.cut(rgb, alpha))
    return sprites


def _decoded(data: bytes) -> Floats:
    bgra = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    assert bgra is not None
    return np.asarray(cv2.cvtColor(bgra, cv2.COLOR_BGRA2RGBA), np.float32)


def _one_bird(opaque: np.ndarray) -> bool:
    pieces = cv2.connectedComponentsWithStats(opaque.astype(np.uint8))[2][1:]
    if not len(pieces):
        return False
    *_, width, height, area = pieces[pieces[:, -1].argmax()]
    return bool(WHOLE * opaque.sum() < area < BOXY * width * height)
