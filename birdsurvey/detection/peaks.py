"""From density maps to peaks. Every map pixel climbs to a peak, and adds its mass to it."""

from math import log

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from birdsurvey.detection.scene import PEAK
from birdsurvey.geometry import Floats, Indices, Records
from birdsurvey.models.dam import MAP_PX
from birdsurvey.models.devices import sums_by
from birdsurvey.models.fuzzy import BIG_PX, BIG_STEEPNESS

HAZE = 4e-5
"""Map pixels with less density belong to no peak. A bird of 80 px loses 1% of its mass to it."""
LEAST_MASS = 0.1
DESCRIBED = 4
"""One descriptor stands for a square of this many map pixels a side."""
SMOOTHING = 0.09
"""Maps are smoothed by this share of the bird size, so that one bird has one peak."""


def find_peaks(maps: Tensor) -> tuple[Records, Indices]:
    """The peaks of square maps, in pixels from each map's corner, and the map that each is on.

    `maps` is count × (density, log size, mask, descriptors) × side × side.
    """
    count, _, side, _ = maps.shape
    density, log_size, mask, descriptors = maps.unbind(1)
    # A cell may hold big birds among small things, so each kind is smoothed by its own size.
    big = density * bigness(log_size)
    smooth = _smoothed(big, log_size, mask).add_(_smoothed(density - big, log_size, mask))

    # With the maps as channels, a CPU pools them all at once.
    stacked = smooth[None].contiguous(memory_format=torch.channels_last)
    uphill = functional.max_pool2d(stacked, 3, 1, 1, return_indices=True)[1][0]
    # A climb never leaves the pixels above the haze, so only they are followed.
    places = (smooth > HAZE).flatten().nonzero()[:, 0]

    def picked(planes: Tensor) -> Tensor:
        return planes.flatten().index_select(0, places)

    steps = torch.arange(side, dtype=torch.int32, device=maps.device)
    row, column = (picked(each.expand(count, side, side)) for each in (steps[:, None], steps))
    own = row * side + column
    rank = own.new_empty(count * side**2)
    rank.index_copy_(0, places, torch.arange(len(own), dtype=own.dtype, device=own.device))
    climb = rank.index_select(0, places - own + picked(uphill))
    for _ in range(5):  # Each round doubles the climb, to 32 map pixels.
        climb = climb.index_select(0, climb)
    is_top = torch.zeros_like(climb, dtype=torch.bool).index_fill_(0, climb.long(), True)
    tops, peak = places[is_top], (is_top.cumsum(0) - 1).index_select(0, climb)

    # Offsets from the top keep the second moments exact in float32.
    x, y = ((each - each.index_select(0, climb)).float() for each in (column, row))
    mass = picked(density)
    mass_x, mass_y = mass * x, mass * y
    moments = [mass, mass_x, mass_y, mass_x * x, mass_x * y, mass_y * y, mass * picked(log_size)]
    sums = sums_by(moments, peak, len(tops))
    score = sums.new_zeros(len(tops)).scatter_reduce_(0, peak, picked(mask), "amax")
    heavy = (sums[:, 0] >= LEAST_MASS).nonzero()[:, 0]
    tops = tops[heavy]
    which, row, column = tops // side**2, tops // side % side, tops % side
    squares = descriptors.unfold(1, DESCRIBED, DESCRIBED).unfold(2, DESCRIBED, DESCRIBED)
    looks = squares[which, row // DESCRIBED, column // DESCRIBED].flatten(1)
    table = torch.column_stack([which, column, row, score[heavy], sums[heavy], looks])
    return _described(table.cpu().double().numpy())


def bigness(log_size: Tensor) -> Tensor:
    """From 0 to 1, how far the fuzzy system calls each size big and not average."""
    return torch.sigmoid((log_size - log(BIG_PX)) * BIG_STEEPNESS)


def usual_size_px(density: Tensor, log_size: Tensor, mask: Tensor) -> Tensor:
    """Each map's bird size. Faint evidence reads small, so the mask gives sure birds the say."""
    weight = density * mask**2 + 1e-12
    return ((weight * log_size).sum((1, 2)) / weight.sum((1, 2))).exp()


def blurred(maps: Tensor, sigma_px: Tensor) -> Tensor:
    """Square maps, each under a Gaussian of its own."""
    steps = torch.arange(maps.shape[-1], device=maps.device)
    distance = steps / (sigma_px[:, None] / MAP_PX)
    # A tail of subnormal numbers would slow a CPU tenfold.
    bell = torch.exp(-0.5 * distance.clamp(max=4) ** 2) * (distance < 4)
    blur = torch.cat([bell[:, 1:].flip(1), bell], 1).unfold(1, len(steps), 1).flip(1)
    blur = blur / blur.sum(-1, keepdim=True)
    return blur @ maps.clamp_min(1e-12) @ blur.mT


def _smoothed(density: Tensor, log_size: Tensor, mask: Tensor) -> Tensor:
    return blurred(density, usual_size_px(density, log_size, mask) * SMOOTHING)


def _described(table: Floats) -> tuple[Records, Indices]:
    which, column, row, score, mass = table.T[:5]
    x, y, xx, xy, yy, log_size = table.T[5:11] / mass
    xx, xy, yy = xx - x * x, xy - x * y, yy - y * y
    angle = np.arctan2(2 * xy, xx - yy) / 2
    spread = np.sqrt(np.maximum((xx + yy) / 2 + np.hypot((xx - yy) / 2, xy), 0)) * MAP_PX
    peaks = np.zeros(len(table), PEAK)
    peaks["x"], peaks["y"] = (column + x + 0.5) * MAP_PX, (row + y + 0.5) * MAP_PX
    peaks["spread_x"], peaks["spread_y"] = spread * np.cos(angle), spread * np.sin(angle)
    peaks["mass"], peaks["score"], peaks["size_px"] = mass, score, np.exp(log_size)
    peaks["descriptor"] = table[:, 11:].round().clip(-7, 7)
    return peaks, which.astype(np.int64)
