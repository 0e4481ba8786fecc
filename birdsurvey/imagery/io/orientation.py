"""The eight EXIF orientations. Each is a flip of x, a flip of y and a swap of the two, or not."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from birdsurvey.geometry import Floats, Window
from birdsurvey.imagery.place import project

_FLIPS_X = (2, 3, 6, 7)
_FLIPS_Y = (3, 4, 7, 8)


def upright_to_stored(orientation: int, width: int, height: int) -> Floats:
    """The matrix from the pixels of an upright picture of this size to those in its file."""
    x = (-1, 0, width) if orientation in _FLIPS_X else (1, 0, 0)
    y = (0, -1, height) if orientation in _FLIPS_Y else (0, 1, 0)
    return np.array([y, x, (0, 0, 1)] if orientation > 4 else [x, y, (0, 0, 1)], float)


def stored_window(window: Window, orientation: int, width: int, height: int) -> Window:
    corners = [(window.x, window.y), (window.x + window.width, window.y + window.height)]
    stored = project(upright_to_stored(orientation, width, height), corners).astype(int)
    return Window(*stored.min(axis=0).tolist(), *np.ptp(stored, axis=0).tolist())


def upright(stored: NDArray[Any], orientation: int) -> NDArray[Any]:
    """Stored pixels, rows first, as a viewer shows them."""
    if orientation == 1:
        return stored
    swapped = stored.swapaxes(0, 1) if orientation > 4 else stored
    steps = [-1 if orientation in flips else 1 for flips in (_FLIPS_Y, _FLIPS_X)]
    return swapped[:: steps[0], :: steps[1]].copy()  # torch takes no view that runs backwards


def upright_to_dotdotgoose(name: str, orientation: int, width: int, height: int) -> Floats:
    """DotDotGoose shows what Pillow opens: a TIFF upright, and any other photo as it is stored."""
    is_tiff = name.lower().endswith((".tif", ".tiff"))
    return upright_to_stored(1 if is_tiff else orientation, width, height)
