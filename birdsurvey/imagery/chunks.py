"""Windows of a raster, put together from decoded chunks that all threads share.

Neighbouring windows overlap by their margins, and a strip spans every window in its row. GDAL's
own cache belongs to one handle, so with it each thread would decode those pixels again.
"""

import itertools
import math
import threading
from collections import OrderedDict
from concurrent.futures import Future
from typing import Any, TypeAlias

import numpy as np

from birdsurvey.counting.scene import Window
from birdsurvey.imagery.colours import Mask, Rgb
from birdsurvey.imagery.files import ImageFile
from birdsurvey.imagery.image import Encoding
from birdsurvey.imagery.rasters import Raster

_Key: TypeAlias = tuple[int, int]
_Chunk: TypeAlias = tuple[Rgb, Mask | None]

_CHUNK_PX = 512
_CHUNK_ROWS = 128
_CACHE_PIXELS = 48_000_000
_CACHE_ROWS = 2560
"""An image in rows keeps this many, which is the tallest usual tile with its margins."""
_MAX_CACHE_PIXELS = 600_000_000


class Chunks:
    """The stored pixels of one raster."""

    def __init__(self, file: ImageFile, encoding: Encoding, width: int, height: int) -> None:
        self._encoding, self._width, self._height = encoding, width, height
        self._raster = Raster(file, encoding.driver)
        self._masks = self._raster
        if encoding.colours.mask == "sidecar":
            self._masks = Raster(file, "GTiff", file.sidecars["mask"].path)
        # One handle that took turns between the planes of a file would start each again and again.
        self._planes = [Raster(file, encoding.driver) for _ in encoding.colours.to_read]

        block_width, block_height = encoding.block
        in_rows = block_width >= width
        least = (1, _CHUNK_ROWS) if in_rows else (_CHUNK_PX, _CHUNK_PX)
        self._chunk_width = math.ceil(least[0] / block_width) * block_width
        self._chunk_height = math.ceil(least[1] / block_height) * block_height
        pixels = min(max(_CACHE_PIXELS, in_rows * width * _CACHE_ROWS), _MAX_CACHE_PIXELS)
        self._capacity = max(pixels // (self._chunk_width * self._chunk_height), 2)

        self._cache: OrderedDict[_Key, Future[_Chunk]] = OrderedDict()
        self._lock = threading.Lock()
        self._turn = threading.Lock()

    def read(self, window: Window) -> tuple[Rgb, Mask | None]:
        """Height × width × RGB, as a view of band-first data, and the mask, if it masks any."""
        rgb = np.empty((3, window.height, window.width), np.uint8)
        valid = None
        for (row, column), future in self._gather(window).items():
            chunk_rgb, chunk_valid = future.result()
            to_y, from_y = _shared(window.y, window.height, row, self._chunk_height)
            to_x, from_x = _shared(window.x, window.width, column, self._chunk_width)
            rgb[:, to_y, to_x] = chunk_rgb[:, from_y, from_x]
            if chunk_valid is not None:
                if valid is None:
                    valid = np.ones(rgb.shape[1:], bool)
                valid[to_y, to_x] = chunk_valid[from_y, from_x]
        return np.moveaxis(rgb, 0, -1), None if valid is None or valid.all() else valid

    def close(self) -> None:
        self._cache.clear()
        for raster in (self._raster, self._masks, *self._planes):
            raster.close()

    def _gather(self, window: Window) -> dict[_Key, Future[_Chunk]]:
        """The window's chunks. This thread decodes those that no other has begun."""
        columns = _covering(window.x, window.width, self._chunk_width)
        chunks: dict[_Key, Future[_Chunk]] = {}
        for row in _covering(window.y, window.height, self._chunk_height):
            if self._encoding.sequential:
                # Rows are claimed and decoded in one step, or threads would send GDAL backwards.
                with self._turn:
                    for above in self._skipped(row):
                        self._gather_row(above, columns)
                    chunks |= self._gather_row(row, columns)
            else:
                chunks |= self._gather_row(row, columns)
        return chunks

    def _skipped(self, row: int) -> range:
        """Rows that GDAL is about to decode anyway, and that a slower thread may yet ask for."""
        if (row, 0) in self._cache:
            return range(0)
        last = max((done for done, _ in self._cache if done < row), default=-1)
        return range(last + 1, row) if row - last < self._capacity // 2 else range(0)

    def _gather_row(self, row: int, columns: range) -> dict[_Key, Future[_Chunk]]:
        with self._lock:
            mine = [column for column in columns if (row, column) not in self._cache]
            chunks = {(row, column): self._claim((row, column)) for column in columns}
            while len(self._cache) > self._capacity:
                self._cache.popitem(last=False)
        try:
            for _, run in itertools.groupby(enumerate(mine), lambda pair: pair[1] - pair[0]):
                adjoining = [column for _, column in run]
                for column, chunk in zip(adjoining, self._decode(row, adjoining), strict=True):
                    chunks[row, column].set_result(chunk)
        except BaseException as error:
            for key in [(row, column) for column in mine if not chunks[row, column].done()]:
                with self._lock:
                    self._cache.pop(key, None)
                chunks[key].set_exception(error)
            raise
        return chunks

    def _claim(self, key: _Key) -> Future[_Chunk]:
        if key not in self._cache:
            self._cache[key] = Future()
        self._cache.move_to_end(key)
        return self._cache[key]

    def _decode(self, row: int, columns: list[int]) -> list[_Chunk]:
        """Adjoining chunks are decoded in one call, which GDAL makes one request to S3."""
        colours, step = self._encoding.colours, self._chunk_width
        top, left = row * self._chunk_height, columns[0] * step
        bottom = min(top + self._chunk_height, self._height)
        right = min((columns[-1] + 1) * step, self._width)
        window = ((top, bottom), (left, right))

        valid = None
        if colours.mask == "internal":
            valid = (
                self._masks.use(lambda file: file.read_masks(colours.bands[0], window=window)) > 0
            )
        elif colours.mask == "sidecar":
            valid = self._masks.use(lambda file: file.read(1, window=window)) > 0
        if valid is None or valid.any():
            values = self._values(window)
            rgb = colours.rgb(values)
            valid = colours.valid(values) if valid is None else valid
        else:
            rgb = np.broadcast_to(np.uint8(0), (3, *valid.shape))
        if valid is not None and valid.all():
            valid = None
        spans = [slice(start, start + step) for start in range(0, right - left, step)]
        return [(rgb[..., span], None if valid is None else valid[:, span]) for span in spans]

    def _values(self, window: tuple[tuple[int, int], ...]) -> Any:
        bands = self._encoding.colours.to_read
        if not self._encoding.sequential:
            return self._raster.use(lambda file: file.read(bands, window=window))
        if self._raster.use(
            lambda file: file.driver != "GTiff" or file.interleaving.name != "band"
        ):
            return self._raster.use(lambda file: file.read(bands, window=window))
        planes = zip(self._planes, bands, strict=True)
        return np.stack([plane.use(_band_reader(band, window)) for plane, band in planes])


def _band_reader(band: int, window: tuple[tuple[int, int], ...]) -> Any:
    return lambda file: file.read(band, window=window)


def _covering(start: int, length: int, step: int) -> range:
    return range(start // step, (start + length - 1) // step + 1)


def _shared(start: int, length: int, index: int, step: int) -> tuple[slice, slice]:
    """The stretch that a window and a chunk share, in the pixels of each."""
    low, high = max(start, index * step), min(start + length, (index + 1) * step)
    return slice(low - start, high - start), slice(low - index * step, high - index * step)
