"""An endless, seeded stream of training crops: real ground and birds, with drawn ones added."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.utils.data import Dataset

from birdsurvey.geometry import Floats, Pixels
from birdsurvey.models.fuzzy import patch_level
from birdsurvey.synthetic.drawing import plain_ground
from birdsurvey.synthetic.sprites import log_uniform
from birdsurvey.synthetic.thermal import displayed
from birdsurvey.training.pictures import UNLABELLED, Picture, mapped
from birdsurvey.training.recipe import Recipe
from birdsurvey.training.scenery import Scenery
from birdsurvey.training.thinning import patched, thinned

FEW_BIRDS = 12
"""A crop with more real birds than this is left as it is."""
PLAIN_COLOURS = ((70, 100, 120), (40, 60, 60), (160, 180, 210), (170, 155, 130), (215, 220, 228))


class Batch(NamedTuple):
    pixels: Tensor
    """Batch × side × side × the four bands of a picture."""
    birds: Tensor
    """Batch × most birds × (x, y, size). Rows past a crop's last bird have size 0."""
    masks: Tensor
    """The user's masks at half the side: 1 on birds, 0 off them, and -1 where there is none."""
    thinned: Tensor
    """How many birds each crop had for each that is left."""


@dataclass
class Crop:
    pixels: Pixels
    birds: Floats
    mask: Pixels | None = None
    thinned: float = 1


class Crops(Dataset[Batch]):
    """Item n is the batch for step n, so a resumed run sees what an unbroken one would."""

    def __init__(
        self,
        sets: Mapping[str, Sequence[Picture]],
        recipe: Recipe,
        rank: int = 0,
        loaders: int = 1,
        portraits: Sequence[bytes] = (),
    ) -> None:
        self.recipe, self.mixture, self.side, self.rank = (
            recipe,
            recipe.mixture,
            recipe.crop_px,
            rank,
        )
        self.sets = list(sets.values())
        self.set_odds = _odds([self.mixture.weights.get(name, 1) for name in sets])
        self.area_odds = [_odds([s.labelled_px**0.5 for s in pictures]) for pictures in self.sets]
        self.bird_odds = [_odds([len(s.birds) ** 0.5 for s in pictures]) for pictures in self.sets]
        self.negative_odds = [
            _odds([len(s.hard_negatives) ** 0.7 for s in pictures]) for pictures in self.sets
        ]
        self.large = [_has_large_birds(pictures) for pictures in self.sets]
        self.scenery = Scenery(self.sets, recipe, rank, loaders, portraits)

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([self.recipe.seed, self.rank, step])
        crops = [self.crop(rng, step) for _ in range(self.recipe.batch)]
        birds = np.zeros((len(crops), max(1, *(len(c.birds) for c in crops)), 3), np.float32)
        masks = np.full((len(crops), self.side // 2, self.side // 2), -1, np.int8)
        for index, crop in enumerate(crops):
            birds[index, : len(crop.birds)] = crop.birds
            if crop.mask is not None:
                masks[index] = crop.mask[::2, ::2] > 127
        pixels, ratios = (
            np.stack([c.pixels for c in crops]),
            np.array([c.thinned for c in crops], "f4"),
        )
        return Batch(*map(torch.from_numpy, (pixels, birds, masks, ratios)))

    def crop(self, rng: Generator, step: int) -> Crop:
        mixture = self.mixture
        plain = rng.random() < mixture.plain
        crop = self._plain(rng) if plain else self._real(rng)
        rgb = np.asarray(cv2.cvtColor(crop.pixels, cv2.COLOR_RGBA2RGB), np.uint8)
        if crop.mask is None and rng.random() < mixture.thinned:
            if (full := len(crop.birds)) >= 3:
                rgb, crop.birds = thinned(rng, rgb, crop.birds)
                crop.thinned = full / len(crop.birds)
            elif not len(crop.birds) and rng.random() < 0.3:
                rgb = patched(rng, rgb)
        free, thermal = crop.pixels[..., 3] > UNLABELLED, rng.random() < mixture.thermal
        if thermal and not len(crop.birds):
            rgb, crop.birds = self.scenery.thermal(rng, step, rgb, free)
        elif thermal:  # Birds that are darker than their ground look warm in a negative.
            rgb = displayed(rng, 255 - rgb if rng.random() < 0.7 else rgb, rng.uniform(0.4, 0.9))
        elif (real := len(crop.birds)) <= FEW_BIRDS and crop.mask is None:
            rgb, crop.birds = self.scenery.dressed(rng, step, rgb, free, crop.birds, 1 + plain)
            crop.thinned = crop.thinned if len(crop.birds) == real else 1
        rgb = _degraded(rng, rgb, crop.birds, mixture.colour)
        cv2.mixChannels([rgb], [crop.pixels], [0, 0, 1, 1, 2, 2])
        return crop

    def _plain(self, rng: Generator) -> Crop:
        colour = PLAIN_COLOURS[rng.integers(len(PLAIN_COLOURS))]
        rgb = cv2.convertScaleAbs(plain_ground(rng, self.side, self.side, colour))
        return Crop(np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA), np.uint8), np.empty((0, 3)))

    def _real(self, rng: Generator) -> Crop:
        """A piece of a picture, turned, mirrored and zoomed."""
        chosen = rng.choice(len(self.sets), p=self.set_odds)
        on_bird = self.bird_odds[chosen].any() and rng.random() < self.mixture.on_birds
        on_negative = not on_bird and self.negative_odds[chosen].any() and rng.random() < 0.6
        odds = self.bird_odds if on_bird else self.negative_odds if on_negative else self.area_odds
        picture = self.sets[chosen][rng.choice(len(odds[chosen]), p=odds[chosen])]
        # Bird-free ground is reduced further, so that its clutter comes in every size.
        low, high = self.mixture.zoom ** (-1 if len(picture.birds) else -1.4), self.mixture.zoom
        if on_negative:  # At another scale it would fool nobody.
            low, high = low**0.5, high**0.5
        elif len(picture.birds):
            bird = picture.birds[rng.integers(len(picture.birds))]
            least, most = np.array(self.mixture.bird_px) / bird[2]
            # Large birds are reduced further, to teach the sizes that most imagery has.
            low = max(low * min(1, 35 / bird[2]), min(least, 1))
            high = max(min(high, most), low)
        scale = 1 if low <= 1 <= high and rng.random() < 0.3 else log_uniform(rng, low, high)
        if self.mixture.halved and self.large[chosen] and rng.random() < self.mixture.halved:
            scale /= 2
        size, half = np.array(picture.pixels.shape[1::-1]), self.side / 2 / scale
        centre = bird[:2] + rng.uniform(-0.85, 0.85, 2) * half if on_bird else rng.random(2) * size
        if on_negative:
            centre = rng.choice(picture.hard_negatives) + rng.uniform(-0.85, 0.85, 2) * half
        if rng.random() < 0.85:  # The rest show the edge of the picture.
            centre = np.clip(centre, np.minimum(half, size / 2), np.maximum(size - half, size / 2))
        turn = rng.choice(
            [0, rng.integers(4) * math.pi / 2, rng.uniform(0, math.tau)], p=(0.3, 0.25, 0.45)
        )
        stretch = 1 if scale == 1 else log_uniform(rng, 0.87, 1.15)
        linear = np.array([[math.cos(turn), -math.sin(turn)], [math.sin(turn), math.cos(turn)]])
        linear = linear * scale * (rng.choice([-1, 1]) * stretch, 1 / stretch)
        centre = centre.round()
        xy = (picture.birds[:, :2] - centre) @ linear.T + self.side / 2
        birds = np.column_stack([xy, picture.birds[:, 2] * scale])
        birds = birds[
            (np.abs(xy - self.side / 2).max(1, initial=0) < self.side / 2 + birds[:, 2] / 2)
        ]
        file = picture.mask_file
        mask = _warped(mapped(file), centre, linear, self.side) if file else None
        return Crop(_warped(picture.pixels, centre, linear, self.side), birds, mask)


