"""What is added to a crop: specks, debris, and a flock of drawn or pasted birds."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from birdsurvey.geometry import Floats, Pixels
from birdsurvey.synthetic.debris import beams, borrowed, debris, speckle
from birdsurvey.synthetic.drawing import Sun, scatter, spaced
from birdsurvey.synthetic.drawn_birds import species
from birdsurvey.synthetic.portraits import portraits, usable
from birdsurvey.synthetic.sprites import Sprite, log_uniform, noise
from birdsurvey.synthetic.thermal import cool_ground, displayed, warm
from birdsurvey.training.cutouts import LEAST_PX, cutouts
from birdsurvey.training.pictures import Picture
from birdsurvey.training.recipe import Recipe

T = TypeVar("T")
STOCK = 24
"""Kinds of bird, and of debris, that are in use at one time."""
MOST_CUTOUTS = 2000
STANDS_OUT = 1.1
"""A lone bird is at least this many times as striking as anything of its size around it."""
NO_SUN = Sun(0, 0, 1, 0)


class Scenery:
    """The stock of one loader process, and the ways of setting it out."""

    def __init__(
        self,
        sets: Sequence[Sequence[Picture]],
        recipe: Recipe,
        rank: int,
        loaders: int,
        portrait_files: Sequence[bytes],
    ) -> None:
        self.recipe, self.mixture, self.side = recipe, recipe.mixture, recipe.crop_px
        self.rank, self.loaders = rank, loaders
        files = usable(portrait_files)
        self.portraits = lru_cache(4 * STOCK)(
            lambda seed: portraits(np.random.default_rng(seed), files)
        )
        self.portrait_share = self.mixture.portraits * bool(files)
        self.donors = [
            donors
            for pictures in sets
            if (donors := [each for each in pictures if (each.birds[:, 2] >= LEAST_PX).any()])
        ]
        self.cutouts: dict[tuple[Path, int], list[Sprite]] = {}

    def dressed(
        self,
        rng: Generator,
        step: int,
        rgb: Pixels,
        free: NDArray[np.bool_],
        birds: Floats,
        eagerness: float,
    ) -> tuple[Pixels, Floats]:
        """The picture with whatever chance adds to it, and all the birds that it then shows."""
        odds = (self.mixture.speckle * (not len(birds)), self.mixture.debris, self.mixture.drawn)
        specks, litter, flock = rng.random(3) < np.array(odds) * eagerness
        strays = self.mixture.strays and not flock and rng.random() < self.mixture.strays
        if not (specks or litter or flock or strays):
            return rgb, birds
        ground = rgb.astype(np.float32)
        if specks:
            speckle(rng, ground)
        if litter:
            self._litter(rng, step, ground, birds)
        if litter and not len(birds) and rng.random() < 0.35:
            beams(rng, ground, 4, self.side / 4)
        if flock:
            added = self._flock(rng, step, ground, free, birds)
            if len(added) and not len(birds) and rng.random() < 0.2:
                beams(rng, ground, 2, added[0, 2] / 5)  # Rails and stems hide part of a bird.
            birds = np.vstack([birds, added])
        for _ in range(rng.integers(1, 2 + self.side**2 // 6000) if strays else 0):
            birds = np.vstack([birds, self._stray(rng, step, ground, free, birds)])
        return np.asarray(cv2.convertScaleAbs(ground), np.uint8), birds

    def thermal(
        self, rng: Generator, step: int, rgb: Pixels, free: NDArray[np.bool_]
    ) -> tuple[Pixels, Floats]:
        """Bird-free ground as a thermal frame, mostly with birds, and those birds."""
        ground, size_px = cool_ground(rng, rgb), log_uniform(rng, 4.5, 26)
        places = self._places(rng, size_px, free, np.empty((0, 3)))[: 999 * (rng.random() < 0.75)]
        heat = ground.mean() + 1.8 * ground.std() + log_uniform(rng, 35, 200)
        sprites = [warm(rng, s.near(size_px), heat) for s in self._stock(rng, step, _species)[0]]
        scatter(ground, sprites, places, rng.uniform(0, math.tau, len(places)), NO_SUN)
        frame = np.asarray(ground.clip(0, 255), np.uint8)
        return displayed(rng, frame, 0.5 + rng.uniform(0, 0.13) * size_px), places

    def _flock(
        self, rng: Generator, step: int, ground: Floats, free: NDArray[np.bool_], birds: Floats
    ) -> Floats:
        """Draw birds of one or two kinds on the ground, and return their places."""
        photographed = rng.random() < self.portrait_share
        usual = (20, 75) if photographed else (7, 45)
        size_px = log_uniform(rng, *(usual if rng.random() < 0.75 else self.mixture.bird_px))
        if photographed and not len(birds) and rng.random() < 0.08:
            size_px = log_uniform(rng, 90, 240)  # The parts of a huge bird are not small birds.
        sprites, pose = self._visible_birds(rng, step, ground, size_px, photographed)
        if not sprites:
            return np.empty((0, 3))
        if not photographed and size_px < 26 and self._suits_dark_birds(rng, ground, size_px):
            sprites = [_darkened(rng, each.near(size_px), float(ground.mean())) for each in sprites]
        elif rng.random() < 0.25:
            others = self._visible_birds(rng, step, ground, size_px, photographed)[0]
            sprites = [*sprites, *others[:2]]
        places = self._places(rng, size_px, free, birds)
        heading = -math.pi / 2 if pose == "upright" else rng.uniform(0, math.tau)
        headings = rng.normal(heading, rng.choice([0.2, 0.6, 9]), len(places))
        if photographed and rng.random() < 0.65:
            headings = rng.normal(0, 0.35, len(places))
        if pose != "flying" and rng.random() < 0.2:
            _stain(rng, ground, places)
        scatter(ground, sprites, places, headings, Sun.random(rng, pose == "flying"))
        return places

    def _suits_dark_birds(self, rng: Generator, ground: Floats, size_px: float) -> bool:
        """By chance, and where the ground is pale and has no spots as dark as they would be."""
        share, pale = self.mixture.dark_flocks, float(ground.mean())
        return bool(share and rng.random() < share and pale > max(80, 4 * _blobs(ground, size_px)))

    def _stray(
        self, rng: Generator, step: int, ground: Floats, free: NDArray[np.bool_], birds: Floats
    ) -> Floats:
        """Draw one small bird well away from any other, and return its place."""
        size_px = log_uniform(rng, 9, 22)
        xy = spaced(rng.uniform(0, self.side, (3, 2)), 6 * size_px, 1, birds)
        if not len(xy) or not free[*xy[0].astype(int)[::-1]]:
            return np.empty((0, 3))
        corner = (xy[0] - 3 * size_px).clip(0).astype(int)
        around = ground[corner[1] :, corner[0] :][: int(6 * size_px), : int(6 * size_px)]
        dark = bool(self.mixture.dark and rng.random() < self.mixture.dark and around.mean() > 80)
        sprites, pose = (
            self._stock(rng, step, _species)
            if dark
            else self._visible_birds(rng, step, around, size_px, False)
        )
        if not sprites or pose == "flying":
            return np.empty((0, 3))
        place, bare = np.array([[*(xy[0] - corner), size_px]]), around.copy()
        if rng.random() < 0.3:
            _stain(rng, around, place)
        sprite = sprites[int(rng.integers(len(sprites)))]
        if dark:
            sprite = _darkened(rng, sprite.near(size_px), float(around.mean()))
        scatter(around, [sprite], place, rng.uniform(0, math.tau, 1), Sun.random(rng))
        # Among shadows or stones that look the same, it would teach that they are birds too.
        if _blobs(around - bare, size_px) < STANDS_OUT * _blobs(bare, size_px):
            around[:] = bare
            return np.empty((0, 3))
        return np.array([[*xy[0], size_px]])

    def _places(
        self, rng: Generator, size_px: float, free: NDArray[np.bool_], birds: Floats
    ) -> Floats:
        """The x, y and size of a flock's birds: one or two, a loose group, or a huddle."""
        huddle = size_px > 12 and rng.random() < 0.3
        gap_px = size_px * (rng.uniform(0.55, 0.8) if huddle else log_uniform(rng, 0.8, 2.4))
        most = max(2, min(100, 0.6 * (self.side / gap_px) ** 2))
        count = round(log_uniform(rng, min(most, 4) if huddle else 1, most))
        offers = self._offers(rng, (8 if huddle else 3) * count, gap_px * count**0.5)
        xy = spaced(offers, gap_px, count, birds)
        xy = xy[free[*xy.astype(int).T[::-1]]]
        return np.column_stack([xy, size_px * rng.lognormal(0, 0.11, len(xy))])

    def _visible_birds(
        self, rng: Generator, step: int, ground: Floats, size_px: float, photographed: bool
    ) -> tuple[Sequence[Sprite], str]:
        """Birds that a person could find on this ground. Others would teach guessing."""
        colour, spread = (np.ravel(each).astype(float) for each in cv2.meanStdDev(ground[::4, ::4]))
        needed = 16 + spread.mean() * np.interp(size_px, (6, 14, 30), (2.1, 1.2, 0.6))
        for _ in range(4):
            if photographed:
                sprites, pose = self._stock(rng, step, self.portraits), "side"
            elif self.donors and rng.random() < self.mixture.pasted:
                sprites = [each for each in self._cutouts(rng) if 1.6 * each.size_px > size_px]
                pose = "sitting"
            else:
                sprites, pose = self._stock(rng, step, _species)
            if sprites and sprites[0].near(size_px).contrast(colour) > needed:
                return sprites, pose
        return [], ""

    def _cutouts(self, rng: Generator) -> list[Sprite]:
        donors = self.donors[rng.integers(len(self.donors))]
        picture, variant = donors[rng.integers(len(donors))], int(rng.integers(4))
        if (picture.file, variant) not in self.cutouts:
            if len(self.cutouts) >= MOST_CUTOUTS:
                self.cutouts.clear()
            self.cutouts[picture.file, variant] = cutouts(np.random.default_rng(variant), picture)
        return self.cutouts[picture.file, variant]

    def _litter(self, rng: Generator, step: int, ground: Floats, birds: Floats) -> None:
        for _ in range(rng.integers(1, 3)):
            sprites, sizes = self._stock(rng, step, _debris)
            size_px = log_uniform(rng, *sizes)
            if not len(birds) and rng.random() < 0.4:
                sprites = [borrowed(rng, each.near(size_px), ground) for each in sprites]
            count = round(log_uniform(rng, 1, max(2, min(30, 350 / size_px))))
            xy = spaced(self._offers(rng, count, self.side / 3), size_px, count, birds)
            places = np.column_stack([xy, size_px * rng.lognormal(0, 0.45, len(xy))])
            sun = Sun.random(rng) if size_px > 8 else NO_SUN
            scatter(ground, sprites, places, rng.uniform(0, math.tau, len(xy)), sun)

    def _offers(self, rng: Generator, count: int, spread_px: float) -> Floats:
        """Points all over the crop, or around one spot in it."""
        if rng.random() < 0.5:
            return rng.uniform(0, self.side, (count, 2))
        xy = rng.normal(rng.uniform(0.1, 0.9, 2) * self.side, 0.45 * spread_px, (count, 2))
        return xy[((xy >= 0) & (xy < self.side)).all(1)]

    def _stock(self, rng: Generator, step: int, make: Callable[[int], T]) -> T:
        """One of a slowly changing stock, since drawing a kind takes as long as five crops."""
        turn, loader = divmod(step, self.loaders)
        kind = turn * self.recipe.batch // 150 + STOCK - int(rng.integers(STOCK))
        return make(hash((self.recipe.seed, self.rank, loader, kind)) % 2**63)


