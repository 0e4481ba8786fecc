"""What goes into the counter and what comes out. Importing this does not load torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from birdsurvey.geometry import Floats, Records, Window
from birdsurvey.models.card import DESCRIPTOR

CELL_PX = 256
"""Side of a cell, on a grid fixed to the image."""
QUAD_PX = 2 * CELL_PX
"""Side of a quad: the cells that DAM sees together. Scenes and tiles hold whole quads."""
MARGIN_PX = 128
"""How far around a scene the counter looks."""

Method = Literal["both", "dam", "accnn"]

CELL = np.dtype(
    [
        ("x", "i4"),
        ("y", "i4"),
        ("width", "i4"),
        ("height", "i4"),
        ("count_dam", "f4"),
        ("count_accnn", "f4"),
        ("bird_px", "f4"),
        ("patch_px", "f4"),
    ]
)
"""A cell with any ground to count. A value that was not worked out is NaN."""
PEAK = np.dtype(
    [
        ("x", "f8"),
        ("y", "f8"),
        ("size_px", "f4"),
        ("mass", "f4"),
        ("score", "f4"),
        ("spread_x", "f4"),
        ("spread_y", "f4"),
        ("cell_x", "i4"),
        ("cell_y", "i4"),
        ("far", "u1"),
        ("descriptor", "i1", (DESCRIPTOR,)),
    ]
)
"""A possible bird, as seen from the cell at cell_x, cell_y. It may lie just outside that cell.

The spread is one standard deviation of its mass, along its longest axis. `far` is 1 for a huge
bird that was seen at quarter scale. The descriptor says what it looks like, in numbers of ±7.
"""
BIRD = np.dtype([("x", "f8"), ("y", "f8"), ("size_px", "f4"), ("score", "f4")])


def edge_reach_px(size_px: Floats) -> Floats:
    """How far apart two cells may place one bird on the edge between them."""
    return (0.3 * size_px).clip(2.5, 60)


def records_of(dtype: np.dtype[np.void], columns: Any) -> Records:
    """Records from a table, or from any mapping of a column's name to its values."""
    records = np.empty(len(columns["x"]), dtype)
    for name in dtype.names or ():
        records[name] = columns[name]
    return records


@dataclass(frozen=True)
class Scene:
    """Part of an image, or all of it, with the margin that the counter needs.

    `inside` starts on the grid of quads, and ends on it or at the image's edge. The arrays cover
    `inside.grown(MARGIN_PX, image_width, image_height)`.
    """

    pixels: NDArray[np.uint8]
    """Height × width × RGB."""
    inside: Window
    image_width: int
    image_height: int
    valid: NDArray[np.bool_] | None = None
    """False where the image has no data. None means that it has data everywhere."""
    wanted: NDArray[np.bool_] | None = None
    """False where the ground may be looked at, but its birds are not to be counted."""
    oblique: bool = False
    bird_px: float | None = None
    """The size of the birds, where the user gave it."""

    @classmethod
    def whole(cls, pixels: NDArray[np.uint8], **details: Any) -> Self:
        """A scene of one entire picture."""
        height, width = pixels.shape[:2]
        return cls(pixels, Window(0, 0, width, height), width, height, **details)

    @property
    def extent(self) -> Window:
        """The part of the image that the arrays cover."""
        return self.inside.grown(MARGIN_PX, self.image_width, self.image_height)


@dataclass(frozen=True)
class Findings:
    """What the counter saw in one scene, in the image's own pixels."""

    cells: Records
    """CELL records."""
    peaks: Records
    """PEAK records."""

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The findings of several scenes of one image."""
        return cls(
            np.concatenate([np.empty(0, CELL), *(part.cells for part in parts)]),
            np.concatenate([np.empty(0, PEAK), *(part.peaks for part in parts)]),
        )


@dataclass(frozen=True)
class Tally:
    """The whole birds of one image."""

    birds: Records
    """BIRD records."""
    cells: Records
    """CELL records, row by row."""
    counts: NDArray[np.int64]
    """The number of birds in each cell."""
