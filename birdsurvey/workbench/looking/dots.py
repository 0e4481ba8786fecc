"""The birds in a rectangle of a view: each as a dot or, from afar, as a grid of their density."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely

from birdsurvey.decision.edits import USUAL_PX
from birdsurvey.geometry import Floats, Indices
from birdsurvey.workbench.looking.birds import CLASS, SCORE, SIZE, ImageBirds
from birdsurvey.workbench.looking.tally import Tally
from birdsurvey.workbench.looking.views import View, moved

_MOST_DOTS = 15_000
_FEW_DOTS = 200
"""So few are dots at any scale, since as a density they would be too faint to find."""
_LEAST_BIRD_PX = 2
"""On the screen. Dots on smaller birds would hide them, and could not be told apart."""
_CELL_PX = 6
_MOST_CELLS = 1000

Found = list[tuple[ImageBirds, Indices, Floats]]


def dots_in(view: View, tally: Tally, bounds: Sequence[float], scale: float) -> dict[str, Any]:
    """`scale` is the screen's pixels to one of the view's."""
    found: Found = []
    window = shapely.box(*bounds)
    for member in view.under(window):
        own = tally.birds.of[member.ground.id]
        near = own.within(member.part_of(window).bounds)
        near = near[tally.shown(member.ground.id)[near]]
        found.append((own, near, moved(member.to_view, own.xy(near))))
    xy = np.concatenate([np.empty((0, 2)), *(places for *_, places in found)])
    bird_px = tally.birds.usual_px or USUAL_PX
    afar = len(xy) > _MOST_DOTS or bird_px * scale < _LEAST_BIRD_PX
    if afar and sum(tally.of(at.ground.id).count for at in view.members) > _FEW_DOTS:
        return {"density": _density(xy, bounds, scale), "afar": afar}

    def column(row: int) -> Floats:
        return np.concatenate([[], *(own.columns[row][near] for own, near, _ in found)])

    columns = {
        "x": xy[:, 0].round(2),
        "y": xy[:, 1].round(2),
        "size": np.nan_to_num(column(SIZE), nan=bird_px).round().astype(int),
        "kind": column(CLASS).astype(int),
        "byPerson": np.isnan(column(SCORE)).astype(int),
    }
    lists = {name: each.tolist() for name, each in columns.items()}
    return {"dots": lists | {"labels": tally.birds.classes}, "afar": afar}


def _density(xy: Floats, bounds: Sequence[float], scale: float) -> dict[str, Any]:
    """The grid is fixed to the view, so that the colours stay put in a pan."""
    extent = np.subtract(bounds[2:], bounds[:2])
    cell = max(_CELL_PX / scale, extent.max() / _MOST_CELLS)
    corner = np.floor_divide(bounds[:2], cell) * cell
    columns, rows = (extent // cell + 2).astype(int).tolist()
    column, row = (
        ((xy[:, axis] - corner[axis]) / cell).astype(np.intp).clip(0, most - 1)
        for axis, most in enumerate((columns, rows))
    )
    counts = np.bincount(row * columns + column, minlength=rows * columns)
    levels = np.ceil(255 * np.sqrt(counts / max(counts.max(), 8))).astype(np.uint8)
    return {
        "corner": corner.tolist(),
        "cell": cell,
        "columns": columns,
        "levels": base64.b64encode(levels.tobytes()).decode(),
    }
