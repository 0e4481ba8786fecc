"""Drawn things that are not birds. They teach that being small, odd or pasted is not enough."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from birdsurvey.geometry import Floats
from birdsurvey.synthetic.sprites import PAD_PX, Sketch, Sprite, noise, oval

COLOURS = (
    *[(245, 245, 245)] * 3,
    (205, 200, 190),
    (130, 128, 125),
    (35, 35, 35),
    (110, 88, 66),
    (170, 150, 115),
    (60, 90, 45),
)


def _stone(rng: Generator, colour: Floats) -> Sprite:
    sketch, corners = Sketch(40), rng.integers(4, 10)
    turn = (np.arange(corners) + rng.uniform(-0.35, 0.35, corners)) * 2 * np.pi / corners
    radius = rng.uniform(0.65, 1.2, corners)
    outline = np.column_stack([np.cos(turn), np.sin(turn) * rng.uniform(0.6, 1)]) * radius[:, None]
    sketch.shape(outline, colour)
    for _ in range(rng.integers(3)):
        sketch.patch(rng.normal(0, 0.9, (3, 2)), colour * rng.uniform(0.65, 1.2))
    return sketch.lit(rng, rng.uniform(0, 0.6), rng.uniform(0, 0.15))


def _ball(rng: Generator, colour: Floats) -> Sprite:
    """A buoy, a bubble, or the top of a post."""
    sketch = Sketch(30)
    sketch.shape(oval(0, 0, 1, rng.uniform(0.82, 1)), colour)
    return sketch.lit(rng, rng.uniform(0, 0.5), 0.02)


def _twig(rng: Generator, colour: Floats) -> Sprite:
    sketch, width = Sketch(28), rng.uniform(0.08, 0.5)
    bends = np.cumsum(rng.normal(0, 0.3, 5))
    stem = np.cumsum(np.column_stack([np.cos(bends), np.sin(bends)]) * rng.uniform(0.3, 0.8), 0)
    stem -= stem.mean(0)
    sketch.line(stem, width, colour)
    for fork in stem[rng.integers(5, size=rng.integers(4))]:
        sketch.line([fork, fork + rng.normal(0, 0.6, 2)], width * rng.uniform(0.5, 1), colour)
    return sketch.lit(rng, rng.uniform(0, 0.4), rng.uniform(0, 0.1))


def _tuft(rng: Generator, colour: Floats) -> Sprite:
    sketch, spread = Sketch(36), rng.uniform(0.3, 3)
    for turn in rng.normal(0, spread, rng.integers(6, 30)):
        blade = np.array([np.cos(turn), np.sin(turn)]) * rng.uniform(0.5, 1.8)
        sketch.line([rng.normal(0, 0.12, 2), blade], 0.06, colour * rng.uniform(0.7, 1.2))
    return sketch.lit(rng, 0.2, 0.1)


def _stain(rng: Generator, colour: Floats) -> Sprite:
    """Foam, snow, weed or droppings: flat, with a ragged edge."""
    y, x = np.mgrid[-2 : 2 : PAD_PX * 1j, -2 : 2 : PAD_PX * 1j]
    ragged = 0.35 * noise(rng, PAD_PX, PAD_PX, 24, 24) + 0.2 * noise(rng, PAD_PX, PAD_PX, 8, 8)
    depth = 1.1 - np.hypot(x, y * rng.uniform(1, 2)) + ragged.clip(-0.9, 0.9)
    alpha = np.clip(depth * rng.uniform(1, 8), 0, 1)
    return Sprite.cut(np.broadcast_to(colour, (PAD_PX, PAD_PX, 3)), alpha)


def _lump(rng: Generator, colour: Floats) -> Sprite:
    """A stump, a log or a clod of ice: smooth and blunt, often burnt out, with no head or tail."""
    sketch, turns = Sketch(26), np.cumsum(rng.normal(0, 0.9, rng.integers(2, 6)))
    spine = np.cumsum(np.column_stack([np.cos(turns), np.sin(turns)]) * rng.uniform(0.3, 0.7), 0)
    shade = np.full(3, 255.0) if (burnt_out := rng.random() < 0.6) else colour
    for place in spine - spine.mean(0):
        sketch.shape(oval(*place, *rng.uniform(0.3, 0.7, 2)), shade)
    return sketch.lit(rng, 0 if burnt_out else rng.uniform(0, 0.4), 0 if burnt_out else 0.08)


def _glint(rng: Generator, colour: Floats) -> Sprite:
    sketch, white = Sketch(16), np.full(3, 255.0)
    for _ in range(rng.integers(1, 4)):
        sketch.shape(oval(*rng.normal(0, 0.6, 2), *rng.uniform(0.6, 1, 2)), white)
    for ray in rng.normal(0, 1.3, (rng.choice([0, 0, 2]), 2)):
        sketch.line([-ray, ray], 0.2, white)
    glow = cv2.GaussianBlur(sketch.rgba[..., 3] / 255, (0, 0), rng.uniform(2, 7))
    return Sprite.cut(np.full((PAD_PX, PAD_PX, 3), 255.0), np.clip(glow * 1.5, 0, 1))


def _box(rng: Generator, colour: Floats) -> Sprite:
    """A vehicle, a crate or a roof."""
    sketch, wide = Sketch(45), rng.uniform(0.35, 0.9)
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    sketch.shape(corners * (1, wide), colour if rng.random() < 0.6 else rng.uniform(20, 240, 3))
    for x in rng.uniform(-0.7, 0.7, rng.integers(3)):
        sketch.patch(corners * (0.13, wide * 0.85) + (x, 0), np.full(3, rng.uniform(20, 90)))
    return sketch.lit(rng, rng.uniform(0, 0.3), 0.02)


KINDS: dict[Callable[[Generator, Floats], Sprite], tuple[float, float]] = {
    _stone: (13, 70),
    _ball: (14, 60),
    _twig: (14, 80),
    _tuft: (12, 70),
    _stain: (12, 80),
    _lump: (17, 50),
    _glint: (2.5, 9),
    _box: (14, 90),
}
"""Each kind, and the range of its typical size in pixels.

