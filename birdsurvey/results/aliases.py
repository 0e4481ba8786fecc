"""Ids for the images of a result from birdsurvey 0.1, which knew them by name and version alone.

Each has a provisional id until a count sees the image again, and notes its true one.
"""

import json
from collections.abc import Mapping

from birdsurvey import storage

ALIASES = "aliases.json"
_PROVISIONAL = "v1:"


def provisional_id(image: str, version: str) -> str:
    return _PROVISIONAL + json.dumps([image, version])


def is_provisional(image_id: str) -> bool:
    return image_id.startswith(_PROVISIONAL)


def read_aliases(result: str) -> dict[str, str]:
    try:
        return dict(json.loads(storage.read(storage.join(result, ALIASES))))
    except storage.MissingError:
        return {}


def first_names(result: str) -> dict[str, tuple[str, ...]]:
    """By its true id, the name and the version under which birdsurvey 0.1 knew each image."""
    aliases = read_aliases(result).items()
    return {new: tuple(json.loads(old.removeprefix(_PROVISIONAL))) for old, new in aliases}


def add_aliases(result: str, more: Mapping[str, str]) -> None:
    if more:
        every = {**more, **read_aliases(result)}
        storage.write(storage.join(result, ALIASES), json.dumps(every, indent=2).encode())
