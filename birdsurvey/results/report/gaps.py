"""Whether a photo that a flight has lost leaves a gap in its ground."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import shapely

from birdsurvey.imagery import Image, Place

_MOST = 100


def covered_shares(images: Sequence[Image], seen: Mapping[str, Any]) -> dict[str, float]:
    """By the name of each lost photo, the share of its ground that the others count.

    It has no place, so it is taken to show as much as its nearest neighbour, below its own GPS.
    """
    photos = [(at, at.shot.lonlat) for at in images if at.shot and at.shot.lonlat]
    flown = [(at, where) for at, where in photos if at.name in seen and at.below]
    lost = [(at, where) for at, where in photos if at.name not in seen and not at.unusable]
    shares = {}
    for photo, (lon, lat) in lost[:_MOST]:
        if others := [(at, where) for at, where in flown if at.group == photo.group]:
            plane = Place.plane(lon, lat)
            apart = np.column_stack(plane.to_pixels(*np.transpose([at for _, at in others])))
            apart -= plane.to_pixels(lon, lat)
            order = np.argsort(np.hypot(*apart.T))[:40]
            near = [others[at][0] for at in order]
            shown = [plane.geometry_to_pixels(image.footprint) for image in near]
            ground = shapely.affinity.translate(shown[0], *-apart[order[0]])
            shares[photo.name] = (shapely.union_all(shown) & ground).area / ground.area
    return shares
