"""Which year a visit belongs to. A southern summer or a northern winter runs over New Year."""

import calendar
from collections.abc import Iterable

from birdsurvey.trends.visits import When

_QUIET_MONTHS = 3


def first_month(whens: Iterable[When]) -> int:
    """January, unless that would cut a season in two. Then, the middle of the quietest months."""
    whens = set(whens)
    months = sorted({when.day.month for when in whens if not when.year_only})
    written_across = any(when.spans_new_year for when in whens)
    if not months:
        return 7 if written_across else 1
    quiet = {a: (b - a - 1) % 12 for a, b in zip(months, months[1:] + months[:1], strict=True)}
    last = max(quiet, key=lambda month: (quiet[month], month))
    if written_across or quiet[months[-1]] < _QUIET_MONTHS <= quiet[last]:
        return (last + quiet[last] // 2) % 12 + 1
    return 1


def season_of(when: When, start: int) -> int:
    """The year in which its season began."""
    return when.day.year - (not when.year_only and when.day.month < start)


def season_name(season: int, start: int) -> str:
    return str(season) if start == 1 else f"{season}/{(season + 1) % 100:02}"


def note_on(start: int, whens: Iterable[When]) -> list[str]:
    if start == 1:
        return []
    note = f"A season runs from {calendar.month_name[start]}, so that New Year does not split it."
    if bare := [when.day.year for when in whens if when.year_only and not when.spans_new_year]:
        note += f" A year alone, such as {bare[0]}, is taken as {season_name(bare[0], start)}."
    return [note]
