"""What a cell's map says of the cell itself: without its rim, or ground that is not counted."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from birdsurvey.detection.canvas import Canvas
from birdsurvey.detection.passes import RIM_PX
from birdsurvey.detection.peaks import usual_size_px
from birdsurvey.detection.scene import CELL_PX
from birdsurvey.geometry import Indices
from birdsurvey.models.dam import MAP_PX

_INSIDE = slice(RIM_PX // MAP_PX, -RIM_PX // MAP_PX)
"""A rim has as many map pixels at every scale."""


def size_px(maps: Tensor) -> NDArray[np.float32]:
    """Each cell's bird size."""
    return usual_size_px(*maps[:, :3, _INSIDE, _INSIDE].unbind(1)).cpu().numpy()


def sums(canvas: Canvas, cells: Indices, density: Tensor) -> NDArray[np.float32]:
    """Each cell's mass."""
    inside = density[:, _INSIDE, _INSIDE].clone()
    if len(partial := np.flatnonzero(canvas.partial[cells])):
        step_px = CELL_PX // inside.shape[-1]
        kept = np.stack([canvas.kept(cell, step_px) for cell in cells[partial]])
        inside[partial] *= torch.from_numpy(kept).to(inside.device)
    return inside.sum((1, 2)).cpu().numpy()
