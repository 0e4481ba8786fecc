"""Cutting a survey into blocks, the units of work and of resuming.

The plan depends on the images and the stored candidates alone,
so that a job can resume on other hardware.
"""

import hashlib
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
import shapely
from numpy.typing import NDArray

from birdsurvey.decision.ground import overlapping
from birdsurvey.detection.scene import QUAD_PX
from birdsurvey.geometry import Window
from birdsurvey.imagery import Image

Quads: TypeAlias = NDArray[np.bool_]
"""A grid with a value for each quad of an image or of a window."""

_SCENE_PX = 2048
_ROW_PX = 1024
_MOST_PIECES = 256
_MOST_PASSES = 3


@dataclass(frozen=True, eq=False)
class Need:
    """The quads of an image that are to be detected."""

    image: Image
    key: str
    """That of the image's candidates."""
    quads: Quads
    bird_px: float | None = None
    preview_step_px: int = 0


@dataclass(frozen=True, eq=False)
class Piece:
    """One image, or a window of it, and the quads of that window that are to be detected."""

    image: Image
    key: str
    window: Window
    quads: Quads
    bird_px: float | None
    preview_step_px: int

    @property
    def pixels(self) -> int:
        return self.window.width * self.window.height


@dataclass(frozen=True)
class Block:
    """One piece of a large image, or several whole small ones."""

    pieces: tuple[Piece, ...]

    @property
    def pixels(self) -> int:
        return sum(piece.pixels for piece in self.pieces)

    @cached_property
    def key(self) -> str:
        """Changes with anything about the images that could change the findings."""
        return digest(
            [
                (p.key, p.image.version, p.window, p.quads.tobytes(), p.preview_step_px)
                for p in self.pieces
            ]
        )

    def split(self) -> list["Block"]:
        return [Block((piece,)) for piece in self.pieces]


def digest(facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]


def quads_of(image: Image) -> Quads:
    """Those that hold any ground that the image counts."""
    y, x = np.mgrid[: image.height : QUAD_PX, : image.width : QUAD_PX]
    if image.owned is None:
        return np.ones(x.shape, bool)
    right, bottom = np.minimum(x + QUAD_PX, image.width), np.minimum(y + QUAD_PX, image.height)
    return overlapping(image.owned, shapely.box(x, y, right, bottom))


def plan_blocks(needs: Sequence[Need], survey_pixels: int) -> list[Block]:
    """Blocks that hold each needed quad once."""
    side = block_side_px(survey_pixels)
    blocks: list[Block] = []
    small: list[Piece] = []
    gathered = 0
    for need in needs:
        # A quad is detected whole, whatever part of it is counted.
        image = replace(need.image, owned=None, seams=None)
        pieces = [
            Piece(image, need.key, window, quads, need.bird_px, need.preview_step_px)
            for window in _block_windows(image, side)
            if (quads := _under(need.quads, window)).any()
        ]
        if len(pieces) != 1:
            blocks += [Block((piece,)) for piece in pieces]
            continue
        if small and (gathered + pieces[0].pixels > side**2 or len(small) == _MOST_PIECES):
            blocks.append(Block(tuple(small)))
            small, gathered = [], 0
        small += pieces
        gathered += pieces[0].pixels
    return [*blocks, Block(tuple(small))] if small else blocks


def block_side_px(survey_pixels: int) -> int:
    """Small blocks share a small job out evenly. Large ones let one driver feed many GPUs."""
    for side, most_blocks in ((2048, 64), (4096, 256), (8192, 1024), (16384, 4096)):
        if survey_pixels <= side**2 * most_blocks:
            return side
    return 32768


def scene_windows(piece: Piece, tile_px: int) -> list[Window]:
    """The scenes of a piece, in the order that reads its file once."""
    side = tile_px * math.ceil(_SCENE_PX / tile_px)
    if piece.image.stored == "rows":
        height = min(tile_px, _ROW_PX)
        windows = piece.window.cut(side * 2, height * (_ROW_PX // height))
    else:
        windows = piece.window.cut(side, side)
    return [
        part
        for window in windows
        for part in _rectangles(window, _under(piece.quads, window, piece.window))
    ]


def whole_quads(px: float) -> int:
    """The nearest length that holds whole quads."""
    return max(1, round(px / QUAD_PX)) * QUAD_PX


def _under(quads: Quads, window: Window, of: Window | None = None) -> Quads:
    """The quads of a window, from the grid of the image or of a larger window."""
    row, column = (window.y - of.y, window.x - of.x) if of else (window.y, window.x)
    rows = slice(row // QUAD_PX, math.ceil((row + window.height) / QUAD_PX))
    return quads[rows, column // QUAD_PX : math.ceil((column + window.width) / QUAD_PX)]


def _rectangles(window: Window, quads: Quads) -> Iterator[Window]:
    """The chosen quads of a window: each run along a row, with the like rows below it."""
    changes = np.flatnonzero((quads[1:] != quads[:-1]).any(1)) + 1
    for top, bottom in itertools.pairwise([0, *changes.tolist(), len(quads)]):
        ends = np.flatnonzero(np.diff(quads[top], prepend=False, append=False))
        y, height = top * QUAD_PX, min(bottom * QUAD_PX, window.height) - top * QUAD_PX
        for left, right in (ends.reshape(-1, 2) * QUAD_PX).tolist():
            yield Window(window.x + left, window.y + y, min(right, window.width) - left, height)


def _block_windows(image: Image, side: int) -> Iterator[Window]:
    whole = Window(0, 0, image.width, image.height)
    if image.stored == "whole" or image.width * image.height <= side**2:
        return iter([whole])
    if image.stored == "rows":
        # Each block decodes the margin rows again, so even a very wide image gets many rows.
        rows = max(whole_quads(side**2 / image.width), 2 * _ROW_PX)
        if image.sequential:  # there, each block decodes all the rows above it too
            rows = max(rows, math.ceil(image.height / _MOST_PASSES / QUAD_PX) * QUAD_PX)
        return whole.cut(image.width, rows)
    return whole.cut(side, side)
