"""All that people have marked, in reviews and in corrections, as edits of the counted images."""

import collections
import copy
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import datetime
from functools import cached_property, partial
from typing import Any

import numpy as np
import shapely

from birdsurvey.decision.edits import Edit, dots, edited, snapped, xy_of
from birdsurvey.decision.ground import inside
from birdsurvey.geometry import Records
from birdsurvey.imagery.place import polygonal, warp
from birdsurvey.results.corrections import Correction, standing
from birdsurvey.results.ground import Ground
from birdsurvey.review.answers import Answer


class Marks:
    """Images go by their ids. Where two marks disagree, the later one holds.

    A bird of a class in `no_birds` is taken away, as if the person had removed it.
    """

    def __init__(
        self,
        grounds: Sequence[Ground],
        answers: Sequence[Answer],
        corrections: Sequence[Correction],
        no_birds: Collection[str] = (),
    ) -> None:
        self._no_birds = no_birds
        self.grounds = {ground.id: ground for ground in grounds}
        self._best_copy = {other: ground for ground in grounds for other in ground.copies}
        self._answers, self._corrections = answers, corrections
        self._timed: dict[str, list[tuple[datetime, Edit]]] = collections.defaultdict(list)
        stand = {each.number for each in standing(corrections)}
        for each in corrections:
            for image, edit in self._laid(each.edits):
                self._timed[image] += [(each.made_at, edit)] * (each.number in stand)
        self.corrected = {image: list(timed) for image, timed in self._timed.items() if timed}
        """The corrections alone, each with its time."""

    def with_answers(self, answers: Sequence[Answer]) -> "Marks":
        changed = copy.copy(self)
        changed._answers = answers
        for name in ("edits", "said"):
            vars(changed).pop(name, None)
        return changed

    @cached_property
    def edits(self) -> dict[str, list[Edit]]:
        """In order. An image whose marks were all taken back has an empty list."""
        timed = collections.defaultdict(list, {at: list(own) for at, own in self._timed.items()})
        for answer in self._answers:
            for image, edit in self._laid({answer.image_id: _of_answer(answer)}):
                timed[image] += [(answer.checked_at, edit)] * (answer.count is not None)
        return {
            image: [edit for _, edit in sorted(own, key=lambda each: each[0])]
            for image, own in timed.items()
        }

    @cached_property
    def whole(self) -> dict[str, Any]:
        """The ground that corrections say was counted whole."""
        found = {
            image: [edit.ground for _, edit in timed if edit.ground is not None]
            for image, timed in self.corrected.items()
        }
        return {image: shapely.union_all(own) for image, own in found.items() if own}

    @cached_property
    def said(self) -> dict[str, Records]:
        """The birds that people vouch for on counted ground, with the names they gave."""
        return {
            image: edited(dots(), edits, self.grounds[image].seen)
            for image, edits in self.edits.items()
        }

    def examples(self) -> collections.Counter[str]:
        """How many birds people have given each name, in the classes that are left out too."""
        every = (
            Marks([*self.grounds.values()], self._answers, self._corrections)
            if self._no_birds
            else self
        )
        return collections.Counter(
            filter(None, (n for at in every.said.values() for n in at["label"]))
        )

    def in_plot(self, answer: Answer, left_out_too: bool = False) -> Records:
        """The birds of a checked plot, after the corrections that came later."""
        edit = _of_answer(answer).without(() if left_out_too else self._no_birds)
        timed = self.corrected.get(answer.image_id, ())
        later = [each for time, each in timed if time > answer.checked_at]
        return edited(edit.put, later, edit.ground) if later else edit.put

    def best(self, image: str, birds: Records, ground: Any) -> Records:
        """The model's birds on a small piece of ground, after all that people marked there."""
        timed, (left, top, right, bottom) = list(self.corrected.get(image, ())), ground.bounds
        for at in self._answers:
            near = (
                at.x < right and left < at.x + at.width and at.y < bottom and top < at.y + at.height
            )
            if near and at.image_id == image and at.count is not None:
                timed.append((at.checked_at, _of_answer(at)))
        return edited(birds, [edit for _, edit in sorted(timed, key=lambda each: each[0])], ground)

    def left_out(self) -> int:
        """How many plots and corrections bear on no ground of this count."""
        plots = [{each.image_id: _of_answer(each)} for each in self._answers]
        every = [*plots, *(each.edits for each in standing(self._corrections))]
        return sum(
            any(not (edit.is_void or self._is_on_ground(at, edit)) for at, edit in each.items())
            for each in every
        )

    def _is_on_ground(self, image: str, edit: Edit) -> bool:
        return any(
            self.grounds[on].seen.intersects(_extent(laid))
            for on, laid in self._laid({image: edit})
        )

    def _laid(self, edits: dict[str, Edit]) -> Iterator[tuple[str, Edit]]:
        """Each edit on its image or its best copy, and on any other that now has that ground."""
        for image, edit in edits.items():
            if (ground := self.grounds.get(image) or self._best_copy.get(image)) is None:
                continue
            edit = edit.without(self._no_birds)
            if ground.id != image:
                size_px = ground.copies[image].size_px
                scale = np.divide((ground.width, ground.height), size_px)
                edit = _moved(edit, partial(warp, np.diag([*scale, 1])), size_px)
            yield ground.id, edit
            others, footprints = self._placed.get(ground.group, ((), None))
            if ground.place and footprints and not (stray := _off(edit, ground.seen)).is_void:
                extent = ground.place.geometry_to_lonlat(_extent(stray))
                for other in (others[at] for at in np.sort(footprints.query(extent))):
                    if other is not ground and other.place:
                        there = partial(other.place.geometry_from, ground.place)
                        yield other.id, _moved(stray, there, (ground.width, ground.height))

    @cached_property
    def _placed(self) -> dict[str, tuple[list[Ground], Any]]:
        """For each group of several placed images, those and a tree of their ground on Earth."""
        groups: dict[str, list[Ground]] = collections.defaultdict(list)
        for ground in self.grounds.values():
            groups[ground.group] += [ground] * bool(ground.place and not ground.seen.is_empty)
        return {
            group: (own, shapely.STRtree([at.on_earth for at in own]))
            for group, own in groups.items()
            if len(own) > 1 or (own and len(self.grounds) > 1)
        }


