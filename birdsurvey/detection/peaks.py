"""From density maps to peaks. Every map pixel climbs to a peak, and adds its mass to it."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from birdsurvey.detection.scene import PEAK
from birdsurvey.geometry import Records
from birdsurvey.models.dam import MAP_PX
from birdsurvey.models.devices import sums_by

HAZE = 4e-5
"""Map pixels with less density belong to no peak. A bird of 80 px loses 1% of its mass to it."""
LEAST_MASS = 0.1
SMOOTHING = 0.09
"""Maps are smoothed by this share of the bird size, so that one bird has one peak."""


def find_peaks(maps: Tensor, bird_px: Tensor) -> tuple[Records, np.typing.NDArray[np.int64]]:
    """The peaks of square maps, in pixels from each map's corner, and the map that each is on.

    `maps` is count × (density, log size, mask) × side × side; `bird_px` has one size per map.
    """
    count, _, side, _ = maps.shape
    density, log_size, mask = maps.unbind(1)
    steps = torch.arange(side, device=maps.device)
    sigma = (bird_px * SMOOTHING / MAP_PX).view(-1, 1, 1)
    distance = ((steps[:, None] - steps) / sigma).abs()
    # A tail of subnormal numbers would slow a CPU tenfold.
    blur = torch.exp(-0.5 * distance.clamp(max=4) ** 2) * (distance < 4)
    blur = blur / blur.sum(-1, keepdim=True)
    smooth = blur @ density.clamp_min(1e-12) @ blur.mT

    _, uphill = functional.max_pool2d(smooth[:, None], 3, 1, 1, return_indices=True)
    uphill = uphill.view(count, -1)
    for _ in range(5):  # Each round doubles the climb, to 32 map pixels.
        uphill = uphill.gather(1, uphill)
    which, row, column = (smooth > HAZE).nonzero(as_tuple=True)
    tops, peak = (uphill[which, row * side + column] + which * side**2).unique(return_inverse=True)

    # Offsets from the top keep the second moments exact in float32.
    top_row, top_column = tops // side % side, tops % side
    x, y = (column - top_column[peak]).float(), (row - top_row[peak]).float()
    values = torch.stack(
        [torch.ones_like(x), x, y, x * x, x * y, y * y, log_size[which, row, column]], 1
    )
    weighted = values * density[which, row, column, None]
    sums = sums_by(weighted, peak, len(tops))
    score = sums.new_zeros(len(tops)).scatter_reduce_(0, peak, mask[which, row, column], "amax")
    table = torch.column_stack([tops // side**2, top_column, top_row, score, sums])
    return _described(table[sums[:, 0] >= LEAST_MASS].double().cpu().numpy())


def _described(table: np.typing.NDArray[np.float64]) -> tuple[Records, np.typing.NDArray[np.int64]]:
    which, column, row, score, mass = table.T[:5]
    x, y, xx, xy, yy, log_size = table.T[5:] / mass
    xx, xy, yy = xx - x * x, xy - x * y, yy - y * y
    angle = np.arctan2(2 * xy, xx - yy) / 2
    spread = np.sqrt(np.maximum((xx + yy) / 2 + np.hypot((xx - yy) / 2, xy), 0)) * MAP_PX
    peaks = np.zeros(len(table), PEAK)
    peaks["x"], peaks["y"] = (column + x + 0.5) * MAP_PX, (row + y + 0.5) * MAP_PX
    peaks["spread_x"], peaks["spread_y"] = spread * np.cos(angle), spread * np.sin(angle)
    peaks["mass"], peaks["score"], peaks["size_px"] = mass, score, np.exp(log_size)
    return peaks, which.astype(np.int64)
