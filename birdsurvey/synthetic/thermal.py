"""Made-up thermal frames: soft, grey ground, and birds that are warmer than it."""

import cv2
import numpy as np
from numpy.random import Generator

from birdsurvey.geometry import Floats, Pixels
from birdsurvey.synthetic.sprites import Sprite, log_uniform, noise

PALETTES = (cv2.COLORMAP_INFERNO, cv2.COLORMAP_PLASMA, cv2.COLORMAP_HOT, cv2.COLORMAP_JET)


def cool_ground(rng: Generator, rgb: Pixels) -> Floats:
    """Ground with the shapes of a photo, and little of its grain."""
    grey = cv2.GaussianBlur(rgb[..., rng.integers(3)], (0, 0), rng.uniform(1, 4)).astype(np.float32)
    spread = log_uniform(rng, 2, 35) * rng.choice([-1, 1])
    grey = rng.uniform(20, 150) + (grey - grey.mean()) * spread / (grey.std() + 8)
    return np.asarray(np.dstack([grey.clip(0, 230)] * 3), np.float32)


def warm(rng: Generator, sprite: Sprite, heat: float) -> Sprite:
    """A bird's outline, filled with an uneven glow."""
    alpha, side = sprite.rgba[..., 3:], len(sprite.rgba)
    glow = heat * rng.uniform(0.88, 1.08) + rng.uniform(0, 18) * noise(
        rng, side, side, side / 5, side / 5
    )
    rgba = np.dstack([glow[..., None] * alpha] * 3 + [alpha])
    return Sprite(rgba.astype(np.float32), sprite.size_px)


def displayed(rng: Generator, rgb: Pixels, blur_px: float) -> Pixels:
    """A frame as the camera shows it: white-hot, black-hot or in a palette."""
    grey = cv2.GaussianBlur(rgb[..., 1], (0, 0), blur_px).astype(np.float32)
    grey += rng.uniform(0, 1.2) * (grey - cv2.GaussianBlur(grey, (0, 0), 2 + blur_px))
    grey += rng.uniform(0, 5) * noise(rng, len(grey), len(grey), 1.5, 1.5)
    shown, style = grey.clip(0, 255).astype(np.uint8), rng.random()
    if style < 0.15:
        palette = cv2.applyColorMap(shown, PALETTES[rng.integers(len(PALETTES))])
        return np.asarray(cv2.cvtColor(palette, cv2.COLOR_BGR2RGB), np.uint8)
    return np.dstack([shown if style < 0.8 else 255 - shown] * 3)
