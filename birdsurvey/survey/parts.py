"""Parts: the findings of finished blocks, kept on storage until they join the candidates."""

import io
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import shapely

from birdsurvey import storage
from birdsurvey.detection.scene import CELL, PEAK, Findings

Status = Literal["counted", "unusable", "failed"]

LAYOUT: tuple[np.dtype[Any], ...] = (CELL, PEAK, np.dtype(np.uint8), np.dtype(np.uint8))


@dataclass(frozen=True)
class PieceResult:
    """What came of one piece."""

    findings: Findings
    seen: Any
    """The ground that has data, as a geometry in pixels."""
    previews: bytes
    """Pixels for the report's picture."""
    status: Status = "counted"
    error: str | None = None

    @classmethod
    def uncounted(cls, status: Status, error: Exception) -> "PieceResult":
        return cls(Findings.join([]), shapely.Polygon(), b"", status, str(error))

    @classmethod
    def join(cls, results: list["PieceResult"]) -> "PieceResult":
        """The result of several scenes or pieces of one image. If any failed, all did."""
        for result in results:
            if result.error or len(results) == 1:
                return result
        return cls(
            Findings.join([result.findings for result in results]),
            shapely.union_all([shapely.Polygon(), *(result.seen for result in results)]),
            b"".join(result.previews for result in results),
        )


def part_path(folder: str, key: str) -> str:
    return storage.join(folder, f"{key}.part")


def write_part(path: str, results: list[PieceResult]) -> None:
    """Store the results of a block's pieces: a line of JSON, then each one's arrays, raw."""
    header, arrays = [], []
    for result in results:
        found, seen = result.findings, np.frombuffer(result.seen.wkb, np.uint8)
        own = [found.cells, found.peaks, np.frombuffer(result.previews, np.uint8), seen]
        header.append([result.status, result.error, list(map(len, own))])
        arrays += [array.tobytes() for array in own]
    storage.write(path, b"".join([json.dumps(header).encode(), b"\n", *arrays]))


def read_parts(paths: list[str]) -> list[list[PieceResult]]:
    with ThreadPoolExecutor(8) as threads:
        return list(threads.map(_read_part, paths))


def _read_part(path: str) -> list[PieceResult]:
    file, results = io.BytesIO(storage.read(path)), []
    for status, error, lengths in json.loads(file.readline()):
        cells, peaks, previews, seen = (
            np.frombuffer(file.read(length * kind.itemsize), kind, length)
            for kind, length in zip(LAYOUT, lengths, strict=True)
        )
        findings, ground = (
            Findings(cells, peaks),
            shapely.from_wkb(seen.tobytes()),
        )
        results.append(PieceResult(findings, ground, previews.tobytes(), status, error))
    return results
