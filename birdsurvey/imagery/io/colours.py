"""From a raster's bands, of any number and depth, to 8-bit RGB and a mask."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Rgb: TypeAlias = NDArray[np.uint8]
Mask: TypeAlias = NDArray[np.bool_]
MaskApart: TypeAlias = Literal["internal", "sidecar"] | None
"""Where a mask is kept that is not among the bands."""

BIRD_REACH_PX = 128
"""No bird is longer than this, so a longer patch of the nodata colour is not a bird."""

_WHITES = (255, 4095, 65535)
_RARE_WHITES = (1023, 16383)
_SAMPLE_PX = 256


@dataclass(frozen=True, slots=True)
class Colours:
    """One recipe for a whole image, so that no two of its tiles are stretched differently."""

    bands: tuple[int, ...]
    """Counted from 1: red, green and blue, or one band of grey or of palette indices."""
    white: float = 255
    """The value that becomes 255."""
    palette: bytes | None = None
    """Red, green, blue and alpha for each index."""
    mask: Literal["alpha", "internal", "sidecar", "nodata", "palette"] | None = None
    alpha_band: int = 0
    nodata: tuple[float, ...] = ()
    """For each of `bands`, its value where there is no data."""

    @property
    def to_read(self) -> list[int]:
        return [*self.bands, self.alpha_band] if self.mask == "alpha" else list(self.bands)

    @property
    def may_mask(self) -> bool:
        """Reflectances may be NaN, whether or not the file says so."""
        return self.mask is not None or self.white == 1

    @property
    def hides_birds(self) -> bool:
        """True where the nodata value is one that a white or a black bird may have too."""
        return self.mask == "nodata" and all(0 <= each <= self.white for each in self.nodata)

    def valid(self, values: NDArray[Any]) -> Mask | None:
        """The mask that lies in the bands `to_read`, if one does."""
        valid = None
        if self.mask == "alpha":
            valid = values[-1] > 0
        elif self.mask == "nodata":
            valid = reduce(
                np.logical_or, map(np.not_equal, values, map(values.dtype.type, self.nodata))
            )
        elif self.mask == "palette":
            valid = self._looked_up(values)[..., 3] > 0
        if values.dtype.kind == "f":
            finite = np.isfinite(values).all(axis=0)
            valid = finite if valid is None else valid & finite
        return valid

    def rgb(self, values: NDArray[Any]) -> Rgb:
        """Band-first RGB from the bands `to_read`. It is a view wherever it can be."""
        if self.palette:
            return np.moveaxis(self._looked_up(values)[..., :3], -1, 0)
        values = values[: len(self.bands)]
        if values.dtype != np.uint8:
            scaled = np.multiply(values.clip(0, self.white), 255 / self.white, dtype=np.float32)
            values = np.rint(np.nan_to_num(scaled, copy=False), out=scaled).astype(np.uint8)
        return values if len(values) == 3 else values.repeat(3, axis=0)

    def _looked_up(self, values: NDArray[Any]) -> Rgb:
        table = np.frombuffer(self.palette or b"", np.uint8).reshape(-1, 4)
        colours: Rgb = table.take(values[0], axis=0, mode="clip")
        return colours


def choose_colours(
    dataset: Any, bands: Sequence[int] | None, nodata: Sequence[float], apart: MaskApart
) -> Colours:
    """The recipe for an open raster. Only an alpha band or deep values make it read pixels."""
    kinds = [kind.name for kind in dataset.colorinterp]
    colours = Colours(tuple(bands or _colour_bands(dataset, kinds)))
    first = colours.bands[0]
    if kinds[first - 1] == "palette":
        entries = dataset.colormap(first)
        palette = bytes(part for index in sorted(entries) for part in entries[index])
        clear = 0 in palette[3::4]
        return Colours((first,), palette=palette, mask="palette" if clear else None)

    alpha_band = kinds.index("alpha") + 1 if "alpha" in kinds else 0
    if apart:
        colours = replace(colours, mask=apart)
    elif alpha_band not in (0, *colours.bands) and _is_mask(dataset, alpha_band):
        colours = replace(colours, mask="alpha", alpha_band=alpha_band)
    elif nodata and all(_can_hold(dataset.dtypes[first - 1], each) for each in nodata):
        by_band = tuple(nodata[(band - 1) % len(nodata)] for band in colours.bands)
        colours = replace(colours, mask="nodata", nodata=by_band)
    bits = int(dataset.tags(first, "IMAGE_STRUCTURE").get("NBITS", 8))
    if dataset.dtypes[first - 1] == "uint16" and 8 < bits < 16:
        return replace(colours, white=2**bits - 1)
    if dataset.dtypes[first - 1] == "uint8":
        greys = np.linspace(0, 255, 2**bits).astype(np.uint8).repeat(4).tobytes()
        return replace(colours, palette=greys) if bits < 8 and len(colours.bands) == 1 else colours
    return replace(colours, white=_white(dataset, colours))


def without_bird_holes(valid: Mask, at_edge: Mask) -> Mask:
    """A nodata mask in which patches small enough to be birds are data again."""
    import cv2

    count, patches, sizes, _ = cv2.connectedComponentsWithStats(
        (~valid).view(np.uint8), connectivity=4
    )
    length = sizes[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(axis=1)
    on_rim = np.isin(np.arange(count), patches[at_edge]) & (length > BIRD_REACH_PX // 4)
    bird = (length <= BIRD_REACH_PX) & (sizes[:, cv2.CC_STAT_AREA] < 80**2) & ~on_rim
    bird[0] = True  # label 0 is the data itself
    restored: Mask = bird[patches]
    return restored


def _colour_bands(dataset: Any, kinds: list[str]) -> list[int]:
    labels = [str(label).strip().lower() for label in dataset.descriptions]
    for names in (labels, kinds):
        if {"red", "green", "blue"} <= set(names):
            return [names.index(colour) + 1 for colour in ("red", "green", "blue")]
    return [1, 2, 3] if len(kinds) - kinds.count("alpha") >= 3 else [1]


def _can_hold(dtype: str, value: float) -> bool:
    if np.dtype(dtype).kind == "f":
        return abs(value) <= float(np.finfo(dtype).max)
    return bool(np.iinfo(dtype).min <= value <= np.iinfo(dtype).max)


def _is_mask(dataset: Any, band: int) -> bool:
    """GDAL calls a fourth band alpha unless told otherwise, so near-infrared often has that name.

    A true alpha band is mostly either clear or at its top value.
    """
    if dataset.driver in ("PNG", "WEBP", "BMP"):
        return True
    for across in (2, 6):
        values = _sample(dataset, [band], across)
        if (shown := values[values > 0]).size > 1000:
            break
    return shown.size == 0 or bool(np.mean(shown >= 0.98 * shown.max()) > 0.5)


def _white(dataset: Any, colours: Colours) -> float:
    """The top of the range that the values use: 1 or the largest of 8, 10, 12, 14 or 16 bits."""
    for across in (8, 24):
        values = _sample(dataset, colours.to_read, across)
        valid = colours.valid(values)
        values = values[: len(colours.bands), slice(None) if valid is None else valid]
        if values.any():
            break
    else:
        return 1.0 if values.dtype.kind == "f" else _WHITES[-1]
    if values.dtype.kind == "f":
        top = float(np.percentile(values, 99.9))
        if top <= 2:  # glints in a reflectance image pass 1
            return 1.0
    else:
        # Twelve-bit files often fill their rim with the largest value of sixteen.
        unfilled = values[values != _WHITES[-1]].max(initial=0)
        top = float(unfilled if 0 < unfilled <= 4095 else values.max())
    # Ten and fourteen bits are rare, so values must fill those ranges: else the scene is just dark.
    rare = (white for white in _RARE_WHITES if 0.85 * white <= top <= white)
    return next(rare, None) or next((white for white in _WHITES if top <= white), top)


def _sample(dataset: Any, bands: list[int], across: int) -> NDArray[Any]:
    """Bands × values, from a lattice of windows. Overviews are not used: they may be elsewhere."""

    def spans(size: int, length: int) -> list[tuple[int, int]]:
        if size <= across * length:
            return [(0, size)]
        starts = ((np.arange(across) + 0.5) * size / across).astype(int) // length * length
        return [(start, min(start + length, size)) for start in starts.tolist()]

    in_rows = dataset.block_shapes[0][1] >= dataset.width
    rows = spans(dataset.height, 32 if in_rows and dataset.height > 2048 else _SAMPLE_PX)
    columns = [(0, dataset.width)] if in_rows else spans(dataset.width, _SAMPLE_PX)
    windows = (dataset.read(bands, window=(row, column)) for row in rows for column in columns)
    return np.hstack([window[:, ::2, ::2].reshape(len(bands), -1) for window in windows])
