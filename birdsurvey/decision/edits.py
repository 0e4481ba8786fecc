"""People's changes to the birds of one image, in a form that holds for any model's birds."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from birdsurvey.decision.ground import inside
from birdsurvey.geometry import Floats, Indices, Records

DOT = np.dtype([("x", "f8"), ("y", "f8"), ("size_px", "f8"), ("label", "O"), ("row", "i8")])
"""A bird. `row` is its position among the model's, or PERSON. A label of "" takes a name away."""
PERSON = -1
USUAL_PX = 12.0
"""The size of a bird that nothing else tells."""
_REACH, _LEAST_REACH_PX = 0.75, 3
_SNAP_PX = 1.5
_SQUARE_PX = 512


def dots(xy: Any = (), size_px: Any = np.nan, label: Any = None, row: Any = PERSON) -> Records:
    xy = np.reshape(xy, (-1, 2))
    # np.empty takes twenty times as long over the labels, and stops every other thread meanwhile.
    made = np.concatenate([np.broadcast_to(np.empty(1, DOT), len(xy))])
    made["x"], made["y"] = xy.T
    made["size_px"], made["label"], made["row"] = size_px, label, row
    return made


def xy_of(birds: Records) -> Floats:
    return np.column_stack([birds["x"], birds["y"]])


def reach_px(birds: Records) -> Floats:
    """How far from each bird another dot may lie and still stand for it."""
    size_px = np.nan_to_num(birds["size_px"], nan=USUAL_PX)
    return np.asarray(np.maximum(_REACH * size_px, _LEAST_REACH_PX))


@dataclass(frozen=True)
class Edit:
    """What a person said of one image at one time."""

    put: Records = field(default_factory=dots)
    """Birds that they added, moved here, named or confirmed."""
    taken: Records = field(default_factory=dots)
    """Where they removed a bird, or moved one from."""
    beside: Records = field(default_factory=dots)
    """The birds nearby that they left, which the others must not be mistaken for."""
    ground: Any = None
    """Ground that they counted whole, on which there is no bird but those put."""

    @property
    def is_void(self) -> bool:
        return not (len(self.put) or len(self.taken)) and self.ground is None

    def without(self, classes: Collection[str]) -> "Edit":
        """The same edit, where a bird of one of these classes is no bird."""
        if not classes:
            return self
        out = np.array([label in classes for label in self.put["label"]], bool)
        return replace(self, put=self.put[~out], taken=np.concatenate([self.taken, self.put[out]]))


def edited(birds: Records, edits: Sequence[Edit], seen: Any) -> Records:
    """The birds after each edit in turn. A person's bird off the ground `seen` is left out."""
    is_near = near(birds, edits)
    close = birds[is_near]
    # The outline of the ground is right to a pixel, so a model's bird may lie just off it.
    places = snapped(xy_of(close), seen)
    for edit in edits:
        stays, put = _applied(close, places, edit)
        close, places = np.concatenate([close[stays], put]), np.vstack([places[stays], xy_of(put)])
    counted = (close["row"] != PERSON) | inside(seen, places)
    return np.concatenate([birds[~is_near], close[counted]])


def snapped(xy: Floats, ground: Any) -> Floats:
    """The points, with those that lie just off some ground moved onto it."""
    off = np.flatnonzero(~inside(ground, xy))
    xy = np.array(xy, float)
    for at in off[shapely.dwithin(ground, shapely.points(xy[off]), _SNAP_PX)]:
        around = shapely.clip_by_rect(ground, *xy[at] - 2 * _SNAP_PX, *xy[at] + 2 * _SNAP_PX)
        if not (core := around.buffer(-0.01)).is_empty:
            xy[at] = shapely.shortest_line(core, shapely.Point(xy[at])).coords[0]
    return xy


def matched(xy: Floats, others: Floats, within_px: Floats | float) -> Indices:
    """For each point, one of the others within reach that no nearer point takes, or else -1."""
    from scipy.spatial import KDTree

    partner, free = np.full(len(xy), -1), np.asarray(np.isfinite(others).all(1))
    reach, asking = np.broadcast_to(within_px, len(xy)), np.flatnonzero(np.isfinite(xy).all(1))
    while len(asking) and free.any():
        left = np.flatnonzero(free)
        tree = KDTree(others[left], balanced_tree=False)
        distance, nearest = tree.query(xy[asking], distance_upper_bound=reach[asking].max())
        order = np.argsort(distance, kind="stable")
        order = order[distance[order] < reach[asking[order]]]
        asking, nearest = asking[order], left[nearest[order]]
        first = np.unique(nearest, return_index=True)[1]
        partner[asking[first]], free[nearest[first]] = nearest[first], False
        asking = np.delete(asking, first)
    return partner


def _applied(birds: Records, places: Floats, edit: Edit) -> tuple[NDArray[np.bool_], Records]:
    """Which birds stay, and the person's birds with what they inherit from those they replace."""
    stays, put = np.ones(len(birds), bool), edit.put.copy()
    rivals = np.arange(len(birds))
    if edit.ground is not None:
        left, top, right, bottom = edit.ground.bounds
        rivals = rivals[((places >= (left, top)) & (places <= (right, bottom))).all(1)]
        rivals = rivals[inside(edit.ground, places[rivals])]
        stays[rivals] = False
    claims = np.concatenate([put, edit.taken, edit.beside])
    partner = matched(xy_of(claims), places[rivals], reach_px(claims))
    gone = partner[: len(put) + len(edit.taken)]
    stays[rivals[gone[gone >= 0]]] = False
    heirs = np.flatnonzero(partner[: len(put)] >= 0)
    replaced = birds[rivals[partner[heirs]]]
    unnamed = np.array([label is None for label in put["label"][heirs]], bool)
    put["label"][heirs[unnamed]] = replaced["label"][unnamed]
    put["size_px"][heirs] = replaced["size_px"]
    put["label"][put["label"] == ""] = None
    return stays, put


def near(birds: Records, edits: Sequence[Edit]) -> NDArray[np.bool_]:
    """The birds that any edit may bear on, which on a large mosaic are few."""
    squares: list[Floats] = [np.empty((0, 2))]
    for edit in edits:
        squares += [xy_of(each) // _SQUARE_PX for each in (edit.put, edit.taken, edit.beside)]
        if edit.ground is not None and not edit.ground.is_empty:
            left, top, right, bottom = np.floor_divide(edit.ground.bounds, _SQUARE_PX)
            squares.append(np.mgrid[left : right + 1, top : bottom + 1].reshape(2, -1).T)
    keys = np.unique(np.vstack(squares) @ (1, 1 << 24))
    around = (np.mgrid[-1:2, -1:2].reshape(2, -1).T @ (1, 1 << 24))[:, None] + keys
    return np.isin(xy_of(birds) // _SQUARE_PX @ (1, 1 << 24), around)
