"""From what a person did on the map to the rows of a correction."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

import numpy as np
import pyarrow as pa
import shapely
from pydantic import BaseModel, Field, FiniteFloat, StringConstraints

from birdsurvey.correction.rows import BESIDE_REACHES, beside, rows_for, rows_in_full
from birdsurvey.decision.edits import USUAL_PX, dots, reach_px, xy_of
from birdsurvey.decision.ground import inside
from birdsurvey.errors import UsageError
from birdsurvey.geometry import Records
from birdsurvey.imagery.place import polygonal, project
from birdsurvey.results.classes import spelt
from birdsurvey.results.corrections import ROWS
from birdsurvey.results.ground import Ground
from birdsurvey.workbench.looking.birds import Birds
from birdsurvey.workbench.looking.views import View

Point = tuple[FiniteFloat, FiniteFloat]
Ring = Annotated[list[Point], Field(min_length=3, max_length=20_000)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=200)]

_ROUNDING_PX = 0.05
_NEAR_PX = 256


class Gesture(BaseModel):
    """Places are in a view's pixels. It is about the dot `at`, or about all in the `ring`."""

    kind: Literal["add", "remove", "move", "name", "complete"]
    at: Point | None = None
    to: Point | None = None
    ring: Ring | None = None
    label: Name | None = None
    """For `name`, none takes the name away."""


def shape_of(ring: Ring) -> Any:
    shape = polygonal(shapely.Polygon(ring))
    if shape.area < 1:
        raise UsageError("That outline encloses no ground. Draw it again.")
    return shape


class Gestures:
    """A gesture that was already carried out has no rows, so a page may safely send it again."""

    def __init__(self, view: View, birds: Birds) -> None:
        self._view, self._birds = view, birds

    def rows(self, gesture: Gesture) -> pa.Table:
        if gesture.label:
            (label,) = spelt([gesture.label], filter(None, self._birds.classes))
            gesture = gesture.model_copy(update={"label": label})
        if gesture.kind == "add" and gesture.at:
            tables = self._add(gesture.at, gesture.label)
        elif gesture.kind == "move" and gesture.at and gesture.to:
            tables = self._move(gesture.at, gesture.to)
        elif gesture.kind == "complete" and gesture.ring:
            tables = self._complete(shape_of(gesture.ring))
        elif gesture.kind == "remove":
            tables = self._remove(gesture)
        elif gesture.kind == "name":
            tables = self._name(gesture)
        else:
            raise UsageError(f"To {gesture.kind}, say where.")
        return pa.concat_tables([ROWS.empty_table(), *tables])

    def _add(self, at: Point, label: str | None) -> Iterator[pa.Table]:
        if not self._dot(at):
            ground, new = self._new(at)
            new["label"] = label or None
            yield from (rows_for(ground, "add", new), self._beside(ground, new))

    def _move(self, at: Point, to: Point) -> Iterator[pa.Table]:
        if self._dot(to):
            return
        (origin, old), (ground, new) = self._the_dot(at), self._new(to)
        new["label"], new["size_px"] = old["label"], old["size_px"]
        if ground is origin:
            yield rows_for(ground, "move", new, old)
            yield self._beside(ground, np.concatenate([old, new]))
        else:  # over a seam between photos
            yield from (rows_for(origin, "remove", old, old), self._beside(origin, old))
            yield from (rows_for(ground, "add", new), self._beside(ground, new))

    def _remove(self, gesture: Gesture) -> Iterator[pa.Table]:
        one = gesture.at and self._dot(gesture.at)
        for ground, old in [one] if one else self._inside(gesture.ring):
            yield from (rows_for(ground, "remove", old, old), self._beside(ground, old))

    def _name(self, gesture: Gesture) -> Iterator[pa.Table]:
        chosen = [self._the_dot(gesture.at)] if gesture.at else self._inside(gesture.ring)
        for ground, old in chosen:
            # A guess that the person confirms is an example too, so only their own are passed over.
            theirs = self._birds.by_person(ground.id, old)
            old = old[(old["label"] != (gesture.label or None)) | (~theirs & bool(gesture.label))]
            if len(old):
                new = old.copy()
                new["label"] = gesture.label or ""
                yield from (rows_for(ground, "name", new, old), self._beside(ground, old))

    def _complete(self, shape: Any) -> Iterator[pa.Table]:
        parts = [
            (at.ground, polygonal(at.part_of(shape) & at.ground.seen))
            for at in self._view.under(shape)
        ]
        if not any(own.area for _, own in parts):
            raise UsageError("None of that ground was counted. Draw on the part that was.")
        for ground, own in parts:
            if own.area:
                birds = self._birds.dots_in(ground.id, own.bounds)
                birds["label"] = None  # Each keeps its name, and no guess becomes an example.
                yield from rows_in_full(ground, own, birds[inside(own, xy_of(birds))])

    def _inside(self, ring: Ring | None) -> Iterator[tuple[Ground, Records]]:
        shape = shape_of(ring) if ring else shapely.Polygon()
        for member in self._view.under(shape):
            own = member.part_of(shape)
            birds = self._birds.dots_in(member.ground.id, own.bounds)
            if len(birds := birds[inside(own, xy_of(birds))]):
                yield member.ground, birds

    def _dot(self, at: Point) -> tuple[Ground, Records] | None:
        spot = shapely.Point(at).buffer(_ROUNDING_PX, cap_style="square")
        for member in self._view.under(spot):
            if len(found := self._birds.dots_in(member.ground.id, member.part_of(spot).bounds)):
                return member.ground, found[:1]
        return None

    def _the_dot(self, at: Point) -> tuple[Ground, Records]:
        if found := self._dot(at):
            return found
        raise UsageError("That dot is no longer there. It may have been changed in another tab.")

    def _new(self, at: Point) -> tuple[Ground, Records]:
        """A bird of the size of its neighbours, on the image that counts this spot."""
        for member in self._view.under(shapely.Point(at)):
            ground, xy = member.ground, project(member.from_view, at)
            if inside(ground.seen, xy)[0]:
                sizes = self._birds.dots_in(ground.id, [*xy - _NEAR_PX, *xy + _NEAR_PX])["size_px"]
                sizes = sizes[sizes > 0]
                usual_px = self._birds.usual_px or USUAL_PX
                return ground, dots(xy, np.median(sizes) if len(sizes) else usual_px)
        if self._view.is_part:
            raise UsageError("Another image counts that ground. Put the dot on the whole picture.")
        raise UsageError("That ground is not part of the count, so no dot can go there.")

    def _beside(self, ground: Ground, changed: Records) -> pa.Table:
        """The birds that were left near a change, which must not be taken for the changed ones."""
        xy, reach = xy_of(changed), BESIDE_REACHES * reach_px(changed)
        left = self._birds.dots_in(ground.id, [*xy.min(0) - reach.max(), *xy.max(0) + reach.max()])
        left = left[~np.isin(left["row"], changed["row"])]
        return rows_for(ground, "beside", left[beside(changed, xy_of(left))])
