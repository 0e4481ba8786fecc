"""Counting labelled pictures with a model: to score it, and to learn from what it gets wrong."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy.spatial import KDTree

from birdsurvey.decision.birds import tallies
from birdsurvey.detection.canvas import Canvas
from birdsurvey.detection.counter import Counter
from birdsurvey.detection.scene import Findings, Method
from birdsurvey.evaluation.measures import ImageScore, measures, sized, xy_of
from birdsurvey.geometry import Floats, Records
from birdsurvey.models.card import Card
from birdsurvey.models.file import ModelFile
from birdsurvey.models.scout import SCOUT_PX
from birdsurvey.training.pictures import Picture, zoomed_ground
from birdsurvey.training.recipe import Recipe

Sets = Mapping[str, Sequence[Picture]]
Found = Mapping[str, Sequence[Findings]]
Scores = dict[str, dict[str, Any]]


def look_over(sets: Sets, model: ModelFile, device: str, method: Method = "both") -> Found:
    """The model's findings on every picture."""
    counter = Counter(model, method, device)
    return {
        name: [counter.count([s.scene])[0] for s in pictures] for name, pictures in sets.items()
    }


def scores(sets: Sets, found: Found, card: Card) -> Scores:
    """The measures of each set."""
    return {
        name: measures(
            [
                ImageScore.of(picture.name, picture.birds, xy_of(result.birds))
                for picture, result in zip(pictures, tallies(found[name], card), strict=True)
            ]
        )
        for name, pictures in sets.items()
    }


def scored(sets: Sets, model: ModelFile, device: str) -> Scores:
    """The measures of a model on each set."""
    return scores(sets, look_over(sets, model, device), model.card)


def shortfall(scores: Scores) -> float:
    """One figure, best at 0: the mean over the sets of count error plus what F1 lacks of 1.

    A false bird on ground with none weighs as it would in a set of the usual size.
    """
    usual = np.median([each["true"] for each in scores.values() if each["true"]] or [1])
    return float(
        np.mean(
            [
                each["count_error"] + 1 - each["f1"] if each["true"] else each["counted"] / usual
                for each in scores.values()
            ]
        )
    )


def studied(
    pictures: Sequence[Picture], model: ModelFile, device: str, recipe: Recipe
) -> list[Picture]:
    """A set's pictures, with a size for every bird and, if asked, their hard negatives."""
    if not any(len(picture.birds) for picture in pictures):
        zoomed = (zoomed_ground(each, zoom) for zoom in recipe.ground_zooms for each in pictures)
        pictures = [*pictures, *zoomed]
    unsized = any(np.isnan(picture.birds[:, 2]).any() for picture in pictures)
    if not (recipe.lures or unsized):
        return list(pictures)
    if recipe.networks == ("scout",) and not unsized:
        counter = Counter(model, device=device)
        return [replace(each, hard_negatives=_needless_looks(counter, each)) for each in pictures]
    counter = Counter(model, "dam" if "dam" in recipe.networks else "accnn", device)
    budget = recipe.searched_megapixels * 1e6
    peaks: dict[int, Records] = {}
    fullest = np.argsort([-len(picture.birds) for picture in pictures], kind="stable")
    # Sizes are read best where birds are many, but false birds may be anywhere.
    for index in fullest if unsized else np.random.default_rng(recipe.seed).permutation(fullest):
        if budget > 0:
            budget -= pictures[index].labelled_px
            peaks[index] = counter.count([pictures[index].scene])[0].peaks
    birds = sized([picture.birds for picture in pictures], peaks)
    result = [replace(picture, birds=each) for picture, each in zip(pictures, birds, strict=True)]
    for index, found in peaks.items() if recipe.lures else ():
        # The stronger a false bird, the more often it is listed, and so shown.
        repeats = (6 * np.minimum(found["mass"], 1) * found["score"]).astype(int)
        xy = _off_birds(xy_of(found.repeat(repeats)), birds[index])
        result[index] = replace(result[index], hard_negatives=xy)
    return result


def _needless_looks(counter: Counter, picture: Picture) -> Floats:
    """The middles of the bird-free squares that the scout suspects."""
    with torch.inference_mode():
        chances = counter.scouted(canvas := Canvas([picture.scene], counter.device))
    repeats = (5 * chances).astype(int)
    cell, row, column = np.argwhere(repeats).repeat(repeats[repeats > 0], 0).T
    xy = xy_of(canvas.cells[cell]) + (np.column_stack([column, row]) + 0.5) * SCOUT_PX
    return _off_birds(xy, picture.birds, SCOUT_PX)


def _off_birds(xy: Floats, birds: Floats, margin_px: float = 0) -> Floats:
    if not len(birds):
        return xy
    distance, nearest = KDTree(birds[:, :2]).query(xy)
    return np.asarray(xy[distance > 1.5 * birds[nearest, 2] + margin_px])
