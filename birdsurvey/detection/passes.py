"""Running one network over chosen cells, in batches, and cutting its output back into cells."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from math import log

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from birdsurvey.detection.canvas import FAR, Canvas, cover
from birdsurvey.detection.engine import Engine
from birdsurvey.detection.peaks import DESCRIBED
from birdsurvey.detection.scene import CELL_PX
from birdsurvey.geometry import Indices
from birdsurvey.models.ccnn import Ccnn
from birdsurvey.models.dam import MAP_PX, Dam, Maps
from birdsurvey.models.networks import normalised, rescaled
from birdsurvey.models.scout import SCOUT_PX, Scout

RIM_PX = 32
"""Each cell's map goes this far beyond it, so that a bird on its edge is seen whole."""


@dataclass(frozen=True)
class NetworkPass:
    """One network at one scale."""

    maps: Callable[[Tensor], Tensor]
    """From a batch of windows to their maps."""
    map_px: int
    margin_px: int
    scale: float = 1
    whole_quads: bool = False
    rim_px: int = RIM_PX
    times: int = 1
    """The windows are cut from a picture that is this many times smaller."""

    def at(self, canvas: Canvas, cells: Indices, engine: Engine) -> Tensor:
        """The maps of one or more cells with their rims: cells × channels × side × side."""
        return torch.stack(self.whole(canvas, cells, engine))

    def whole(self, canvas: Canvas, cells: Indices, engine: Engine) -> list[Tensor]:
        """The same for each cell, not yet copied out of the window that it was seen in."""
        side, step = (CELL_PX + 2 * self.rim_px) // self.map_px, CELL_PX // self.map_px
        trim = (self.margin_px - self.rim_px) // self.map_px
        found: dict[int, Tensor] = {}
        for windows in cover(canvas.places[cells], self.whole_quads):
            shape = windows.rows * CELL_PX, windows.columns * CELL_PX
            members = iter(windows.members.ravel().tolist())
            for maps in self._seen(canvas, windows.corners * (1, CELL_PX, CELL_PX), shape, engine):
                squares = maps[..., trim:, trim:].unfold(2, side, step).unfold(3, side, step)
                for window in squares.permute(0, 2, 3, 1, 4, 5):
                    found |= {next(members): square for row in window for square in row}
        return [found[member] for member in range(len(cells))]

    def at_spots(self, canvas: Canvas, cells: Indices, spots: Indices, engine: Engine) -> Tensor:
        """The same maps, but empty beyond some spots. Each of the cells has one or more."""
        spots = spots[np.argsort(spots[:, 3], kind="stable")]
        corners = canvas.places[cells[spots[:, 0]]] * (1, CELL_PX, CELL_PX)
        corners[:, 1:] += spots[:, 1:3]
        batches = [
            self._seen(canvas, corners[spots[:, 3] == side_px], (side_px, side_px), engine)
            for side_px in np.unique(spots[:, 3]).tolist()
        ]
        seen = list(chain(*chain(*batches)))
        side = (CELL_PX + 2 * self.rim_px) // self.map_px
        found: Tensor = seen[0].new_zeros(len(cells), len(seen[0]), side, side)
        # Half of the margin is kept too, for a bird that juts out, except where another spot is.
        for apron_px in (self.rim_px // 2, 0):
            trim = (self.margin_px - apron_px) // self.map_px
            places = (spots[:, 1:3] + self.rim_px - apron_px) // self.map_px
            for maps, cell, (y, x) in zip(seen, spots[:, 0].tolist(), places.tolist(), strict=True):
                part = maps[:, trim:-trim, trim:-trim]
                found[cell, :, y : y + part.shape[1], x : x + part.shape[2]] = part
        return found

    def _seen(
        self, canvas: Canvas, corners: Indices, shape: tuple[int, int], engine: Engine
    ) -> Iterator[Tensor]:
        """The maps of windows of one shape, a batch at a time."""

        def run(batch: Indices) -> Tensor:
            pixels = canvas.cut(batch, *shape, self.margin_px, self.times)
            return self.maps(normalised(pixels, engine.dtype))

        window_px = (shape[0] + self.margin_px) * (shape[1] + self.margin_px) / self.times**2
        window_px *= max(self.scale, 0.25)
        return engine.map(run, engine.batches(corners, window_px))


def scout_pass(scout: Scout, far: bool = False) -> NetworkPass:
    """The probability of a bird in each square. From afar, of a large one if the scout can tell."""
    times = FAR if far else 1

    def maps(x: Tensor) -> Tensor:
        return torch.sigmoid(scout(x)[:, -1 if far else 0, None].float())

    return NetworkPass(maps, SCOUT_PX * times, RIM_PX * times, rim_px=RIM_PX * times, times=times)


def dam_pass(dam: Dam, far: bool = False) -> NetworkPass:
    """Density, log size, mask and descriptors, in the pixels that the network saw.

    The descriptor of each square of 4 × 4 map pixels is laid out over that square.
    """
    times = FAR if far else 1

    def maps(x: Tensor) -> Tensor:
        seen = dam(x)
        descriptors = torch.zeros_like(seen.density)
        if seen.descriptor is not None:
            squares = descriptors.shape[2] // DESCRIBED, descriptors.shape[3] // DESCRIBED
            coarse = functional.adaptive_avg_pool2d(seen.descriptor, squares)
            descriptors = functional.pixel_shuffle(coarse.contiguous(), DESCRIBED)
        return torch.cat([seen.density, seen.log_size, _mask(seen), descriptors], 1)

    rim_px = RIM_PX * times
    return NetworkPass(maps, MAP_PX * times, rim_px, 1, dam.trunk.pools_its_input, rim_px, times)


def half_scale_pass(dam: Dam) -> NetworkPass:
    """Density, log size and mask from a picture of half the size, in the image's own pixels."""

    def maps(x: Tensor) -> Tensor:
        seen = dam(rescaled(x, 0.5))
        return rescaled(torch.cat([seen.density / 4, seen.log_size + log(2), _mask(seen)], 1), 2)

    return NetworkPass(maps, MAP_PX, 2 * RIM_PX, 0.5, dam.trunk.pools_its_input)


def _mask(seen: Maps) -> Tensor:
    return torch.ones_like(seen.density) if seen.mask_logit is None else seen.mask_logit.sigmoid()


def ccnn_pass(ccnn: Ccnn) -> NetworkPass:
    """Density. CCNN is convolutional, so one pass does the work of sliding its patch."""

    def maps(x: Tensor) -> Tensor:
        coarse = ccnn(rescaled(x, ccnn.scale))
        fine = functional.interpolate(coarse, [n // MAP_PX for n in x.shape[-2:]], mode="bilinear")
        return torch.mul(fine, coarse.numel() / fine.numel())

    return NetworkPass(maps, MAP_PX, RIM_PX if ccnn.scale > 0.3 else 2 * RIM_PX, ccnn.scale)
