"""From the candidates of whole quads to those of the ground that an image counts."""

from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from birdsurvey.detection.scene import CELL_PX, Findings
from birdsurvey.geometry import Indices, Records

_NUDGE_PX = (1e-4, 1.7e-4)


def on_ground(findings: Findings, owned: Any, seen: Any) -> Findings:
    """The cells and peaks of `owned`, of which `seen` is the part that has data.

    Whatever else was detected has no say, so that the birds do not depend on earlier counts.
    """
    cells, peaks = findings.cells, findings.peaks
    cells = cells[np.argsort(cell_keys(cells["x"], cells["y"]))]
    cells = cells[overlapping(owned, _boxes(cells))]
    keys, seen_from = cell_keys(cells["x"], cells["y"]), cell_keys(peaks["cell_x"], peaks["cell_y"])
    reported = np.isin(seen_from, keys)
    middles = np.column_stack([np.floor(peaks[axis]) + 0.5 for axis in "xy"])
    kept = reported & inside(owned, middles)

    # The networks' own sums are of whole cells. A cell that is cut keeps its peaks' share of them.
    home = np.searchsorted(keys, seen_from[reported])
    whole, part = (
        np.bincount(home, peaks["mass"][reported] * each, len(cells))
        for each in (1, kept[reported])
    )
    share = np.divide(part, whole, np.ones(len(cells)), where=whole > 0)
    for name in ("count_dam", "count_accnn"):
        cells[name] *= share
    peaks = peaks[kept]
    used = overlapping(seen, _boxes(cells)) | np.isin(keys, cell_keys(peaks["x"], peaks["y"]))
    return Findings(cells[used], peaks)


def inside(shape: Any, xy: Any) -> NDArray[np.bool_]:
    """Which points lie in a shape. One on the line between two shapes lies in exactly one."""
    shapely.prepare(shape)
    return np.asarray(shapely.contains_xy(shape, np.reshape(xy, (-1, 2)) + _NUDGE_PX))


def overlapping(shape: Any, boxes: Any) -> NDArray[np.bool_]:
    """Which boxes share more than an edge with a shape."""
    shapely.prepare(shape)
    left, top, right, bottom = np.moveaxis(shapely.bounds(boxes), -1, 0)
    shrunk = shapely.box(left + 0.01, top + 0.01, right - 0.01, bottom - 0.01)
    return np.asarray(shapely.intersects(shape, shrunk))


def _boxes(cells: Records) -> Any:
    x, y = cells["x"], cells["y"]
    return shapely.box(x, y, x + cells["width"], y + cells["height"])


def cell_keys(x: Any, y: Any) -> Indices:
    """One number for the cell at each place."""
    return np.asarray((y.astype(np.int64) // CELL_PX << 32) + x.astype(np.int64) // CELL_PX)
