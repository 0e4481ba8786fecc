"""Records as few bytes: rounded to what matters, a column at a time, and deflated."""

import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from birdsurvey.detection.scene import CELL, PEAK
from birdsurvey.geometry import Records

_STEPS_PER_PX = 4
_IN_PIXELS = ("x", "y", "spread_x", "spread_y")
_DROPPED_BITS = {PEAK: 18, CELL: 13}
"""Of a float32's 23. A peak's values stay right to about 1%, and a cell's to 0.05%."""


def packed(records: Records) -> bytes:
    """PEAK or CELL records. They come back in an order that depends on their places alone."""
    codes = {name: _coded(records, name) for name in records.dtype.names or ()}
    order = np.lexsort([codes[name] for name in ("x", "y", "cell_x", "cell_y") if name in codes])
    deflate = zlib.compressobj(wbits=-15, strategy=zlib.Z_RLE)
    parts = [len(records).to_bytes(8)]
    for name, column in codes.items():
        column = column[order]
        if _is_running(records.dtype, name):
            column = np.diff(column, prepend=column.dtype.type(0))
        # Each byte of a column has values of its own, and so gets a Huffman table of its own.
        for plane in _planes(column):
            parts += [deflate.compress(plane), deflate.flush(zlib.Z_BLOCK)]
    return b"".join([*parts, deflate.flush()])


def unpacked(data: bytes, dtype: np.dtype[np.void]) -> Records:
    records = np.zeros(int.from_bytes(data[:8]), dtype)
    stream, at = np.frombuffer(zlib.decompress(data[8:], -15), np.uint8), 0
    for name in dtype.names or ():
        kind, shape = _coded(records[:0], name).dtype, records[name].shape
        end = at + kind.itemsize * records[name].size
        planes, at = stream[at:end].reshape(kind.itemsize, -1), end
        folded = np.ascontiguousarray(planes.T).view(f"<u{kind.itemsize}").reshape(shape)
        column = ((folded >> 1) ^ -(folded & 1)).view(kind)
        column = column.cumsum(dtype=kind) if _is_running(dtype, name) else column
        if dtype[name].base.kind != "f":
            records[name] = column
        elif name in _IN_PIXELS:
            records[name] = column / _STEPS_PER_PX
        else:
            records[name] = (column << _DROPPED_BITS[dtype]).view(np.float32)
    if dtype == PEAK:
        for axis in "xy":
            records[axis] += records[f"cell_{axis}"]
    return records


def _coded(records: Records, name: str) -> NDArray[Any]:
    """A column as signed whole numbers."""
    values = records[name]
    if values.dtype.kind != "f":
        return values.astype(f"<i{values.dtype.itemsize}")
    if name not in _IN_PIXELS:
        dropped = _DROPPED_BITS[records.dtype]
        return np.asarray((values.astype("<f4").view("<i4") + (1 << dropped - 1)) >> dropped)
    if name in "xy":
        # A peak stays in its pixel, and so in its cell and on its ground.
        last = np.floor(values) + 1 - 1 / _STEPS_PER_PX
        values = np.minimum(values, last) - records[f"cell_{name}"]
    return np.asarray(np.rint(values * _STEPS_PER_PX), "<i4")


def _is_running(dtype: np.dtype[np.void], name: str) -> bool:
    """Whether a column is sorted enough to be stored as its steps."""
    return name in (("cell_x", "cell_y", "y") if dtype == PEAK else ("x", "y"))


def _planes(column: NDArray[Any]) -> Iterator[bytes]:
    """Each byte of the numbers in turn, with the sign folded into the lowest bit."""
    folded = np.ascontiguousarray((column << 1) ^ (column >> 8 * column.itemsize - 1))
    for plane in folded.reshape(-1, 1).view(np.uint8).T:
        yield plane.tobytes()
