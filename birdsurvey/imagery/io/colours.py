"""From a raster's bands, of any number and depth, to 8-bit RGB and a mask."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from birdsurvey.imagery.io.bands import colour_bands
from birdsurvey.imagery.io.brightness import UNCHANGED, Levels, Stretch
from birdsurvey.imagery.io.specks import with_patches_marked

Rgb: TypeAlias = NDArray[np.uint8]
Mask: TypeAlias = NDArray[np.bool_]
MaskApart: TypeAlias = Literal["internal", "sidecar"] | None
"""Where a mask is kept that is not among the bands."""

BIRD_REACH_PX = 128
"""No bird is longer than this, so a longer patch of the nodata colour is not a bird."""


@dataclass(frozen=True, slots=True)
class Colours:
    """One recipe for a whole image, so that no two of its tiles are stretched differently."""

    bands: tuple[int, ...]
    """Counted from 1: red, green and blue, or one band of grey or of palette indices."""
    dtype: str = "uint8"
    stretch: Stretch = UNCHANGED
    speckled: bool = False
    """True where single pixels that are off the scale are many enough to need mending."""
    patched: bool = False
    """True where whole patches are, as glint leaves. `rgb` then has 0 for those alone."""
    palette: bytes | None = None
    """Red, green, blue and alpha for each index."""
    mask: Literal["alpha", "internal", "sidecar", "nodata", "palette"] | None = None
    alpha_band: int = 0
    nodata: tuple[float, ...] = ()
    """For each of `bands`, its value where there is no data."""
    fills: tuple[float, ...] = ()
    """Values that mean no data where all the bands have them, though the file does not say so."""
    levels: Levels | None = field(default=None, repr=False, compare=False)
    """What its own pixels say of the stretch. None if no pixel with data was found."""

    @property
    def eight_bit(self) -> bool:
        return self.dtype == "uint8"

    @property
    def to_read(self) -> list[int]:
        return [*self.bands, self.alpha_band] if self.mask == "alpha" else list(self.bands)

    @property
    def may_mask(self) -> bool:
        """Reflectances may be NaN, whether or not the file says so."""
        return bool(self.mask or self.fills) or self.dtype.startswith("float")

    @property
    def hides_birds(self) -> bool:
        """True where the nodata value is one that a white or a black bird may have too."""
        in_range = all(0 <= each <= max(self.stretch.white, 255) for each in self.nodata)
        return in_range if self.mask == "nodata" else bool(self.fills)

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
        for fill in self.fills:
            other = (values[: len(self.bands)] != values.dtype.type(fill)).any(axis=0)
            valid = other if valid is None else valid & other
        if values.dtype.kind == "f":
            finite = np.isfinite(values).all(axis=0)
            valid = finite if valid is None else valid & finite
        return valid

    def rgb(self, values: NDArray[Any]) -> Rgb:
        """Band-first RGB from the bands `to_read`. Eight bits are not stretched, but viewed."""
        if self.palette:
            return np.moveaxis(self._looked_up(values)[..., :3], -1, 0)
        values = values[: len(self.bands)]
        if self.patched:
            values = with_patches_marked(values, self.stretch)
        elif not self.eight_bit:
            values = self.stretch.applied(values)
        return values if len(values) == 3 else values.repeat(3, axis=0)

    def _looked_up(self, values: NDArray[Any]) -> Rgb:
        table = np.frombuffer(self.palette or b"", np.uint8).reshape(-1, 4)
        colours: Rgb = table.take(values[0], axis=0, mode="clip")
        return colours


def choose_colours(
    dataset: Any, bands: Sequence[int] | None, nodata: Sequence[float], apart: MaskApart
) -> Colours:
    """The recipe for an open raster, less its stretch. Only an alpha band makes it read pixels."""
    kinds = [kind.name for kind in dataset.colorinterp]
    chosen = tuple(bands or colour_bands(dataset))
    first = chosen[0]
    colours = Colours(chosen, dataset.dtypes[first - 1])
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
    if colours.eight_bit and bits < 8 and len(colours.bands) == 1:
        greys = np.linspace(0, 255, 2**bits).astype(np.uint8).repeat(4).tobytes()
        return replace(colours, palette=greys)
    return colours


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
        values = np.hstack([at.ravel() for at in sample(dataset, [band], across, 256, inner=True)])
        if (shown := values[values > 0]).size > 1000:
            break
    return shown.size == 0 or bool(np.mean(shown >= 0.98 * shown.max()) > 0.5)


def lattice(size: int, length: int, across: int, inner: bool = False) -> list[tuple[int, int]]:
    """The starts and ends of up to `across` patches along one side of an image."""
    places = (np.arange(across) + 0.5) / across if inner else np.linspace(0, 1, across)
    starts = set((places * (size - 1)).astype(int) // length * length)
    # The last span is as long as the others, so that no patch is a sliver.
    return [(max(min(at, size - length), 0), min(at + length, size)) for at in sorted(starts)]


def sample(
    dataset: Any,
    bands: list[int],
    across: int,
    side_px: int,
    inner: bool = False,
    only_top: bool = False,
) -> list[NDArray[Any]]:
    """Band-first patches on a lattice, which reaches the corners unless it is `inner`.

    Band 0 is the file's internal mask. Overviews are not used: they may be elsewhere.
    """

    from birdsurvey.imagery.io.rasters import read_mask_band

    def read(*window: tuple[int, int]) -> NDArray[Any]:
        values: NDArray[Any] = dataset.read([band for band in bands if band], window=window)
        if 0 not in bands:
            return values
        return np.vstack([values, [read_mask_band(dataset, window) > 0]])

    in_rows = dataset.block_shapes[0][1] >= dataset.width
    rows = lattice(
        dataset.height, 64 if in_rows and dataset.height > 4096 else side_px, across, inner
    )
    columns = lattice(dataset.width, side_px, across, inner)
    patches = []
    for row in rows[:1] if only_top else rows:
        if in_rows:
            strip = read(row, (0, dataset.width))
            patches += [strip[..., left:right].copy() for left, right in columns]
        else:
            patches += [read(row, column) for column in columns]
    return patches
