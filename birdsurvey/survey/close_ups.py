"""Looking at a result's birds: their close-ups, and their appearance, which the result keeps."""

import base64
import io
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

import cv2
import numpy as np

from birdsurvey import storage
from birdsurvey.decision.edits import xy_of
from birdsurvey.detection import appearance
from birdsurvey.geometry import Floats, Indices, Pixels, Records, Window
from birdsurvey.imagery import Image, Reader
from birdsurvey.models.file import ModelFile
from birdsurvey.results.ground import Ground
from birdsurvey.results.sources import Sources
from birdsurvey.survey.plan import digest

FOLDER = "appearance"
_BLOCK_PX = 1024


def close_ups(image: Image, birds: Records) -> Iterator[tuple[Indices, Pixels]]:
    """Some of the birds at a time, and their close-ups. Only the ground around them is read."""
    xy = xy_of(birds).clip(0, (image.width - 1, image.height - 1))
    blocks = xy // _BLOCK_PX @ (1, 1 << 24)
    order = np.argsort(blocks, kind="stable")
    with Reader(image) as reader:
        for own in np.split(order, np.flatnonzero(np.diff(blocks[order])) + 1):
            corner, end = xy[own].min(0).astype(int), xy[own].max(0).astype(int) + 1
            margin_px = int(appearance.SIZES * birds["size_px"][own].max()) + 4
            window = Window(*corner.tolist(), *(end - corner).tolist())
            window = window.grown(margin_px, image.width, image.height)
            places = xy[own] - (window.x, window.y)
            yield own, appearance.close_ups(reader.read(window)[0], places, birds["size_px"][own])


def appearance_of(folder: str | None, sources: Sources, ground: Ground, birds: Records) -> Floats:
    """Birds × features. What is kept in the result `folder` needs no imagery."""
    keys = np.column_stack([xy_of(birds), birds["size_px"]]).round(1).astype("f8")
    keys = keys.view("V24").ravel()
    found, new = np.empty((len(birds), len(appearance.PARTS)), np.float16), np.arange(len(birds))
    path = folder and storage.join(folder, FOLDER, _version(), f"{ground.id}.npz")
    known, features = keys[:0], found[:0]
    if path and len(birds):
        with suppress(storage.MissingError, zipfile.BadZipFile):
            kept = np.load(io.BytesIO(storage.read(path)))
            known, features = kept["keys"], kept["features"]
            at = np.searchsorted(known, keys).clip(max=len(known) - 1)
            found, new = features[at], np.flatnonzero(known[at] != keys)
    if len(new):
        for own, pictures in close_ups(sources.image(ground), birds[new]):
            found[new[own]] = appearance.described(pictures)
        if path:
            known, first = np.unique(np.concatenate([known, keys[new]]), return_index=True)
            np.savez(
                file := io.BytesIO(), keys=known, features=np.vstack([features, found[new]])[first]
            )
            storage.write(path, file.getvalue())
    return found


def as_text(picture: Pixels) -> str:
    return base64.b64encode(cv2.imencode(".png", picture)[1].tobytes()).decode()


def from_text(text: str) -> Pixels:
    return np.asarray(
        cv2.imdecode(np.frombuffer(base64.b64decode(text), np.uint8), cv2.IMREAD_COLOR), np.uint8
    )


@cache
def _version() -> str:
    return digest([appearance.VERSION, ModelFile.load().sha256])[:8]
