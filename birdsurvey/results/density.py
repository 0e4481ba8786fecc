"""An image's density raster: a Cloud Optimized GeoTIFF that sums to the image's count."""

import math
import warnings

import numpy as np
import rasterio
from numpy.typing import NDArray

from birdsurvey import storage
from birdsurvey.geometry import Floats
from birdsurvey.imagery import Image
from birdsurvey.results.ground import Ground

FOLDER = "density"
DENSITY_PX = 16
"""Side of one pixel of a raster, in those of its image, unless that would make too many."""
MOST_PIXELS = 8 << 20

warnings.filterwarnings("ignore", category=rasterio.errors.NotGeoreferencedWarning)


def density_name(image: str) -> str:
    return f"{FOLDER}/{image}.tif"


def binned(xy: Floats, width: int, height: int) -> tuple[NDArray[np.float32], int]:
    """The birds in each square of a grid, and the side of a square in the image's pixels."""
    step = DENSITY_PX
    while math.ceil(width / step) * math.ceil(height / step) > MOST_PIXELS:
        step *= 2
    raster = np.zeros((math.ceil(height / step), math.ceil(width / step)), np.float32)
    squares = (xy[:, ::-1] // step).astype(np.int64).clip(0, np.subtract(raster.shape, 1))
    np.add.at(raster, tuple(squares.T), 1)
    return raster, step


def write_density(result: str, image: Image | Ground, xy: Floats) -> None:
    raster, step = binned(xy, image.width, image.height)
    place = image.place if image.place and image.place.affine else None
    a, b, c, d, e, f = (place.affine if place else rasterio.Affine.identity())[:6]
    profile = {
        "width": raster.shape[1],
        "height": raster.shape[0],
        "count": 1,
        # Most of the time of a photo's raster would go in compressing the padding of one block.
        "blocksize": next(side for side in (128, 256, 512) if side >= min(max(raster.shape), 512)),
        "dtype": "float32",
        "crs": place.crs if place else None,
        "transform": rasterio.Affine(a * step, b * step, c, d * step, e * step, f),
    }
    # Built in memory, since GDAL only logs a write that a full disk cuts short.
    with rasterio.MemoryFile() as file:
        with file.open("COG", compress="deflate", level=1, resampling="average", **profile) as cog:
            cog.write(raster, 1)
            cog.set_band_description(1, "birds per pixel")
        data = file.read()
    storage.write(storage.join(result, density_name(image.name)), data)
