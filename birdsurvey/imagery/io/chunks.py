"""Windows of a raster, put together from decoded chunks that all threads share.

Neighbouring windows overlap by their margins, and a strip spans every window in its row. GDAL's
own cache belongs to one handle, so with it each thread would decode those pixels again.
"""

import itertools
import math
import threading
from concurrent.futures import Future
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from birdsurvey.geometry import Window
from birdsurvey.imagery.image import Encoding
from birdsurvey.imagery.io.colours import Mask, Rgb
from birdsurvey.imagery.io.files import ImageFile
from birdsurvey.imagery.io.rasters import Raster, read_mask_band
from birdsurvey.imagery.masks import part

_STEP_PX = 128
_CHUNK_PIXELS = 10_000_000
_CACHE_PIXELS = 64_000_000
_CACHE_ROWS = 2048
"""An image in rows keeps this many, so that a row of windows is decoded once however wide it is."""
_MAX_CACHE_PIXELS = 600_000_000


@dataclass(eq=False)
class _Chunk:
    """A rectangle of the file's blocks that one thread decodes in one call."""

    squares: list[tuple[int, int]]
    window: Window
    pixels: Future[tuple[Rgb, Mask | None]] = field(default_factory=Future)


class Chunks:
    """The stored pixels of one raster."""

    def __init__(self, file: ImageFile, encoding: Encoding, width: int, height: int) -> None:
        self._encoding, self._size = encoding, (width, height)
        self._raster = self._masks = Raster(file, encoding.driver)
        if encoding.colours.mask == "sidecar":
            self._masks = Raster(file, "GTiff", file.sidecars["mask"].path)
        files = encoding.band_files or [file] * len(encoding.colours.to_read)
        self._planes = [Raster(each, encoding.driver) for each in files]

        self._step_x, self._step_y = (math.ceil(_STEP_PX / side) * side for side in encoding.block)
        in_rows = self._step_x >= width
        self._capacity = min(max(_CACHE_PIXELS, in_rows * width * _CACHE_ROWS), _MAX_CACHE_PIXELS)
        self._at: dict[tuple[int, int], _Chunk] = {}
        self._sizes: dict[_Chunk, int] = {}  # the chunk that has gone longest unused is first
        self._lock = threading.Lock()
        self._turn = threading.Lock() if encoding.sequential else nullcontext()

    def read(self, window: Window) -> tuple[Rgb, Mask | None]:
        """Height × width × RGB, and the mask, if it masks any."""
        chunks = self._gather(window)
        rgb = np.empty((window.height, window.width, 3), np.uint8)
        valid = None
        for chunk in chunks:
            chunk_rgb, chunk_valid = chunk.pixels.result()
            shared = _shared(window, chunk.window)
            target, source = part(shared, window), part(shared, chunk.window)
            if shared == window == chunk.window:
                rgb = np.ascontiguousarray(chunk_rgb)
            else:
                rgb[target] = chunk_rgb[source]
            if chunk_valid is not None:
                valid = np.ones(rgb.shape[:2], bool) if valid is None else valid
                valid[target] = chunk_valid[source]
        return rgb, None if valid is None or valid.all() else valid

    def close(self) -> None:
        with self._lock:
            self._at.clear()
            self._sizes.clear()
        for raster in (self._raster, self._masks, *self._planes):
            raster.close()

    def _gather(self, window: Window) -> set[_Chunk]:
        """The chunks under a window. This thread decodes those that no other has begun."""
        rows = _covering(window.y, window.height, self._step_y)
        columns = _covering(window.x, window.width, self._step_x)
        wanted = dict.fromkeys(itertools.product(rows, columns))
        chunks = set()
        while wanted:
            # Rows are claimed and decoded in one step, or threads would send GDAL backwards.
            with self._turn:
                with self._lock:
                    begun = {self._at[square] for square in wanted if square in self._at}
                    self._sizes |= {chunk: self._sizes.pop(chunk) for chunk in begun}
                    wanted = {square: None for square in wanted if square not in self._at}
                    mine = self._claim(self._with_skipped(wanted)) if wanted else None
                chunks |= begun
                if mine is not None:
                    self._fill(mine)
                    if not wanted.keys().isdisjoint(mine.squares):
                        chunks.add(mine)
                        wanted = dict.fromkeys(sorted(wanted.keys() - set(mine.squares)))
        return chunks

    def _with_skipped(self, wanted: dict[tuple[int, int], None]) -> dict[tuple[int, int], None]:
        """Adds rows that GDAL must decode on its way, and that a slower thread may yet ask for."""
        if self._encoding.sequential and self._at:
            first = next(iter(wanted))[0]
            last = max((row for row, _ in self._at if row < first), default=-1)
            if (first - last) * self._step_y * self._step_x < self._capacity / 2:
                return {(row, 0): None for row in range(last + 1, first)} | wanted
        return wanted

    def _claim(self, wanted: dict[tuple[int, int], None]) -> _Chunk:
        """A rectangle of wanted squares, from the first of them."""
        top, left = next(iter(wanted))
        most = max(_CHUNK_PIXELS // (self._step_x * self._step_y), 1)
        across = down = 1
        while across < most and (top, left + across) in wanted:
            across += 1
        columns = range(left, left + across)
        while (down + 1) * across <= most and all((top + down, at) in wanted for at in columns):
            down += 1
        x, y = left * self._step_x, top * self._step_y
        window = Window(x, y, across * self._step_x, down * self._step_y).grown(0, *self._size)
        chunk = _Chunk(list(itertools.product(range(top, top + down), columns)), window)
        self._at |= dict.fromkeys(chunk.squares, chunk)
        self._sizes[chunk] = window.width * window.height
        while len(self._sizes) > 2 and sum(self._sizes.values()) > self._capacity:
            self._forget(next(iter(self._sizes)))
        return chunk

    def _forget(self, chunk: _Chunk) -> None:
        if self._sizes.pop(chunk, None):
            for square in chunk.squares:
                del self._at[square]

    def _fill(self, chunk: _Chunk) -> None:
        try:
            chunk.pixels.set_result(self._decode(chunk.window))
        except BaseException as error:
            with self._lock:
                self._forget(chunk)
            chunk.pixels.set_exception(error)
            raise

    def _decode(self, window: Window) -> tuple[Rgb, Mask | None]:
        import cv2

        colours = self._encoding.colours
        where = tuple((span.start, span.stop) for span in part(window))
        valid = None
        if colours.mask == "internal":
            valid = self._masks.use(lambda at: read_mask_band(at, where)) > 0
        elif colours.mask == "sidecar":
            valid = self._masks.use(lambda at: at.read(1, window=where)) > 0
        if valid is not None and not valid.any():
            return np.broadcast_to(np.uint8(0), (*valid.shape, 3)), valid
        values = self._values(where)
        if (in_bands := colours.valid(values)) is not None:
            valid = in_bands if valid is None else valid & in_bands
        rgb = np.asarray(cv2.merge(list(colours.rgb(values))), np.uint8)
        return rgb, None if valid is None or valid.all() else valid

    def _values(self, where: tuple[tuple[int, int], ...]) -> NDArray[Any]:
        def read(raster: Raster, bands: list[int]) -> NDArray[Any]:
            return np.asarray(raster.use(lambda at: at.read(bands, window=where)))

        bands = self._encoding.colours.to_read
        if self._encoding.band_files or (self._encoding.sequential and self._encoding.planar):
            # One handle that took turns between the planes would start each again and again.
            planes = zip(self._planes, bands, strict=True)
            return np.vstack([read(plane, [band]) for plane, band in planes])
        return read(self._raster, bands)


def _covering(start: int, length: int, step: int) -> range:
    return range(start // step, (start + length - 1) // step + 1)


def _shared(first: Window, second: Window) -> Window:
    x, y = max(first.x, second.x), max(first.y, second.y)
    right = min(first.x + first.width, second.x + second.width)
    bottom = min(first.y + first.height, second.y + second.height)
    return Window(x, y, right - x, bottom - y)
