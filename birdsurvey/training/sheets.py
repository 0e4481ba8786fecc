"""Labelled pixels in scratch files, so that training reads only the crops that it needs."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from birdsurvey.training.sprites import Floats, Pixels

NO_DATA, UNLABELLED, LABELLED = 0, 128, 255
"""The values of a sheet's fourth band."""


@dataclass(frozen=True)
class Sheet:
    """One labelled image, or one labelled part of a mosaic."""

    name: str
    file: Path
    """A .npy file of height × width × (red, green, blue, what is known about the pixel)."""
    birds: Floats
    """Rows of x, y and size, in the sheet's pixels."""
    labelled_px: int
    mask_file: Path | None = None
    """The user's own mask of the birds, as a .npy file of 0 and 255."""

    @property
    def pixels(self) -> Pixels:
        return mapped(self.file)


@lru_cache(maxsize=512)  # Each holds a file open, and 1,024 is a common limit.
def mapped(file: Path) -> Pixels:
    """A .npy file, paged in as it is read."""
    return np.asarray(np.load(file, mmap_mode="r"))
