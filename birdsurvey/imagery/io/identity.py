"""An image's id, from its content. Moving, renaming, copying or touching a file keeps it.

So do new EXIF notes in a JPEG, new overviews in a TIFF, and whatever a GIS leaves beside a file.
"""

import hashlib
import io
import re
import struct
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from birdsurvey import storage
from birdsurvey.imagery.image import Image
from birdsurvey.imagery.io.formats import SIGNATURE_BYTES, format_of
from birdsurvey.imagery.io.vrt import vrt_members

WHOLE_BYTES = 128 << 20
"""Up to here every byte of the pixels is read, and beyond it evenly spaced samples."""
_SAMPLES, _SAMPLE_BYTES = 256, 32 << 10
_SUBFILE_TYPE, _OVERVIEW = 254, 1
_BLOCKS = {273: 279, 324: 325}
"""The tags that say where a TIFF's strips or tiles start, each with that of their lengths."""
_TABLES_AND_PLACE = (320, 347, 33550, 33922, 34264)
_MOST_DIRECTORIES, _MOST_DEPTH = 4096, 4


def image_id(image: Image) -> str:
    width, height = image.file_size_px
    facts = f"{content_digest(image.source)} {width} {height} {image.orientation}"
    return hashlib.sha256(facts.encode()).hexdigest()[:20]


def may_hide_changes(image: Image) -> bool:
    """Whether pixels could change and the id stay: a huge file with no compression.

    In a compressed one, a change shows in the length of the file or of one of its blocks.
    """
    samples = (
        image.width * image.height * (len(image.encoding.colours.bands) if image.encoding else 3)
    )
    return image.file.size > WHOLE_BYTES and image.file.size >= samples


def content_digest(path: str, depth: int = 0) -> str:
    digest = hashlib.sha256()
    for part in _content(path, depth):
        digest.update(part)
    return digest.hexdigest()


def _content(path: str, depth: int) -> Iterator[bytes | memoryview]:
    if (entry := storage.stat(path)) is None:
        if depth:  # A VRT may name a source that is not a file. Reading it will tell.
            return
        raise storage.MissingError(f"{path}: there is no such file. Check the path.")
    huge = entry.size > WHOLE_BYTES
    data = storage.read(path, 0, 1 << 20) if huge else storage.read(path)
    kind = format_of(data[:SIGNATURE_BYTES])
    if kind == "GTiff":
        with suppress(OSError, SyntaxError, ValueError, TypeError, struct.error):
            yield from _tiff(entry, None if huge else memoryview(data))
            return
    if kind == "VRT" and depth < _MOST_DEPTH:
        yield re.sub(rb"<(Source(?:Filename|Dataset)).*?</\1>", b"", data, flags=re.DOTALL)
        members = sorted(vrt_members(path) - {path})
        with ThreadPoolExecutor(4) as threads:
            digests = threads.map(lambda member: content_digest(member, depth + 1), members)
            yield " ".join(sorted(digests)).encode()
        return
    start = _after_jpeg_notes(data)
    yield str(entry.size - start).encode()
    if huge:
        starts = np.linspace(start, entry.size - _SAMPLE_BYTES, _SAMPLES).astype(np.int64)
        yield from _samples(path, [(at, _SAMPLE_BYTES) for at in starts.tolist()])
    else:
        yield memoryview(data)[start:]


def _after_jpeg_notes(data: bytes) -> int:
    at = 2 if data.startswith(b"\xff\xd8") else 0
    while at and re.match(rb"\xff[\xe0-\xef\xfe]", data[at : at + 2]):
        at += 2 + int.from_bytes(data[at + 2 : at + 4])
    return at


def _tiff(entry: storage.Entry, data: memoryview | None) -> Iterator[bytes | memoryview]:
    """The length of every block of the full-size pictures and masks, and the blocks' bytes."""
    spans: list[tuple[int, int]] = []
    with io.BytesIO(data) if data else storage.open_file(entry.path, entry.size) as stream:
        header = stream.read(16)
        tags = ImageFileDirectory_v2(header if header[2] == 43 else header[:8])
        for _ in range(_MOST_DIRECTORIES):
            if not tags.next:
                break
            stream.seek(tags.next)
            tags.next = 0
            tags.load(stream)
            if not tags.get(_SUBFILE_TYPE, 0) & _OVERVIEW:
                yield repr([tags.get(tag) for tag in _TABLES_AND_PLACE]).encode()
                for where, how_long in _BLOCKS.items():
                    spans += zip(tags.get(where, ()), tags.get(how_long, ()), strict=True)
    if not spans:
        raise ValueError("no blocks were found")
    lengths = np.array([length for _, length in spans], "<i8")
    yield lengths.tobytes()
    if lengths.sum() <= WHOLE_BYTES:
        if data:
            yield from (data[start : start + length] for start, length in spans)
        else:  # Only its overviews make it huge.
            with storage.open_file(entry.path, entry.size, 8 << 20) as stream:
                for start, length in spans:
                    stream.seek(start)
                    yield stream.read(length)
        return
    ends = np.cumsum(lengths)
    places = np.linspace(0, ends[-1] - 1, _SAMPLES).astype(np.int64)
    blocks = np.searchsorted(ends, places, "right")
    left = (ends[blocks] - places).tolist()
    starts = [sum(spans[block]) - rest for block, rest in zip(blocks.tolist(), left, strict=True)]
    chosen = [(at, min(rest, _SAMPLE_BYTES)) for at, rest in zip(starts, left, strict=True)]
    yield from _samples(entry.path, [span for span in chosen if span[0] < entry.size])


def _samples(path: str, spans: Sequence[tuple[int, int]]) -> list[bytes]:
    with ThreadPoolExecutor(16) as threads:
        return list(threads.map(lambda span: storage.read(path, *span), spans))
