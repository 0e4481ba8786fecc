"""Charts of a fixed camera's season."""

import collections
import math
from dataclasses import dataclass
from datetime import datetime
from typing import Any

Row = dict[str, Any]
WIDTH, HEIGHT = 880, 160
_MOST_CHARTS = 12
_MOST_POINTS = 1500


@dataclass(frozen=True)
class Chart:
    title: str
    frames: list[tuple[int, int]]
    """x and y in the chart of each frame's count."""
    peaks: list[tuple[int, int]]
    unusable: list[int]
    top: int
    start: str
    end: str


def charts(images: list[Row], days: list[Row], area_names: dict[int, Any]) -> list[Chart]:
    """One for each camera, and then for each of their areas, as far as there is room."""
    cameras, lines = collections.defaultdict(list), collections.defaultdict(list)
    for image in images:
        cameras[image["camera"]].append(image)
    for day in sorted(days, key=lambda day: day["area"] is not None):
        lines[day["camera"], day["area"]].append(day)
    return [
        _chart(camera, area_names.get(area), cameras[camera], own)
        for (camera, area), own in list(lines.items())[:_MOST_CHARTS]
    ]


def _chart(camera: str, area: Any, frames: list[Row], days: list[Row]) -> Chart:
    timed = all(frame["taken_at"] for frame in frames)
    frames = sorted(frames, key=lambda frame: frame["taken_at" if timed else "image"])
    first, last = frames[0], frames[-1]
    along = [
        (frame["taken_at"] - datetime.min).total_seconds() if timed else index
        for index, frame in enumerate(frames)
    ]
    x = {
        frame["image"]: round((at - along[0]) / (along[-1] - along[0] or 1) * WIDTH)
        for frame, at in zip(frames, along, strict=True)
    }
    top = max((day["peak"] or 0 for day in days), default=0) or 1

    def points(counts: list[tuple[str, int | None]]) -> list[tuple[int, int]]:
        some = counts[:: math.ceil(len(counts) / _MOST_POINTS) or 1]
        return sorted((x[name], round(HEIGHT * (1 - n / top))) for name, n in some if n is not None)

    ends = [f"{at['taken_at']:%Y-%m-%d %H:%M}" if timed else at["image"] for at in (first, last)]
    return Chart(
        camera if area is None else f"{camera}: {area}",
        points([(frame["image"], frame["count"]) for frame in frames if area is None]),
        points([(day["peak_image"], day["peak"]) for day in days]),
        sorted({x[frame["image"]] for frame in frames if frame["count"] is None}),
        top,
        *ends,
    )
