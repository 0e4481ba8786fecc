"""Pixels for people to look at."""

import numpy as np
import simplejpeg

from birdsurvey.geometry import Window
from birdsurvey.imagery import Reader
from birdsurvey.imagery.io.colours import Rgb

NO_DATA = (46, 52, 58)


def read_shown(reader: Reader, window: Window | None = None) -> Rgb:
    """A window of an image, in one plain colour where it has no data."""
    rgb, valid = reader.read(window)
    return rgb if valid is None else np.where(valid[..., None], rgb, np.array(NO_DATA, np.uint8))


def jpeg(rgb: Rgb, quality: int) -> bytes:
    """From a quality of 85 up, colour keeps the full resolution too."""
    colour = "444" if quality >= 85 else "420"
    return bytes(simplejpeg.encode_jpeg(np.ascontiguousarray(rgb), quality, "RGB", colour))
