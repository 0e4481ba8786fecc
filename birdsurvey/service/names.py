"""What the name of a file in the inbox means."""

import posixpath

from birdsurvey.imagery.io.formats import ARCHIVE_SUFFIXES, PICTURE_SUFFIXES, suffix_of
from birdsurvey.settings import POLYGON_OPTIONS

POLYGON_ROLES = (*POLYGON_OPTIONS, "sample_of")


def is_marker(name: str) -> bool:
    """Whether this is READY. Notepad adds `.txt` to a name, and Explorer then hides it."""
    return name.lower().removesuffix(".txt") == "ready"


def role(name: str) -> str | None:
    """`options` for survey.yaml, one of POLYGON_ROLES for such a file, or else None."""
    if name.lower().removesuffix(".txt") in ("survey.yaml", "survey.yml"):
        return "options"
    stem, dot, _ = name.lower().replace("-", "_").partition(".")
    return (
        stem if dot and stem in POLYGON_ROLES and suffix_of(name) not in PICTURE_SUFFIXES else None
    )


def is_drop(name: str) -> bool:
    """Whether a file directly in the inbox gets an answer, be it a result or an error."""
    return role(name) is None and suffix_of(name) in PICTURE_SUFFIXES | ARCHIVE_SUFFIXES


def stem(name: str) -> str:
    """What an image shares with its sidecars: `a` for a.tif, a.tfw and a.tif.aux.xml."""
    return posixpath.splitext(name.lower().removesuffix(".aux.xml").removesuffix(".msk"))[0]
