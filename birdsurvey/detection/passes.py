"""Running one network over chosen cells, in batches, and cutting its output back into cells."""

from collections.abc import Callable
from dataclasses import dataclass
from math import log

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from birdsurvey.detection.canvas import Canvas, Windows, cover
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
FAR = 4
"""Huge birds are looked for in a picture that is this many times smaller."""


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

    def at(self, canvas: Canvas, cells: Indices, engine: Engine) -> Tensor:
        """The maps of one or more cells with their rims: cells × channels × side × side."""
        side, step = (CELL_PX + 2 * self.rim_px) // self.map_px, CELL_PX // self.map_px
        trim = (self.margin_px - self.rim_px) // self.map_px

        def most(windows: Windows) -> int:
            window_px = windows.rows * windows.columns * CELL_PX**2 * max(self.scale, 0.25)
            return max(1, int(engine.batch_px / window_px))

        def squares(batch: Windows) -> Tensor:
            pixels = canvas.cut(batch, self.margin_px)
            maps = self.maps(normalised(_filled(pixels, most(batch)), engine.dtype))
            cut = maps[: len(pixels), :, trim:, trim:].unfold(2, side, step).unfold(3, side, step)
            return cut.permute(0, 2, 3, 1, 4, 5).flatten(0, 2)

        shapes = cover(canvas.places[cells], self.whole_quads)
        batches = [batch for windows in shapes for batch in windows.batches(most(windows))]
        found = torch.cat(list(engine.map(squares, batches)))
        members = np.concatenate([batch.members.ravel() for batch in batches])
        # Cells that were not asked for are -1, and sort first.
        return found[torch.from_numpy(members.argsort()[-len(cells) :]).to(found.device)]


def scout_pass(scout: Scout, far: bool = False) -> NetworkPass:
    """The probability of a bird in each square."""
    times = FAR if far else 1

    def maps(x: Tensor) -> Tensor:
        return torch.sigmoid(scout(rescaled(x, 1 / times)).float())

    return NetworkPass(maps, SCOUT_PX * times, RIM_PX * times, 1 / times, rim_px=RIM_PX * times)


def dam_pass(dam: Dam, far: bool = False) -> NetworkPass:
    """Density, log size, mask and descriptors, in the pixels that the network saw.

    The descriptor of each square of 4 × 4 map pixels is laid out over that square.
    """
    times = FAR if far else 1

    def maps(x: Tensor) -> Tensor:
        seen = dam(rescaled(x, 1 / times))
        descriptors = torch.zeros_like(seen.density)
        if seen.descriptor is not None:
            squares = descriptors.shape[2] // DESCRIBED, descriptors.shape[3] // DESCRIBED
            coarse = functional.adaptive_avg_pool2d(seen.descriptor, squares)
            descriptors = functional.pixel_shuffle(coarse, DESCRIBED)
        return torch.cat([seen.density, seen.log_size, _mask(seen), descriptors], 1)

    rim_px = RIM_PX * times
    return NetworkPass(maps, MAP_PX * times, rim_px, 1 / times, dam.trunk.pools_its_input, rim_px)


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


def _filled(pixels: Tensor, size: int) -> Tensor:
    """On a GPU, the batch padded to a power of four: each new shape costs cuDNN a plan."""
    if not pixels.is_cuda:
        return pixels
    target = min(size, 4 ** -(-(len(pixels) - 1).bit_length() // 2))
    return pixels[torch.arange(target, device=pixels.device).clamp_(max=len(pixels) - 1)]
