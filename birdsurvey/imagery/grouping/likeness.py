"""Whether two pictures of the same ground show the same moment."""

import numpy as np

from birdsurvey.geometry import Floats
from birdsurvey.imagery.io.colours import Mask


def same_moment(first: Floats, second: Floats, where: Mask | slice = slice(None)) -> bool:
    """Whether blurred greys agree but for resampling, compression and exposure."""
    slope = np.hypot(*np.gradient(first))[where]
    ours, theirs = (each[where] - each[where].mean() for each in (first, second))
    gain = np.clip((ours.std() + 1) / (theirs.std() + 1), 0.7, 1.4)
    differences = np.abs(ours - gain * theirs)
    moved_bird = np.count_nonzero(differences > 20 + slope) > 8
    return not (moved_bird or differences.std() > 1 + 0.2 * ours.std())
