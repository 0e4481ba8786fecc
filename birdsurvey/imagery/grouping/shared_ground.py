"""Whether two georeferenced images show their shared ground at one moment."""

import math
from contextlib import suppress

import numpy as np
import shapely

from birdsurvey.errors import ImageError
from birdsurvey.geometry import Window
from birdsurvey.imagery.grouping.exposure import stretched_alike
from birdsurvey.imagery.grouping.likeness import same_moment
from birdsurvey.imagery.grouping.ownership import grid_of
from birdsurvey.imagery.image import Image, windows_over
from birdsurvey.imagery.io.colours import Mask, Rgb
from birdsurvey.imagery.io.identity import image_id
from birdsurvey.imagery.io.reader import Reader
from birdsurvey.imagery.place import Geometry

_WINDOW_PX = 512
_MAX_WINDOWS = 400
_MAX_SCALE = 16
_MOST_LOSS = 80
"""Of 255. Saving a picture again changes no pixel by more, and a bird that came or went does."""


def same_pixels(task: tuple[Image, Image, int]) -> bool | None:
    """Whether two images show their shared ground alike, in up to so many windows of it."""
    *pair, enough = task
    fine, coarse = sorted(stretched_alike(pair), key=lambda image: image.gsd_m or 0)
    shared = grid_of(coarse).geometry_from(grid_of(fine), fine.frame) & coarse.frame
    scale = (coarse.gsd_m or 1) / (fine.gsd_m or 1)
    if scale > _MAX_SCALE:
        return False
    side = max(round(_WINDOW_PX / scale), math.ceil(math.sqrt(shared.area) / 1000))
    windows = windows_over(coarse, shared, side)
    chosen = np.random.default_rng(0).permutation(len(windows))[:_MAX_WINDOWS]
    compared = 0
    try:
        with Reader(coarse) as first, Reader(fine) as second:
            # Each batch is read from the top down, which is all that some formats can do.
            for batch in np.split(chosen, range(enough, len(chosen), enough)):
                for index in np.sort(batch):
                    verdict = _alike(first, second, windows[index])
                    if verdict is False:
                        return False
                    compared += verdict is True
                if compared >= enough / 2:
                    break
    except ImageError:
        return False  # it will fail alone, and must not take a sound image's ground with it
    return True if compared else None


def repeats(pair: tuple[Image, Image]) -> bool:
    """Whether two images are alike all over. Against their dates, a sample is not enough."""
    first, second = stretched_alike(pair)
    if (first.width, first.height, first.grid) != (second.width, second.height, second.grid):
        return bool(same_pixels((first, second, 2 * _MAX_WINDOWS)))
    with suppress(ImageError):
        if image_id(first) == image_id(second):
            return True
        if same_pixels((first, second, 64)):
            with Reader(first) as ours, Reader(second) as theirs:
                windows = Window(0, 0, first.width, first.height).cut(2048, 2048)
                return all(_as_good_as_equal(ours.read(at), theirs.read(at)) for at in windows)
    return False


def _as_good_as_equal(ours: tuple[Rgb, Mask | None], theirs: tuple[Rgb, Mask | None]) -> bool:
    change = np.abs(ours[0].astype(np.int16) - theirs[0])
    for valid in (ours[1], theirs[1]):
        change = change if valid is None else change * valid[..., None]
    return bool(change.max() <= _MOST_LOSS)


def _alike(first: Reader, second: Reader, window: Window) -> bool | None:
    """Whether a window is the same in both but for resampling, compression and exposure."""
    import cv2

    corners = np.array(
        [[0, 0], [window.width, 0], [0, window.height], [window.width, window.height]]
    )
    points: Geometry = shapely.multipoints(corners + np.array([window.x, window.y]))
    there = grid_of(second.image).geometry_from(grid_of(first.image), points)
    left, top, right, bottom = (round(edge) for edge in there.bounds)
    other = Window(left, top, right - left, bottom - top).grown(
        2, second.image.width, second.image.height
    )
    if min(other.width, other.height) <= 0:
        return None
    moved = shapely.get_coordinates(there) - (other.x, other.y)
    matrix = np.linalg.lstsq(np.insert(corners - 0.5, 2, 1, axis=1), moved - 0.5)[0].T
    scale = math.sqrt(abs(np.linalg.det(matrix[:, :2])))

    def layers(reader: Reader, window: Window, blur_px: float) -> Geometry:
        rgb, valid = reader.read(window)
        shown = np.ones(rgb.shape[:2], bool) if valid is None else valid
        stack = np.dstack([rgb.mean(axis=2), shown]).astype(np.float32)
        return cv2.GaussianBlur(stack, (0, 0), blur_px, borderType=cv2.BORDER_CONSTANT)

    here = layers(first, window, 1.5)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    size = (window.width, window.height)
    warped = cv2.warpAffine(layers(second, other, 1.5 * scale), matrix, size, flags=flags)
    both = (here[..., 1] > 0.995) & (warped[..., 1] > 0.995)
    if both.sum() < 256:
        return None
    return same_moment(here[..., 0], warped[..., 0], both)
