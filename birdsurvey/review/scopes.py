"""What gets a total of its own: the survey, a group, or an area as one group saw it."""

import collections
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import shapely

from birdsurvey.geometry import Floats, Indices
from birdsurvey.review.answers import Answer
from birdsurvey.review.draw import Counted, Round, boxes, describe_ground
from birdsurvey.review.frame import colony_size, place_keys, points_in, signs_of


class Name(NamedTuple):
    group: str | None = None
    """None for the whole survey."""
    area: int | None = None


SURVEY = Name()
Shapes = dict[int, Any]
"""By the position of an image, a polygon in its pixels, or None for all of it."""


def every_scope(counted: Counted) -> dict[Name, Shapes]:
    found: dict[Name, Shapes] = collections.defaultdict(dict)
    for index, ground in enumerate(counted.grounds):
        if not ground.seen.is_empty:
            found[SURVEY][index] = found[Name(ground.group)][index] = None
            for area, shape in ground.areas.items():
                found[Name(ground.group, area)][index] = shape
    return dict(found)


def identity(counted: Counted, shapes: Shapes) -> str:
    """A digest of the ground, by which an estimate finds its scope again after a recount."""
    facts = [
        (describe_ground(counted.grounds[image]), shape and shapely.to_wkt(shape, 1))
        for image, shape in shapes.items()
    ]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Scope:
    """The plots of one round that touch a scope."""

    plots: Indices
    signs: Floats
    size: Floats
    colony: float
    known_birds: int
    known_plots: int
    shapes: Shapes

    @classmethod
    def of(cls, counted: Counted, drawn: Round, shapes: Shapes) -> "Scope":
        every = drawn.plots
        plots = np.flatnonzero(np.isin(every["image"], list(shapes)))
        signs, pixels = signs_of(every[plots]), every["pixels"][plots]
        for image, shape in shapes.items():
            if shape is not None:
                own = slice(*np.searchsorted(every["image"][plots], [image, image + 1]))
                signs[own, 0], share = _inside(counted, image, every[plots[own]], shape)
                signs[own, 1:] *= share[:, None]
                pixels[own] *= share
        plots, signs, pixels = plots[pixels > 0], signs[pixels > 0], pixels[pixels > 0]
        known = [
            marks_in(answer, counted.grounds[image].seen, shapes[image])
            for answer, plot in zip(drawn.known, drawn.known_plots, strict=True)
            if (image := int(plot["image"])) in shapes
            and (shapes[image] is None or shapes[image].intersects(boxes(plot)))
        ]
        size, colony = pixels / pixels.max(initial=1), colony_size(every[plots], signs[:, 0])
        return cls(plots, signs, size, colony, sum(known), len(known), shapes)


def marks_in(answer: Answer, *shapes: Any) -> int:
    """The person's birds that lie in all of the shapes. None stands for everywhere."""
    inside = np.ones(len(answer.marks), bool)
    for shape in shapes:
        if shape is not None:
            inside &= shapely.intersects_xy(shape, answer.xy)
    return int(inside.sum())


def touched(counted: Counted, answers: Sequence[Answer]) -> set[Name]:
    """The scopes in which any of these plots lies."""
    names = set()
    for answer in answers:
        ground, plot = counted.grounds[counted.position[answer.image]], answer.window
        box = shapely.box(*plot.bounds)
        areas = np.array(list(ground.areas))[shapely.intersects(list(ground.areas.values()), box)]
        names |= {SURVEY, Name(ground.group), *(Name(ground.group, a) for a in areas.tolist())}
    return names


def _inside(counted: Counted, image: int, plots: Any, shape: Any) -> tuple[Indices, Floats]:
    """For each plot of one image, the model's birds in a shape, and the share that it covers."""
    left, top, right, bottom = shape.bounds
    x, y = plots["x"], plots["y"]
    near = (x < right) & (x + plots["width"] > left) & (y < bottom) & (y + plots["height"] > top)
    share, outlines = np.zeros(len(plots)), boxes(plots[near])
    share[near] = shapely.area(shapely.intersection(outlines, shape)) / shapely.area(outlines)
    birds = np.concatenate([counted.evidence.birds[:0], *map(counted.birds_in, plots[share > 0])])
    birds = birds[shapely.intersects_xy(shape, birds["x"], birds["y"])]
    return points_in(plots, place_keys(image, birds["x"], birds["y"])), share
