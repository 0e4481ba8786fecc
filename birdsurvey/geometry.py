"""Rectangles of pixels, and the names of the arrays that every package passes around."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Indices: TypeAlias = NDArray[np.int64]
Pixels: TypeAlias = NDArray[np.uint8]
Records: TypeAlias = NDArray[np.void]


@dataclass(frozen=True)
class Window:
    """A rectangle of pixels, from the image's top-left corner."""

    x: int
    y: int
    width: int
    height: int

    @property
    def bounds(self) -> tuple[int, int, int, int]:
        """Left, top, right and bottom."""
        return self.x, self.y, self.x + self.width, self.y + self.height

    def cut(self, width: int, height: int) -> Iterator["Window"]:
        """This window in parts of at most this size, row by row."""
        left, top, right, bottom = self.bounds
        for y in range(top, bottom, height):
            for x in range(left, right, width):
                yield Window(x, y, min(width, right - x), min(height, bottom - y))

    def grown(self, margin_px: int, width: int, height: int) -> "Window":
        """This window and a margin around it, cut to an image of the given size."""
        x, y = max(self.x - margin_px, 0), max(self.y - margin_px, 0)
        right = min(self.x + self.width + margin_px, width)
        bottom = min(self.y + self.height + margin_px, height)
        return Window(x, y, right - x, bottom - y)
