"""Count error and F1, from true and counted birds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial import KDTree

from birdsurvey.geometry import Floats, Records
from birdsurvey.models.fuzzy import AVERAGE_PX


@dataclass(frozen=True)
class ImageScore:
    """How one image was counted."""

    image: str
    true: int
    counted: int
    matched: int

    @classmethod
    def of(cls, image: str, true: Floats, counted_xy: Floats) -> "ImageScore":
        return cls(image, len(true), len(counted_xy), int(matched(true, counted_xy).sum()))


def matched(true: Floats, counted_xy: Floats) -> NDArray[np.bool_]:
    """Which counted birds are in the largest one-to-one matching with true ones.

    A pair lies within 0.75 of the true bird's size, and at least 5 px.
    """
    if not len(true) or not len(counted_xy):
        return np.zeros(len(counted_xy), bool)
    near = KDTree(counted_xy).query_ball_point(true[:, :2], reach_px(true))
    rows = np.repeat(np.arange(len(true)), [len(each) for each in near])
    columns = np.concatenate(near).astype(int)
    graph = coo_array((np.ones(len(rows)), (rows, columns)), (len(true), len(counted_xy)))
    return np.asarray(maximum_bipartite_matching(graph.tocsr()) >= 0)


def reach_px(true: Floats) -> Floats:
    return (0.75 * true[:, 2]).clip(5)


def xy_of(records: Records) -> Floats:
    return np.column_stack([records["x"], records["y"]])


def sized(images: Sequence[Floats], seen: Mapping[int, Records]) -> list[Floats]:
    """The birds of a set's images, where each that has no size gets the one that a model saw.

    `seen` has the model's birds or peaks, by image index. One that it missed gets the usual size.
    """
    readings = [np.full(len(birds), np.nan) for birds in images]
    for index, found in seen.items():
        if len(found) and len(images[index]):
            distance, nearest = KDTree(xy_of(found)).query(images[index][:, :2])
            size_px = found["size_px"][nearest]
            readings[index] = np.where(distance < np.maximum(0.5 * size_px, 4), size_px, np.nan)
    overall, result = _usual(np.concatenate(readings), 1, AVERAGE_PX), []
    for birds, reading in zip(images, readings, strict=True):
        usual = _usual(reading, 5, overall)
        guess = np.nan_to_num(reading, nan=usual).clip(usual / 1.6, usual * 1.6)
        result.append(
            np.column_stack([birds[:, :2], np.where(np.isnan(birds[:, 2]), guess, birds[:, 2])])
        )
    return result


def _usual(sizes_px: Floats, least: int, otherwise: float) -> float:
    known = sizes_px[~np.isnan(sizes_px)]
    return float(np.median(known)) if len(known) >= least else otherwise


def measures(outcomes: Sequence[ImageScore]) -> dict[str, Any]:
    """The scores of a set. A ratio with nothing to divide by is None."""
    true, counted, pairs = (
        sum(getattr(each, name) for each in outcomes) for name in ("true", "counted", "matched")
    )
    errors = np.array([each.counted - each.true for each in outcomes])
    return {
        "true": true,
        "counted": counted,
        "count_error": float(np.abs(errors).sum() / true) if true else None,
        "mae": float(np.abs(errors).mean()),
        "rmse": float(np.sqrt((errors**2).mean())),
        "precision": pairs / counted if counted else None,
        "recall": pairs / true if true else None,
        "f1": 2 * pairs / (true + counted) if true + counted else None,
    }
