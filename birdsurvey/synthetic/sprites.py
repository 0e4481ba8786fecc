"""Small pictures with transparency, and the sketch pad that birds and debris are drawn on."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from birdsurvey.geometry import Floats

PAD_PX = 160


@dataclass(frozen=True)
class Sprite:
    """A square of RGBA, multiplied by its alpha, with the thing's middle at its centre."""

    rgba: Floats
    size_px: float
    """The square root of the thing's box area, averaged over its headings."""

    @classmethod
    def cut(cls, rgb: Floats, alpha: Floats) -> "Sprite":
        """The opaque part of a picture."""
        y, x = np.nonzero(alpha > 0.3 * alpha.max())
        straight = (np.ptp(x) + 1) * (np.ptp(y) + 1)
        slanted = (np.ptp(x + y) + 1) * (np.ptp(x - y) + 1) / 2
        cx, cy = round(x.mean()), round(y.mean())
        reach = int(np.hypot(x - cx, y - cy).max() * 1.1) + 2
        rgba = np.pad(
            np.dstack([rgb.clip(0, 255) * alpha[..., None], alpha]), [(reach,) * 2] * 2 + [(0, 0)]
        )
        square = rgba[cy : cy + 2 * reach + 1, cx : cx + 2 * reach + 1]
        return cls(square.astype(np.float32), float(straight**0.5 + 2 * slanted**0.5) / 3)

    def near(self, size_px: float) -> "Sprite":
        """This sprite, shrunk to a size from which turning it to `size_px` does not alias."""
        side = max(4, round(len(self.rgba) * 1.3 * size_px / self.size_px))
        if side >= len(self.rgba):
            return self
        small = cv2.resize(self.rgba, (side, side), interpolation=cv2.INTER_AREA)
        return Sprite(np.asarray(small, np.float32), self.size_px * side / len(self.rgba))

    def contrast(self, ground: Floats) -> float:
        """The root mean square difference between its colours and one colour of ground."""
        alpha = self.rgba[..., 3:]
        return float(np.sqrt(((self.rgba[..., :3] - alpha * ground) ** 2).sum() / 3 / alpha.sum()))


class Sketch:
    """Shapes in units of `unit_px`, around the middle of the pad."""

    def __init__(self, unit_px: float) -> None:
        self.unit_px = unit_px
        self.rgba = np.zeros((PAD_PX, PAD_PX, 4), np.uint8)

    def shape(self, points: ArrayLike, colour: Floats) -> None:
        cv2.fillPoly(self.rgba, [self._pixels(points)], _ink(colour), cv2.LINE_AA, 4)

    def line(self, points: ArrayLike, width: float, colour: Floats) -> None:
        thickness = max(1, round(width * self.unit_px))
        cv2.polylines(
            self.rgba, [self._pixels(points)], False, _ink(colour), thickness, cv2.LINE_AA, 4
        )

    def patch(self, points: ArrayLike, colour: Floats) -> None:
        """Colour part of what is drawn already, leaving its outline as it is."""
        area = np.zeros(self.rgba.shape[:2], np.uint8)
        cv2.fillPoly(area, [self._pixels(points)], 255, cv2.LINE_8, 4)
        self.rgba[(area > 0) & (self.rgba[..., 3] > 250), :3] = np.clip(colour, 0, 255)

    def lit(self, rng: Generator, relief: float, mottle: float) -> Sprite:
        """The sketch as a rounded, mottled solid, lit from one side."""
        alpha = self.rgba[..., 3].astype(np.float32) / 255
        rgb = self.rgba[..., :3] / np.maximum(alpha, 0.01)[..., None]
        rgb = (
            cv2.GaussianBlur(rgb * alpha[..., None], (0, 0), 0.9)
            / np.maximum(cv2.GaussianBlur(alpha, (0, 0), 0.9), 0.01)[..., None]
        )
        rise_y, rise_x = np.gradient(cv2.GaussianBlur(alpha, (0, 0), 5) * 12)
        sun = rng.normal(size=2)
        sun /= np.hypot(*sun)
        light = relief * (rise_x * sun[0] + rise_y * sun[1] - 0.4 * np.hypot(rise_x, rise_y))
        grain = noise(rng, PAD_PX, PAD_PX, rng.uniform(2, 7), rng.uniform(1.5, 4))
        # Dark feathers shine, so part of the light is added rather than multiplied.
        shaded = rgb * (1 + light + mottle * grain)[..., None] + 25 * light[..., None]
        return Sprite.cut(shaded, alpha)

    def _pixels(self, points: ArrayLike) -> NDArray[np.int32]:
        return np.array((np.asarray(points) * self.unit_px + PAD_PX / 2) * 16, np.int32)


def oval(x: float, y: float, long: float, wide: float, taper: float = 0) -> Floats:
    """An outline with these half-axes. A taper above 0 draws its left end to a point."""
    turn = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    girth = ((1.001 + np.cos(turn)) / 1.3) ** taper
    return np.column_stack([x + long * np.cos(turn), y + wide * np.sin(turn) * girth])


def noise(rng: Generator, width: int, height: int, across_px: float, down_px: float) -> Floats:
    """Smooth noise of about unit spread, with grains of the given size."""
    coarse = rng.standard_normal(
        (int(height / down_px) + 2, int(width / across_px) + 2), np.float32
    )
    return np.asarray(
        cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC), np.float32
    )


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def _ink(colour: Floats) -> list[float]:
    return [*np.clip(colour, 0, 255).tolist(), 255]
