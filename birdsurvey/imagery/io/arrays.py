"""A picture that is in memory, read as its file would be."""

from functools import cached_property
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageOps

from birdsurvey.errors import UsageError
from birdsurvey.geometry import Window
from birdsurvey.imagery.image import Image
from birdsurvey.imagery.io.brightness import UNCHANGED, Levels, Stretch
from birdsurvey.imagery.io.colours import Mask, Rgb
from birdsurvey.imagery.io.files import ImageFile
from birdsurvey.imagery.io.reader import Reader
from birdsurvey.imagery.io.sampling import photo_stretch
from birdsurvey.imagery.masks import part

_SAMPLED = 1_000_000


class ArrayReader(Reader):
    """Takes a PIL image, or an array of grey, RGB or RGBA with its bands last or first."""

    def __init__(self, picture: Any) -> None:
        values, self._valid = _bands(picture)
        self._eight_bit = values.dtype == np.uint8
        if not self._eight_bit:
            known = (
                values.reshape(-1, values.shape[2]) if self._valid is None else values[self._valid]
            )
            some = known[:: len(known) // _SAMPLED + 1] if len(known) else np.zeros(1)
            values = Levels.of(some, 1).stretch(eight_bit=False).applied(values)
        self._rgb = np.ascontiguousarray(values if values.shape[2] == 3 else values.repeat(3, 2))
        super().__init__(Image(ImageFile("the picture", "", 0, ""), *values.shape[1::-1]))

    @cached_property
    def _stretch(self) -> Stretch:
        return photo_stretch(self._rgb, self._valid) if self._eight_bit else UNCHANGED

    def _read(self, window: Window) -> tuple[Rgb, Mask | None]:
        return self._rgb[part(window)], None if self._valid is None else self._valid[part(window)]


def _bands(picture: Any) -> tuple[Any, Mask | None]:
    """Height × width × one or three colours, and where it has data."""
    if isinstance(picture, PIL.Image.Image):
        picture = PIL.ImageOps.exif_transpose(picture)
        if picture.mode[0] not in "IF":
            picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    given = np.asanyarray(picture)
    values: Any = np.ma.atleast_3d(given)
    if values.ndim == 3 and values.shape[2] > 4 >= len(values):
        values = values.transpose(1, 2, 0)
    if not (
        given.ndim in (2, 3) and values.size and values.shape[2] <= 4 and values.dtype.kind in "uif"
    ):
        raise UsageError(
            "The picture must be a path, a PIL image, or an array of height × width with one to "
            f"four bands. This is a {type(picture).__name__} of shape {given.shape}."
        )
    valid = ~np.ma.getmaskarray(values).all(2) & np.isfinite(values.data).all(2)
    values = values.data
    if values.shape[2] % 2 == 0:
        values, valid = values[..., :-1], valid & (values[..., -1] > 0)
    return values, None if valid.all() else valid
