"""Keeping where a survey's images were placed and how they were grouped, for its next count.

Matching a flight's photos or looking over a camera's frames reads every picture, so without this
a new polygon would take minutes.
"""

import functools
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import shapely
from pydantic import ConfigDict, TypeAdapter

from birdsurvey import storage
from birdsurvey.imagery import Group, Image
from birdsurvey.results.folder import CANDIDATES
from birdsurvey.survey.retry import retried

Placed = tuple[list[Image], list[Group]]


@dataclass(frozen=True)
class _Stored:
    __pydantic_config__ = ConfigDict(
        ser_json_bytes="base64", val_json_bytes="base64", ser_json_inf_nan="constants"
    )

    key: str
    images: list[Image]
    groups: list[Group]


class Placements:
    """`key` changes with the files, and with any option that bears on their places or groups."""

    def __init__(self, result: str, key: str) -> None:
        self._path, self._key = storage.join(result, CANDIDATES, "placements.json.z"), key
        self._new: bytes | None = None

    def get(self, work_out: Callable[[], Placed], afresh: bool) -> Placed:
        with suppress(storage.MissingError, ValueError, zlib.error):
            if not afresh:
                data = retried(lambda: storage.read(self._path), self._path)
                if (stored := _format().validate_json(zlib.decompress(data))).key == self._key:
                    return _shapes(stored.images, shapely.from_wkb), stored.groups
        images, groups = work_out()
        text = _format().dump_json(_Stored(self._key, _shapes(images, _as_text), groups))
        if len(images) > 1 and not any(image.fault for image in images):
            self._new = zlib.compress(text, 1)
        # As a later count will read them, so that both have the same keys for their candidates.
        return _shapes(_format().validate_json(text).images, shapely.from_wkb), groups

    def keep(self) -> None:
        """Call this only where no image failed, since a failure changes what the others own."""
        if data := self._new:
            retried(lambda: storage.write(self._path, data), self._path)


def _shapes(images: list[Image], convert: Callable[[Any], Any]) -> list[Image]:
    return [replace(at, owned=convert(at.owned), seams=convert(at.seams)) for at in images]


def _as_text(shape: Any) -> str | None:
    return None if shape is None else str(shape.wkb_hex)


@functools.cache
def _format() -> TypeAdapter[_Stored]:
    return TypeAdapter(_Stored)
