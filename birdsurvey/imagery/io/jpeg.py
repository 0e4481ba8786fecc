"""Decoding a JPEG whole, as its format demands."""

import io
import re

import numpy as np
import simplejpeg
from PIL.JpegImagePlugin import JpegImageFile

from birdsurvey.imagery.io.colours import Rgb
from birdsurvey.imagery.io.files import ImageFile, damaged
from birdsurvey.imagery.io.pillow import any_size

# Pillow and OpenCV fill damage in with grey and say nothing, so libjpeg's warnings decide.
# Some cameras cause these ones with every photo.
_HARMLESS = re.compile(
    "extraneous bytes|Invalid SOS|unknown JFIF|Unknown Adobe|bad ICC|subsampling"
)
_PADDING = re.compile(r"(\d+) extraneous bytes before marker 0xd9")
_MAX_PADDING = 2048


def decode_jpeg(file: ImageFile, data: bytes, longest_px: int = 0) -> Rgb:
    """The picture as it is stored, or a quicker, smaller one that is at least this long."""
    try:
        try:
            height, width, space, _ = simplejpeg.decode_jpeg_header(data)
            if space not in ("CMYK", "YCCK"):
                least = (0, longest_px) if width > height else (longest_px, 0)
                picture = simplejpeg.decode_jpeg(data, min_height=least[0], min_width=least[1])
                return np.asarray(picture, np.uint8)
            simplejpeg.decode_jpeg(data, "CMYK", min_width=1)  # only to find damage
        except ValueError as warning:
            # Much data left over at the end means that the decoder lost its place.
            padding = _PADDING.search(str(warning))
            if not _HARMLESS.search(str(warning)) or (padding and int(padding[1]) > _MAX_PADDING):
                raise
        with any_size(), JpegImageFile(io.BytesIO(data)) as lenient:
            return np.array(lenient.convert("RGB"))
    except (ValueError, OSError, SyntaxError) as error:
        raise damaged(file, str(error).rpartition("(): ")[2]) from error
