"""The folder `editions`: the birds as they were at each export.

An export names its edition. When it comes back edited, it is compared with those birds, so that
what was marked or counted in the meantime is not taken for the person's edits.
"""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from birdsurvey import storage
from birdsurvey.errors import StorageError
from birdsurvey.geometry import Records
from birdsurvey.imagery import Place
from birdsurvey.results.aliases import read_aliases
from birdsurvey.results.birds import DOT_COLUMNS, as_counted, dots_of
from birdsurvey.results.geoparquet import read_table, write_table
from birdsurvey.results.ground import Ground, read_ground

FOLDER = "editions"
NAME = r"ed[0-9a-f]{14}"
"""It starts with letters, so that no spreadsheet takes it for a number."""


@dataclass(frozen=True)
class Edition:
    name: str
    birds: dict[str, Records]
    """By the id of the image."""
    images: list[Ground]
    """Those of today's images that it had, with the names and places that they had then."""


def keep_edition(result: str, exported: pa.Table) -> str:
    """Store these birds, where the result may be written to. Returns the edition's name."""
    birds = exported.select(DOT_COLUMNS).combine_chunks()
    images = [(at.id, at.name, _place_of_file(at)) for at in read_ground(result)]
    digest = hashlib.sha256(described := json.dumps(images).encode())
    for axis in "xy":
        digest.update(birds[axis].to_numpy().tobytes())
    named = birds["label"].is_valid().to_numpy()
    digest.update(
        repr((np.flatnonzero(named).tolist(), birds["label"].drop_null().to_pylist())).encode()
    )
    name = f"ed{digest.hexdigest()[:14]}"
    with suppress(StorageError):
        if storage.stat(path := _path(result, name)) is None:
            write_table(path, birds.replace_schema_metadata({"images": described}))
    return name


def read_edition(result: str, name: str, grounds: list[Ground]) -> Edition | None:
    """None if the result does not hold it."""
    if storage.stat(path := _path(result, name)) is None:
        return None
    table: pa.Table = read_table(path)
    aliases, now = read_aliases(result), {at.id: at for at in grounds}
    copies = {other: at.as_copy(copy) for at in grounds for other, copy in at.copies.items()}
    images = []
    for image_id, image, place in json.loads(table.schema.metadata[b"images"]):
        image_id = aliases.get(image_id, image_id)
        if ground := now.get(image_id) or copies.get(image_id):
            matrix = place and np.reshape(place[1], (3, 3)) * [*ground.to_stored, 1]
            then = place and Place.of(place[0], matrix, ground.width, ground.height)
            images.append(replace(ground, name=image, place=then))
    birds = dots_of(as_counted(table, {image.name: image.to_stored for image in images}))
    return Edition(name, {image.id: birds[image.name] for image in images}, images)


def _place_of_file(ground: Ground) -> tuple[str, list[Any]] | None:
    """For the file's own pixels, since a later count may resample them."""
    if ground.place is None:
        return None
    return ground.place.crs, (ground.place.homography / [*ground.to_stored, 1]).ravel().tolist()


def _path(result: str, name: str) -> str:
    return storage.join(result, FOLDER, f"{name}.parquet")
