"""Telling a raster's bands apart by the names that cameras and map software give them."""

import re
from typing import Any

RGB = ("red", "green", "blue")
BAND = re.compile(
    r"(?<![a-z])(red[ _-]?edge|near[ _-]?infra[ _-]?red|n?ir|re|lwir|thermal|coastal|pan(?:chro)?"
    r"|red|green|blue|[rgb]|[4-9]\d\d ?nm|(?:band[ _-]?|b)\d\d?)(?![a-z\d])"
)
"""A band's name, in lower case."""
_SHORT = {"r": "red", "g": "green", "b": "blue"}
_NANOMETRES = {"blue": range(450, 500), "green": range(540, 590), "red": range(640, 690)}


def band_in(text: str | None) -> str | None:
    """The last band that a text names. A colour is believed before a number."""
    found = [_plain(name) for name in BAND.findall((text or "").lower())]
    named = [name for name in found if not name[-1].isdigit()]
    return (named or found)[-1] if found else None


def colour_bands(dataset: Any) -> list[int]:
    """Red, green and blue, or one band of grey, counted from 1."""
    kinds = [kind.name for kind in dataset.colorinterp]
    for names in (_described(dataset), kinds):
        if set(RGB) <= set(names):
            return [names.index(colour) + 1 for colour in RGB]
    return [1, 2, 3] if len(kinds) - kinds.count("alpha") >= 3 else [1]


def missing_colour(dataset: Any) -> str | None:
    """Why the bands make no picture in true colour, where their own names say so."""
    names = _described(dataset)
    if not any(names):
        names = [band_in(kind.name) for kind in dataset.colorinterp]
    told = [name for name in names if name and not name[-1].isdigit()]
    if len(told) < 3 or not (missing := [colour for colour in RGB if colour not in told]):
        return None
    nearest = next((names.index(at) + 1 for at in ("green", "red", "blue") if at in names), 1)
    instead = ",".join(str(names.index(at) + 1 if at in names else nearest) for at in RGB)
    return (
        f"it has no {' or '.join(missing)} band, and the model needs true colours. Count the "
        f"colour imagery, or give --bands {instead} and review that count"
    )


def _plain(name: str) -> str:
    if not name.endswith("nm"):
        return _SHORT.get(name, name)
    return next((colour for colour, span in _NANOMETRES.items() if int(name[:3]) in span), name)


def _described(dataset: Any) -> list[str | None]:
    return [band_in(text) for text in dataset.descriptions]
