"""Scenes laid out on a device, and the windows through which a network sees their cells.

A window is the box around the chosen cells of one quad, and a margin. It depends on nothing else,
so a count cannot change with the tile size, the number of workers or the order of the work.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from birdsurvey.detection.scene import CELL, CELL_PX, MARGIN_PX, QUAD_PX, Scene
from birdsurvey.geometry import Indices, Pixels, Records
from birdsurvey.models.layers import GREY

QUAD = QUAD_PX // CELL_PX
FAR = 4
"""Huge birds are looked for in a picture that is this many times smaller."""


@dataclass(frozen=True)
class Windows:
    """Windows of one shape."""

    rows: int
    columns: int
    corners: Indices
    """The scene, row and column of each window's first cell."""
    members: Indices
    """For each window, row by row, its cells' places among the chosen ones; -1 if not chosen."""


def cover(places: Indices, whole_quads: bool = False) -> list[Windows]:
    """The windows over cells, which are given as rows of scene, row and column."""
    quads: dict[tuple[int, int, int], dict[tuple[int, int], int]] = defaultdict(dict)
    for index, (scene, row, column) in enumerate(places.tolist()):
        quads[scene, row // QUAD, column // QUAD][row, column] = index
    shapes = defaultdict(list)
    for (scene, quad_row, quad_column), cells in quads.items():
        rows: Sequence[int] = range(quad_row * QUAD, (quad_row + 1) * QUAD)
        columns: Sequence[int] = range(quad_column * QUAD, (quad_column + 1) * QUAD)
        if not whole_quads:
            rows, columns = (sorted(set(axis)) for axis in zip(*cells, strict=True))
        members = [cells.get((row, column), -1) for row in rows for column in columns]
        shapes[len(rows), len(columns)].append([scene, rows[0], columns[0], *members])
    return [
        Windows(*shape, *np.split(np.array(found), [3], axis=1)) for shape, found in shapes.items()
    ]


class Canvas:
    """The pixels of some scenes, padded to whole quads, and their cells that have ground."""

    def __init__(self, scenes: Sequence[Scene], device: torch.device) -> None:
        self.scenes = scenes
        near = [_padded(scene) for scene in scenes]
        self.pixels = {
            1: [_uploaded(each, device) for each in near],
            FAR: [_uploaded(_halved(_halved(each)), device) for each in near],
        }
        """Each scene's, by how many times smaller they are."""
        self.keeps = [_keep(scene) for scene in scenes]
        grids = [_grid(scene, keep) for scene, keep in zip(scenes, self.keeps, strict=True)]
        self.cells: Records = np.concatenate([cells for cells, _, _ in grids])
        self.places: Indices = np.concatenate(
            [np.insert(places, 0, index, axis=1) for index, (_, places, _) in enumerate(grids)]
        )
        self.partial: NDArray[np.bool_] = np.concatenate([partial for _, _, partial in grids])
        """True for a cell of which only a part is to be counted."""

    def cut(self, corners: Indices, height: int, width: int, margin_px: int, times: int) -> Tensor:
        """Windows and their margins, as a channels-last batch. A corner is a scene, y and x."""
        height, width = ((side + 2 * margin_px) // times for side in (height, width))
        places = ((corners[:, 1:] + MARGIN_PX - margin_px) // times).tolist()
        views = [
            self.pixels[times][index][y : y + height, x : x + width]
            for index, (y, x) in zip(corners[:, 0].tolist(), places, strict=True)
        ]
        return torch.stack(views).permute(0, 3, 1, 2)

    def kept(self, cell: int, step_px: int) -> NDArray[np.bool_]:
        """Which squares of `step_px` in a cell are to be counted."""
        x, y, width, height = (
            int(self.cells[name][cell]) for name in ("x", "y", "width", "height")
        )
        index, kept = self.places[cell, 0], np.zeros((CELL_PX // step_px,) * 2, bool)
        keep, extent = self.keeps[index], self.scenes[index].extent
        on_image = kept[: -(-height // step_px), : -(-width // step_px)]
        rows, columns = (
            slice(at, at + n, step_px) for at, n in ((y - extent.y, height), (x - extent.x, width))
        )
        on_image[:] = True if keep is None else keep[rows, columns]
        return kept

    def counts_at(
        self, index: int, x: NDArray[np.number], y: NDArray[np.number]
    ) -> NDArray[np.bool_]:
        """Whether a bird at each place in a scene's image is to be counted."""
        keep, extent = self.keeps[index], self.scenes[index].extent
        if keep is None:
            return np.ones(x.shape, bool)
        rows = np.clip(y.astype(int) - extent.y, 0, extent.height - 1)
        return np.asarray(keep[rows, np.clip(x.astype(int) - extent.x, 0, extent.width - 1)])


def _keep(scene: Scene) -> NDArray[np.bool_] | None:
    if scene.valid is None or scene.wanted is None:
        return scene.wanted if scene.valid is None else scene.valid
    return scene.valid & scene.wanted


def _padded(scene: Scene) -> Pixels:
    inside, extent = scene.inside, scene.extent
    shape = [side + -side % QUAD_PX + 2 * MARGIN_PX for side in (inside.height, inside.width)]
    if scene.valid is None and shape == [extent.height, extent.width]:
        return np.require(scene.pixels, requirements=["C", "W"])
    padded = np.full((*shape, 3), GREY, np.uint8)
    y, x = MARGIN_PX - (inside.y - extent.y), MARGIN_PX - (inside.x - extent.x)
    picture = padded[y : y + extent.height, x : x + extent.width]
    if scene.valid is None:
        picture[:] = scene.pixels
    else:
        cv2.copyTo(scene.pixels, scene.valid.view(np.uint8), picture)
    return padded


def _halved(pixels: Pixels) -> Pixels:
    """Means of whole squares, so that no pixel depends on where its scene ends."""
    return np.asarray(
        cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), np.uint8
    )


def _uploaded(pixels: Pixels, device: torch.device) -> Tensor:
    """On a CPU, the array's own memory. A GPU copies from pinned memory while it computes."""
    tensor = torch.from_numpy(pixels)
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def _grid(
    scene: Scene, keep: NDArray[np.bool_] | None
) -> tuple[Records, Indices, NDArray[np.bool_]]:
    """A scene's cells with ground to count, their rows and columns, and which are partial."""
    inside, extent = scene.inside, scene.extent
    places = np.argwhere(np.ones((-(-inside.height // CELL_PX), -(-inside.width // CELL_PX))))
    top, left = places.T * CELL_PX
    cells = np.empty(len(places), CELL)
    cells["x"], cells["y"] = inside.x + left, inside.y + top
    cells["width"] = np.minimum(CELL_PX, inside.width - left)
    cells["height"] = np.minimum(CELL_PX, inside.height - top)
    for name in ("count_dam", "count_accnn", "bird_px", "patch_px"):
        cells[name] = np.nan
    area = cells["width"] * cells["height"]
    if keep is not None:
        corners = zip(cells["y"] - extent.y, cells["x"] - extent.x, strict=True)
        area = np.array(
            [np.count_nonzero(keep[y : y + CELL_PX, x : x + CELL_PX]) for y, x in corners]
        )
    return cells[area > 0], places[area > 0], area[area > 0] < CELL_PX**2
