"""Whether two pictures of the same ground show the same moment."""

import numpy as np

from birdsurvey.geometry import Floats
from birdsurvey.imagery.io.colours import Mask

_TONES = [0, 0.001, 0.01, *np.linspace(0.05, 0.95, 10), 0.99, 0.999, 1]


def same_moment(first: Floats, second: Floats, where: Mask | slice = slice(None)) -> bool:
    """Whether blurred greys agree but for resampling, compression and exposure."""
    slope = np.hypot(*np.gradient(first))[where]
    ours, theirs = (each[where] - each[where].mean() for each in (first, second))
    gain = np.clip((ours.std() + 1) / (theirs.std() + 1), 0.7, 1.4)
    differences = np.abs(ours - gain * theirs)
    moved_bird = np.count_nonzero(differences > 20 + slope) > 8
    return not (moved_bird or differences.std() > 1 + 0.2 * ours.std())


def same_in_any_tone(first: Floats, second: Floats) -> bool:
    """The same, where an editor may have changed the curve of brightness too.

    A curve can hide a bird that only one of them has, so each must explain the other.
    """
    return same_moment(first, second) or (
        same_moment(first, _toned(second, first)) and same_moment(second, _toned(first, second))
    )


def _toned(grey: Floats, like: Floats) -> Floats:
    ours, theirs = (np.quantile(each, _TONES) for each in (grey, like))
    return np.asarray(np.interp(grey, ours, theirs), grey.dtype)
