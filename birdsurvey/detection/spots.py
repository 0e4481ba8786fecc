"""Spots: small windows around the few places in a cell where the scout suspects a bird."""

import numpy as np
from numpy.typing import NDArray

from birdsurvey.geometry import Floats, Indices
from birdsurvey.models.scout import SCOUT_PX

SPOT_PX = 2 * SCOUT_PX
MOST_SPOTS = 4
"""With their margins, more would cost as much as the whole cell."""


def spots_over(chances: Floats, least: float) -> tuple[Indices, NDArray[np.bool_]]:
    """Spots that cover each square of at least this chance, and the cells that need too many.

    `chances` is cells × rows × columns. A spot is its cell's index, and its corner's y and x.
    """
    left = chances >= least
    every, spots = np.arange(len(chances)), []
    for _ in range(MOST_SPOTS):
        # Among spots that cover as many squares, the one with the bird nearest its middle wins.
        worth = _in_fours(left + chances.astype(np.float64) / 8)
        best = worth.reshape(len(worth), -1).argmax(1)
        places = np.column_stack([every, *np.divmod(best, worth.shape[2])])[left.any((1, 2))]
        for down, across in np.ndindex(2, 2):
            left[*(places + np.array([0, down, across])).T] = False
        spots.append(places)
    whole, found = np.asarray(left.any((1, 2))), np.vstack(spots)
    return found[~whole[found[:, 0]]] * (1, SCOUT_PX, SCOUT_PX), whole


def _in_fours(squares: Floats) -> Floats:
    pairs = squares[:, 1:] + squares[:, :-1]
    return np.asarray(pairs[:, :, 1:] + pairs[:, :, :-1])
