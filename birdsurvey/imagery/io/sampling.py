"""What a sample of a raster's pixels shows: its levels, its specks, and ground that is blank."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from birdsurvey.geometry import Pixels
from birdsurvey.imagery.io.brightness import UNCHANGED, Levels, Stretch
from birdsurvey.imagery.io.colours import Colours, Mask, lattice, sample
from birdsurvey.imagery.io.specks import FAR, Samples, has_patches, is_beyond, smoothed, speck_share

_MANY_SPECKS = 2e-4
_SOLID_PX = 16
_LEAST_RIM = 0.012
_LEAST_PIXELS = 128**2
_ACROSS, _PATCH_PX = 8, 256
"""The patches of a sample: how many each way, and their side."""

Patches = list[NDArray[Any]]


def measured(dataset: Any, colours: Colours, sequential: bool) -> Colours:
    """The recipe with its stretch. Many 8-bit images show at a glance that they need none."""
    if colours.palette:
        return colours
    if colours.mask == "internal":  # which is then sampled as if it were an alpha band
        found = measured(dataset, replace(colours, mask="alpha", alpha_band=0), sequential)
        return replace(found, mask="internal")
    if colours.eight_bit:
        across = 4 if dataset.compression else 8
        glance = sample(dataset, colours.to_read, across, 64, only_top=sequential)
        found = _judged(dataset, colours, glance)
        if found.levels and found.stretch == UNCHANGED:
            return found
    for across in (_ACROSS if dataset.width * dataset.height < 5e7 else 12, 24):
        found = _judged(dataset, colours, sample(dataset, colours.to_read, across, _PATCH_PX))
        if found.levels:
            break
    return found


def photo_stretch(rgb: Pixels, valid: Mask | None = None) -> Stretch:
    """The stretch of an 8-bit photo that is in memory: the one that a raster of it would get."""
    if rgb.shape[0] * rgb.shape[1] < _LEAST_PIXELS:
        return UNCHANGED
    rows, columns = (lattice(size, _PATCH_PX, _ACROSS) for size in rgb.shape[:2])
    valid = np.broadcast_to(True, rgb.shape[:2]) if valid is None else _eroded(valid)
    parts = [(slice(*y), slice(*x)) for y in rows for x in columns]
    levels = _levels([(rgb[at].transpose(2, 0, 1), valid[at]) for at in parts], 1)
    return levels.stretch(eight_bit=True) if levels else UNCHANGED


def _judged(dataset: Any, colours: Colours, patches: Patches) -> Colours:
    count = len(colours.bands)
    colours = _with_fills(colours, patches)
    shown = [(at[:count], valid) for at in patches if (valid := _inner(colours, at)).any()]
    if not shown:
        return colours
    share = sum(valid.sum() for _, valid in shown) / sum(at[0].size for at in patches)
    if (levels := _levels(shown, float(share * dataset.width * dataset.height))) is None:
        return colours
    stretch = levels.stretch(colours.eight_bit)
    if colours.eight_bit and dataset.width * dataset.height < _LEAST_PIXELS:
        return replace(colours, levels=levels)
    some = shown[:: len(shown) // 16 + 1]
    specks = np.mean([speck_share(at, stretch) for at, _ in some])
    speckled, patched = (
        bool(specks > _MANY_SPECKS),
        not colours.eight_bit and has_patches(shown, stretch),
    )
    colours = replace(colours, stretch=stretch, levels=levels, speckled=speckled, patched=patched)
    return replace(colours, patched=True) if _may_have_specks_like_its_rim(colours) else colours


def _levels(shown: Samples, pixels: float) -> Levels | None:
    def some(values: NDArray[Any], valid: Mask) -> NDArray[Any]:
        flat = values[:, ::2, ::2].reshape(len(values), -1)
        return flat if valid.all() else flat.compress(valid[::2, ::2].ravel(), 1)

    raw = np.hstack([some(at, valid) for at, valid in shown])
    values = np.hstack([some(smoothed(at), valid) for at, valid in shown])
    if not values.size:
        return None
    # Smoothing dulls small birds too, so it stands only where it made a large difference.
    low, high = Levels.of(values[:, :: values.size // 200_000 + 1], 1).span
    with np.errstate(over="ignore"):
        values = np.where(np.abs(raw.astype(np.float32) - values) < (high - low) / 4, raw, values)
    return Levels.of(values, pixels)


def _may_have_specks_like_its_rim(colours: Colours) -> bool:
    """Small holes in a mask are given back as birds, but no bird lies far off the scale."""
    blanks = np.array([*colours.nodata, *colours.fills])
    in_colour = len(colours.bands) == 3 and not colours.eight_bit
    return bool(in_colour and colours.hides_birds and is_beyond(blanks, colours.stretch, FAR).any())


def _inner(colours: Colours, patch: NDArray[Any]) -> Mask:
    """The pixels with data, less those at its edge, which a warp blends with the rim."""
    return _eroded(_valid(colours, patch))


def _eroded(valid: Mask) -> Mask:
    import cv2

    return np.asarray(cv2.erode(valid.view(np.uint8), np.ones((3, 3), np.uint8)), np.bool_)


def _with_fills(colours: Colours, patches: Patches) -> Colours:
    """Adds the values that fill a rim which the file does not declare, or a lost part of it."""
    count = len(colours.bands)
    solid = {value for at in patches for value in _solid_values(at[:count], colours.valid(at))}
    # A rim lies at one end of the values. Flat ground in between is only flat.
    ends = {min(solid), max(solid)} if solid else set()
    thin = set() if colours.eight_bit else _common_ends(colours, patches) - ends
    for value in sorted(ends | thin, key=abs, reverse=True):
        if colours.eight_bit and value not in (0, 255):
            continue
        trial = replace(colours, fills=(*colours.fills, value))
        rest = [(at[:count], _inner(trial, at)) for at in patches]
        rest = [(at, valid) for at, valid in rest if valid.any()]
        if not rest:
            is_fill = value <= 0 or (value in (255, 65535) and not colours.mask) or value > 1e30
        elif value == 0 and value not in thin:
            # Birds on a black ground, as a thermal camera shows them, leave no patch filled.
            is_fill = max(valid.mean() for _, valid in rest) > 0.6 and (
                len(rest) < len(patches) or not colours.eight_bit
            )
        elif colours.eight_bit:
            is_fill = False  # It may be snow.
        else:
            others = np.hstack([at[:, valid][:, ::7] for at, valid in rest])
            low, high = Levels.of(others, 1).span
            is_fill = max(value - high, low - value) > (high - low) / 2
        colours = trial if is_fill else colours
    return colours


def _common_ends(colours: Colours, patches: Patches) -> set[float]:
    """The least and the greatest value, if too many pixels have it to pass for outliers."""
    count = len(colours.bands)
    values = np.hstack([at[:count, ::3, ::3][:, _valid(colours, at)[::3, ::3]] for at in patches])
    ends = (values.min(), values.max()) if values.size else ()
    return {float(end) for end in ends if (values == end).all(0).mean() > _LEAST_RIM}


def _valid(colours: Colours, patch: NDArray[Any]) -> Mask:
    valid = colours.valid(patch)
    return np.ones(patch.shape[1:], bool) if valid is None else valid


def _solid_values(patch: NDArray[Any], valid: Mask | None) -> list[float]:
    """The values that fill whole squares of a patch, in every band."""
    rows, columns = (side // _SOLID_PX for side in patch.shape[1:])
    cut = np.s_[: rows * _SOLID_PX, : columns * _SOLID_PX]
    squares = patch[:, *cut].reshape(len(patch), rows, _SOLID_PX, columns, _SOLID_PX)
    corners = squares[0, :, 0, :, 0]
    solid = (squares[:, :, ::3, :, ::3] == corners[:, None, :, None]).all((0, 2, 4))
    if valid is not None:
        solid &= valid[cut][::_SOLID_PX, ::_SOLID_PX]
    return [float(value) for value in np.unique(corners[solid])]


def lost_band(dataset: Any, bands: tuple[int, ...]) -> bool:
    """Whether the end of the last band is all zeros where the first shows a picture."""
    if len(bands) < 3 or dataset.compression:
        return False
    window = (
        (max(dataset.height - 16, 0), dataset.height),
        (max(dataset.width - 256, 0), dataset.width),
    )
    first, last = dataset.read([min(bands), max(bands)], window=window)
    return bool(not last.any() and first.all() and first.min() < first.max())


def ends_in_zeros(dataset: Any) -> bool:
    """Whether the last tenth is all zeros. Under an alpha band, those pass for a rim."""
    if dataset.driver != "GTiff" or dataset.compression:
        return False
    rows = (dataset.height * 9 // 10, dataset.height - 1)
    columns = np.linspace(0, dataset.width - 1, 8).astype(int).tolist()
    windows = (((y, y + 1), (x, x + 1)) for y in rows for x in columns)
    return not any(dataset.read(window=window).any() for window in windows)
