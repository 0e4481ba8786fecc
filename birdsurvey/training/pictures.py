"""Labelled pixels in scratch files, so that training reads only the crops that it needs."""

import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path

import cv2
import numpy as np
import shapely

from birdsurvey.detection.scene import MARGIN_PX, Scene
from birdsurvey.errors import UsageError
from birdsurvey.geometry import Floats, Pixels, Window
from birdsurvey.imagery import Reader
from birdsurvey.imagery.image import clip, windows_over
from birdsurvey.imagery.masks import rasterize
from birdsurvey.labels import Labelled

NO_DATA, UNLABELLED, LABELLED = 0, 128, 255
"""The values of a picture's fourth band."""
PICTURE_PX = 6144


@dataclass(frozen=True)
class Picture:
    """One labelled image, or one labelled part of a mosaic."""

    name: str
    file: Path
    """A .npy file of height × width × (red, green, blue, what is known about the pixel)."""
    birds: Floats
    """Rows of x, y and size, in the picture's pixels."""
    labelled_px: int
    mask_file: Path | None = None
    """The user's own mask of the birds, as a .npy file of 0 and 255."""
    hard_negatives: Floats = field(default_factory=lambda: np.empty((0, 2)))
    """Places where a model saw a bird that is not there."""

    @property
    def pixels(self) -> Pixels:
        return mapped(self.file)

    @property
    def scene(self) -> Scene:
        """The picture as the counter takes it, with birds wanted only where they are labelled."""
        known = self.pixels[..., 3]
        return Scene.whole(self.pixels[..., :3], valid=known != NO_DATA, wanted=known == LABELLED)


def make_pictures(images: Sequence[Labelled], scratch: Path, threads: int) -> list[Picture]:
    """The labelled ground of these images, decoded into files under `scratch`."""
    with ThreadPoolExecutor(threads) as pool:
        return [
            picture for each in pool.map(partial(_pictures, scratch), images) for picture in each
        ]


def zoomed_ground(picture: Picture, zoom: float) -> Picture:
    """A bird-free picture from another height, in a new scratch file."""
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    pixels = np.asarray(cv2.resize(picture.pixels, None, None, zoom, zoom, method), np.uint8)
    file = _saved(picture.file.parent, pixels)
    return Picture(picture.name, file, picture.birds, round(picture.labelled_px * zoom**2))


@lru_cache(maxsize=512)  # Each holds a file open, and 1,024 is a common limit.
def mapped(file: Path) -> Pixels:
    """A .npy file, paged in as it is read."""
    return np.asarray(np.load(file, mmap_mode="r"))


def _pictures(scratch: Path, labelled: Labelled) -> list[Picture]:
    image, pictures = labelled.image, []
    ground = image.frame if labelled.ground is None else labelled.ground
    with Reader(image) as reader:
        for square in windows_over(image, ground, PICTURE_PX):
            here = clip(ground, square)
            left, top, right, bottom = map(round, here.bounds)
            window = Window(left, top, right - left, bottom - top)
            window = window.grown(MARGIN_PX, image.width, image.height)
            rgb, valid = reader.read(window)
            known = np.full(rgb.shape[:2], LABELLED, np.uint8)
            if (inside := rasterize(here, window)) is not None:
                known[~inside] = UNLABELLED
            if valid is not None:
                known[~valid] = NO_DATA
            xy = labelled.birds[:, :2].clip(0, (image.width, image.height))
            birds = labelled.birds[shapely.intersects_xy(here, *xy.T)] - (window.x, window.y, 0)
            if labelled_px := int(np.count_nonzero(known == LABELLED)):
                file = _saved(scratch, np.dstack([rgb, known]))
                mask = _mask(scratch, labelled, window)
                pictures.append(Picture(image.name, file, birds, labelled_px, mask))
    return pictures


def _mask(scratch: Path, labelled: Labelled, window: Window) -> Path | None:
    mask, image = labelled.mask, labelled.image
    if mask is None:
        return None
    if (mask.width, mask.height) != (image.width, image.height):
        raise UsageError(
            f"{mask.name}: it is not the size of {image.name}. Export it at that size."
        )
    with Reader(mask) as reader:
        return _saved(scratch, np.where(reader.read(window)[0].any(2), 255, 0).astype(np.uint8))


def _saved(scratch: Path, array: Pixels) -> Path:
    file = scratch / f"{uuid.uuid4().hex}.npy"
    np.save(file, array)
    return file
