"""The yearly change of one colony, or of several together, and what may be made of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from birdsurvey.statistics.trend import Slope, fit_trend
from birdsurvey.trends.series import Point, Series
from birdsurvey.trends.visits import Visit

STEEP = 0.05
"""TRIM's line between a moderate change and a strong one."""


@dataclass
class Rate:
    """A row of trends.parquet. The changes are fractions, so −0.1 is a tenth fewer each year."""

    area: str | None
    label: str | None
    points: list[Point]
    flags: set[str]
    verdict: str
    change: float | None = None
    low: float | None = None
    high: float | None = None
    unadjusted: float | None = None
    """The change if a difference of method is ignored, where one was allowed for."""
    fitted: list[tuple[Point, float]] = field(default_factory=list)
    """The points that bear on the change, each with the line's value."""
    colonies: int = 0
    """How many bear on it."""
    lone: list[Point] = field(default_factory=list)
    """Those that bear on nothing, since each is the only one by its method."""

    @property
    def seasons(self) -> list[int]:
        return sorted({point.season for point in self.points})

    @property
    def span(self) -> tuple[int, int]:
        """The first and the last season that bear on the change."""
        seasons = [point.season for point, _ in self.fitted] or self.seasons
        return min(seasons), max(seasons)

    @property
    def bearing(self) -> list[Visit]:
        """The visits that the change rests on."""
        return [visit for point, _ in self.fitted for visit in point.visits]

    @property
    def checked(self) -> bool:
        return bool(self.points) and all(at.checked for each in self.points for at in each.visits)


@dataclass(frozen=True)
class _Fit:
    slope: Slope
    fitted: list[tuple[Point, float]]
    colonies: int


def rate_of(area: str | None, label: str | None, every: Sequence[Series], as_one: bool) -> Rate:
    """Each method of each colony gets a level of its own, if that leaves enough for a trend."""
    flags = {flag for series in every for flag in series.flags}
    chosen, fit = [series.as_one for series in every], None
    plain = _fit(chosen)
    if any(len({point.method for point in series.by_method}) > 1 for series in every):
        apart = [series.by_method for series in every]
        if as_one:
            flags.add("taken as one method")
        elif (fit := _fit(apart)) and (fit.slope.is_trend or not (plain and plain.slope.is_trend)):
            chosen = apart
            flags.add("step allowed for")
        elif plain:
            fit = None
            flags.add("step not allowed for")
    points = [point for own in chosen for point in own]
    rate = Rate(area, label, points, flags, "")
    if fit and plain and math.isfinite(plain.slope.slope):
        rate.unadjusted = math.expm1(plain.slope.slope)
    if fit := fit or plain:
        _describe(rate, fit, chosen)
    rate.verdict = _verdict(rate, fit)
    if area is not None and points and not points[-1].birds and any(at.birds for at in points):
        flags.add("none left")
    return rate


def _describe(rate: Rate, fit: _Fit, chosen: Sequence[Sequence[Point]]) -> None:
    rate.fitted, rate.colonies, slope = fit.fitted, fit.colonies, fit.slope
    if slope.runs:
        rate.flags.add("not steady")
    bearing = {id(point) for point, _ in fit.fitted}
    if "step allowed for" in rate.flags:
        several = (point for own in chosen if len(own) > 1 for point in own)
        rate.lone = [point for point in several if id(point) not in bearing and point.birds]
    if rate.lone:
        rate.flags.add("lone count")
    if slope.slope == math.inf:
        return
    rate.change = math.expm1(slope.slope)
    if slope.is_trend:
        ends = [slope.low, slope.high]
        if "partly checked" in rate.flags and (other := _fit(_as_calibrated(chosen))):
            ends += [other.slope.low, other.slope.high]
        rate.low, rate.high = math.expm1(min(ends)), math.expm1(max(ends))


def _as_calibrated(chosen: Sequence[Sequence[Point]]) -> list[list[Point]]:
    return [
        [at if math.isnan(at.calibrated) else replace(at, birds=at.calibrated) for at in own]
        for own in chosen
    ]


def _fit(colonies: Sequence[Sequence[Point]]) -> _Fit | None:
    """The table has a row for each colony and method."""
    points = [point for own in colonies for point in own]
    if not points:
        return None
    keys = [(colony, point.method) for colony, own in enumerate(colonies) for point in own]
    sites = {key: row for row, key in enumerate(dict.fromkeys(keys))}
    years, columns = np.unique([point.season for point in points], return_inverse=True)
    cells = [sites[key] for key in keys], columns
    counts, variances = np.full((2, len(sites), len(years)), np.nan)
    counts[cells], variances[cells] = [at.birds for at in points], [at.error**2 for at in points]
    if (slope := fit_trend(years.astype(float), counts, variances)) is None:
        return None
    lines = slope.fitted[cells]
    bearing = np.flatnonzero(~np.isnan(lines))
    fitted = [(points[at], float(lines[at])) for at in bearing]
    return _Fit(slope, fitted, len({keys[at][0] for at in bearing}))


def _verdict(rate: Rate, fit: _Fit | None) -> str:
    if not rate.points:
        return "not counted"
    if not any(point.birds for point in rate.points):
        return "no birds"
    if fit is None:
        return "one visit"
    if rate.change is None:
        return "newly occupied"
    if rate.low is None or rate.high is None:
        return "change, not a trend"
    if "step not allowed for" in rate.flags:
        return "method changed"
    if rate.high < 0:
        return "steep decline" if rate.high < -STEEP else "decline"
    if rate.low > 0:
        return "steep increase" if rate.low > STEEP else "increase"
    return "stable" if rate.low > -STEEP and rate.high < STEEP else "uncertain"
