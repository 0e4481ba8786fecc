"""An image's pixels: upright, in 8-bit RGB, and with their mask."""

import math
import threading
from functools import cached_property, partial
from typing import Self

import numpy as np
import shapely

from birdsurvey.detection.scene import MARGIN_PX, Scene
from birdsurvey.errors import ImageError
from birdsurvey.geometry import Window
from birdsurvey.imagery.image import Image
from birdsurvey.imagery.io.brightness import UNCHANGED, Stretch
from birdsurvey.imagery.io.colours import BIRD_REACH_PX, Mask, Rgb, without_bird_holes
from birdsurvey.imagery.io.files import damaged
from birdsurvey.imagery.io.orientation import stored_window, upright
from birdsurvey.imagery.io.photos import decode_photo
from birdsurvey.imagery.io.sampling import photo_stretch
from birdsurvey.imagery.io.specks import PATCH_REACH_PX, without_patches, without_specks
from birdsurvey.imagery.io.squaring import read_squared
from birdsurvey.imagery.masks import part, rasterize, trace
from birdsurvey.imagery.place import Geometry

NIGHT_LEVEL = 24
_BRIGHTEST_AT_NIGHT = 60
_MOST_PHOTO_PIXELS = 160_000_000


class UnusableError(ImageError):
    """A photo shows nothing. It has no count, and is no failure. The message says why."""


