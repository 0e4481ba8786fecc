"""Small surveys with known birds, made from held-back labels, to fit the judge on.

A judge must serve full colonies and thin ones, other heights and cameras, and ground with no
birds. A few held-back sets show too little of that, so each is also cut, zoomed and thinned.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np
import torch
from numpy.random import Generator

from birdsurvey.detection.scene import Scene
from birdsurvey.evaluation.thinning import thin
from birdsurvey.geometry import Floats
from birdsurvey.models.layers import GREY, GREY_SPREAD
from birdsurvey.training.colour import recoloured
from birdsurvey.training.crops import Crops
from birdsurvey.training.pictures import LABELLED, NO_DATA, Picture
from birdsurvey.training.recipe import Mixture, Recipe
from birdsurvey.training.scoring import Sets

SIDE_PX = 512
SHARES = (1, 0.3, 0.08)
LEAST_THINNED = 8
"""A picture with fewer birds is thin already."""


@dataclass(frozen=True)
class Trial:
    """One survey."""

    scenes: Sequence[Scene]
    birds: Sequence[Floats]
    share: float = 1
    """The share of the colony's birds that are left."""
    say: float = 20
    """The most birds that it weighs as, in a fit."""
    times: float = 1
    """How many such surveys it stands for."""


def whole(sets: Sets) -> list[Trial]:
    """Each set as it is."""
    return [
        Trial([p.scene for p in each], [p.birds for p in each], say=300) for each in sets.values()
    ]


def varied(sets: Sets, draws: int) -> Iterator[Trial]:
    """Pieces of each set that has birds, full and thinned, at three sizes and in other light."""
    rng = np.random.default_rng(0)
    for pictures in sets.values():
        odds = np.array([len(each.birds) for each in pictures], float)
        if not odds.any():
            continue
        size_px = np.median(np.concatenate([each.birds[:, 2] for each in pictures]))
        others = (1.5, 2.2) if size_px < 14 else (0.55, 2)
        for zoom, _ in product((1, *others), range(draws)):
            picture = pictures[rng.choice(len(pictures), p=odds / odds.sum())]
            pixels, birds = _piece(rng, picture, zoom)
            for share in SHARES if len(birds) >= LEAST_THINNED else SHARES[:1]:
                rgb, kept = thin(rng, pixels[..., :3], birds, share)
                if len(kept):
                    scene = _scene(np.dstack([rgb, pixels[..., 3]]))
                    yield Trial([scene], [birds[kept]], len(kept) / len(birds))


def bare(sets: Sets, draws: int, times: float) -> Iterator[Trial]:
    """Bird-free ground from other heights and in other light, which most of a real survey is."""
    rng = np.random.default_rng(0)
    for pictures in sets.values():
        empty = [each for each in pictures if not len(each.birds)]
        for zoom in (0.4, 0.65, 1) * draws * (len(empty) == len(pictures)):
            chosen = [empty[index] for index in rng.permutation(len(empty))[:8]]
            scenes = [_scene(_piece(rng, each, zoom)[0]) for each in chosen]
            yield Trial(scenes, [np.empty((0, 3))] * len(scenes), say=40, times=times)


def made_up(sets: Sets, portraits: Sequence[bytes], count: int) -> Iterator[Trial]:
    """Large training crops of held-back ground, with drawn and pasted birds of every size."""
    mixture = Mixture(drawn=0.6, bird_px=(6, 280), strays=0, thinned=0, debris=0.15, speckle=0.03)
    recipe = Recipe(crop_px=SIDE_PX, batch=3, mixture=mixture)
    crops, rng = Crops(sets, recipe, portraits=portraits), np.random.default_rng(0)
    for index in range(count):
        crop = crops.crop(rng, 100 * index)
        inside = ((crop.birds[:, :2] >= 0) & (crop.birds[:, :2] < SIDE_PX)).all(1)
        yield Trial([_scene(_recoloured(rng, crop.pixels))], [crop.birds[inside]], say=4)


def _piece(rng: Generator, picture: Picture, zoom: float) -> tuple[np.ndarray, Floats]:
    """The four bands around one of a picture's birds, or anywhere if it has none, and the birds."""
    side = round(SIDE_PX / zoom)
    if len(picture.birds):
        corner = (rng.choice(picture.birds)[:2] - side / 2).clip(0).astype(int)
    else:
        corner = rng.integers(np.maximum(np.array(picture.pixels.shape[1::-1]) - side, 0) + 1)
    pixels = picture.pixels[corner[1] :, corner[0] :][:side, :side]
    xy = picture.birds[:, :2] - corner
    birds = np.column_stack([xy, picture.birds[:, 2]])[((xy >= 0) & (xy < side)).all(1)] * zoom
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
    zoomed = np.asarray(cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=method))
    return _recoloured(rng, zoomed), birds


def _recoloured(rng: Generator, pixels: np.ndarray) -> np.ndarray:
    torch.manual_seed(rng.integers(1 << 31))
    x = recoloured(torch.from_numpy(pixels)[None], 1)[0] * GREY_SPREAD + GREY
    return np.dstack([x.permute(1, 2, 0).round().byte().numpy(), pixels[..., 3]])


def _scene(pixels: np.ndarray) -> Scene:
    known = pixels[..., 3]
    return Scene.whole(pixels[..., :3], valid=known != NO_DATA, wanted=known == LABELLED)
