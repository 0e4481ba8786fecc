"""Refusing, from the header alone, images that are too large or cannot be whole."""

import math
import re
from typing import Any

import numpy as np

from birdsurvey.errors import ImageError
from birdsurvey.imagery.io.files import ImageFile, damaged

MAX_PIXELS = 4 * 10**12
MAX_SIDE_PX = 20_000_000
MAX_ROW_PX = 400_000
"""The widest image that may be stored in rows, since whole rows are held in memory."""
MAX_BLOCK_BYTES = 1 << 30
"""The most that may have to be decoded at once."""
MAX_WHOLE_PIXELS = 250_000_000
"""A larger JPEG is decoded row by row."""

# A blank JPEG takes a bit for 8 × 8 pixels, and deflate shrinks a PNG's bits 1,032 times at most.
_PIXELS_PER_BYTE = {"JPEG": 1024, "PNG": 8 * 1032}
_RETILE = "Store it in tiles: gdal_translate -of COG IN OUT.tif"


def too_large(file: ImageFile, claim: str) -> ImageError:
    return ImageError(
        f"{file.name}: its header claims {claim}, and the limit is {MAX_PIXELS:,} pixels in all "
        f"and {MAX_SIDE_PX:,} on a side. If the file is sound, cut it into parts."
    )


def check_size(file: ImageFile, driver: str, width: int, height: int) -> None:
    claim = f"{width:,} × {height:,} pixels"
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE_PX:
        raise too_large(file, claim)
    if width * height > _PIXELS_PER_BYTE.get(driver, math.inf) * file.size:
        raise ImageError(
            f"{file.name}: its header claims {claim}, past the limit of what a {driver} of "
            f"{file.size:,} bytes can hold. Copy it again, or export it again."
        )


def check_whole(file: ImageFile, kind: str, width: int, height: int) -> None:
    if width * height > MAX_WHOLE_PIXELS:
        raise ImageError(
            f"{file.name}: it has {width:,} × {height:,} pixels, and the limit for a {kind} "
            f"is {MAX_WHOLE_PIXELS:,}. {_RETILE}"
        )


def check_pages(file: ImageFile, pages: int) -> None:
    if pages > 1:
        raise ImageError(
            f"{file.name}: it holds {pages:,} pictures, which may be frames, bands or places. "
            "Save each as a file of its own."
        )


def check_raster(file: ImageFile, dataset: Any) -> None:
    width, height = dataset.width, dataset.height
    check_size(file, dataset.driver, width, height)
    if not dataset.count or "complex" in dataset.dtypes[0]:
        raise ImageError(f"{file.name}: it holds no picture. Export it as an RGB GeoTIFF.")
    claim = f"{file.name}: its header claims {width:,} × {height:,} pixels"
    block_height, block_width = dataset.block_shapes[0]
    if block_width > MAX_ROW_PX:
        raise ImageError(f"{claim} in rows, and the limit for a row is {MAX_ROW_PX:,}. {_RETILE}")
    depth = dataset.count * np.dtype(dataset.dtypes[0]).itemsize
    at_once = max(block_width * block_height * depth, tiff_block(dataset, 0, 0)[1])
    if at_once > MAX_BLOCK_BYTES:
        raise ImageError(
            f"{claim}, of which {at_once:,} bytes must be decoded at once, and the limit is "
            f"{MAX_BLOCK_BYTES:,}. {_RETILE}"
        )
    if dataset.driver == "GTiff":
        check_pages(file, _tiff_pages(dataset))
        # Better to find a short mosaic now than after hours of counting its top.
        across, down = math.ceil(width / block_width), math.ceil(height / block_height)
        index_bytes = 0 if block_height == 1 else 4 * across * down
        if max(index_bytes, sum(tiff_block(dataset, across - 1, down - 1))) > file.size:
            raise damaged(file, "it ends before its last pixels")


def _tiff_pages(dataset: Any) -> int:
    """A smaller page of the first one's shape is a preview, and so is a tiny one."""
    sizes = re.findall(r"\((\d+)P x (\d+)L", " ".join(dataset.tags(ns="SUBDATASETS").values()))
    pages = 1
    for width, height in (map(int, size) for size in sizes[1:]):
        same_shape = abs(width / height * dataset.height / dataset.width - 1) < 0.02
        pages += width >= dataset.width or not (same_shape or max(width, height) <= 256)
    return pages


def tiff_block(dataset: Any, column: int, row: int) -> tuple[int, int]:
    """The offset and the length in its file of a strip or a tile, or zeros where it has none."""
    offset, length = (
        int(dataset.get_tag_item(f"BLOCK_{fact}_{column}_{row}", "TIFF", bidx=1) or 0)
        for fact in ("OFFSET", "SIZE")
    )
    return offset, length
