"""Hot, dead and glinting pixels: telling them from birds, and painting them over.

Clipping is not enough, since a few white specks in a thousand pixels hide birds on water.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from birdsurvey.geometry import Pixels
from birdsurvey.imagery.io.brightness import Stretch

PATCH_REACH_PX = 7
"""How far around a window `without_patches` looks."""
_SPECK = 48
_OFF, FAR = 0.02, 0.25
"""The shares of the range, beyond either end, at which a value is off the scale, and far off."""
_MANY_OFF = 1e-4
_SOFT_EDGE = 12
_CLIPPED_EDGE = 0.3
"""With more of its rim still off the scale, a patch is the top of a slope."""
_MOST_PX_IN_GREY = 12
"""A thermal camera has one band, and its birds may be far warmer than all the ground."""

Samples = Sequence[tuple[NDArray[Any], Any]]
"""Band-first values, each with the mask of those that hold data."""


def smoothed(values: NDArray[Any]) -> NDArray[Any]:
    """Band-first values without their single hot, dead or glinting pixels."""
    import cv2

    if values.dtype not in (np.uint8, np.uint16, np.int16):
        values = np.nan_to_num(values).clip(-1e38, 1e38) if values.dtype.kind == "f" else values
        values = values.astype(np.float32)
    return np.stack([cv2.medianBlur(np.ascontiguousarray(band), 3) for band in values])


def speck_share(values: NDArray[Any], stretch: Stretch) -> float:
    """The share of band-first pixels that are off the scale, and unlike all their neighbours."""
    import cv2

    ring: Pixels = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)
    bands = stretch.applied(values)
    bright = np.stack([_are_glint(at, ring) for at in bands])
    dark = np.stack([(at == 0) & (cv2.erode(at, ring) > _SPECK) for at in bands])
    if values.dtype == np.uint8:  # A picture's own colours lie a little beyond its ends.
        return float(np.mean(bright.all(0) | dark.all(0)))
    beyond = (bright & (values > stretch.white)) | (dark & (values < stretch.black))
    return float(np.mean(bright.all(0) | dark.all(0) | beyond.any(0)))


def _are_glint(band: Pixels, ring: Pixels) -> NDArray[np.bool_]:
    """White spots of up to four pixels, without the soft edge that the smallest bird has."""
    import cv2

    white = band == 255
    few = cv2.boxFilter(white.view(np.uint8), -1, (5, 5), normalize=False) <= 4
    return np.asarray(white & few & (cv2.dilate(band * ~white, ring) < 255 - _SPECK))


def without_specks(rgb: Pixels) -> Pixels:
    """Each single pixel of pure black or white takes its neighbours' value."""
    import cv2

    rgb = np.ascontiguousarray(rgb)
    usual = cv2.medianBlur(rgb, 3)
    specks = ((rgb == 0) | (rgb == 255)) & (cv2.absdiff(rgb, usual) > _SPECK // 3)
    return np.asarray(np.where(specks, usual, rgb), np.uint8)


def has_patches(samples: Samples, stretch: Stretch) -> bool:
    """Whether many pixels lie off the scale, behind edges that are too sharp for a bird's."""
    # The foot of a very bright bird's slope is flat too, so its edge is judged higher up as well.
    far = _are_sharp(samples, stretch, FAR)
    return bool(_are_sharp(samples, stretch, _OFF)) if far is None else far


def _are_sharp(samples: Samples, stretch: Stretch, margin: float) -> bool | None:
    """None where few pixels lie beyond the margin."""
    import cv2

    pixels, patches, seen, bright = 0, 0, 0, 0
    rings: list[list[Pixels]] = [[], []]
    for values, valid in samples:
        seen += int(valid.sum())
        if (grown := (is_beyond(values, stretch, margin).any(0) & valid).view(np.uint8)).any():
            pixels += int(grown.sum())
            bright += int((values[0][grown > 0] > stretch.white).sum())
            patches += cv2.connectedComponents(grown)[0] - 1
            for ring in rings:
                inner, grown = grown, cv2.dilate(grown, np.ones((3, 3), np.uint8))
                ring.append(stretch.applied(values[:, (grown > inner) & valid]).ravel())
    if pixels <= _MANY_OFF * seen:
        return None
    if len(values) == 1 and bright > _MOST_PX_IN_GREY * patches:
        return False
    first, second = map(np.concatenate, rings)
    if not len(second) or np.isin(first, (0, 255)).mean() > _CLIPPED_EDGE:
        return False
    return bool(abs(first.mean() - second.mean()) < _SOFT_EDGE)


def with_patches_marked(values: NDArray[Any], stretch: Stretch) -> Pixels:
    """Stretched so that only values off the scale are 0."""
    off = is_beyond(values, stretch, _OFF)
    return np.where(off, np.uint8(0), stretch.applied(values).clip(1, None))


def without_patches(rgb: Pixels, valid: Any, usual: int) -> Pixels:
    """Each 0 takes the mean of the nearest pixels that have data, or else the usual value."""
    import cv2

    rgb = np.array(rgb, order="C")
    lacking = rgb == 0 if valid is None else (rgb == 0) & valid[..., None]
    known = rgb if valid is None else rgb * valid[..., None]
    layers = known.copy(), (known > 0).view(np.uint8)
    for reach in (1, 3, PATCH_REACH_PX):
        if lacking.any():
            side = (2 * reach + 1,) * 2
            sums, counts = (cv2.boxFilter(at, cv2.CV_16U, side, normalize=False) for at in layers)
            now = lacking & (counts > 0)
            rgb[now] = np.rint(sums[now] / counts[now])
            lacking &= ~now
    rgb[lacking] = usual
    return rgb


def is_beyond(values: NDArray[Any], stretch: Stretch, share: float) -> NDArray[np.bool_]:
    margin = share * (stretch.white - stretch.black)
    return np.asarray((values > stretch.white + margin) | (values < stretch.black - margin))
