"""Charts of a fixed camera's season. Places are in hundredths of the chart, from its top left."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta

from birdsurvey.results.classes import UNSURE
from birdsurvey.results.scales import round_step
from birdsurvey.results.seasons import Frame, Season

Point = tuple[float, float]
_MOST_TICKS = 5
_ONE_DAY = timedelta(days=1)


@dataclass(frozen=True)
class Chart:
    season: Season
    frames: list[Point]
    lines: dict[str | None, list[list[Point]]]
    """For all birds and for each class, the peaks of each run of days that has no gap."""
    peak: Point | None
    unusable: list[float]
    times: list[tuple[float, str]]
    counts: list[tuple[float, int]]
    """The marks on the two axes."""


def chart(season: Season, classes: Sequence[Season]) -> Chart:
    """Frames go by their times or, where none has any, by their order."""
    times = [frame.taken_at for frame in season.frames if frame.taken_at]
    along = {
        frame.image: _seconds(frame.taken_at) if frame.taken_at else index
        for index, frame in enumerate(season.frames)
        if frame.taken_at or not times
    }
    marks = _time_marks(min(times), max(times)) if times else _frame_marks(len(along))
    start, end = (end([*along.values(), *marks]) for end in (min, max))
    most = (season.peak and season.peak.birds) or 1
    step = round_step(most / 4)
    top = step * math.ceil(most / step)

    def x(at: float) -> float:
        return round(4 + 92 * (at - start) / (end - start), 1) if end > start else 50

    def point(frame: Frame) -> Point:
        return x(along[frame.image]), round(100 - 100 * (frame.birds or 0) / top, 1)

    def runs(own: Season) -> list[list[Point]]:
        peaks = [(day, at.peak) for day, at in own.days.items() if day and at.peak]
        days = itertools.groupby(enumerate(peaks), lambda each: each[1][0].toordinal() - each[0])
        return [[point(frame) for _, (_, frame) in run] for _, run in days]

    # Frames that fall on one spot are drawn once, which bounds the chart's size.
    spots = {
        (round(at[0] * 2), round(at[1] / 3)): at
        for at in (point(frame) for frame in season.usable if frame.image in along)
    }
    return Chart(
        season,
        list(spots.values()),
        {own.label: runs(own) for own in [season, *classes] if own.label != UNSURE},
        point(season.peak) if season.peak and season.peak.image in along else None,
        sorted(
            {x(along[at.image]) for at in season.frames if at.birds is None and at.image in along}
        ),
        [(x(at), words) for at, words in marks.items()],
        [(100 - 100 * count / top, count) for count in range(0, top + 1, step)],
    )


def _seconds(at: datetime) -> float:
    return (at - datetime.min).total_seconds()


def _frame_marks(frames: int) -> dict[float, str]:
    return {0: "frame 1", frames - 1: f"frame {frames:,}"}


def _time_marks(first: datetime, last: datetime) -> dict[float, str]:
    midnight, days = datetime.combine(first, time()), (last.date() - first.date()).days
    if days == 0:
        return {_seconds(at): f"{at:%H:%M}" for at in (first, last)}
    if days > 100:
        months = range(first.year * 12 + first.month - 1, last.year * 12 + last.month)
        starts = [datetime(month // 12, month % 12 + 1, 1) for month in months]
        starts = [at for at in starts if at >= midnight]
    else:
        starts = [midnight + day * _ONE_DAY for day in range(days + 1)]
    form = "{0:%b %Y}" if days > 330 else "{0.day} {0:%b}"
    return {_seconds(at): form.format(at) for at in starts[:: math.ceil(len(starts) / _MOST_TICKS)]}