def _blobs(rgb: Floats, size_px: float) -> float:
    """The contrast of the most striking spot, light or dark, of about a bird's size."""
    inner, outer = (cv2.GaussianBlur(rgb, (0, 0), share * size_px) for share in (0.18, 0.5))
    return float(np.abs(inner - outer).mean(2).max())


def _darkened(rng: Generator, sprite: Sprite, ground: float) -> Sprite:
    """The bird well darker than its ground, with a sheen, and often a patch of white."""
    alpha, side = sprite.rgba[..., 3:], len(sprite.rgba)
    sheen = 1 + rng.uniform(0, 0.25) * noise(rng, side, side, 2.5, 2.5)[..., None]
    rgb = (ground * rng.uniform(0.12, 0.55) + rng.normal(0, 4, 3)) * sheen
    if rng.random() < 0.5:
        spot = side / 2 + rng.normal(0, 0.2, (2, 1, 1)) * sprite.size_px
        away = np.hypot(*(np.mgrid[:side, :side] - spot)) / sprite.size_px
        rgb = rgb + (230 - rgb) * np.exp(-((away / rng.uniform(0.07, 0.18)) ** 2))[..., None]
    return Sprite(np.dstack([rgb * alpha, alpha]).astype(np.float32), sprite.size_px)


def _stain(rng: Generator, ground: Floats, places: Floats) -> None:
    """Lighten or darken the ground around each bird, as guano, a nest or a wake does."""
    patches, reach = np.zeros([n // 4 for n in ground.shape[:2]], np.float32), rng.uniform(0.6, 1.4)
    for x, y, size in places / 4:
        cv2.circle(patches, (int(x), int(y)), round(size * reach), 1.0, -1)
    soft = cv2.resize(cv2.blur(patches, (3, 3)), ground.shape[1::-1])
    ground *= (1 + rng.uniform(-0.35, 0.5) * soft)[..., None]


@lru_cache(maxsize=STOCK + 8)
def _species(seed: int) -> tuple[list[Sprite], str]:
    return species(np.random.default_rng(seed))


@lru_cache(maxsize=STOCK + 8)
def _debris(seed: int) -> tuple[list[Sprite], tuple[float, float]]:
    return debris(np.random.default_rng(seed))
