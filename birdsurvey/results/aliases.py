"""Ids for the images of a result from birdsurvey 0.1, which knew them by name and version alone.

Each has a provisional id until a count sees the image again, and notes its true one.
"""

import hashlib
import json
from collections.abc import Mapping

from birdsurvey import storage

ALIASES = "aliases.json"
_PROVISIONAL = "v1-"


def provisional_id(image: str, version: str) -> str:
    return _PROVISIONAL + hashlib.sha256(ascii((image, version)).encode()).hexdigest()[:20]


def is_provisional(image_id: str) -> bool:
    return image_id.startswith(_PROVISIONAL)


def read_aliases(result: str) -> dict[str, str]:
    try:
        return dict(json.loads(storage.read(storage.join(result, ALIASES))))
    except storage.MissingError:
        return {}


def add_aliases(result: str, more: Mapping[str, str]) -> None:
    if more:
        every = {**more, **read_aliases(result)}
        storage.write(storage.join(result, ALIASES), json.dumps(every, indent=2).encode())
