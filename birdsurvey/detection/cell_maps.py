"""What a cell's map says of the cell itself: without its rim, or ground that is not counted."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from birdsurvey.detection.canvas import Canvas
from birdsurvey.detection.passes import RIM_PX
from birdsurvey.detection.peaks import HAZE, usual_size_px
from birdsurvey.detection.scene import CELL_PX, DENSITY_PX
from birdsurvey.geometry import Indices
from birdsurvey.models.dam import MAP_PX

_INSIDE = slice(RIM_PX // MAP_PX, -RIM_PX // MAP_PX)
"""A rim has as many map pixels at every scale."""


def size_px(maps: Tensor) -> NDArray[np.float32]:
    """Each cell's bird size."""
    return usual_size_px(*maps[:, :3, _INSIDE, _INSIDE].unbind(1)).cpu().numpy()


def sums(canvas: Canvas, cells: Indices, density: Tensor) -> NDArray[np.float32]:
    """Each cell's mass."""
    return _counted(canvas, cells, density).sum((1, 2)).cpu().numpy()


def coarse(canvas: Canvas, cells: Indices, density: Tensor) -> NDArray[np.float32]:
    """The cells' density as it is stored: without haze, in pixels of DENSITY_PX."""
    inside = functional.threshold(_counted(canvas, cells, density), HAZE, 0)
    merged = inside.shape[-1] * DENSITY_PX // CELL_PX
    return functional.avg_pool2d(inside, merged, divisor_override=1).cpu().numpy()


def _counted(canvas: Canvas, cells: Indices, density: Tensor) -> Tensor:
    inside = density[:, _INSIDE, _INSIDE].clone()
    if len(partial := np.flatnonzero(canvas.partial[cells])):
        step_px = CELL_PX // inside.shape[-1]
        kept = np.stack([canvas.kept(cell, step_px) for cell in cells[partial]])
        inside[partial] *= torch.from_numpy(kept).to(inside.device)
    return inside
