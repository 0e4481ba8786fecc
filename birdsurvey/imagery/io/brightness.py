"""Which values become black and white. The pixels decide, not their type or their greatest value.

Gain and offset do not change the outcome, and neither do outliers in under 1% of the pixels.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from birdsurvey.geometry import Pixels

_TAIL = np.geomspace(1e-4, 0.02, 24)
_SHARES = np.concatenate([_TAIL, np.linspace(0.1, 0.9, 9), 1 - _TAIL[::-1]])
"""Birds may cover a ten-thousandth of a picture, so the tails are known in the most detail."""
_GAP = 0.5
"""Values that lie beyond an empty stretch of this share of the range are outliers."""
_USUAL_WHITES = (1, 255, 1023, 4095, 10_000, 16_383, 65_535)
_FILLED = 0.03
"""A picture fills a range if it comes within this share of both ends."""
_OVERSHOOT = 1.05
"""Hot pixels and a cubic warp leave values up to this far beyond a sensor's white."""
_LEAST_LEVELS = 42
"""Fewer of 8 bits' levels are not spread over the whole range: only their steps would show."""


class Stretch(NamedTuple):
    """The values that become 0 and 255."""

    black: float = 0
    white: float = 255

    @property
    def shown(self) -> "Stretch":
        """The stretch of an 8-bit picture for people: none, if it looks well exposed as it is."""
        return UNCHANGED if self.white >= 170 and self.white - self.black >= 130 else self

    def applied(self, values: NDArray[Any]) -> Pixels:
        if values.dtype == np.uint8:
            return values if self == UNCHANGED else self._looked_up(values)
        scaled = values.astype(np.result_type(values, np.float32))
        scaled.clip(self.black, self.white, out=scaled)
        scaled -= self.black
        scaled *= 255 / (self.white - self.black)
        return np.asarray(np.rint(np.nan_to_num(scaled, copy=False), out=scaled), np.uint8)

    def undone(self, values: Pixels) -> Pixels:
        """The 8-bit picture that was stretched to this one, but for what was clipped."""
        gain = 255 / (self.white - self.black)
        return Stretch(-self.black * gain, (255 - self.black) * gain).applied(values)

    def _looked_up(self, values: Pixels) -> Pixels:
        import cv2

        table = self.applied(np.arange(256, dtype=np.float32))
        # In the order of memory, which may be turned, nothing is copied first.
        axes = np.argsort([-abs(stride) for stride in values.strides], kind="stable")
        rows = np.ascontiguousarray(values.transpose(axes))
        found = cv2.LUT(rows.reshape(len(rows), -1), table).reshape(rows.shape)
        return np.asarray(found.transpose(axes.argsort()), np.uint8)


UNCHANGED = Stretch()


@dataclass(frozen=True, slots=True)
class Levels:
    """A sketch of an image's histogram, small enough to keep for every tile of a mosaic."""

    quantiles: tuple[float, ...]
    pixels: float
    """How many it stands for."""

    @classmethod
    def of(cls, values: NDArray[Any], pixels: float) -> Self:
        ordered = np.sort(values, axis=None, kind="stable" if values.itemsize < 4 else None)
        return cls(tuple(ordered[(_SHARES * len(ordered)).astype(int)].tolist()), pixels)

    @classmethod
    def pooled(cls, parts: Sequence["Levels"]) -> Self:
        """The levels of several images taken as one."""
        values = np.ravel([part.quantiles for part in parts])
        shares = np.diff((_SHARES[1:] + _SHARES[:-1]) / 2, prepend=0, append=1)
        weights = np.outer([part.pixels for part in parts], shares).ravel()
        quantiles = np.quantile(values, _SHARES, weights=weights, method="inverted_cdf")
        return cls(tuple(quantiles.tolist()), float(weights.sum()))

    @property
    def median(self) -> float:
        return self.quantiles[len(_SHARES) // 2]

    def moved(self, by: float) -> "Levels":
        return Levels(tuple(value + by for value in self.quantiles), self.pixels)

    @property
    def span(self) -> tuple[float, float]:
        """The darkest and the brightest values that are part of the picture."""
        below, above = self.quantiles[len(_TAIL) - 1 :: -1], self.quantiles[-len(_TAIL) :]
        low, high = below[0], above[0]
        for darker, brighter in zip(below, above, strict=True):
            reach = _GAP * (high - low) or math.inf
            low = darker if low - darker <= reach else low
            high = brighter if brighter - high <= reach else high
        return low, high

    def stretch(self, eight_bit: bool) -> Stretch:
        low, high = self.span
        for white in (255,) if eight_bit else _USUAL_WHITES:
            if 1 < high / white <= _OVERSHOOT:
                high = white
            if max(abs(low / white), abs(high / white - 1)) <= _FILLED:
                return Stretch(0, white)
        if eight_bit and (spare := _LEAST_LEVELS - (high - low)) > 0:
            low = max(low - spare / 2, 0)
            high = low + _LEAST_LEVELS
        if high == low:
            return Stretch(low - (abs(low) or 1), high + (abs(low) or 1))
        # The ends are rounded, so that a few more tiles seldom change a mosaic's.
        step = 2.0 ** math.floor(math.log2((high - low) / 48))
        black, top = math.floor(low / step) * step, math.ceil(high / step) * step
        return Stretch(black, min(top, 255) if eight_bit else top)
