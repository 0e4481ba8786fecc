"""Count error and F1, from true and counted birds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial import KDTree

from birdsurvey.training.sprites import Floats


@dataclass(frozen=True)
class Outcome:
    """How one image was counted."""

    image: str
    true: int
    counted: int
    matched: int

    @classmethod
    def of(cls, image: str, true: Floats, counted_xy: Floats) -> "Outcome":
        return cls(image, len(true), len(counted_xy), matches(true, counted_xy))


def matches(true: Floats, counted_xy: Floats) -> int:
    """The most one-to-one pairs within 0.75 of the true bird's size, and at least 5 px."""
    if not len(true) or not len(counted_xy):
        return 0
    near = KDTree(counted_xy).query_ball_point(true[:, :2], np.maximum(0.75 * true[:, 2], 5))
    rows = np.repeat(np.arange(len(true)), [len(each) for each in near])
    columns = np.concatenate(near).astype(int)
    graph = coo_array((np.ones(len(rows)), (rows, columns)), (len(true), len(counted_xy)))
    return int((maximum_bipartite_matching(graph.tocsr()) >= 0).sum())


def measures(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """The scores of a set. A ratio with nothing to divide by is None."""
    true, counted, matched = (
        sum(getattr(each, name) for each in outcomes) for name in ("true", "counted", "matched")
    )
    errors = np.array([each.counted - each.true for each in outcomes])
    return {
        "true": true,
        "counted": counted,
        "count_error": float(np.abs(errors).sum() / true) if true else None,
        "mae": float(np.abs(errors).mean()),
        "rmse": float(np.sqrt((errors**2).mean())),
        "precision": matched / counted if counted else None,
        "recall": matched / true if true else None,
        "f1": 2 * matched / (true + counted) if true + counted else None,
    }
