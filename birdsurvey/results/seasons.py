"""What a fixed camera saw over time: its frames, its days and its peak."""

import collections
import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from typing import Any

import pyarrow as pa

from birdsurvey.imagery.io.dates import time_in, without_times
from birdsurvey.results.estimates import best
from birdsurvey.results.record import Record

Row = Mapping[str, Any]


@dataclass(frozen=True)
class Frame:
    image: str
    taken_at: datetime | None
    total: Row
    """Its `count`, which is None where it is unusable, and any checked total."""

    @property
    def birds(self) -> float | None:
        return best(self.total)


@dataclass(frozen=True)
class Season:
    """Frames of one camera, in order, for the whole view or for one area."""

    camera: str
    frames: list[Frame]
    area: int | None = None
    label: str | None = None

    @cached_property
    def usable(self) -> list[Frame]:
        return [frame for frame in self.frames if frame.birds is not None]

    @cached_property
    def peak(self) -> Frame | None:
        return max(self.usable, key=lambda frame: frame.birds or 0, default=None)

    @cached_property
    def days(self) -> dict[date | None, "Season"]:
        frames = collections.defaultdict(list)
        for frame in self.frames:
            frames[frame.taken_at.date() if frame.taken_at else None].append(frame)
        return {day: Season(self.camera, own, self.area, self.label) for day, own in frames.items()}


def seasons(record: Record, images: Sequence[Row], totals: Sequence[Row] = ()) -> list[Season]:
    """Each camera's whole view. With the rows of `totals.parquet`, its areas and classes too."""
    cameras = _cameras(images)
    alone = {group.group: group for group in record.groups if group.images == 1}
    parts = collections.defaultdict(list)
    for row in totals:
        if row["scope"] == "area" or (row["scope"] == "group" and row["label"]):
            parts[row["group"]].append(row)
    found: dict[tuple[Any, ...], list[Frame]] = collections.defaultdict(list)
    for image in images:
        if camera := cameras.get(image["image"]):
            name, group = image["image"], alone.get(image["group"])
            taken_at = image["taken_at"] or time_in(name)
            total = {"count": image["count"], **((group and group.estimate) or {})}
            found[camera, None, None].append(Frame(name, taken_at, total))
            for row in parts[group.group] if group else ():
                found[camera, row["area_index"], row["label"]].append(Frame(name, taken_at, row))
    every = [
        Season(camera, sorted(own, key=lambda at: (at.taken_at or datetime.max, at.image)), *part)
        for (camera, *part), own in found.items()
    ]
    return sorted(every, key=lambda each: (-1 if each.area is None else each.area, each.camera))


def with_checked_peaks(series: pa.Table, every: Sequence[Season]) -> pa.Table:
    """The rows of `series.parquet`, with the checked total of each day's peak where it has one."""
    peaks = {
        (own.camera, own.area, own.label, day): own.peak.total
        for season in every
        for day, own in season.days.items()
        if own.peak
    }
    keys = ((at["camera"], at["area"], at.get("label"), at["day"]) for at in series.to_pylist())
    found = [peaks.get(key, {}) for key in keys]
    for name in ("estimate", "low", "high"):
        series = series.append_column(name, pa.array([at.get(name) for at in found], pa.float64()))
    return series


def _cameras(images: Sequence[Row]) -> dict[str, str]:
    """Each frame's camera. A file that cannot be opened goes with the frames beside it."""
    found = {image["image"]: image["camera"] for image in images if image["camera"]}

    def folder(name: str) -> str:
        return without_times(posixpath.dirname(name), "")

    beside = collections.defaultdict(set)
    for name, camera in found.items():
        beside[folder(name)].add(camera)
    for image in images:
        if not image["group"] and len(own := beside[folder(image["image"])]) == 1:
            found[image["image"]] = min(own)
    return found
