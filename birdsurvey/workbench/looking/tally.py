"""The counts of the birds in memory: by image, by area and by class."""

import collections
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from birdsurvey.workbench.looking.birds import CLASS, Birds, ImageBirds


@dataclass(frozen=True)
class Shapes:
    """Polygons by the id of each image, in its pixels, and then by their place in their file."""

    areas: Mapping[str, Mapping[int, Any]]
    names: Mapping[int, str]
    left_out: Mapping[str, Mapping[int, Any]] = field(default_factory=dict)
    """Ground that was drawn since the last count, and whose birds are still in the tables."""


@dataclass(frozen=True)
class ImageTally:
    classes: collections.Counter[int]
    areas: dict[int, int]
    outside: int
    """The birds in no area."""

    @property
    def count(self) -> int:
        return self.classes.total()


class Tally:
    """`least` is a threshold that is being tried. Only an image that changed is counted again."""

    def __init__(self, birds: Birds, shapes: Shapes, least: float | None = None) -> None:
        self.birds, self.shapes, self.least = birds, shapes, least
        self._made: dict[str, tuple[int, ImageTally]] = {}

    def of(self, image: str) -> ImageTally:
        own = self.birds.of[image]
        if image not in self._made or self._made[image][0] != own.version:
            self._made[image] = own.version, self._count(image, own)
        return self._made[image][1]

    def shown(self, image: str) -> NDArray[np.bool_]:
        """Which of an image's birds count."""
        own = self.birds.of[image]
        shown = own.shown(self.least)
        if left_out := self.shapes.left_out.get(image):
            shown = shown.copy()
            shown[np.concatenate([own.members(shape) for shape in left_out.values()])] = False
        return shown

    def _count(self, image: str, own: ImageBirds) -> ImageTally:
        shown, areas = self.shown(image), self.shapes.areas.get(image, {})
        classes = [int(np.count_nonzero(shown))]
        if len(self.birds.classes) > 1:
            classes = np.bincount(own.columns[CLASS][shown].astype(np.intp)).tolist()
        outside = shown.copy()
        for shape in areas.values():
            outside[own.members(shape)] = False
        return ImageTally(
            collections.Counter(dict(enumerate(classes))),
            {at: int(np.count_nonzero(shown[own.members(shape)])) for at, shape in areas.items()},
            int(np.count_nonzero(outside)),
        )
