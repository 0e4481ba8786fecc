"""Dates that are written year first, in tags and in the names of files and folders."""

import re
from datetime import datetime

from birdsurvey.imagery.io.files import ImageFile

_TIME_IN_TEXT = re.compile(
    r"(?<!\d)((?:19[89]|20\d)\d)([-_.:]?|/(?=\d\d/\d\d(?:/|$)))([01]\d)\2([0-3]\d)"
    r"(?:[-_T ]{0,2}([0-2]\d)[-_.:h]?([0-5]\d)(?:[-_.:m]?([0-5]\d)\d{0,3})?)?(?!\d)"
)
_DATED_FOLDERS = 3
"""How many folders above an image may date it, whether or not they are below the input."""


def time_in(text: str) -> datetime | None:
    """The last date in a text, with its time if one follows."""
    for year, _, *rest in reversed(_TIME_IN_TEXT.findall(text)):
        month, day, hour, minute, second = (int(part or 0) for part in rest)
        try:
            return datetime(int(year), month, day, hour, minute, second)
        except ValueError:
            continue
    return None


def time_in_path(file: ImageFile) -> datetime | None:
    """The date in a file's name, or in a folder from the input down, or in one close above it."""
    folders = max(_DATED_FOLDERS, file.name.count("/") + 1)
    return time_in("/".join(file.source.split("/")[-1 - folders :]))


def without_times(text: str, mark: str) -> str:
    """The text with a mark in the place of each date."""
    return _TIME_IN_TEXT.sub(lambda found: mark if time_in(found[0]) else found[0], text)
