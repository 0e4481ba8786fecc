"""What every label format is read into, and the images that its names refer to."""

import logging
import math
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import ArrayLike

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.imagery import Image, ImageFile, describe, find_images
from birdsurvey.imagery.io.formats import ARCHIVE_SUFFIXES, suffix_of

MAX_BYTES = 1 << 30
MASKS = "masks/"
OWN_FOLDERS = ("labels", "annotations", "labeltxt")
"""Tools keep label files in these, beside a folder of images."""

log = logging.getLogger(__name__)


class NoLabelsError(UsageError):
    """A file is of a type that may hold labels, and holds something else."""


class Mark(NamedTuple):
    """One bird, in the pixels of an upright image. With no x, it only lists the image."""

    where: str
    """The file and row, for messages."""
    image: ImageFile
    x: float = math.nan
    y: float = math.nan
    size_px: float = math.nan
    label: str = ""

    @classmethod
    def of_box(cls, where: str, image: ImageFile, box: list[float], label: str) -> "Mark":
        """The mark for a box given as left, top, right and bottom."""
        left, top, right, bottom = box
        size_px = abs((right - left) * (bottom - top)) ** 0.5 or math.nan
        return cls(where, image, (left + right) / 2, (top + bottom) / 2, size_px, label)

    @classmethod
    def of_outline(cls, where: str, image: ImageFile, points: ArrayLike, label: str) -> "Mark":
        """The mark for points around one bird. Four are those of a box, perhaps turned."""
        corners = np.reshape(points, (-1, 2)).astype(float)
        mark = cls.of_box(where, image, [*corners.min(0).tolist(), *corners.max(0).tolist()], label)
        if len(corners) == 4:
            return mark._replace(size_px=math.sqrt(shapely.multipoints(corners).convex_hull.area))
        return mark

    @property
    def is_bird(self) -> bool:
        return not math.isnan(self.x)


class ImageIndex:
    """The images under a folder, by any name that a label file may have for them."""

    def __init__(self, folder: str, known: Sequence[Image] | None = None) -> None:
        """With `known`, the images are those of a result, and no file of theirs is opened."""
        self.folder = folder
        self._known = {image.name: image for image in known or ()}
        found = find_images([folder]).files if known is None else [image.file for image in known]
        found = [file for file in found if suffix_of(file.name) not in {*ARCHIVE_SUFFIXES, ".gpkg"}]
        self.files = [file for file in found if not file.name.startswith(MASKS)]
        self._masks = {_stem(f.name)[len(MASKS) :]: f for f in found if f.name.startswith(MASKS)}
        self._by_stem: dict[str, list[ImageFile]] = defaultdict(list)
        for file in self.files:
            self._by_stem[posixpath.basename(_stem(plain(file.name)))].append(file)
        self.image = cache(self._image)

    def find(self, name: str, where: str, suffix: bool = True) -> ImageFile:
        """The image whose path ends most like `name`, which may come from another computer."""
        parts = plain(name).split("/")
        candidates = self._by_stem.get(_stem(parts[-1]) if suffix else parts[-1], [])
        # Spreadsheets often list images without their ending.
        if suffix and parts[-1] in self._by_stem:
            return self.find(name, where, suffix=False)
        likeness = [_likeness(parts, plain(file.name), suffix) for file in candidates]
        best = [file for file, n in zip(candidates, likeness, strict=True) if n == max(likeness)]
        if not best or not max(likeness)[0]:
            raise UsageError(
                f"{where}: there is no image {name} in {self.folder}. "
                "Put it there, or remove its labels."
            )
        if len(best) > 1:
            raise UsageError(
                f"{where}: {name} could be {best[0].name} or {best[1].name}. Give its whole path."
            )
        return best[0]

    def first_of(self, names: Sequence[str], where: str) -> ImageFile:
        """The first image that is found by one of these names."""
        for name in names:
            with suppress(UsageError):
                return self.find(name, where)
        return self.find(names[0], where)

    def uploaded_as(self, name: str) -> str:
        """The name that an image had before a web form took out its spaces and brackets."""
        return self._uploads.get(plain(name), name)

    @cached_property
    def _uploads(self) -> dict[str, str]:
        names = (plain(storage.name(file.name)) for file in self.files)
        return {re.sub(r"[^-\w.]", "", name.replace(" ", "_")): name for name in names}

    def beside(self, path: str, named: str | None = None) -> ImageFile:
        """The image that a label file is named after or, failing that, the one that it names."""
        stem = _stem(path.removeprefix(self.folder)).replace("/labels/", "/images/")
        try:
            return self.find(stem, path, suffix=False)
        except UsageError:
            if not named:
                raise
            return self.find(named, path)

    def images(self, files: Sequence[ImageFile]) -> list[Image]:
        with ThreadPoolExecutor(16) as pool:
            return list(pool.map(self.image, [file.name for file in files]))

    def mask(self, file: ImageFile) -> Image | None:
        """The user's own mask of an image's birds."""
        mask = self._masks.get(_stem(file.name))
        return describe(mask) if mask else None

    def _image(self, name: str) -> Image:
        if name in self._known:
            return self._known[name]
        return describe(next(f for f in self._by_stem[_key(name)] if f.name == name))


def bytes_of(path: str) -> bytes:
    if (entry := storage.stat(path)) and entry.size > MAX_BYTES:
        raise UsageError(f"{path}: a label file may hold up to 1 GB. Split it into several sets.")
    return storage.read(path)


def text_of(path: str) -> str:
    """The text of a label file."""
    try:
        return bytes_of(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UsageError(f"{path}: this is not UTF-8 text. Save it again as UTF-8.") from error


def say_left_out(path: str, images: int, why: str) -> None:
    if images:
        log.warning(
            "%s: %d of its images %s, and are left out. If they have no birds, list their names "
            "in a CSV of image,x,y, and give that too.",
            *(path, images, why),
        )


def plain(name: str) -> str:
    """A name without the differences that computers and spreadsheets bring to it."""
    return unicodedata.normalize("NFC", name).strip().replace("\\", "/").casefold()


def _stem(name: str) -> str:
    return posixpath.splitext(name)[0]


def _key(name: str) -> str:
    return posixpath.basename(_stem(plain(name)))


def _likeness(parts: list[str], path: str, suffix: bool) -> tuple[int, bool]:
    """How many parts two paths share from their ends, and whether that is all of the second."""
    theirs = (path if suffix else _stem(path)).split("/")
    shared = 0
    for a, b in zip(reversed(parts), reversed(theirs), strict=False):
        if a != b:
            break
        shared += 1
    return shared, shared == len(theirs)
