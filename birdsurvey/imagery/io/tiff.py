"""Looking for the mask inside a TIFF.

GDAL takes a directory that it could not read for the last one, and so a lost mask for none.
"""

import struct
from typing import BinaryIO

from birdsurvey.imagery.io.files import ImageFile, damaged

_SUBFILE_TYPE, _FULL_SIZE_MASK = 254, 4
_MAX_DIRECTORIES = 64


def has_internal_mask(file: ImageFile, stream: BinaryIO) -> bool:
    stream.seek(0)
    start = stream.read(4)
    order, big = "<" if start.startswith(b"II") else ">", b"+" in start
    count, offset = ("Q", "Q") if big else ("H", "I")
    entry = f"{order}HH{offset}I{'4x' * big}"

    def take(position: int, layout: str) -> tuple[int, ...]:
        if position + struct.calcsize(layout) > file.size:
            raise damaged(file, "it ends before its last directory")
        stream.seek(position)
        return struct.unpack(layout, stream.read(struct.calcsize(layout)))

    (directory,) = take(8 if big else 4, order + offset)
    for _ in range(_MAX_DIRECTORIES):
        if not directory:
            break
        (entries,) = take(directory, order + count)
        first = directory + struct.calcsize(count)
        tag, _, _, value = take(first, entry)  # tags are sorted, and none is lower than this one
        if (tag, value) == (_SUBFILE_TYPE, _FULL_SIZE_MASK):
            return True
        (directory,) = take(first + entries * struct.calcsize(entry), order + offset)
    return False
