"""The counter: scout, DAM at three scales, fuzzy patch size, A-CCNN in crowds, peaks."""

from collections.abc import Sequence
from functools import partial
from math import log, tau

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from birdsurvey.detection import cell_maps
from birdsurvey.detection.canvas import FAR, Canvas
from birdsurvey.detection.clock import StageClock
from birdsurvey.detection.engine import Engine
from birdsurvey.detection.passes import (
    RIM_PX,
    ccnn_pass,
    dam_pass,
    half_scale_pass,
    scout_pass,
)
from birdsurvey.detection.peaks import bigness, blurred, find_peaks
from birdsurvey.detection.scene import (
    CELL_PX,
    PEAK,
    Findings,
    Method,
    Scene,
    edge_reach_px,
)
from birdsurvey.detection.spots import spots_over
from birdsurvey.geometry import Floats, Indices, Records
from birdsurvey.models import devices, fuzzy
from birdsurvey.models.dam import MAP_PX
from birdsurvey.models.file import ModelFile
from birdsurvey.models.networks import Networks

EMPTY_MASS = 0.1
"""DAM finds a cell empty when its map holds less than this."""
BIG_TRACE = 0.1
"""A big bird may leave only this much at full scale, and still be clear at the second look."""
HUGE_PX = 90
"""The look from afar reports only birds of this size and more."""
MISFIT = 3
"""A peak is not of the size that the user gave if it is this many times larger or smaller."""
CROWD_BLUR_PX = 16
"""A-CCNN says how many birds stand within about this far, and DAM says where."""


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

    def scouted(self, canvas: Canvas, far: bool = False) -> NDArray[np.float32]:
        """The scout's probability of a bird in each square: cells × rows × columns."""
        every = np.arange(len(canvas.cells))
        squares = scout_pass(self.networks.scout, far).at(canvas, every, self.engine)
        return squares[:, 0, 1:-1, 1:-1].cpu().numpy()

    def _count(self, scenes: Sequence[Scene]) -> list[Findings]:
        with self._clock.timing("scout"):
            canvas = Canvas(scenes, self.device)
            near, chances = self._worth_a_look(canvas, far=False)
            far, _ = self._worth_a_look(canvas, far=True)
        canvas.cells["count_accnn" if self.method == "accnn" else "count_dam"] = 0
        peaks, owners = [np.empty(0, PEAK)], [near[:0]]
        looks = (near, partial(self._near_maps, chances=chances), 1), (far, self._far_maps, FAR)
        for cells, look, times in looks:
            if not len(cells):
                continue
            cells, maps = look(canvas, cells)
            if len(cells):
                with self._clock.timing("peaks"):
                    found, owner = self._peaks(canvas, cells, maps, times)
                peaks.append(found)
                owners.append(owner)
        found, owner, scene = np.concatenate(peaks), np.concatenate(owners), canvas.places[:, 0]
        return [
            Findings(
                canvas.cells[scene == index],
                _placed(canvas, index, found[scene[owner] == index]),
            )
            for index in range(len(scenes))
        ]

    def _worth_a_look(self, canvas: Canvas, far: bool) -> tuple[Indices, Floats | None]:
        """The cells that may hold birds of the sizes seen at one scale, and any chances in them."""
        cells = np.arange(len(canvas.cells))
        if self.method == "accnn":
            return cells[:0] if far else cells, None
        given, decisions = _given_px(canvas, cells), self.card.decisions
        wanted = ~(given < HUGE_PX / 1.5) if far else ~(given > HUGE_PX * 1.5)
        if not (wanted.any() and (least := decisions.far_scout if far else decisions.scout)):
            return cells[wanted], None
        chances = self.scouted(canvas, far)
        wanted &= chances.max((1, 2)) >= least
        return cells[wanted], chances[wanted]

    def _first_look(self, canvas: Canvas, cells: Indices, chances: Floats | None) -> Tensor:
        """DAM's maps of some cells, each seen whole or only in spots."""
        look, least = dam_pass(self.networks.dam), self.card.decisions.spot
        if chances is None or not least or look.whole_quads:
            return look.at(canvas, cells, self.engine)
        spots, whole = spots_over(chances, min(least, self.card.decisions.scout))
        spots[:, 0] = np.cumsum(~whole)[spots[:, 0]] - 1
        seen = look.whole(canvas, cells[whole], self.engine)
        if len(spots):
            seen += look.at_spots(canvas, cells[~whole], spots, self.engine).unbind()
        return torch.stack([seen[at] for at in np.argsort(~whole, kind="stable").argsort()])

    def _near_maps(
        self, canvas: Canvas, cells: Indices, chances: Floats | None
    ) -> tuple[Indices, Tensor]:
        """The cells that may hold birds, and their maps. Fills in their columns."""
        with self._clock.timing("dam"):
            maps = self._first_look(canvas, cells, chances)
            if self.method != "accnn":
                self._look_again(canvas, cells, maps)
            size, mass = cell_maps.size_px(maps), cell_maps.sums(canvas, cells, maps[:, 0])
        given, occupied = _given_px(canvas, cells), mass >= EMPTY_MASS
        size = np.where(np.isnan(given), np.where(occupied, size, np.nan), given)
        canvas.cells["bird_px"][cells] = size
        size = np.nan_to_num(size, nan=fuzzy.AVERAGE_PX)
        levels = fuzzy.patch_level(size, _positions(canvas, cells))
        patch_px = np.resize(self.card.architecture.patches_px, 3)[levels]
        if self.method == "accnn":
            canvas.cells["patch_px"][cells] = patch_px
            maps[:, 0] = self._accnn(canvas, cells, levels)
            maps[:, 1] = torch.from_numpy(np.log(size)).float().to(maps).view(-1, 1, 1)
            # A-CCNN has no mask. How near a map comes to the height of one bird stands in for it.
            sigma_px = np.array([self.networks.ccnn(level).sigma_px for level in range(3)])[levels]
            height = (
                torch.from_numpy(MAP_PX**2 / (tau * sigma_px**2)).float().to(maps).view(-1, 1, 1)
            )
            maps[:, 2] = (maps[:, 0] / height).clamp(max=1)
            return cells, maps
        canvas.cells["count_dam"][cells] = mass
        canvas.cells["patch_px"][cells[occupied]] = patch_px[occupied]
        decisions = self.card.decisions
        crowded = occupied & (mass * size**2 >= decisions.crowded * CELL_PX**2)
        if self.method == "both" and decisions.accnn_weight and crowded.any():
            at = np.flatnonzero(crowded)
            theirs = self._accnn(canvas, cells[at], levels[at])
            reach_px = torch.from_numpy(np.maximum(size[at], CROWD_BLUR_PX)).float().to(theirs)
            ratio = blurred(theirs, reach_px) / blurred(maps[at, 0], reach_px)
            # It is here for birds that DAM merged, and so only ever adds.
            maps[at, 0] *= 1 + decisions.accnn_weight * (ratio.clamp(1, 3) - 1)
        return cells[occupied], _rows(maps, occupied)

    def _look_again(self, canvas: Canvas, cells: Indices, maps: Tensor) -> None:
        """Blends a look at half scale into the maps, as far as each pixel's bird is big."""
        weight, given = self.card.decisions.second_look, _given_px(canvas, cells)
        trace = cell_maps.sums(canvas, cells, maps[:, 0] * (maps[:, 1] > log(fuzzy.BIG_PX)))
        at = np.flatnonzero(np.where(np.isnan(given), trace >= BIG_TRACE, given >= fuzzy.BIG_PX))
        if not weight or not len(at):
            return
        first = maps[at, :3]
        second = half_scale_pass(self.networks.dam).at(canvas, cells[at], self.engine)
        shares = 1 - weight * bigness(first[:, 1]), weight * bigness(second[:, 1])
        ours, theirs = first[:, 0] * shares[0], second[:, 0] * shares[1]
        maps[at, 0] = ours + theirs
        maps[at, 1] = first[:, 1].lerp(second[:, 1], theirs / (ours + theirs + 1e-12))
        maps[at, 2] = (first[:, 2] * shares[0] + second[:, 2] * shares[1]).clamp(max=1)

    def _far_maps(self, canvas: Canvas, cells: Indices) -> tuple[Indices, Tensor]:
        """The cells that may hold huge birds, and maps of those alone, at quarter scale."""
        with self._clock.timing("dam"):
            maps = dam_pass(self.networks.dam, far=True).at(canvas, cells, self.engine)
            maps[:, 0] *= maps[:, 1] > log(HUGE_PX / FAR / 1.2)
            mass = cell_maps.sums(canvas, cells, maps[:, 0])
        # Both looks may see one bird, so the one that sees more speaks for the cell.
        more = (mass > canvas.cells["count_dam"][cells]) & (mass >= EMPTY_MASS)
        given, size = _given_px(canvas, cells), cell_maps.size_px(maps) * FAR
        canvas.cells["count_dam"][cells[more]] = mass[more]
        canvas.cells["bird_px"][cells[more]] = np.where(np.isnan(given), size, given)[more]
        canvas.cells["patch_px"][cells[more]] = self.card.architecture.patches_px[-1]
        # A huge bird's mass is spread over up to four cells.
        occupied = mass >= EMPTY_MASS / 4
        return cells[occupied], _rows(maps, occupied)

    def _accnn(self, canvas: Canvas, cells: Indices, levels: Indices) -> Tensor:
        """A-CCNN's density, each cell's from the CCNN for its patch size."""
        with self._clock.timing("accnn"):
            groups = [np.flatnonzero(levels == level) for level in range(3)]
            found = [
                ccnn_pass(self.networks.ccnn(level)).at(canvas, cells[at], self.engine)[:, 0]
                * self.card.decisions.accnn_gains[level]
                for level, at in enumerate(groups)
                if len(at)
            ]
            density = torch.cat(found)[np.concatenate(groups).argsort()]
            canvas.cells["count_accnn"][cells] = cell_maps.sums(canvas, cells, density)
        return density

    def _peaks(
        self, canvas: Canvas, cells: Indices, maps: Tensor, times: int
    ) -> tuple[Records, Indices]:
        """The peaks in and just around each cell, and the cell that saw each."""
        step = max(1, 4 * self.engine.batch_px // CELL_PX**2)
        parts, owners = [], []
        for start in range(0, len(cells), step):
            peaks, which = find_peaks(maps[start : start + step])
            parts.append(peaks)
            owners.append(cells[start + which])
        peaks, owner = np.concatenate(parts), np.concatenate(owners)
        for name in ("x", "y", "size_px", "spread_x", "spread_y"):
            peaks[name] *= times
        peaks["far"] = times > 1
        keep = (peaks["size_px"] >= HUGE_PX) | (times == 1)
        for axis, length in (("x", "width"), ("y", "height")):
            offset, side = peaks[axis] - RIM_PX * times, canvas.cells[length][owner]
            keep &= np.abs(offset - side / 2) <= side / 2 + edge_reach_px(peaks["size_px"])
            peaks[f"cell_{axis}"] = canvas.cells[axis][owner]
            peaks[axis] = peaks[f"cell_{axis}"] + offset
        return peaks[keep], owner[keep]


def _rows(maps: Tensor, chosen: NDArray[np.bool_]) -> Tensor:
    if chosen.all():
        return maps
    return maps.index_select(0, torch.from_numpy(np.flatnonzero(chosen)).to(maps.device))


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


def _placed(canvas: Canvas, index: int, peaks: Records) -> Records:
    """A scene's peaks that stand on ground to count."""
    scene = canvas.scenes[index]
    peaks["x"] = np.clip(peaks["x"], 0, scene.image_width - 0.5)
    peaks["y"] = np.clip(peaks["y"], 0, scene.image_height - 0.5)
    # Against the grey of no data, a dark sliver of an image looks like a bird.
    peaks = peaks[peaks["size_px"] <= min(scene.image_width, scene.image_height)]
    if scene.bird_px:
        peaks = peaks[np.abs(np.log(peaks["size_px"] / scene.bird_px)) < log(MISFIT)]
        peaks["size_px"] = scene.bird_px
    return peaks[canvas.counts_at(index, peaks["x"], peaks["y"])]