A smaller stone or ball would look just like a small bird, and teach that only flocks are birds.
"""
_SHARES = (0.16, 0.08, 0.16, 0.06, 0.14, 0.22, 0.12, 0.06)


def debris(rng: Generator, pieces: int = 5) -> tuple[list[Sprite], tuple[float, float]]:
    """Some things of one kind and colour, and the range of sizes that they come in."""
    draw = [*KINDS][rng.choice(len(KINDS), p=_SHARES)]
    colour = np.array(COLOURS[rng.integers(len(COLOURS))]) + rng.normal(0, 8, 3)
    return [draw(rng, colour * rng.uniform(0.75, 1.15)) for _ in range(pieces)], KINDS[draw]


def borrowed(rng: Generator, sprite: Sprite, ground: Floats) -> Sprite:
    """The same shape, cut out of another part of the ground, as real stones are."""
    side = int(rng.integers(6, 30))
    top, left = rng.integers(len(ground) - side, size=2)
    texture = cv2.resize(ground[top : top + side, left : left + side], sprite.rgba.shape[:2])
    alpha = sprite.rgba[..., 3:]
    rgb = (
        np.minimum(texture * rng.uniform(0.7, 1.9), 255) * alpha * 0.8 + sprite.rgba[..., :3] * 0.2
    )
    return Sprite(np.dstack([rgb, alpha]).astype(np.float32), sprite.size_px)


def beams(rng: Generator, ground: Floats, most: int, widest_px: float) -> None:
    """Lay rails, pipes, posts or planks across the ground."""
    side = len(ground)
    y, x = np.ogrid[:side, :side]
    colour = np.array(COLOURS[rng.integers(len(COLOURS))]) + rng.normal(0, 15, 3)
    for _ in range(rng.integers(1, most + 1)):
        turn, (x0, y0) = rng.uniform(0, np.pi), rng.uniform(0, side, 2)
        half_px = rng.uniform(0.15, 0.5) * widest_px + 0.5
        across = ((x - x0) * np.cos(turn) + (y - y0) * np.sin(turn)).astype(np.float32) / half_px
        along = (y - y0) * np.cos(turn) - (x - x0) * np.sin(turn)
        alpha = ((1 - np.abs(across)) * half_px).clip(0, 1) * (along < rng.uniform(0, side))
        light = rng.uniform(0.7, 1.1) + rng.uniform(-0.3, 0.3) * np.tanh(rng.uniform(1, 8) * across)
        ground += alpha[..., None] * (light[..., None] * colour.astype(np.float32) - ground)


def speckle(rng: Generator, ground: Floats) -> None:
    """Strew the ground with a field of specks of every size: glitter, spray, frost or grit."""
    side, grain = len(ground), rng.uniform(1.5, 6)
    field = noise(rng, side, side, grain * rng.uniform(1, 2.5), grain)
    field += rng.uniform(0.1, 0.7) * noise(rng, side, side, 3 * grain, 3 * grain)
    field += rng.uniform(0, 0.9) * noise(rng, side, side, 70, 70)
    alpha = np.clip((field - rng.uniform(1.2, 3.3)) * rng.uniform(1, 5), 0, rng.uniform(0.5, 1))
    colour = np.float32(255 if rng.random() < 0.8 else rng.uniform(10, 200))
    ground += alpha[..., None] * (colour - ground)
