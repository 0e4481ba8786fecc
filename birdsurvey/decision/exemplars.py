"""A survey's surest peaks of each size, which show the judge what its birds look like."""

import numpy as np

from birdsurvey.geometry import Floats, Records
from birdsurvey.models.card import DESCRIPTOR

PER_SIZE = 30
SIZES_PER_OCTAVE = 2
_FEW = 2000
_SCRAMBLE = np.sin(np.arange(1, DESCRIPTOR + 1))


def exemplars(peaks: Records) -> Records:
    """The few surest peaks of each size.

    Those of a whole survey are the exemplars of its parts' exemplars, however it was cut up.
    """
    size = np.floor(np.log2(peaks["size_px"]) * SIZES_PER_OCTAVE)
    if len(peaks) > _FEW:  # Sorting millions is slow, and nearly all are far from the surest.
        sure, near = sureness(peaks), np.zeros(len(peaks), bool)
        for own in (np.flatnonzero(size == at) for at in np.arange(size.min(), size.max() + 1)):
            least = np.partition(sure[own], -PER_SIZE)[-PER_SIZE] if len(own) > PER_SIZE else 0
            near[own[sure[own] >= least]] = True
        peaks, size = peaks[near], size[near]
    # Ties are many, and are broken by look and not by place, which changes with the tiling.
    look = peaks["descriptor"] @ _SCRAMBLE
    order = np.lexsort((peaks["size_px"], peaks["mass"], look, -sureness(peaks), size))
    rank = np.arange(len(order)) - np.searchsorted(size[order], size[order])
    return np.asarray(peaks.take(order[rank < PER_SIZE]))


def sureness(peaks: Records) -> Floats:
    """From 0 to 1, how sure the network is of each peak by itself."""
    return np.asarray(np.minimum(peaks["mass"], 1) * peaks["score"])
