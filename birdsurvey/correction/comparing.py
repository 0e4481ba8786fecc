"""From a file's points to the rows of a correction: which birds they stand against, and where."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from birdsurvey import storage
from birdsurvey.correction.files import PointFile
from birdsurvey.correction.options import Options
from birdsurvey.correction.placing import as_image, place_points
from birdsurvey.correction.rows import beside, rows_for, rows_in_full
from birdsurvey.decision.differences import SAME_PX, Differences
from birdsurvey.decision.edits import dots, edited, matched, snapped, xy_of
from birdsurvey.decision.ground import inside
from birdsurvey.errors import UsageError
from birdsurvey.geometry import Records
from birdsurvey.imagery import read_polygons
from birdsurvey.imagery.areas.bounds import Overlay
from birdsurvey.imagery.place import polygonal
from birdsurvey.results.birds import BIRDS, DOT_COLUMNS, dots_of, model_birds_path, read_as_counted
from birdsurvey.results.classes import spelt
from birdsurvey.results.corrections import ROWS, Correction, standing
from birdsurvey.results.editions import read_edition
from birdsurvey.results.ground import Ground, read_ground
from birdsurvey.results.survey import Survey
from birdsurvey.results.words import many

Birds = Mapping[str, Records]
"""By the id of the image."""

_FEW = 5
_OF_A_MAP, _OF_A_PICTURE = 0.1, 1 / 3
"""Beyond a few, and this share of the birds, those that a file lacks far from its points are more
likely outside it than removed. People cut up maps, but seldom a photo or an export in place."""


class Comparison:
    """`rows` is None where the file changes nothing. `notes` are for the user."""

    def __init__(
        self, survey: Survey, file: PointFile, options: Options, earlier: Sequence[Correction]
    ) -> None:
        self.notes: list[str] = []
        self._file, self._options, self._earlier = file, options, standing(earlier)
        grounds = read_ground(survey.path)
        self._grounds = {ground.id: ground for ground in grounds}
        if options.group and options.group not in {ground.group for ground in grounds}:
            names = ", ".join(group.group for group in survey.groups[:5])
            raise UsageError(f"--group {options.group}: the result's groups are {names}.")
        table = read_as_counted(storage.join(survey.path, BIRDS), [*DOT_COLUMNS, "source"])
        self._best = self._by_id(table)
        self._by_person = table["source"].to_numpy() == "person"
        edition = read_edition(survey.path, file.edition, grounds) if file.edition else None
        self.edition = edition.name if edition else None
        model = None if edition else read_as_counted(model_birds_path(survey.path), DOT_COLUMNS)
        self._first = edition.birds if edition else self._by_id(model)
        then = {ground.id: ground for ground in edition.images} if edition else {}
        taken = {ground.name for ground in then.values()}
        known = [
            *then.values(),
            *(at for at in grounds if at.id not in then and at.name not in taken),
        ]
        self._placed = place_points(file, known, self._first, survey.record.target, options.group)
        points = list(self._placed.points.values())
        labels = [label for each in points for label in each["label"]]
        spellings = iter(spelt(labels, [each.name for each in survey.classes]))
        for each in points:
            each["label"] = [next(spellings) for _ in range(len(each))]
        self._covered = self._cover()
        found = self._against(self._best) if options.complete else self._against_what_was_edited()
        if not (options.within or options.whole or options.keep):
            self._check_it_is_clear(found)
        self.rows = self._rows(found)

    def _by_id(self, table: pa.Table) -> Birds:
        birds = dots_of(table)
        return {ground.id: birds[ground.name] for ground in self._grounds.values()}

    def _cover(self) -> dict[str, Any]:
        """For each image that the file speaks of, the part that it does, or None for all."""
        options, named = self._options, set(self._placed.points)
        if self._placed.astray > sum(map(len, self._placed.points.values())):
            raise UsageError(
                f"{self._file.path}: most of its points lie on no counted ground. Check that it is "
                "the right file, and that its CRS is right."
            )
        if options.within:
            return self._within(options.within, named)
        if self.edition:
            emptied = {at for at, own in self._first.items() if len(own) and at not in named}
            lost = sum(len(self._first[at]) for at in emptied)
            few = lost <= max(_FEW, _OF_A_MAP * sum(map(len, self._first.values())))
            if options.whole or (self._file.intact and few):
                named |= set(self._first)
            elif emptied and not options.keep:
                self.notes.append(
                    f"The file has no point on {many(len(emptied), 'image')} with birds, so those "
                    "are as they were. If you removed all of them, add --whole."
                )
        if not named:
            raise UsageError(f"{self._file.path}: it holds no points. Check that it was saved.")
        return dict.fromkeys(sorted(named))

    def _within(self, path: str, named: set[str]) -> dict[str, Any]:
        grounds = list(self._grounds.values())
        overlay = Overlay(read_polygons(path), [as_image(ground) for ground in grounds])
        groups = {self._grounds[at].group for at in named} or {at.group for at in grounds}
        groups = {self._options.group} if self._options.group else groups
        by_group = self._placed.on_map or not named
        covered = {}
        for ground in grounds:
            spoken_of = ground.group in groups if by_group and ground.place else ground.id in named
            if spoken_of and (found := overlay.on(as_image(ground))):
                shape = shapely.union_all([shapely.Polygon(), *found[1]])
                if (shape & ground.seen).area:
                    covered[ground.id] = shape
        if not covered:
            raise UsageError(
                f"{path}: none of its polygons touches the counted ground of the images in "
                f"{storage.name(self._file.path)}. Check both files, and their CRS."
            )
        outside = sum(
            int((~inside(covered.get(at, shapely.Polygon()), xy_of(own))).sum())
            for at, own in self._placed.points.items()
        )
        if outside:
            self.notes.append(f"Outside --within, {many(outside, 'point')} changed nothing.")
        return covered

    def _against(self, birds: Birds, images: Any = None) -> dict[str, Differences]:
        found = {}
        for image in self._covered if images is None else set(images) & set(self._covered):
            before, points = birds.get(image, dots()), self._placed.points.get(image, dots())
            origins = self._placed.origins.get(image, np.empty((0, 2)))
            if (shape := self._covered[image]) is not None:
                # A point that was only rounded is on its bird's side of the line.
                places, partner = xy_of(points), matched(xy_of(points), xy_of(before), SAME_PX)
                places[partner >= 0] = xy_of(before)[partner[partner >= 0]]
                kept = inside(shape, places)
                before, points = before[inside(shape, xy_of(before))], points[kept]
                origins = origins[kept]
            found[image] = Differences.of(before, points, origins)
        return found

    def _against_what_was_edited(self) -> dict[str, Differences]:
        """Against the birds that the file started from, with the corrections that it has in it.

        So a file can be edited further and taken in again, and two people can each edit a copy.
        """
        birds = dict(self._first)
        found = self._against(birds)
        for each in self._earlier:
            if each.edition == self.edition or not self.edition:
                after = {
                    at: edited(birds.get(at, dots()), [edit], self._grounds[at].seen)
                    for at, edit in each.edits.items()
                    if at in self._covered
                }
                again = self._against(after, after)
                nearer = _size(again) < _size({at: found[at] for at in again})
                if nearer or (each.file == self._file.path and each.edition == self.edition):
                    birds, found = birds | after, found | again
        if self.edition or not (self._earlier or self._by_person.any()):
            return found
        # With no edition, it is an old export only if the model's birds explain it better.
        present = self._against(self._best)
        if 2 * _size(found) > sum(len(each.points) for each in found.values()):
            return present
        if _size(found) < _size(present):
            self.notes.append("The file is older than some marks, which are left as they are.")
            return found
        return present

    def _check_it_is_clear(self, found: dict[str, Differences]) -> None:
        on_map = self._placed.on_map or any(_is_mosaic(self._grounds[at]) for at in found)
        if self._options.complete and not on_map:
            return
        share = _OF_A_MAP if on_map and not self._file.intact else _OF_A_PICTURE
        tallies = [(each.stranded(), len(each.birds)) for each in found.values()]
        stranded, birds = map(sum, zip(*tallies, strict=True))
        parts = [(stranded, birds), *([] if self.edition or on_map else tallies)]
        only_new = all(each.added.all() for each in found.values()) and any(
            len(each.points) for each in found.values()
        )
        if any(lost > max(_FEW, share * of) for lost, of in parts) or (only_new and stranded):
            raise UsageError(
                f"{self._file.path}: it lacks {many(stranded, 'bird')} that lie away from its "
                "points, so it may cover only part of the ground. Give --within the polygons that "
                "it covers. Or add --whole to remove all that it lacks, or --keep to remove none."
            )

    def _rows(self, found: dict[str, Differences]) -> pa.Table | None:
        tables, astray, overruled = [ROWS.empty_table()], self._placed.astray, 0
        for image, each in sorted(found.items()):
            ground, points = self._grounds[image], each.points.copy()
            origin = np.append(each.birds, dots([np.nan, np.nan]))[each.partner]
            sizes_px = each.birds["size_px"][np.isfinite(each.birds["size_px"])]
            usual_px = np.median(sizes_px) if len(sizes_px) else np.nan
            own_px = np.where(points["size_px"] > 0, points["size_px"], usual_px)
            points["size_px"] = np.where(each.added, own_px, origin["size_px"])
            unnamed = np.array([label is None for label in points["label"]], bool)
            # A bird that stays takes its name as it is applied, so no guess becomes an example.
            points["label"][unnamed & each.moved] = origin["label"][unnamed & each.moved]
            xy = snapped(
                np.where(each.in_place[:, None], xy_of(origin), xy_of(points)), ground.seen
            )
            points["x"], points["y"] = xy.T
            counted = inside(ground.seen, xy)
            astray += int((~counted & ~each.in_place).sum())
            lost = each.birds[each.missing] if not self._options.keep else dots()
            lost = np.concatenate([lost, origin[each.moved & ~counted]])
            kinds = {"add": each.added, "move": each.moved, "name": each.named}
            own = [rows_for(ground, "remove", lost, lost)]
            own += [
                rows_for(ground, k, points[at & counted], origin[at & counted])
                for k, at in kinds.items()
            ]
            changed = (~each.in_place | each.named) & counted
            if self._options.complete:
                own += self._in_full(ground, points[~changed & counted], any(map(len, own)))
            else:
                left = [points[~changed & counted], each.birds[each.missing & self._options.keep]]
                claims = np.concatenate([lost, origin[changed & ~each.added], points[changed]])
                own.append(
                    rows_for(ground, "beside", self._beside(image, np.concatenate(left), claims))
                )
            theirs = self._best[image][self._by_person[self._best[image]["row"]]]
            gone = np.concatenate([lost, origin[each.moved & counted]])
            overruled += int((matched(xy_of(gone), xy_of(theirs), SAME_PX) >= 0).sum())
            tables += own
        if astray:
            self.notes.append(f"Left out: {many(astray, 'point')} on ground that was not counted.")
        if overruled:
            self.notes.append(
                f"This removes or moves {many(overruled, 'bird')} that a person had marked."
            )
        rows = pa.concat_tables(tables)
        return rows if len(rows) else None

    def _in_full(self, ground: Ground, confirmed: Records, changed: bool) -> list[pa.Table]:
        shape = self._covered[ground.id]
        shape = ground.seen if shape is None else polygonal(shape & ground.seen)
        edits = [each.edits.get(ground.id) for each in self._earlier]
        before = shapely.union_all([shapely.Polygon(), *(at.ground for at in edits if at)])
        if not changed and (shape - before).area < 1:
            return []
        return rows_in_full(ground, shape, confirmed)

    def _beside(self, image: str, left: Records, claims: Records) -> Records:
        """The birds that were left, on either side of --within, near those that were changed."""
        if (shape := self._covered[image]) is not None:
            left = np.concatenate(
                [left, self._best[image][~inside(shape, xy_of(self._best[image]))]]
            )
        return left[beside(claims, xy_of(left))]


def _size(found: Mapping[str, Differences]) -> int:
    return sum(map(len, found.values()))


def _is_mosaic(ground: Ground) -> bool:
    return bool(ground.place and ground.place.matrix[6:] == (0, 0, 1))
