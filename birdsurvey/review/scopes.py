"""What gets a total of its own: the survey, a group, or an area as one group saw it."""

import collections
import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import shapely

from birdsurvey.decision.edits import xy_of
from birdsurvey.decision.ground import inside
from birdsurvey.geometry import Floats, Indices, Records
from birdsurvey.results.by_class import OUTSIDE as OUTSIDE
from birdsurvey.review.answers import Answer
from birdsurvey.review.draw import Counted, Round, boxes, describe_ground
from birdsurvey.review.frame import colony_size, signs_of


class Name(NamedTuple):
    group: str | None = None
    """None for the whole survey."""
    area: int | None = None


SURVEY = Name()
Shapes = dict[int, Any]
"""By the position of an image, a polygon in its pixels, or None for all of it."""
Names = collections.Counter[str | None]
"""How many birds have each name."""


def every_scope(counted: Counted) -> dict[Name, Shapes]:
    found: dict[Name, Shapes] = collections.defaultdict(dict)
    any_areas = any(ground.areas for ground in counted.grounds)
    for index, ground in enumerate(counted.grounds):
        if not ground.seen.is_empty:
            found[SURVEY][index] = found[Name(ground.group)][index] = None
            for area, shape in ground.areas.items():
                found[Name(ground.group, area)][index] = shape
            if any_areas and not (rest := ground.seen - ground.in_areas).is_empty:
                found[Name(ground.group, OUTSIDE)][index] = rest
    return dict(found)


def identity(counted: Counted, shapes: Shapes) -> str:
    """A digest of the ground, by which an estimate finds its scope again after a recount."""
    facts = [
        (describe_ground(counted.grounds[image]), shape and shapely.to_wkt(shape, 1))
        for image, shape in shapes.items()
    ]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


def outline(counted: Counted, shapes: Shapes, aliases: Mapping[str, str] | None = None) -> str:
    """The same, of the images and the polygons alone."""
    ids = [(aliases or {}).get(counted.grounds[at].id, counted.grounds[at].id) for at in shapes]
    drawn = [shapely.to_wkt(shape, 1) if shape else "" for shape in shapes.values()]
    return hashlib.sha256(repr(sorted(zip(ids, drawn, strict=True))).encode()).hexdigest()[:32]


def pixels(counted: Counted, shapes: Shapes) -> float:
    """The size of the counted ground that holds a scope."""
    return float(sum(counted.grounds[image].seen.area for image in shapes))


@dataclass(frozen=True)
class Scope:
    """The plots of one round that touch a scope."""

    plots: Indices
    signs: Floats
    size: Floats
    colony: float
    named: Floats
    """For each plot, the model's birds of each of its classes."""
    known_birds: Names
    known_plots: int
    shapes: Shapes

    @classmethod
    def of(
        cls, counted: Counted, drawn: Round, shapes: Shapes, marks: Callable[[Answer], Records]
    ) -> "Scope":
        every = drawn.plots
        plots = np.flatnonzero(np.isin(every["image"], list(shapes)))
        signs, pixels = signs_of(every[plots]), every["pixels"][plots]
        counts = np.zeros((len(plots), 1 + len(counted.names)))
        if None in shapes.values():
            counts[:] = counted.count_in(every[plots])
        for image, shape in shapes.items():
            if shape is not None:
                own = slice(*np.searchsorted(every["image"][plots], [image, image + 1]))
                counts[own], share = _inside(counted, image, every[plots[own]], shape)
                signs[own, 1:] *= share[:, None]
                pixels[own] *= share
        signs[:, 0] = counts[:, 0]
        on = pixels > 0
        plots, signs, counts, pixels = plots[on], signs[on], counts[on], pixels[on]
        known = [
            names_in(marks(answer), counted.grounds[image].seen, shapes[image])
            for answer, plot in zip(drawn.known, drawn.known_plots, strict=True)
            if (image := int(plot["image"])) in shapes
            and (shapes[image] is None or shapes[image].intersects(boxes(plot)))
        ]
        size, colony = pixels / pixels.max(initial=1), colony_size(every[plots], signs[:, 0])
        return cls(
            plots, signs, size, colony, counts[:, 1:], sum(known, Names()), len(known), shapes
        )


def names_in(birds: Records, *shapes: Any) -> Names:
    """The person's birds that lie in all of the shapes. None stands for everywhere."""
    for shape in shapes:
        if shape is not None:
            birds = birds[inside(shape, xy_of(birds))]
    return Names(birds["label"].tolist())


def touched(counted: Counted, checked: Iterable[tuple[str, Any]]) -> set[Name]:
    """The scopes that may hold any of these shapes, each of which comes with its image's id."""
    names = set()
    for image, shape in checked:
        ground = counted.grounds[counted.position[image]]
        areas = np.array(list(ground.areas))[shapely.intersects(list(ground.areas.values()), shape)]
        names |= {SURVEY, *(Name(ground.group, at) for at in (None, OUTSIDE, *areas.tolist()))}
    return names


def _inside(counted: Counted, image: int, plots: Any, shape: Any) -> tuple[Indices, Floats]:
    """For each plot of one image, the model's birds in a shape, and the share that it covers."""
    left, top, right, bottom = shape.bounds
    x, y = plots["x"], plots["y"]
    near = (x < right) & (x + plots["width"] > left) & (y < bottom) & (y + plots["height"] > top)
    share, outlines = np.zeros(len(plots)), boxes(plots[near])
    shapely.prepare(shape)
    parts = shapely.covers(shape, outlines).astype(float)
    # Clipping is many times as quick as intersecting, with a shape of many holes.
    for at in np.flatnonzero(shapely.intersects(shape, outlines) & (parts == 0)):
        parts[at] = shapely.clip_by_rect(shape, *outlines[at].bounds).area / outlines[at].area
    share[near] = parts
    # A plot may touch the shape only where nothing was counted, which leaves nothing to check.
    seen = counted.grounds[image].seen
    shapely.prepare(seen)
    for at in np.flatnonzero(near)[(parts > 0) & (parts < 1) & ~shapely.covers(seen, outlines)]:
        share[at] *= (counted.ground_in(plots[at]) & shape).area > 0
    rows = np.concatenate([np.empty(0, np.int64), *map(counted.rows_in, plots[share > 0])])
    birds = counted.evidence.birds[rows]
    return counted.count_in(
        plots, rows[shapely.intersects_xy(shape, birds["x"], birds["y"])]
    ), share
