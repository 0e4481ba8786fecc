"""Cutting a survey into blocks, the units of work and of resuming.

The plan depends on the images alone, so that a job can resume on other hardware.
"""

import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from birdsurvey.detection.scene import QUAD_PX
from birdsurvey.geometry import Window
from birdsurvey.imagery import Image

_SCENE_PX = 2048
_ROW_PX = 1024
_MOST_PIECES = 256
_MOST_PASSES = 3


@dataclass(frozen=True)
class Piece:
    """One image, or a window of it."""

    image: Image
    window: Window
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
            [(p.image.fingerprint, p.window, p.bird_px, p.preview_step_px) for p in self.pieces]
        )

    def split(self) -> list["Block"]:
        return [Block((piece,)) for piece in self.pieces]


def digest(facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]


def plan_blocks(
    images: Sequence[Image], bird_px: Sequence[float | None], preview_steps: Mapping[str, int]
) -> list[Block]:
    """Blocks that hold each wanted pixel of the images once."""
    side = block_side_px(sum(image.width * image.height for image in images))
    blocks: list[Block] = []
    small: list[Piece] = []
    gathered = 0
    for image, size in zip(images, bird_px, strict=True):
        windows = _block_windows(image, side)
        step = preview_steps.get(image.name, 0)
        pieces = [Piece(image, window, size, step) for window in windows if image.wants(window)]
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
    return [window for window in windows if piece.image.wants(window)]


def whole_quads(px: float) -> int:
    """The nearest length that holds whole quads."""
    return max(1, round(px / QUAD_PX)) * QUAD_PX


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
