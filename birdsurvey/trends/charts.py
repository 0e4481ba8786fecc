"""Where the marks of a trend's charts go."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from birdsurvey.imagery.grouping.occasions import grouped
from birdsurvey.results.scales import round_step
from birdsurvey.trends.rates import Rate
from birdsurvey.trends.visits import Visit

WIDTH, HEIGHT = 280, 120
_INSET = 12
_CURVE = 16


@dataclass(frozen=True)
class Mark:
    x: float
    y: float
    kind: str
    """ground, model or checked; or spare, for a visit that stands for no season."""
    title: str
    bar: tuple[float, float] | None = None


@dataclass
class Chart:
    across: list[tuple[float, str]]
    up: list[tuple[float, str]]
    marks: list[Mark] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    """The points of a polyline for each method."""
    missed: list[float] = field(default_factory=list)


class _Axes:
    """Counts start at nought, so that no change looks larger than it is."""

    def __init__(self, seasons: Sequence[int], most: float, name: Callable[[int], str]) -> None:
        self._first, self._last = min(seasons), max(seasons)
        step = round_step(max(most, 3) / 4)
        self._top = step * max(math.ceil(most / step), 1)
        fit = 7 if len(name(self._first)) == 4 else 4
        every = round_step((self._last - self._first + 1) / fit)
        years = [at for at in range(self._first, self._last + 1) if at % every == 0]
        levels = [step * at for at in range(round(self._top / step) + 1)]
        self.chart = Chart(
            [(self.x(year), name(year)) for year in years],
            [(self.y(level), _short(level)) for level in levels],
        )

    def x(self, season: float) -> float:
        share = (
            (season - self._first) / (self._last - self._first) if self._last > self._first else 0.5
        )
        return round(_INSET + share * (WIDTH - 2 * _INSET), 1)

    def y(self, birds: float) -> float:
        return round(HEIGHT * (1 - min(birds / self._top, 1.04)), 1)

    def curve(self, first: int, last: int, start: float, change: float) -> None:
        years = [(last - first) * at / _CURVE for at in range(_CURVE + 1)]
        points = (f"{self.x(first + at)},{self.y(start * (1 + change) ** at)}" for at in years)
        self.chart.lines.append(" ".join(points))


def colony_chart(rate: Rate, visits: Sequence[Visit], name: Callable[[int], str]) -> Chart:
    counted = [visit for visit in visits if visit.count is not None]
    heights = [max(at.birds, min(at.high or 0, 2 * at.birds)) for at in counted]
    most = max([*heights, *(point.birds for point in rate.points)], default=0)
    axes = _Axes([visit.season for visit in visits], most, name)
    alone = {point.visits[0] for point in rate.points if len(point.visits) == 1}
    for visit in counted:
        if visit not in alone:
            title = f"{day_of(visit, name)}: {visit.birds:,.0f}"
            axes.chart.marks.append(Mark(axes.x(visit.season), axes.y(visit.birds), "spare", title))
    for point in rate.points:
        visit, bar = point.visits[0], None
        if visit in alone and visit.low is not None and visit.high is not None:
            bar = axes.y(visit.low), axes.y(visit.high)
        kind = "ground" if not visit.imagery else "checked" if visit.checked else "model"
        title = f"{name(point.season)}: {point.birds:,.0f}"
        axes.chart.marks.append(Mark(axes.x(point.season), axes.y(point.birds), kind, title, bar))
    seen = {visit.season for visit in counted}
    axes.chart.missed = [axes.x(at) for at in sorted({visit.season for visit in visits} - seen)]
    if rate.change is not None and rate.change > -1:
        for own in grouped(rate.fitted, lambda each: each[0].method).values():
            axes.curve(own[0][0].season, own[-1][0].season, own[0][1], rate.change)
    return axes.chart


def index_chart(rate: Rate, name: Callable[[int], str]) -> Chart | None:
    """All the colonies together, as a share of where the line starts.

    A year's dot lies as far from the line as the colonies that were counted lie from theirs.
    """
    if rate.change is None or rate.change == -1:
        return None
    (first, last), index = rate.span, {}
    for season, own in grouped(rate.fitted, lambda each: each[0].season).items():
        line = 100 * (1 + rate.change) ** (season - first)
        ratio = sum(point.birds for point, _ in own) / (sum(fitted for _, fitted in own) or 1)
        index[season] = line * ratio, len(own)
    axes = _Axes([first, last], max(100, *(value for value, _ in index.values())), name)
    axes.curve(first, last, 100, rate.change)
    for season, (value, counts) in index.items():
        title = f"{name(season)}: {value:,.0f}, from {counts:,} counted"
        axes.chart.marks.append(Mark(axes.x(season), axes.y(value), "checked", title))
    return axes.chart


def day_of(visit: Visit, name: Callable[[int], str]) -> str:
    return name(visit.season) if visit.when.year_only else visit.when.day.isoformat()


def _short(number: float) -> str:
    if number >= 1e6:
        return f"{number / 1e6:g}M"
    return f"{number / 1e3:g}k" if number >= 1e5 else f"{number:,.0f}"
