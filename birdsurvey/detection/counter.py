"""The counter: scout, DAM, fuzzy patch size, second look, A-CCNN, blend, peaks."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from birdsurvey.detection.canvas import Canvas
from birdsurvey.detection.clock import StageClock
from birdsurvey.detection.engine import Engine
from birdsurvey.detection.passes import RIM_PX, NetworkPass, ccnn_pass, dam_pass, scout_pass
from birdsurvey.detection.peaks import HAZE, find_peaks
from birdsurvey.detection.scene import (
    CELL_PX,
    DENSITY,
    DENSITY_PX,
    PEAK,
    Findings,
    Method,
    Scene,
    edge_reach_px,
)
from birdsurvey.geometry import Indices, Records
from birdsurvey.models import devices, fuzzy
from birdsurvey.models.dam import MAP_PX
from birdsurvey.models.file import ModelFile
from birdsurvey.models.networks import Networks

EMPTY_MASS = 0.1
"""DAM finds a cell empty when its map holds less than this."""
LARGE_TRACE = 0.01
"""A large bird may leave only this much at full scale, and still be clear at the second look."""
HUGE_PX, AFAR = 80, 0.25
"""Birds of this size get a look at this scale. The scout may miss them."""
INSIDE = slice(RIM_PX // MAP_PX, (RIM_PX + CELL_PX) // MAP_PX)


class Counter:
    """Counts scenes on one device, for any number of threads. `seconds` adds up each stage."""

    def __init__(
        self,
        model: ModelFile,
        method: Method = "both",
        device: str = "cpu",
        tile_px: int = 1024,
        threads: int = 1,
    ) -> None:
        self.card, self.method, self.device = model.card, method, torch.device(device)
        self.engine = Engine(model.card, device, tile_px, threads)
        self.networks = Networks.load(model).frozen(model.card, self.device, self.engine.dtype)
        self._clock = StageClock()
        self.seconds = self._clock.seconds

    def count(self, scenes: Sequence[Scene]) -> list[Findings]:
        """The findings of each scene. Where the device runs out of memory, the batch shrinks."""
        if not scenes:
            return []
        try:
            with self.engine.working():
                return self._count(scenes)
        except (MemoryError, RuntimeError) as error:
            if not devices.out_of_memory(error) or not (self.engine.shrink() or len(scenes) > 1):
                raise
        half = len(scenes) // 2
        return self.count(scenes[:half]) + self.count(scenes[half:])

    def scouted(self, canvas: Canvas) -> NDArray[np.float32]:
        """For each cell, the scout's highest probability of a bird."""
        every = np.arange(len(canvas.cells))
        squares = self._look(scout_pass(self.networks.scout), canvas, every)
        return squares[:, 0, 1:-1, 1:-1].amax((1, 2)).cpu().numpy()

    def _count(self, scenes: Sequence[Scene]) -> list[Findings]:
        with self._clock.timing("scout"):
            canvas = Canvas(scenes, self.device)
            cells = np.arange(len(canvas.cells))
            if len(cells) and self.card.decisions.scout and self.method != "accnn":
                passed = self.scouted(canvas) >= self.card.decisions.scout
                cells = cells[passed | (_given_px(canvas, cells) >= HUGE_PX)]
        if self.method != "accnn":
            canvas.cells["count_dam"] = 0
        if self.method != "dam":
            canvas.cells["count_accnn"] = 0
        peaks, density = np.empty(0, PEAK), np.empty(0, DENSITY)
        peak_cells = density_cells = cells[:0]
        if len(cells):
            with self._clock.timing("dam"):
                cells, maps = self._first_look(canvas, cells)
        if len(cells):
            maps = self._blended(canvas, cells, maps)
            with self._clock.timing("peaks"):
                peaks, peak_cells = self._peaks(canvas, cells, maps)
                density, density_cells = _coarse(canvas, cells, maps), cells
        owner = canvas.places[:, 0]
        return [
            Findings(
                canvas.cells[owner == index],
                _placed(canvas, index, peaks[owner[peak_cells] == index]),
                density[owner[density_cells] == index],
            )
            for index in range(len(scenes))
        ]

    def _first_look(self, canvas: Canvas, cells: Indices) -> tuple[Indices, Tensor]:
        """The cells to go on with and DAM's maps of them. Fills in their bird size."""
        huge = _given_px(canvas, cells) >= HUGE_PX
        by_scale = {1: cells[~huge], AFAR: cells[huge]}
        cells = np.concatenate(list(by_scale.values()))
        maps = torch.cat(
            [self._dam(canvas, at, scale) for scale, at in by_scale.items() if len(at)]
        )
        size, mass = _size_px(maps), _sums(canvas, cells, maps[:, 0])
        occupied = mass >= np.where(fuzzy.patch_level(size) == 2, LARGE_TRACE, EMPTY_MASS)
        given = _given_px(canvas, cells)
        estimate = np.where(occupied, size, np.nan)
        canvas.cells["bird_px"][cells] = np.where(np.isnan(given), estimate, given)
        if self.method == "accnn":
            return cells, maps
        canvas.cells["count_dam"][cells] = mass
        return cells[occupied], maps[torch.from_numpy(occupied).to(self.device)]

    def _blended(self, canvas: Canvas, cells: Indices, maps: Tensor) -> Tensor:
        """The maps after the second look and A-CCNN. Fills in the cells' other columns."""
        decisions, records = self.card.decisions, canvas.cells[cells]
        bird_px = np.nan_to_num(records["bird_px"], nan=fuzzy.AVERAGE_PX)
        levels = fuzzy.patch_level(bird_px, _positions(canvas, cells))
        patches_px = np.resize(self.card.architecture.patches_px, 3)
        canvas.cells["patch_px"][cells] = patches_px[levels]
        if self.method != "accnn":
            with self._clock.timing("dam"):
                # Position alone can choose a patch, but only size calls for another scale.
                unusual = levels == fuzzy.patch_level(bird_px)
                unusual &= ~(_given_px(canvas, cells) >= HUGE_PX)  # Their first look was from afar.
                for level, scale in enumerate(decisions.look_scales):
                    chosen = np.flatnonzero(unusual & (levels == level))
                    if scale != 1 and len(chosen):
                        again = self._dam(canvas, cells[chosen], scale)
                        if scale < 1:
                            self._look_from_afar(canvas, cells[chosen], again)
                        maps[chosen] = maps[chosen].lerp(again, decisions.look_weights[level])
                canvas.cells["count_dam"][cells] = _sums(canvas, cells, maps[:, 0])
        if self.method != "dam":
            with self._clock.timing("accnn"):
                density = torch.empty_like(maps[:, 0])
                for level in np.unique(levels):
                    chosen = np.flatnonzero(levels == level)
                    look = ccnn_pass(self.networks.ccnn(level))
                    density[chosen] = self._look(look, canvas, cells[chosen])[:, 0]
                canvas.cells["count_accnn"][cells] = _sums(canvas, cells, density)
                maps[:, 0].lerp_(density, decisions.accnn_weight if self.method == "both" else 1)
        if self.method == "accnn":
            maps[:, 1] = torch.from_numpy(np.log(bird_px)).to(maps).view(-1, 1, 1)
            maps[:, 2] = 1
        return maps

    def _look_from_afar(self, canvas: Canvas, cells: Indices, maps: Tensor) -> None:
        """Replaces the maps that show huge birds, unless the user gave a size."""
        size = _size_px(maps)
        huge = np.flatnonzero((size >= HUGE_PX) & np.isnan(_given_px(canvas, cells)))
        if len(huge):
            maps[huge] = self._dam(canvas, cells[huge], AFAR)
            canvas.cells["bird_px"][cells[huge]] = size[huge]

    def _peaks(self, canvas: Canvas, cells: Indices, maps: Tensor) -> tuple[Records, Indices]:
        """The peaks in and just around each cell, and the cell that saw each."""
        bird_px = np.nan_to_num(canvas.cells["bird_px"][cells], nan=fuzzy.AVERAGE_PX)
        step = max(1, 4 * self.engine.batch_px // CELL_PX**2)
        parts, owners = [], []
        for start in range(0, len(cells), step):
            part = slice(start, start + step)
            peaks, which = find_peaks(maps[part], torch.from_numpy(bird_px[part]).to(self.device))
            parts.append(peaks)
            owners.append(cells[part][which])
        peaks, owner = np.concatenate(parts), np.concatenate(owners)
        near = np.ones(len(peaks), bool)
        for axis, length in (("x", "width"), ("y", "height")):
            offset, side = peaks[axis] - RIM_PX, canvas.cells[length][owner]
            near &= np.abs(offset - side / 2) <= side / 2 + edge_reach_px(peaks["size_px"])
            peaks[f"cell_{axis}"] = canvas.cells[axis][owner]
            peaks[axis] = peaks[f"cell_{axis}"] + offset
        return peaks[near], owner[near]

    def _dam(self, canvas: Canvas, cells: Indices, scale: float) -> Tensor:
        return self._look(dam_pass(self.networks.dam, scale), canvas, cells)

    def _look(self, look: NetworkPass, canvas: Canvas, cells: Indices) -> Tensor:
        return look.at(canvas, cells, self.engine)


def _size_px(maps: Tensor) -> NDArray[np.float32]:
    """Each cell's bird size. Faint evidence reads small, so the mask gives sure birds the say."""
    density, log_size, mask = maps[:, :, INSIDE, INSIDE].unbind(1)
    weight = density * mask**2 + 1e-12
    return ((weight * log_size).sum((1, 2)) / weight.sum((1, 2))).exp().cpu().numpy()


def _given_px(canvas: Canvas, cells: Indices) -> NDArray[np.float64]:
    """The bird size that the user gave for each cell, or NaN."""
    given = np.array([scene.bird_px or np.nan for scene in canvas.scenes])
    return np.asarray(given[canvas.places[cells, 0]])


def _positions(canvas: Canvas, cells: Indices) -> NDArray[np.float64]:
    """Each cell's height in the frame, which means distance only in an oblique view."""
    heights = np.array([s.image_height if s.oblique else np.nan for s in canvas.scenes])
    records = canvas.cells[cells]
    position = (records["y"] + records["height"] / 2) / heights[canvas.places[cells, 0]]
    return np.asarray(np.nan_to_num(position, nan=fuzzy.MIDDLE))


def _inside(canvas: Canvas, cells: Indices, density: Tensor) -> Tensor:
    """Density maps without their rims, and without the ground that is not to be counted."""
    inside = density[:, INSIDE, INSIDE].clone()
    if len(partial := np.flatnonzero(canvas.partial[cells])):
        kept = np.stack([canvas.kept(cell, MAP_PX) for cell in cells[partial]])
        inside[partial] *= torch.from_numpy(kept).to(inside.device)
    return inside


def _sums(canvas: Canvas, cells: Indices, density: Tensor) -> NDArray[np.float32]:
    return _inside(canvas, cells, density).sum((1, 2)).cpu().numpy()


def _coarse(canvas: Canvas, cells: Indices, maps: Tensor) -> Records:
    """The cells' density as it is stored: without haze, in pixels of DENSITY_PX."""
    inside = functional.threshold(_inside(canvas, cells, maps[:, 0]), HAZE, 0)
    density = np.empty(len(cells), DENSITY)
    density["x"], density["y"] = canvas.cells["x"][cells], canvas.cells["y"][cells]
    pooled = functional.avg_pool2d(inside, DENSITY_PX // MAP_PX, divisor_override=1)
    density["map"] = pooled.cpu().numpy()
    return density


def _placed(canvas: Canvas, index: int, peaks: Records) -> Records:
    """A scene's peaks that stand on ground to count."""
    scene = canvas.scenes[index]
    peaks["x"] = np.clip(peaks["x"], 0, scene.image_width - 0.5)
    peaks["y"] = np.clip(peaks["y"], 0, scene.image_height - 0.5)
    if scene.bird_px:
        peaks["size_px"] = scene.bird_px
    return peaks[canvas.counts_at(index, peaks["x"], peaks["y"])]
