"""A result's tables, as the rows that the report shows."""

import collections
import posixpath
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from birdsurvey import storage
from birdsurvey.results.areas import area_names, own_columns
from birdsurvey.results.estimates import best
from birdsurvey.results.geoparquet import read_table
from birdsurvey.results.record import Record
from birdsurvey.results.report.picture import Picture
from birdsurvey.results.seasons import Season, seasons

Row = dict[str, Any]
MOST_ROWS = 300
OUTSIDE = "outside any area"
_IMAGE_COLUMNS = ["group", "image", "status", "error", "count", "count_accnn", "gsd_m", "area_m2"]
_IMAGE_COLUMNS += ["placed_by", "taken_at", "camera"]
_KINDS = {"mosaic": "a mosaic", "flight": "a drone flight", "frame": "a fixed camera's frame"}
_KINDS |= {"photo": "a photo", "folder": "the images of one folder", "all": "all the images"}


class Contents:
    def __init__(self, result: str, record: Record) -> None:
        self.record = record
        self.images = read_table(storage.join(result, "images.parquet"), _IMAGE_COLUMNS).to_pylist()
        self._totals = read_table(storage.join(result, "totals.parquet")).to_pylist()
        path = storage.join(result, "areas.parquet")
        self._areas = read_table(path) if storage.stat(path) else None
        self.area_names = _told_apart(area_names(self._areas)) if self._areas else {}

    @cached_property
    def seasons(self) -> list[Season]:
        """Only where frames are not added up."""
        if self.record.total_kind == "birds":
            return []
        return seasons(self.record, self.images, self._totals)

    @cached_property
    def cameras(self) -> list[Season]:
        return [each for each in self.seasons if each.area is None and each.label is None]

    @cached_property
    def lines(self) -> list[tuple[Season, list[Season]]]:
        """Each camera's whole view, and then each of its areas, with their classes."""
        classes = collections.defaultdict[Any, list[Season]](list)
        for each in self.seasons:
            classes[each.camera, each.area] += [each] * bool(each.label)
        return [(at, classes[at.camera, at.area]) for at in self.seasons if at.label is None]

    @cached_property
    def days(self) -> list[Row]:
        return [
            {"day": day, "frames": own, **(own.peak.total if own.peak else {})}
            | {"stays": own.peak is season.peak}
            for season, _ in self.lines
            for day, own in season.days.items()
        ]

    @cached_property
    def whole(self) -> Row:
        return self._scope("survey")[0]

    @cached_property
    def groups(self) -> list[Row]:
        """Without a camera's frames, and with each folder of which no file could be opened."""
        rows = {row["group"]: row for row in self._scope("group")}
        counted = collections.Counter(at["group"] for at in self.images if at["count"] is not None)
        groups = [
            rows.get(group.group, {})
            | group.model_dump(include={"group", "images", "overlap"})
            | {"kind": _KINDS.get(group.kind), "counted": counted[group.group]}
            for group in self.record.groups
            if group.group not in self._frames
        ]
        framed = {frame.image for camera in self.cameras for frame in camera.frames}
        folders = collections.defaultdict(list)
        for image in self.images:
            folders[posixpath.dirname(image["image"])].append(image)
        for folder, own in folders.items():
            if folder and not any(at["group"] or at["image"] in framed for at in own):
                facts = {"kind": "files that cannot be read", "images": len(own), "counted": 0}
                groups.append({"group": folder, **facts})
        return groups

    @cached_property
    def photos(self) -> list[Row]:
        """Those with no place that are added up with others."""
        several = {group.group for group in self.record.groups if group.images > 1}
        return [
            at
            for at in self.images
            if at["group"] in several and not at["placed_by"] and at["count"] is not None
        ]

    @cached_property
    def areas(self) -> list[Row]:
        """Each polygon, and then the ground outside them, for all but a camera's frames."""
        rows = [
            row
            for row in self._scope("area") + self._scope(OUTSIDE)
            if row["group"] not in self._frames
        ]
        return [
            row for row in rows if row["scope"] != OUTSIDE or row["count"] or not _is_sliver(row)
        ]

    @cached_property
    def checked_areas(self) -> list[Row]:
        return [row for row in self._scope("area") if row["estimate"] is not None]

    @cached_property
    def area_totals(self) -> dict[tuple[str, int], Row]:
        return {(row["group"], row["area_index"]): row for row in self._scope("area")}

    def emptiest_first(self, close_ups: Sequence[Picture]) -> list[Picture]:
        def birds(picture: Picture) -> float:
            return best(self.area_totals[picture.group, picture.about["area"]]) or 0

        return sorted(close_ups, key=birds)

    def own_facts(self, area: int) -> str:
        """What the user's file says of a polygon, but for its name."""
        facts = ((name, values[area]) for name, values in self._own_columns.items())
        return "; ".join(
            f"{name}: {value}"
            for name, value in facts
            if value is not None and str(value).strip() not in ("", self.area_names[area])
        )

    @cached_property
    def _own_columns(self) -> dict[str, dict[int, Any]]:
        table: Any = self._areas
        indices = table["area_index"].to_pylist()
        return {
            name: dict(zip(indices, table[name].to_pylist(), strict=True))
            for name in own_columns(table)
        }

    @cached_property
    def _frames(self) -> set[str]:
        """The groups that are a frame each."""
        kinds = ((group.group, group.kind) for group in self.record.groups if self.cameras)
        return {group for group, kind in kinds if kind == "frame"}

    def _scope(self, scope: str) -> list[Row]:
        return self._by_scope[scope]

    @cached_property
    def _by_scope(self) -> dict[str, list[Row]]:
        """The rows of all birds, each with its `classes`."""
        classes, found = (collections.defaultdict[Any, list[Row]](list) for _ in range(2))
        for row in self._totals:
            own = classes[row["scope"], row["group"], row["area_index"]]
            if row["label"] is None:
                found[row["scope"]].append(row | {"classes": own})
            else:
                own.append(row)
        return found


def some_rows(rows: Sequence[Row]) -> list[Row]:
    """As many as a table shows, in their order. The peaks, the checked and the highest stay."""

    def claim(at: int) -> tuple[bool, bool, float]:
        row = rows[at]
        stays = row.get("stays") or row.get("scope") == OUTSIDE
        return not stays, row.get("estimate") is None, -(best(row) or 0)

    return [rows[at] for at in sorted(sorted(range(len(rows)), key=claim)[:MOST_ROWS])]


def _is_sliver(row: Row) -> bool:
    """Rounding leaves one outside polygons that cover everything."""
    return row["seen_m2"] is not None and row["seen_m2"] < 0.01


def _told_apart(names: Mapping[int, str]) -> dict[int, str]:
    uses = collections.Counter(names.values())
    return {at: name if uses[name] == 1 else f"{name} ({at + 1})" for at, name in names.items()}
