"""Setting labels aside, to judge a model on birds that it was not taught."""

from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatch

import numpy as np
import shapely

from birdsurvey.labels import Labelled, LabelSet
from birdsurvey.training.recipe import Recipe

MANY_IMAGES = 10
LEAST_BIRDS = 10
"""With fewer birds than this held back, a score would be mostly chance."""


def hold_back(sets: Sequence[LabelSet], recipe: Recipe) -> tuple[list[LabelSet], list[LabelSet]]:
    """The labels to learn from, and those to judge by."""
    taught, held = [], []
    for each in sets:
        rest: list[Labelled] = []
        left_out: list[Labelled] = []
        for labelled in each.images:
            name = f"{each.name}/{labelled.image.name}"
            (left_out if any(fnmatch(name, p) for p in recipe.leave_out) else rest).append(labelled)
        learn, judge = _split(rest, recipe.hold_back)
        taught.append(LabelSet(each.name, learn))
        held += [LabelSet(each.name, judge), LabelSet(f"{each.name} (left out)", left_out)]
    if not recipe.leave_out and _birds([i for each in held for i in each.images]) < LEAST_BIRDS:
        return list(sets), []
    return [each for each in taught if each.images], [each for each in held if each.images]


def _split(images: list[Labelled], share: float) -> tuple[list[Labelled], list[Labelled]]:
    """Whole images where there are many, and otherwise one end of each."""
    if not share:
        return images, []
    if len(images) < MANY_IMAGES:
        halves = [_cut(each, share) for each in images]
        return [a for a, _ in halves], [b for _, b in halves if b]
    # Taken at even steps from the emptiest to the fullest, so that they stand for the whole set.
    ranked = sorted(images, key=lambda each: len(each.birds))
    chosen = np.diff(np.floor(np.arange(len(ranked) + 1) * share + 0.5))
    return (
        [each for each, held in zip(ranked, chosen, strict=True) if not held],
        [each for each, held in zip(ranked, chosen, strict=True) if held],
    )


def _cut(labelled: Labelled, share: float) -> tuple[Labelled, Labelled | None]:
    image, xy = labelled.image, labelled.birds[:, :2]
    ground = image.frame if labelled.ground is None else labelled.ground
    edges, count = list(ground.bounds), round(len(xy) * share)
    if len(xy) and not count:
        return labelled, None
    if count:
        axis = int(xy.std(0).argmax())
        edges[axis] = np.sort(xy[:, axis])[-count - 1 :][:2].mean()
    else:
        edges[0] += (edges[2] - edges[0]) * (1 - share)
    end = shapely.box(*edges)
    beyond = shapely.intersects_xy(end, *xy.T)
    return (
        replace(labelled, birds=labelled.birds[~beyond], ground=ground.difference(end)),
        replace(labelled, birds=labelled.birds[beyond], ground=ground.intersection(end)),
    )


def _birds(images: Sequence[Labelled]) -> int:
    return sum(len(each.birds) for each in images)
