"""Training a result's model for a couple of minutes, and telling whether that helped."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from birdsurvey.decision.birds import tally, whole_peaks
from birdsurvey.decision.exemplars import exemplars
from birdsurvey.detection.counter import Counter
from birdsurvey.evaluation.measures import ImageScore, measures, xy_of
from birdsurvey.models import devices
from birdsurvey.models.file import ModelFile
from birdsurvey.models.networks import Networks
from birdsurvey.training.loop import Learner
from birdsurvey.training.pictures import LABELLED, Picture
from birdsurvey.training.ranges import with_ranges
from birdsurvey.training.recipe import ADAPTING, Recipe, overlaid
from birdsurvey.training.scoring import studied

SECONDS = 125
"""The time for training itself. A slower machine takes fewer steps."""
RECIPE: dict[str, Any] = overlaid(
    ADAPTING,
    {
        "steps": 1200,
        "networks": ("scout", "dam"),
        "searched_megapixels": 15,
        "mixture": {"on_birds": 0.5},
    },
)
STRICTER = (0.45, 0.6, 0.75)
"""A network that has seen little ground takes more things for birds, so these are tried too."""
LEEWAY = 0.95
Tick = Callable[[float], None]


@dataclass(frozen=True)
class Scored:
    model: ModelFile
    scores: dict[str, Any]
    """On the ground whose birds are known."""
    everywhere: int
    """The birds that it counts on that ground and around it."""

    def is_lavish_beside(self, other: "Scored") -> bool:
        """Whether it finds more of the marked birds only by calling far more things birds.

        False birds on unmarked ground are in no score. But recall squared, over all that is
        counted, goes as precision times recall (Lee and Liu 2003).
        """
        ours, theirs = (
            (at.scores["recall"] or 0) ** 2 / max(at.everywhere, 1) for at in (self, other)
        )
        return bool(ours < LEEWAY * theirs)

    @property
    def shortfall(self) -> float:
        """Best at 0. Where no bird is held back, it is the number of false ones."""
        if not self.scores["true"]:
            return float(self.scores["counted"])
        return float(self.scores["count_error"] + 1 - self.scores["f1"])


def device() -> torch.device:
    return torch.device("cpu" if devices.gpu_trouble() else "cuda")


def trained(
    start: ModelFile, pictures: Sequence[Picture], steps: int | None, tick: Tick
) -> ModelFile:
    """With no number of `steps`, it takes as many as fit in SECONDS."""
    recipe = Recipe.model_validate(RECIPE | ({"steps": steps} if steps else {}))
    sets = {"marks": studied(pictures, start, device().type, recipe)}
    learner, began = Learner(Networks.load(start), recipe, device()), time.monotonic()
    torch.set_flush_denormal(True)  # Maps of nearly nothing would otherwise slow a CPU.
    try:
        for report in learner.learn(sets):
            if not steps:
                fit = int(report.step * SECONDS / (time.monotonic() - began))
                learner.recipe = recipe.model_copy(update={"steps": min(fit + 1, recipe.steps)})
            tick(min(report.step / learner.recipe.steps, 1))
            if report.step >= learner.recipe.steps:
                break
    finally:
        torch.set_flush_denormal(False)
    model = learner.networks.pack(start.card.with_lessons(()))
    return with_ranges(model, sets, recipe, device())


def scored(
    model: ModelFile, held: Sequence[Picture], threshold: float | None, stricter: bool = False
) -> list[Scored]:
    """The model as it is and, if asked, with some higher least scores of a bird."""
    counter = Counter(model, device=device().type)
    found = [counter.count([replace(picture.scene, wanted=None)])[0] for picture in held]
    surest, own = (
        exemplars(np.concatenate([whole_peaks(each) for each in found])),
        model.card.decisions,
    )
    results = []
    for least in [own.least, *(at for at in STRICTER if stricter and at > own.least)]:
        choice = model.changed(decisions=own.model_copy(update={"least": least}))
        outcomes, everywhere = [], 0
        for picture, each in zip(held, found, strict=True):
            xy = xy_of(tally(each, choice.card, surest, threshold=threshold).birds)
            known = picture.pixels[xy[:, 1].astype(int), xy[:, 0].astype(int), 3] == LABELLED
            outcomes.append(ImageScore.of(picture.name, picture.birds, xy[known]))
            everywhere += len(xy)
        results.append(Scored(choice, measures(outcomes), everywhere))
    return results
