"""Naming all of a survey's birds, from the examples that people and the model file give."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from birdsurvey.cluster.spread import cpu_count
from birdsurvey.decision import naming
from birdsurvey.decision.edits import xy_of
from birdsurvey.decision.naming import Namer
from birdsurvey.detection import appearance
from birdsurvey.errors import ImageError, UsageError
from birdsurvey.geometry import Floats, Pixels, Records
from birdsurvey.imagery import Image
from birdsurvey.models.card import Example
from birdsurvey.models.file import ModelFile
from birdsurvey.results.classes import UNSURE
from birdsurvey.results.ground import Ground
from birdsurvey.results.sources import Sources
from birdsurvey.survey.close_ups import appearance_of, as_text, close_ups, from_text
from birdsurvey.survey.examples import classes_told_apart

MOST_VIEWS, MOST_ROWS = 8, 2400
"""Each example is seen in so many ways, while that makes no more rows than this."""
OTHER_SCALE, MANY_BIRDS = 0.4, 100
"""So many birds that are this many octaves off the examples' were seen from another height."""


@dataclass(frozen=True)
class Names:
    """A namer, and the label of each of its classes."""

    namer: Namer
    labels: list[str]

    @staticmethod
    def of(
        examples: Sequence[Example], left_out: Collection[str], size_px: Floats
    ) -> "Names | None":
        """For birds of these sizes. None where there are not two classes to tell apart."""
        if not (labels := classes_told_apart([each.label for each in examples], left_out)):
            return None
        examples = [each for each in examples if each.label in labels]
        sizes = np.array([each.size_px for each in examples])
        if len(size_px) >= MANY_BIRDS:
            zoom = np.median(size_px) / np.array([each.usual_px for each in examples])
            sizes = np.where(np.abs(np.log2(zoom)) > OTHER_SCALE, sizes * zoom, sizes)
        classes = tuple(labels.index(each.label) for each in examples)
        pngs = tuple(each.png for each in examples)
        return Names(_fitted(pngs, tuple(sizes.tolist()), classes), labels)

    def named(self, chances: Floats, leaning: Floats) -> Any:
        labels = np.array([*(label or None for label in self.labels), UNSURE], object)
        return labels[naming.named(chances, leaning)]


class Looker:
    """Looks at a result's birds. `unread` says why it could not see some."""

    def __init__(self, sources: Sources, kept_in: str | None) -> None:
        self._sources, self._kept_in = sources, kept_in
        self.unread: str | None = None

    def examples(
        self, chosen: Sequence[tuple[Ground, Records]], known: Sequence[Example], usual_px: float
    ) -> list[Example]:
        """Some named birds as examples. Those that are `known` need no imagery."""
        pngs = {(at.image_id, at.x, at.y, at.size_px): at.png for at in known}

        def of_image(ground: Ground, birds: Records) -> list[Example]:
            keys = [(ground.id, x, y, size) for x, y, size in birds[["x", "y", "size_px"]].tolist()]
            new = [at for at, key in enumerate(keys) if key not in pngs]
            try:
                found = pngs_of(self._sources.image(ground), birds[new]) if new else []
                pngs.update(zip((keys[at] for at in new), found, strict=True))
            except (UsageError, ImageError) as error:
                self.unread = str(error)
            return [
                Example(
                    **dict(zip(("image_id", "x", "y", "size_px"), key, strict=True)),
                    usual_px=usual_px,
                    label=label or "",
                    png=pngs[key],
                )
                for key, label in zip(keys, birds["label"], strict=True)
                if key in pngs
            ]

        with ThreadPoolExecutor(cpu_count()) as threads:
            return [at for own in threads.map(lambda c: of_image(*c), chosen) for at in own]

    def labels(
        self,
        names: Names,
        grounds: Sequence[Ground],
        birds: Sequence[Records],
        others: Sequence[Records],
    ) -> list[Any]:
        """For each image, the labels of its `birds` and then of the `others`.

        The classes' shares are those of the birds alone.
        """

        def chances(ground: Ground, *own: Records) -> Floats:
            every = np.concatenate(own)
            try:
                features = appearance_of(self._kept_in, self._sources, ground, every)
            except (UsageError, ImageError) as error:
                self.unread = str(error)
                return np.full((len(every), len(names.labels)), 1 / len(names.labels))
            return names.namer.chances(features, every["size_px"])

        with ThreadPoolExecutor(cpu_count()) as threads:
            found = list(threads.map(chances, grounds, birds, others))
        shown = [each[: len(own)] for each, own in zip(found, birds, strict=True)]
        leaning = naming.leanings(np.vstack(shown))
        return [names.named(each, leaning) for each in found]


def pngs_of(image: Image, birds: Records) -> list[str]:
    found = np.empty(len(birds), object)
    for own, pictures in close_ups(image, birds):
        found[own] = list(map(as_text, pictures))
    return list(found)


def names_in(rgb: Pixels, birds: Records, model: ModelFile) -> Any:
    """The label of each bird of one picture, by the model's examples. None where it has none."""
    left_out = {each.name for each in model.card.classes if each.left_out}
    if (names := Names.of(model.card.examples, left_out, birds["size_px"])) is None:
        return np.full(len(birds), None, object)
    features = appearance.described(appearance.close_ups(rgb, xy_of(birds), birds["size_px"]))
    chances = names.namer.chances(features, birds["size_px"])
    return names.named(chances, naming.leanings(chances))


@lru_cache(maxsize=1)
def _fitted(pngs: tuple[str, ...], size_px: tuple[float, ...], classes: tuple[int, ...]) -> Namer:
    count = int(np.clip(MOST_ROWS // len(pngs), 2, MOST_VIEWS))
    views = appearance.views(np.stack([from_text(each) for each in pngs]), count)
    return Namer(views, np.array(size_px), np.array(classes), appearance.PARTS)
