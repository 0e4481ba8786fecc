"""One count of one colony on one day, whoever made it."""

import math
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

from birdsurvey.errors import UsageError
from birdsurvey.statistics.trend import Z_95

GROUND = "ground count"


class UndatedError(UsageError):
    """A result whose imagery does not say when it was taken."""

    def __init__(self, result: str) -> None:
        super().__init__(
            f"{result}: its imagery has no date. Give it one with --date {result}=2024-06-15, or "
            "for good by counting it again with --date, which detects nothing anew."
        )
        self.result = result


class When(NamedTuple):
    day: date
    """1 July, where only the year is known."""
    year_only: bool = False
    spans_new_year: bool = False
    """True for a season that was written as 2019/20."""

    @classmethod
    def in_year(cls, year: int, spans_new_year: bool = False) -> "When":
        return cls(date(year, 7, 1), True, spans_new_year)


@dataclass(eq=False)
class Site:
    """A colony as one result or one table knows it."""

    source: str
    name: str
    named: bool = True
    """False where the name is one that birdsurvey made up, or a mere row number."""
    outline: Any = None
    """In longitude and latitude."""
    drawn: bool = True
    """False where it is just whatever the imagery showed."""


@dataclass(slots=True, eq=False)
class Visit:
    site: Site
    label: str | None
    when: When
    count: float | None
    """None for a visit that was missed."""
    method: str = GROUND
    """For imagery, the model and those of its settings that change a count."""
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    imagery: bool = False
    checked: bool = True
    """Whether a person made the count, or checked it."""
    by_model: float = 0
    """For checked imagery, what the model alone made of it."""
    coverage: float | None = None
    seen_m2: float | None = None
    gsd_m: float | None = None
    expanded: bool = False
    """Whether `estimate` is of the whole colony, where `count` is of a sample."""
    flags: tuple[str, ...] = ()

    area: str = ""
    season: int = 0
    used: bool = False
    """Whether it is, or is part of, the count of its season."""

    @property
    def birds(self) -> float:
        """The best number that is known."""
        best = self.count if self.estimate is None else self.estimate
        return math.nan if best is None else best

    @property
    def error(self) -> float:
        """The standard error that its interval implies."""
        if self.low is None or self.high is None:
            return 0
        width = self.high - self.low
        on_log_scale = self.birds * math.log(self.high / self.low) if self.low > 0 else width
        return (min(width, on_log_scale) or width) / (2 * Z_95)
