"""Pixels for people to look at."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import PIL.Image
import shapely
import simplejpeg

from birdsurvey.geometry import Floats, Window
from birdsurvey.imagery import Place, Reader
from birdsurvey.imagery.io.colours import Rgb
from birdsurvey.results.classes import UNSURE
from birdsurvey.results.record import Record

NO_DATA = (46, 52, 58)
_UNNAMED, _UNSURE = "#ff2bd6", "#ffffff"
_OF_CLASSES = ("#ff8c00", "#3d8bff", "#7dff3c", "#ff3c3c", "#b388ff", "#ffee33", "#00d9a3")


def class_colours(names: Iterable[str | None]) -> dict[str | None, str]:
    """The colour of each class, by its place among these. Under None is that of no name."""
    named = dict.fromkeys(name for name in names if name and name != UNSURE)
    return {None: _UNNAMED, **dict(zip(named, itertools.cycle(_OF_CLASSES))), UNSURE: _UNSURE}


def colours_of(record: Record) -> dict[str | None, str]:
    return class_colours(each.name for each in record.classes)


def read_shown(reader: Reader, window: Window | None = None) -> Rgb:
    """A window of an image, in one plain colour where it has no data."""
    rgb, valid = reader.read(window, as_shot=True)
    return rgb if valid is None else np.where(valid[..., None], rgb, np.array(NO_DATA, np.uint8))


def jpeg(rgb: Rgb, quality: int) -> bytes:
    """From a quality of 85 up, colour keeps the full resolution too."""
    colour = "444" if quality >= 85 else "420"
    return bytes(simplejpeg.encode_jpeg(np.ascontiguousarray(rgb), quality, "RGB", colour))


def between(source: Place, target: Place) -> Floats:
    """A homography from the pixels of one place to those of another."""
    if source.crs == target.crs:
        return np.asarray(np.linalg.inv(target.homography) @ source.homography, float)
    corners = np.array([(0, 0), (2, 0), (0, 2)]) * source.centre
    there = shapely.get_coordinates(target.geometry_from(source, shapely.points(corners)))
    before, after = (np.column_stack([each, np.ones(3)]) for each in (corners, there))
    return np.asarray(np.linalg.solve(before, after).T, float)


def shifted(x: float, y: float) -> Floats:
    return np.array([[1.0, 0, x], [0, 1, y], [0, 0, 1]])


def laid(source: PIL.Image.Image, move: Floats, size: tuple[int, int]) -> PIL.Image.Image:
    """A picture where a homography puts it on a clear one of this size."""
    x, y = np.round(move[:2, 2] / move[2, 2]).astype(int).tolist()
    if np.allclose(move / move[2, 2], shifted(x, y), 0, 1e-9):  # as most are, and far quicker
        picture = PIL.Image.new("RGBA", size)
        picture.paste(source, (x, y))
        return picture
    back = np.linalg.inv(move)
    factors = (back / back[2, 2]).ravel()[:8].tolist()
    return source.convert("RGBA").transform(size, PIL.Image.Transform.PERSPECTIVE, factors)


def joined(pieces: Sequence[Any]) -> Any:
    """One shape, without the hairlines between the pieces that several images have of it."""
    if len(pieces) == 1:
        return pieces[0]
    grown = shapely.buffer(np.array(pieces, object), 1, join_style="mitre")
    return shapely.union_all(grown).buffer(-1, join_style="mitre")
