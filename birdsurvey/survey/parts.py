"""Parts: the findings of finished blocks, kept on storage until the result is whole."""

import io
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import shapely

from birdsurvey import storage
from birdsurvey.counting.scene import Findings, Records
from birdsurvey.results.previews import SAMPLE

Status = Literal["counted", "unusable", "failed"]

_KINDS = ("cells", "peaks", "density")


@dataclass(frozen=True)
class Outcome:
    """What came of one piece."""

    findings: Findings
    seen: Any
    """The ground that was counted, as a geometry in pixels."""
    samples: Records
    """Pixels for the report's picture."""
    status: Status = "counted"
    error: str | None = None

    @classmethod
    def uncounted(cls, status: Status, error: Exception) -> "Outcome":
        return cls(Findings.join([]), shapely.Polygon(), np.empty(0, SAMPLE), status, str(error))

    @classmethod
    def join(cls, outcomes: list["Outcome"]) -> "Outcome":
        """The outcome of several scenes or pieces of one image. If any failed, all did."""
        for outcome in outcomes:
            if outcome.error or len(outcomes) == 1:
                return outcome
        return cls(
            Findings.join([outcome.findings for outcome in outcomes]),
            shapely.union_all([outcome.seen for outcome in outcomes]),
            np.concatenate([np.empty(0, SAMPLE), *(outcome.samples for outcome in outcomes)]),
        )


def part_path(folder: str, key: str) -> str:
    return storage.join(folder, f"{key}.npz")


def write_part(path: str, outcomes: list[Outcome]) -> None:
    """Store the outcomes of a block's pieces, in their order."""
    columns: dict[str, list[Any]] = {
        kind: [getattr(outcome.findings, kind) for outcome in outcomes] for kind in _KINDS
    }
    columns["seen"] = [np.frombuffer(outcome.seen.wkb, np.uint8) for outcome in outcomes]
    columns["samples"] = [outcome.samples for outcome in outcomes]
    arrays = {name: np.concatenate(column) for name, column in columns.items()}
    lengths = np.array([list(map(len, column)) for column in columns.values()])
    notes = np.array([(outcome.status, outcome.error or "") for outcome in outcomes])
    file = io.BytesIO()
    np.savez(file, lengths=lengths, notes=notes, **arrays)
    storage.write(path, file.getvalue())


def read_parts(paths: list[str]) -> list[list[Outcome]]:
    with ThreadPoolExecutor(8) as threads:
        return list(threads.map(_read_part, paths))


def _read_part(path: str) -> list[Outcome]:
    with np.load(io.BytesIO(storage.read(path)), allow_pickle=False) as part:
        ends = np.cumsum(part["lengths"], axis=1)[:, :-1]
        names = (*_KINDS, "seen", "samples")
        columns = [np.split(part[name], at) for name, at in zip(names, ends, strict=True)]
        notes = part["notes"].tolist()
    return [
        Outcome(Findings(*found), shapely.from_wkb(seen.tobytes()), samples, status, error or None)
        for *found, seen, samples, (status, error) in zip(*columns, notes, strict=True)
    ]