def _of_answer(answer: Answer) -> Edit:
    ground = polygonal(shapely.from_wkb(answer.ground_wkb))
    return Edit(
        dots(snapped(answer.xy, ground), answer.bird_px or np.nan, answer.labels), ground=ground
    )


def _extent(edit: Edit) -> Any:
    places = shapely.multipoints(xy_of(np.concatenate([edit.put, edit.taken])))
    return places if edit.ground is None else edit.ground


def _off(edit: Edit, seen: Any) -> Edit:
    """The part of an edit that is not on this ground."""
    put, taken = (
        each[~inside(seen, snapped(xy_of(each), seen))] for each in (edit.put, edit.taken)
    )
    rest = None if edit.ground is None else edit.ground - seen
    return Edit(put, taken, edit.beside, rest if rest and rest.area > 1 else None)


def _moved(edit: Edit, there: Callable[[Any], Any], size: tuple[int, int]) -> Edit:
    """`there` takes shapes from an image of this size to another."""
    scale = np.sqrt(there(shapely.box(0, 0, *size)).area / np.prod(size))

    def birds(own: Records) -> Records:
        xy = shapely.get_coordinates(there(shapely.points(xy_of(own)))) if len(own) else ()
        return dots(xy, own["size_px"] * scale, own["label"])

    ground = edit.ground and polygonal(there(edit.ground))
    return Edit(birds(edit.put), birds(edit.taken), birds(edit.beside), ground)