class Reader:
    """Reads windows of one image, from any number of threads.

    Windows that are read in turn, row by row, share the work of decoding. A fault in the file
    raises ImageError, and one of the disk or the network StorageError.
    """

    def __init__(self, image: Image) -> None:
        if image.fault:
            raise ImageError(image.fault)
        self.image = image
        self._picture: Rgb | None = None
        self._size = image.file_size_px
        self._lock = threading.Lock()
        self._chunks = None
        if image.encoding:
            from birdsurvey.imagery.io.chunks import Chunks

            stored = self._stored(Window(0, 0, *self._size))
            self._chunks = Chunks(image.file, image.encoding, stored.width, stored.height)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._picture = None
        if self._chunks:
            self._chunks.close()

    def read(self, window: Window | None = None, as_shot: bool = False) -> tuple[Rgb, Mask | None]:
        """Height × width × RGB, and a mask that is None where every pixel holds data.

        Masked pixels may have any value. The arrays may be shared: do not write to them.
        `as_shot` is for people: it leaves a well-exposed 8-bit picture unstretched.
        """
        image = self.image
        whole = Window(0, 0, image.width, image.height)
        window = window or whole
        if window.grown(0, image.width, image.height) != window:
            raise ValueError(f"{window} is not inside {image.name}")
        mended = partial(self._mended, as_shot=as_shot)
        return read_squared(image, window, mended) if image.stored_size else mended(window)

    def scene(self, inside: Window, bird_px: float | None = None) -> Scene | None:
        """What the counter needs for a window, or None where it has no ground to count."""
        image = self.image
        if not image.wants(inside):
            return None
        extent = inside.grown(MARGIN_PX, image.width, image.height)
        rgb, valid = self.read(extent)
        if image.grid is None and self._is_night(inside):
            raise UnusableError("it is too dark to show anything")
        wanted = None if image.owned is None else rasterize(image.owned, extent)
        scene = Scene(rgb, inside, image.width, image.height, valid, wanted, image.oblique, bird_px)
        counted = _counted(scene)
        return scene if counted is None or counted.any() else None

    def _mended(self, window: Window, as_shot: bool) -> tuple[Rgb, Mask | None]:
        """A window of the file's own pixels, stretched and without specks."""
        colours = self.image.encoding.colours if self.image.encoding else None
        reach_px = colours.speckled + PATCH_REACH_PX * colours.patched if colours else 0
        rgb, valid = self._read(around := window.grown(reach_px, *self._size))
        rgb = (self._stretch.shown if as_shot else self._stretch).applied(rgb)
        if colours and colours.patched and colours.levels:
            usual = colours.stretch.applied(np.array([colours.levels.median]))
            rgb = without_patches(rgb, None if colours.hides_birds else valid, int(usual[0]))
        if colours and colours.speckled:
            rgb = without_specks(rgb)
        inner = part(window, around)
        rgb, valid = rgb[inner], None if valid is None else valid[inner]
        if valid is not None and colours and colours.hides_birds:
            valid = self._with_birds(window)
        return rgb, valid

    @cached_property
    def _stretch(self) -> Stretch:
        """That of an 8-bit image. Deeper ones are stretched as they are decoded."""
        if self.image.encoding is None:
            return photo_stretch(self._whole())
        colours = self.image.encoding.colours
        return colours.stretch if colours.eight_bit else UNCHANGED

    def _is_night(self, window: Window) -> bool:
        """Whether a whole photo is dark. A glance at some of it spares those taken by day."""
        if self.image.width * self.image.height > _MOST_PHOTO_PIXELS:
            return False
        some, _ = self._read(window)
        return bool(some[::32, ::32].max() < _BRIGHTEST_AT_NIGHT and self._all_dark)

    @cached_property
    def _all_dark(self) -> bool:
        picture, valid = self._read(Window(0, 0, self.image.width, self.image.height))
        dim = picture[::32, ::32].mean() < NIGHT_LEVEL and picture.max() < _BRIGHTEST_AT_NIGHT
        return bool(dim and (valid is None or not valid.any()))

    def _read(self, window: Window) -> tuple[Rgb, Mask | None]:
        if self._chunks is None:
            return self._whole()[part(window)], None
        rgb, valid = self._chunks.read(self._stored(window))
        turn = self.image.orientation
        return upright(rgb, turn), None if valid is None else upright(valid, turn)

    def _stored(self, window: Window) -> Window:
        return stored_window(window, self.image.orientation, *self._size)

    def _whole(self) -> Rgb:
        with self._lock:
            if self._picture is None:
                picture = upright(decode_photo(self.image.file), self.image.orientation)
                if picture.shape[:2] != (self.image.height, self.image.width):
                    raise damaged(self.image.file, "it changed while it was being read")
                self._picture = picture
            return self._picture

    def _with_birds(self, window: Window) -> Mask | None:
        """The mask, judged with enough around it that every window agrees on what is a bird."""
        width, height = self._size
        around = window.grown(BIRD_REACH_PX, width, height)
        _, valid = self._read(around)
        if valid is None or not valid.any():
            return None if valid is None else valid[part(window, around)]
        rows, columns = np.ogrid[part(around)]
        at_edge = np.isin(rows, (0, height - 1)) | np.isin(columns, (0, width - 1))
        valid = without_bird_holes(valid, at_edge)[part(window, around)]
        return None if valid.all() else valid


def seen(scene: Scene) -> Geometry:
    """The ground whose birds a scene counts, in the image's pixels."""
    counted, inside = _counted(scene), scene.inside
    if counted is None or counted.all():
        return shapely.box(*inside.bounds)
    return trace(counted, inside)


def thumbnail(image: Image, longest_px: int) -> Rgb:
    """The whole of a photo, no longer than this on either side. Eight bits are not stretched."""
    import cv2

    scale = min(longest_px / max(image.width, image.height), 1)
    if image.encoding is None:
        rgb = upright(decode_photo(image.file, longest_px), image.orientation)
    else:
        step = max(int(1 / scale) // 2, 1)
        rows = step * math.ceil(512 / step)
        with Reader(image) as reader:
            windows = Window(0, 0, *reader._size).cut(image.width, rows)
            rgb = np.vstack([reader._read(window)[0][::step, ::step].copy() for window in windows])
    size = (max(round(image.width * scale), 1), max(round(image.height * scale), 1))
    return np.asarray(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA), np.uint8)


def _counted(scene: Scene) -> Mask | None:
    inside = part(scene.inside, scene.extent)
    masks = [mask[inside] for mask in (scene.valid, scene.wanted) if mask is not None]
    return masks[0] & masks[-1] if masks else None