def _has_large_birds(pictures: Sequence[Picture]) -> bool:
    """Whether cells of such birds, or of things a little larger, get a second look."""
    sizes_px = np.concatenate([picture.birds[:, 2] for picture in pictures])
    return bool(len(sizes_px) and patch_level(1.25 * np.median(sizes_px)) == 2)


def _odds(weights: Sequence[float]) -> Floats:
    return np.asarray(np.divide(weights, sum(weights) or 1))


def _warped(pixels: Pixels, centre: Floats, linear: Floats, side: int) -> Pixels:
    """The square of `side` that a linear map makes of the pixels around `centre`."""
    reach = np.abs(np.linalg.inv(linear)).sum(1) * side / 2 + 4
    left, top = corner = np.maximum(centre - reach, 0).astype(int)
    right, bottom = np.maximum(centre + reach, 1).astype(int)
    piece, centre = pixels[top:bottom, left:right], centre - corner
    # Halving first keeps a strong reduction from aliasing.
    while abs(np.linalg.det(linear)) < 0.36 and min(piece.shape[:2]) >= 2:
        height, width = (n // 2 for n in piece.shape[:2])
        even = piece[: 2 * height, : 2 * width]
        piece = np.asarray(
            cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA), np.uint8
        )
        centre, linear = centre / 2, linear * 2
    if not piece.size:
        return np.zeros((side, side, *pixels.shape[2:]), np.uint8)
    shift = side / 2 - 0.5 - linear @ (centre - 0.5)
    return np.asarray(
        cv2.warpAffine(piece, np.column_stack([linear, shift]), (side, side)), np.uint8
    )


def _degraded(rng: Generator, rgb: Pixels, birds: Floats, strength: float) -> Pixels:
    """The crop as another lens and another JPEG encoder would give it."""
    bird_px = np.median(birds[:, 2]) if len(birds) else 16
    lens = rng.random()
    out: cv2.typing.MatLike = rgb
    if lens < 0.3 * strength:
        sigma = rng.uniform(0.35, np.clip(bird_px / 14, 0.5, 2.2), 2)
        out = cv2.GaussianBlur(out, (0, 0), sigma[0], sigmaY=sigma[1])
    elif lens < 0.42 * strength:
        smear, turn = np.zeros((9, 9), np.float32), rng.uniform(0, math.pi)
        reach = np.array([math.cos(turn), math.sin(turn)]) * rng.uniform(
            1, np.clip(bird_px / 5, 1, 4)
        )
        cv2.line(
            smear,
            np.rint(4 - reach).astype(int).tolist(),
            np.rint(4 + reach).astype(int).tolist(),
            1.0,
        )
        out = cv2.filter2D(out, -1, smear / smear.sum())
    elif lens < 0.48 * strength:  # Pixels that are long on the ground, and were made square.
        half = [len(rgb) // n for n in rng.permutation(2) + 1]
        out = cv2.resize(cv2.resize(out, half, interpolation=cv2.INTER_AREA), rgb.shape[1::-1])
    elif lens > 1 - 0.15 * strength:
        gain = rng.uniform(0.3, 1.3)
        out = cv2.addWeighted(out, 1 + gain, cv2.GaussianBlur(out, (5, 5), 0), -gain, 0)
    if rng.random() < 0.4 * strength:
        _, data = cv2.imencode(".jpg", out, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 96))])
        out = np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR))
    return np.asarray(out, np.uint8)
