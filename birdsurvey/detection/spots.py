"""Spots: small windows around the few places in a cell where the scout suspects a bird."""

import numpy as np
from numpy.typing import NDArray

from birdsurvey.detection.scene import CELL_PX
from birdsurvey.geometry import Floats, Indices
from birdsurvey.models.scout import SCOUT_PX

_FOUR = np.array([(0, *step) for step in np.ndindex(2, 2)])
MOST_SPOTS, MOST_WORK = 6, 1.0
"""With more spots, or more work in them, a cell is seen whole."""


def spots_over(chances: Floats, least: float) -> tuple[Indices, NDArray[np.bool_]]:
    """Spots that cover each square of at least this chance, and the cells that need too many.

    `chances` is cells × rows × columns. A spot is its cell's index, its corner's y and x, and its
    side: two squares, or one where it has only one to cover.
    """
    left = chances >= least
    every, spots = np.arange(len(chances)), []
    for _ in range(MOST_SPOTS):
        # Among spots that cover as many squares, the one with the bird nearest its middle wins.
        worth = _in_fours(left + chances.astype(np.float64) / 8)
        best = worth.reshape(len(worth), -1).argmax(1)
        places = np.column_stack([every, *np.divmod(best, worth.shape[2])])[left.any((1, 2))]
        squares = places[:, None] + _FOUR
        covered = left[*squares.T].T
        left[*squares.T] = False
        alone = covered.sum(1) == 1
        places[alone] = squares[alone][covered[alone]]
        spots.append(np.column_stack([places, 2 - alone]))
    found = np.vstack(spots) * (1, SCOUT_PX, SCOUT_PX, SCOUT_PX)
    whole = left.any((1, 2)) | (np.bincount(found[:, 0], work(found), len(every)) > MOST_WORK)
    return found[~whole[found[:, 0]]], whole


def work(spots: Indices) -> Floats:
    """The pixels that DAM sees for each spot, its margin included, as a share of a cell's own."""
    return np.asarray(((spots[:, 3] + 2 * SCOUT_PX) / CELL_PX) ** 2)


def _in_fours(squares: Floats) -> Floats:
    pairs = squares[:, 1:] + squares[:, :-1]
    return np.asarray(pairs[:, :, 1:] + pairs[:, :, :-1])
