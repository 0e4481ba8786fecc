"""Oblique shots among a flight's photos, from drones that do not say where they look."""

from collections.abc import Sequence

import numpy as np
import shapely
from numpy.typing import NDArray

from birdsurvey.imagery.image import Image
from birdsurvey.imagery.place import warp

_MOST_IN_A_ROW = 4
"""A few shots of the view match each other, and nothing else."""


def looking_elsewhere(photos: Sequence[Image], blocks: NDArray[np.intp]) -> list[int]:
    """The placed photos that fail to match ground that the flight's others could match.

    `blocks` has the same number for all photos that matches join.
    """
    sizes = np.bincount(blocks)[blocks]
    matched = np.array([photo.placed_by == "features" for photo in photos])
    matched &= sizes >= min(_MOST_IN_A_ROW + 1, sizes.max())
    doubtful = [
        at
        for at, photo in enumerate(photos)
        if photo.place and not matched[at] and photo.shot and photo.shot.pitch_deg is None
    ]
    if not doubtful or not matched.any():
        return []
    outlines = np.array([at.place and warp(at.place.homography, at.frame) for at in photos])
    tree = shapely.STRtree(outlines[matched])

    def is_stray(at: int) -> bool:
        outline, block = outlines[at], np.flatnonzero(blocks == blocks[at])
        near = tree.geometries[tree.query(outline)]
        shared = outline & shapely.union_all([shapely.Polygon(), *near])
        # Open water fails to match too, but for long stretches, and beyond the matched ground.
        beside = [each for each in (block[0] - 1, block[-1] + 1) if 0 <= each < len(photos)]
        return bool(shared.area > (0.4 if matched[beside].all() else 0.85) * outline.area)

    return [at for at in doubtful if is_stray(at)]
