"""Finding the lines along which photos were taken.

Photos of one line are not independent, so the line is the unit of a sample. Taking them for
scattered ones would make its interval too narrow.
"""

import math

import numpy as np
from scipy.spatial import KDTree

from birdsurvey.geometry import Floats, Indices

_LEAST_IN_LINE = 3
_MOST_IN_LINES = 0.7
_SWERVE = math.radians(20)


def transects(xy: Floats, width_m: float, timed: bool) -> Indices | None:
    """The line of each photo, or None unless most lie in two lines or more.

    `xy` has their middles in metres, in order of time if they are `timed`, or else of name.
    """
    if len(xy) < 2 * _LEAST_IN_LINE:
        return None
    to_next, to_nearest = np.diff(xy, axis=0), xy[KDTree(xy).query(xy, 2)[1][:, 1]] - xy
    by_order, by_place = (
        [_parallel(xy, to_next, width_m), _legs(xy)],
        _parallel(xy, to_nearest, width_m),
    )
    for lines in [*by_order, by_place] if timed else [by_place, *by_order]:
        if lines is not None:
            sizes = np.bincount(lines)
            long = sizes[sizes >= _LEAST_IN_LINE]
            if len(long) > 1 and long.sum() >= _MOST_IN_LINES * len(xy):
                return lines
    return None


def _parallel(xy: Floats, steps: Floats, width_m: float) -> Indices | None:
    """Lines in the direction that most steps take. A gap, as over an island, does not end one."""
    bearings = np.arctan2(steps[:, 1], steps[:, 0])
    usual = np.angle(np.exp(2j * bearings).sum()) / 2
    along = np.abs(np.sin(bearings - usual)) < math.sin(_SWERVE)
    if along.mean() < 0.6:
        return None
    way = (steps[along] * np.sign(np.cos(bearings[along] - usual))[:, None]).sum(0)
    across = xy @ [-way[1], way[0]] / (np.hypot(*way) or 1)
    order = np.argsort(across)
    lines = np.empty(len(xy), np.intp)
    lines[order] = np.append(0, np.cumsum(np.diff(across[order]) > width_m / 2))
    step_m = np.median(np.hypot(*steps[along].T))
    widest = max(np.ptp(across[lines == line]) for line in range(lines.max() + 1))
    return lines if widest < max(width_m, step_m / 2) else None


def _legs(xy: Floats) -> Indices:
    """The straight stretches of a track, such as a zigzag. A photo at a turn joins the last one."""
    points = xy[:, 0] + 1j * xy[:, 1]
    starts = [0]
    for at in range(2, len(points)):
        so_far, step = points[at - 1] - points[starts[-1]], points[at] - points[at - 1]
        if so_far and step and abs(np.angle(step / so_far)) > 1.5 * _SWERVE:
            starts.append(at - 1 if at - starts[-1] == 2 else at)
    return np.searchsorted(starts, np.arange(len(points)), "right") - 1
