"""From the visits to one colony to counts that may be compared: one for each season and method."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from birdsurvey.imagery.grouping.occasions import grouped
from birdsurvey.trends.options import Options
from birdsurvey.trends.visits import Visit

CHECKED = "checked imagery"
NEARLY_ALL = 0.9
"""A visit that saw less than this share of what the fullest saw is left out."""
_OTHER_RESOLUTION = 1.25
_FEW_BIRDS = 3
"""Keeps the ratio of two tiny counts from being taken at its word."""


@dataclass(frozen=True)
class Point:
    """The count that stands for a season."""

    season: int
    birds: float
    error: float
    method: str
    visits: list[Visit]
    """Those that it comes from."""
    calibrated: float = math.nan
    """For the model's count, what it would be if the model erred as in the checked years."""


@dataclass
class Series:
    by_method: list[Point] = field(default_factory=list)
    as_one: list[Point] = field(default_factory=list)
    """The same as if there were one method."""
    flags: set[str] = field(default_factory=set)


def series_of(visits: Sequence[Visit], options: Options) -> Series:
    """The visits are those of one colony and one class."""
    series = Series(flags={flag for visit in visits for flag in visit.flags})
    counted = [visit for visit in visits if visit.count is not None]
    shares = _shares_seen(counted, series.flags)
    usable = sorted(shares, key=lambda visit: visit.when.day)
    methods = _methods(usable, series.flags)
    points = []
    for visit in usable:
        birds = visit.birds / shares[visit]
        error = math.hypot(visit.error / shares[visit], (birds - visit.birds) / 2)
        points.append(Point(visit.season, birds, error, methods[visit], [visit]))
    points = _calibrated(points, series.flags)
    series.by_method = _by_season(points, options)
    series.as_one = _by_season([replace(point, method="") for point in points], options)
    effort = [len(own) for own in grouped(usable, lambda visit: visit.season).values()]
    if options.season == "peak" and effort and max(effort) >= 3 * min(effort):
        series.flags.add("uneven effort")
    return series


def _shares_seen(visits: Sequence[Visit], flags: set[str]) -> dict[Visit, float]:
    """The visits that saw enough, each with how much it saw of what the fullest did."""
    partial = {at: at.coverage for at in visits if at.coverage is not None and not at.expanded}
    fullest = max([*partial.values(), *(1 for visit in visits if visit.expanded)], default=1)
    shares = {visit: partial.get(visit, fullest) / (fullest or 1) for visit in visits}
    if fullest < NEARLY_ALL:
        flags.add("never all seen")
    if any(share < NEARLY_ALL for share in shares.values()):
        flags.add("partly seen")
    if any(NEARLY_ALL <= share < 0.99 for share in shares.values()):
        flags.add("scaled up")
    sizes = [visit.seen_m2 for visit in visits if visit.seen_m2 and not visit.site.drawn]
    if sizes and min(sizes) < NEARLY_ALL * max(sizes):
        flags.add("other ground")
    return {
        at: 1 if share >= 0.99 else share for at, share in shares.items() if share >= NEARLY_ALL
    }


def _methods(visits: Sequence[Visit], flags: set[str]) -> dict[Visit, str]:
    """What a person checked is of one method, whatever the model. It vouches for that model too."""
    finest: dict[float | None, float] = {}
    least = 0.0
    for gsd_m in sorted({visit.gsd_m for visit in visits if visit.gsd_m}):
        least = finest[gsd_m] = gsd_m if gsd_m > _OTHER_RESOLUTION * least else least
    resolutions = len(set(finest.values()))

    def own(visit: Visit) -> str:
        if resolutions > 1 and visit.gsd_m:
            return f"{visit.method} at {100 * finest[visit.gsd_m]:.2g} cm"
        return visit.method

    imagery = [visit for visit in visits if visit.imagery]
    vouched = {own(visit) for visit in imagery if visit.checked}
    methods = {at: CHECKED if at.imagery and own(at) in vouched else own(at) for at in visits}
    by_model = len({methods[visit] for visit in imagery}) > 1
    changes = {
        "ground and imagery": 0 < len(imagery) < len(visits),
        "other methods": len({visit.method for visit in visits if not visit.imagery}) > 1,
        "other model": by_model and len({visit.method for visit in imagery}) > 1,
        "other resolution": resolutions > 1,
    }
    flags |= {flag for flag, holds in changes.items() if holds}
    # No birds is no birds by any method, so a colony that vanished as the method changed shows it.
    with_birds = {methods[visit] for visit in visits if visit.birds}
    last = next((methods[visit] for visit in visits if visit.birds), None)
    for visit in visits if last else ():
        last = methods[visit] = methods[visit] if methods[visit] in with_birds else last or ""
    return methods


def _calibrated(points: Sequence[Point], flags: set[str]) -> list[Point]:
    of_imagery = [at for at in points if at.method == CHECKED and at.visits[0].imagery]
    checked = [point.visits[0] for point in of_imagery if point.visits[0].checked]
    if not 0 < len(checked) < len(of_imagery):
        return list(points)
    flags.add("partly checked")
    dots = sum(visit.by_model for visit in checked)
    ratio = (sum(visit.birds for visit in checked) + _FEW_BIRDS) / (dots + _FEW_BIRDS)
    return [
        replace(at, calibrated=at.birds * ratio)
        if at.method == CHECKED and not at.visits[0].checked
        else at
        for at in points
    ]


def _by_season(points: Sequence[Point], options: Options) -> list[Point]:
    seasons = grouped(points, lambda point: (point.season, point.method))
    return [_one(seasons[key], options.season) for key in sorted(seasons)]


def _one(points: list[Point], rule: str) -> Point:
    """The points are in order of time."""
    by_size, middle = sorted(points, key=lambda point: point.birds), (len(points) - 1) / 2
    chosen = {
        "peak": by_size[-1:],
        "first": points[:1],
        "last": points[-1:],
        "mean": points,
        "median": by_size[math.floor(middle) : math.ceil(middle) + 1],
    }[rule]
    if len(chosen) == 1:
        return chosen[0]
    return replace(
        chosen[0],
        birds=statistics.fmean(point.birds for point in chosen),
        error=math.hypot(*(point.error for point in chosen)) / len(chosen),
        visits=[visit for point in chosen for visit in point.visits],
        calibrated=statistics.fmean(
            at.birds if math.isnan(at.calibrated) else at.calibrated for at in chosen
        ),
    )
