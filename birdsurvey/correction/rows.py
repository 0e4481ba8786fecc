"""The rows of a correction, whether it comes from a file, the map or an answer."""

from typing import Any

import numpy as np
import pyarrow as pa

from birdsurvey.decision.edits import reach_px, xy_of
from birdsurvey.geometry import Floats, Indices, Records
from birdsurvey.results.corrections import ROWS
from birdsurvey.results.ground import Ground

BESIDE_REACHES = 2


def rows_for(
    ground: Ground, change: str, birds: Records, origins: Records | None = None
) -> pa.Table:
    texts = {"change": change, "image_id": ground.id, "image": ground.name}
    columns: dict[str, Any] = {name: [text] * len(birds) for name, text in texts.items()}
    columns |= {name: birds[name] for name in ("label", "size_px")}
    columns |= {} if change == "remove" else {axis: birds[axis] for axis in "xy"}
    columns |= {} if origins is None else {f"from_{axis}": origins[axis] for axis in "xy"}
    arrays = [
        pa.array(columns.get(each.name, [None] * len(birds)), each.type, from_pandas=True)
        for each in ROWS
    ]
    return pa.Table.from_arrays(arrays, schema=ROWS)


def rows_in_full(ground: Ground, shape: Any, confirmed: Records) -> list[pa.Table]:
    """Those of some ground that was counted whole, with its unchanged birds."""
    outline = {"change": "ground", "image_id": ground.id, "image": ground.name}
    whole = pa.Table.from_pylist([outline | {"ground_wkb": shape.wkb}], ROWS)
    return [rows_for(ground, "confirm", confirmed), whole]


def beside(changed: Records, others: Floats) -> Indices:
    """Which other birds lie so near a change that they could be mistaken for it."""
    from scipy.spatial import KDTree

    if not len(changed) or not len(others):
        return np.empty(0, np.int64)
    tree = KDTree(others, balanced_tree=False, compact_nodes=False)
    near = tree.query_ball_point(xy_of(changed), BESIDE_REACHES * reach_px(changed))
    return np.unique(np.concatenate([[], *near]).astype(np.int64))
