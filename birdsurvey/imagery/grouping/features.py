"""Finding the same ground in two photos."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from birdsurvey.errors import ImageError
from birdsurvey.geometry import Floats
from birdsurvey.imagery.image import Image
from birdsurvey.imagery.io.reader import thumbnail
from birdsurvey.imagery.place import project

THUMBNAIL_PX = 640
MAX_PHOTO_PIXELS = 200_000_000
"""A larger picture is a mosaic, and is not matched."""

_FEATURES = 1200
_SQUARE_PX = 48
_MIN_MATCHES = 14
_TOLERANCE_PX = 2.5


@dataclass(frozen=True)
class Features:
    points: NDArray[np.float32]
    """In the pixels of the full photo."""
    descriptors: NDArray[np.uint8]
    size: tuple[int, int]
    """The photo's width and height."""


@dataclass(frozen=True)
class Match:
    """Points that two photos share, and that lie on one plane."""

    first: Floats
    second: Floats
    homography: Floats
    """From the first photo's pixels to the second's."""
    shift: float
    """How far the points moved, as a share of the photo's longer side."""


def grey_thumbnail(image: Image) -> NDArray[np.uint8]:
    import cv2

    return np.asarray(cv2.cvtColor(thumbnail(image, THUMBNAIL_PX), cv2.COLOR_RGB2GRAY), np.uint8)


def photo_features(image: Image) -> Features | str:
    """A photo's features, or why it cannot be read."""
    try:
        return find_features(grey_thumbnail(image), (image.width, image.height))
    except ImageError as error:
        return str(error)


def find_features(grey: NDArray[np.uint8], size: tuple[int, int]) -> Features:
    """ORB features, spread evenly. The strongest alone would all be in trees, off the ground."""
    import cv2

    orb = cv2.ORB.create(8 * _FEATURES, nlevels=4, edgeThreshold=19, fastThreshold=4)
    found = orb.detect(grey) if min(grey.shape) > 64 else ()
    if not found:
        return Features(np.empty((0, 2), np.float32), np.empty((0, 32), np.uint8), size)
    square = np.asarray(cv2.KeyPoint.convert(found)) // _SQUARE_PX @ (1000, 1)
    order = np.lexsort(([-point.response for point in found], square))
    rank = np.arange(len(order)) - np.searchsorted(square[order], square[order])
    chosen = order[np.argsort(rank, kind="stable")[:_FEATURES]]
    kept, descriptors = orb.compute(grey, [found[index] for index in chosen])
    points = (np.asarray(cv2.KeyPoint.convert(kept)) + 0.5) * np.divide(size, grey.shape[::-1])
    return Features(points.astype(np.float32), np.asarray(descriptors, np.uint8), size)


def match(first: Features, second: Features) -> Match | None:
    """The ground that two photos share, if they plainly do."""
    import cv2

    if min(len(first.points), len(second.points)) < _MIN_MATCHES:
        return None
    distances, nearest = cv2.batchDistance(
        first.descriptors, second.descriptors, cv2.CV_32S, normType=cv2.NORM_HAMMING, K=2
    )
    clear = np.flatnonzero(distances[:, 0] < 0.85 * distances[:, 1])
    clear = clear[np.argsort(distances[clear, 0], kind="stable")]
    clear = clear[np.unique(nearest[clear, 0], return_index=True)[1]]  # one partner each
    if len(clear) < _MIN_MATCHES:
        return None
    here, there = first.points[clear].astype(float), second.points[nearest[clear, 0]].astype(float)
    tolerance = _TOLERANCE_PX * max(max(second.size) / THUMBNAIL_PX, 1)
    homography, agree = cv2.findHomography(here, there, cv2.USAC_MAGSAC, tolerance)
    if homography is None or agree.sum() < _MIN_MATCHES:
        return None
    here, there = here[agree.ravel() > 0], there[agree.ravel() > 0]
    if not _plausible(np.asarray(homography, float), here, first, second):
        return None
    shift = float(np.median(np.linalg.norm(here - there, axis=1))) / max(first.size)
    return Match(here, there, np.asarray(homography, float), shift)


def _plausible(homography: Floats, points: Floats, first: Features, second: Features) -> bool:
    """Chance matches mirror or squash the picture. A camera's printed banner lies along a line."""
    thickness = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)[1]
    if thickness / np.sqrt(len(points)) < 0.015 * max(first.size):
        return False
    moved = project(homography, points.mean(axis=0) + np.array([[0, 0], [1, 0], [0, 1]]))
    local = (moved[1:] - moved[0]) * max(first.size) / max(second.size)
    most, least = np.linalg.svd(local, compute_uv=False)
    return bool(np.linalg.det(local) > 0 and least > 0.4 and most < min(2.5, 1.5 * least))
