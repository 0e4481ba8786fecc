"""What the networks found in each image, kept in the result so that it is detected only once.

Detection goes by whole quads, whatever ground is counted, and a quad's findings depend on nothing
but its pixels and their margin. So quads that were detected at different times, for different
polygons, add up to what one count would find.
"""

import json
import zlib
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import shapely

from birdsurvey import storage
from birdsurvey.detection.scene import CELL, PEAK, Findings
from birdsurvey.errors import StorageError
from birdsurvey.imagery import Image
from birdsurvey.imagery.io.identity import content_digest, may_hide_changes
from birdsurvey.survey.packing import packed, unpacked
from birdsurvey.survey.parts import PieceResult
from birdsurvey.survey.plan import Quads, digest

DETECTION_VERSION = 4
"""Raise this with any change to reading or detection that changes the findings."""
_MOST_HEAD_BYTES = 1 << 14
_NOT_PIXELS = {
    *("file", "shot", "taken_at", "time_source", "place", "site_grid", "placed_by", "below"),
    *("place_error_m", "group", "owned", "seams", "unusable", "camera", "from_reference"),
    *("aligned", "fault", "remark", "stands_in", "stated_gsd_m"),
}
"""The fields of an image that leave its scenes as they are. Any other is part of the key."""


def candidate_key(image: Image, image_id: str, bird_px: float | None, network: object) -> str:
    """Changes with whatever could change the findings of a quad."""
    facts = [getattr(image, at.name) for at in fields(image) if at.name not in _NOT_PIXELS]
    mask = image.file.sidecars.get("mask")
    facts += [mask and content_digest(mask.path), image.grid is None, bird_px, network]
    return f"{image_id}-{digest([DETECTION_VERSION, CELL, PEAK, facts])[:12]}"


@dataclass(frozen=True)
class Candidates:
    """One image's. The file is a line of JSON, and then the parts whose lengths it gives."""

    quads: Quads
    """Those that have been detected."""
    found: PieceResult

    @classmethod
    def read(cls, path: str) -> Self:
        try:
            head, (cells, peaks, seen, previews), quads = _opened(path)
            findings = Findings(unpacked(cells, CELL), unpacked(peaks, PEAK))
            ground = shapely.from_wkb(zlib.decompress(seen))
        except ValueError as error:
            raise StorageError(f"{path}: this file is damaged. Count again.") from error
        found = PieceResult(findings, ground, previews, head["status"], head["error"])
        return cls(quads, found)

    def write(self, path: str, image: Image) -> None:
        found = self.found
        parts = [
            zlib.compress(np.packbits(self.quads).tobytes()),
            packed(found.findings.cells),
            packed(found.findings.peaks),
            zlib.compress(found.seen.wkb),
            found.previews,
        ]
        body = b"".join(parts)
        head = {
            "status": found.status,
            "error": found.error,
            "read_from": _read_from(image),
            "quads": self.quads.shape,
            "lengths": list(map(len, parts)),
            "crc": zlib.crc32(body),
        }
        storage.write(path, json.dumps(head, separators=(",", ":")).encode() + b"\n" + body)


def detected_quads(path: str, image: Image) -> Quads | None:
    """The quads that a file of candidates holds, or None if it cannot be relied on."""
    try:
        head, _, quads = _opened(path)
    except (ValueError, storage.MissingError):
        return None
    (source, version), (source_then, version_then) = _read_from(image), head["read_from"]
    if may_hide_changes(image) and source == source_then and version != version_then:
        return None
    return np.ones_like(quads) if head["error"] else quads


def read_previews(path: str) -> bytes:
    """An image's small pictures, without the rest of its file."""
    line = storage.read(path, 0, _MOST_HEAD_BYTES).partition(b"\n")[0]
    lengths = json.loads(line)["lengths"]
    return storage.read(path, len(line) + 1 + sum(lengths[:4]), lengths[4]) if lengths[4] else b""


def _read_from(image: Image) -> list[str]:
    return [digest(each)[:8] for each in (image.source, image.version)]


def _opened(path: str) -> tuple[dict[str, Any], list[bytes], Quads]:
    line, _, body = storage.read(path).partition(b"\n")
    head = json.loads(line)
    if head["crc"] != zlib.crc32(body):
        raise ValueError("its checksum is wrong")
    ends = np.cumsum(head["lengths"]).tolist()
    bits, *parts = (body[start:end] for start, end in zip([0, *ends], ends, strict=False))
    flat = np.unpackbits(np.frombuffer(zlib.decompress(bits), np.uint8))
    return head, parts, flat[: np.prod(head["quads"])].reshape(head["quads"]).astype(bool)
