"""Running one network over chosen cells, in batches, and cutting its output back into cells."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from birdsurvey.detection.canvas import Canvas, Windows, cover
from birdsurvey.detection.engine import Engine
from birdsurvey.detection.scene import CELL_PX
from birdsurvey.geometry import Indices
from birdsurvey.models.ccnn import Ccnn
from birdsurvey.models.dam import MAP_PX, Dam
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

    def at(self, canvas: Canvas, cells: Indices, engine: Engine) -> Tensor:
        """The maps of one or more cells with their rims: cells × channels × side × side."""
        side, step = (CELL_PX + 2 * RIM_PX) // self.map_px, CELL_PX // self.map_px
        trim = (self.margin_px - RIM_PX) // self.map_px

        def most(windows: Windows) -> int:
            window_px = windows.rows * windows.columns * (CELL_PX * max(self.scale, 1)) ** 2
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


def scout_pass(scout: Scout) -> NetworkPass:
    """The probability of a bird in each square."""
    return NetworkPass(lambda x: scout(x).float().sigmoid(), SCOUT_PX, RIM_PX)


def dam_pass(dam: Dam, scale: float = 1) -> NetworkPass:
    """Density, log size and mask, in the image's own pixels."""

    def maps(x: Tensor) -> Tensor:
        seen = dam(rescaled(x, scale))
        mask = (
            torch.ones_like(seen.density) if seen.mask_logit is None else seen.mask_logit.sigmoid()
        )
        log_size = seen.log_size - torch.tensor(scale).log().item()
        return rescaled(torch.cat([seen.density * scale**2, log_size, mask], 1), 1 / scale)

    return NetworkPass(
        maps, MAP_PX, round(RIM_PX / min(scale, 1)), scale, dam.trunk.pools_its_input
    )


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
