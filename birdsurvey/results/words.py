"""Numbers, dates and lists as people write them."""

import re
from collections.abc import Iterable
from datetime import date

_SINGULARS = [(r"(?<=[^p])ies$", "y"), (r"(ss|ch|sh|x|ibis)es$", r"\1"), (r"(?<![siu])s$", "")]
_SINGULARS += [(r"eese$", "oose")]


def many(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def of_target(number: float, target: str) -> str:
    """So many of what the user counts, which they name in the plural."""
    if round(number) != 1:
        return f"{number:,.0f} {target}"
    noun, *rest = re.split(r"( (?:of|on|in|at|with) .*)", target, maxsplit=1)
    singulars = (re.sub(ending, one, noun) for ending, one in _SINGULARS if re.search(ending, noun))
    return f"1 {next(singulars, noun)}{''.join(rest)}"


def listed(items: Iterable[str], most: int | None = None) -> str:
    *first, last = every = list(items)
    if most and len(every) > most:
        first, last = every[:most], f"{len(every) - most:,} more"
    return f"{', '.join(first)} and {last}" if first else last


def day_in_words(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def days_in_words(days: Iterable[date]) -> str:
    first, last = min(every := list(days)), max(every)
    if first == last:
        return f"on {day_in_words(first)}"
    return f"from {day_in_words(first)} to {day_in_words(last)}"


def ground_in_words(area_m2: float) -> str:
    size, unit = area_m2, "m²"
    if area_m2 >= 1e4:
        size, unit = (area_m2 / 1e6, "km²") if area_m2 >= 1e7 else (area_m2 / 1e4, "ha")
    return f"{figure(size)} {unit}"


def figure(value: float) -> str:
    """Three digits, or else the whole number."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def signed_percent(share: float) -> str:
    return f"{percent:+,}%".replace("-", "−") if (percent := round(100 * share)) else "0%"
