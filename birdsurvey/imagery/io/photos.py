"""Photos that are decoded whole: JPEG, and the formats of phones and the web that GDAL lacks."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

import numpy as np
import PIL.Image

from birdsurvey import storage
from birdsurvey.imagery.io.colours import Rgb
from birdsurvey.imagery.io.files import ImageFile, damaged
from birdsurvey.imagery.io.formats import SIGNATURE_BYTES, format_of
from birdsurvey.imagery.io.jpeg import decode_jpeg
from birdsurvey.imagery.io.pillow import PILLOW_ERRORS, any_size

PILLOW_FORMATS = ("HEIC", "AVIF", "GIF")


def decode_photo(file: ImageFile, longest_px: int = 0) -> Rgb:
    """The picture as it is stored. A JPEG may be smaller, and quicker, but at least this long."""
    data = storage.read(file.source)
    if (kind := format_of(data[:SIGNATURE_BYTES])) not in PILLOW_FORMATS:
        return decode_jpeg(file, data, longest_px)
    with opened(file, kind, io.BytesIO(data)) as picture:
        return np.array(picture.convert("RGB"))


def frames_in(kind: str, stream: BinaryIO) -> int:
    """How many pictures a PNG or a WebP holds. GDAL would read the first, and say nothing."""
    stream.seek(0)
    with suppress(*PILLOW_ERRORS), any_size():  # Damage is explained when the pixels are read.
        return int(getattr(PIL.Image.open(stream, formats=[kind]), "n_frames", 1))
    return 1


@contextmanager
def opened(file: ImageFile, kind: str, stream: BinaryIO) -> Iterator[PIL.Image.Image]:
    try:
        with any_size():
            if kind == "HEIC":
                from pillow_heif import HeifImageFile

                yield HeifImageFile(stream)
            else:
                yield PIL.Image.open(stream, formats=[kind])
    except (*PILLOW_ERRORS, RuntimeError) as error:
        raise damaged(file, str(error).strip() or "it cannot be decoded") from error
