"""Setting sprites on the ground: flocks, debris, and the demo's colony."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

import cv2
import numpy as np
from numpy.random import Generator

from birdsurvey.geometry import Floats, Pixels
from birdsurvey.synthetic.drawn_birds import species
from birdsurvey.synthetic.sprites import Sprite, noise


@dataclass(frozen=True)
class Sun:
    """Where shadows fall. `offset` and `length` are in sizes of what casts them."""

    angle: float
    offset: float
    length: float
    darkness: float

    @classmethod
    def random(cls, rng: Generator, flying: bool = False) -> "Sun":
        low = rng.random() < 0.3
        length = rng.uniform(1, 1.7) if low else rng.uniform(0.8, 1.1)
        offset = rng.uniform(0.4, 0.9) * length if low else rng.uniform(0.08, 0.35)
        darkness = rng.uniform(0.2, 0.75) * (rng.random() < (0.15 if flying else 0.65))
        return cls(rng.uniform(0, math.tau), offset + 1.5 * flying, length, darkness)


def scatter(
    ground: Floats, sprites: Sequence[Sprite], places: Floats, headings: Floats, sun: Sun
) -> None:
    """Draw one of the sprites in turn, with its shadow, at each x, y and size in `places`."""
    if not len(places):
        return
    sprites = [sprite.near(float(np.median(places[:, 2]))) for sprite in sprites]
    things = list(zip(cycle(sprites), places.tolist(), headings.tolist(), strict=False))
    if sun.darkness:
        shade = np.zeros(ground.shape[:2], np.float32)
        dx, dy = sun.offset * math.cos(sun.angle), sun.offset * math.sin(sun.angle)
        for sprite, (x, y, size), heading in things:
            turn = sun.angle if sun.length > 1.1 else heading
            area, rgba = _posed(shade, sprite, x + dx * size, y + dy * size, size, turn, sun.length)
            np.maximum(area, rgba[..., 3], out=area)
        ground *= (1 - sun.darkness * cv2.blur(shade, (2, 2)))[..., None]
    for sprite, (x, y, size), heading in things:
        area, rgba = _posed(ground, sprite, x, y, size, heading, 1)
        area += rgba[..., :3] - area * rgba[..., 3:]


def spaced(offers: Floats, gap_px: float, count: int, taken: Floats) -> Floats:
    """Up to `count` of the offered points, a gap away from each other and from `taken` birds."""
    if len(taken):
        room = np.hypot(*(offers[:, None] - taken[:, :2]).T).T - taken[:, 2] / 2
        offers = offers[room.min(1) > gap_px / 2]
    left = offers @ (1, 1j)
    chosen: list[tuple[float, float]] = []
    while len(left) and len(chosen) < count:
        chosen.append((left[0].real, left[0].imag))
        left = left[np.abs(left - left[0]) > gap_px]
    return np.reshape(chosen, (-1, 2))


def plain_ground(rng: Generator, width: int, height: int, colour: Sequence[float]) -> Floats:
    """Water, sand, snow or sky: one colour, with patches, ripples and grain."""
    ripple = rng.uniform(2, 12)
    light = (
        rng.uniform(0, 0.08) * noise(rng, width, height, 150, 150)
        + rng.uniform(0, 0.25) ** 2 * noise(rng, width, height, ripple * rng.uniform(1, 5), ripple)
        + rng.uniform(0, 0.2) ** 2 * noise(rng, width, height, 2, 2)
    )
    return np.asarray((1 + light[..., None]) * np.array(colour, np.float32))


def colony(width: int, height: int, birds: int, seed: int = 0) -> tuple[Pixels, Floats]:
    """A picture of sitting birds in three groups on sand, and the x and y of each.

    It holds fewer birds than were asked for where they do not fit.
    """
    rng, size_px = np.random.default_rng(seed), 18
    sand = (165, 150, 125)
    ground = plain_ground(rng, width, height, sand)
    while True:
        sprites, pose = species(rng)
        if pose == "sitting" and min(s.contrast(np.array(sand)) for s in sprites) > 60:
            break
    corner = np.array([width, height])
    centres = rng.uniform(0.2, 0.8, (3, 2)) * corner
    offers = rng.normal(centres[rng.integers(3, size=8 * birds)], 0.8 * size_px * birds**0.5 + 40)
    offers = offers[((offers > size_px) & (offers < corner - size_px)).all(1)]
    xy = spaced(offers, 1.5 * size_px, birds, np.empty((0, 3)))
    places = np.column_stack([xy, size_px * rng.uniform(0.9, 1.1, len(xy))])
    scatter(ground, sprites, places, rng.uniform(0, math.tau, len(xy)), Sun(0.8, 0.2, 1, 0.4))
    return ground.clip(0, 255).astype(np.uint8), xy


def _posed(
    picture: Floats, sprite: Sprite, x: float, y: float, size_px: float, turn: float, stretch: float
) -> tuple[Floats, Floats]:
    """The part of the picture under a sprite, and the sprite turned and scaled to fit it."""
    scale, middle = size_px / sprite.size_px, (len(sprite.rgba) - 1) / 2
    reach = middle * scale * max(stretch, 1) + 1
    left, top = max(int(x - reach), 0), max(int(y - reach), 0)
    area = picture[top : max(int(y + reach) + 1, 0), left : max(int(x + reach) + 1, 0)]
    if not area.size:
        return area, np.empty((*area.shape[:2], 4), np.float32)
    cos, sin = math.cos(turn) * scale, math.sin(turn) * scale
    a, b, c, d = cos * stretch, -sin, sin * stretch, cos
    to_area = [
        [a, b, x - 0.5 - left - (a + b) * middle],
        [c, d, y - 0.5 - top - (c + d) * middle],
    ]
    return area, np.asarray(cv2.warpAffine(sprite.rgba, np.array(to_area), area.shape[1::-1]))
