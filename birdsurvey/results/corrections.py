"""The folder `corrections`: a table for each thing that a person did. None is ever changed."""

import collections
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import shapely

from birdsurvey import storage
from birdsurvey.decision.edits import Edit, dots
from birdsurvey.errors import UsageError
from birdsurvey.results.aliases import read_aliases
from birdsurvey.results.geoparquet import write_table

FOLDER = "corrections"
_SMALL_BYTES = 20_000
CHANGES = {"add": "added", "remove": "removed", "move": "moved", "name": "named"}
"""Other rows `confirm` a bird on `ground` counted whole, stand `beside` a change, or `undo`."""
ANSWERS = ("yes", "no", "skip")
"""Answers to questions. They come with a row `teach`, and a later row may `retract` one."""
ROWS = pa.schema(
    [
        *((name, pa.string()) for name in ("change", "image_id", "image", "label")),
        *((name, pa.float64()) for name in ("x", "y", "from_x", "from_y", "size_px")),
        ("ground_wkb", pa.binary()),
    ]
)
_FACTS = pa.schema(
    [
        ("correction", pa.int64()),
        ("observer", pa.string()),
        ("made_at", pa.timestamp("us", "UTC")),
        ("file", pa.string()),
        ("edition", pa.string()),
        ("undoes", pa.int64()),
        ("scientific_name", pa.string()),
        ("left_out", pa.bool_()),
    ]
)


@dataclass(frozen=True)
class Correction:
    rows: pa.Table
    number: int
    observer: str
    made_at: datetime
    file: str | None
    edition: str | None
    """That of the birds that the file was compared with."""
    undoes: int | None
    scientific_name: str | None = None
    left_out: bool | None = None
    """These two go with a row `class`. None leaves the setting as it was."""

    @cached_property
    def changes(self) -> collections.Counter[str]:
        """How many rows there are of each kind."""
        counts = pc.value_counts(self.rows["change"]).to_pylist()
        return collections.Counter({each["values"]: each["counts"] for each in counts})

    @property
    def is_edit(self) -> bool:
        return any(self.changes[change] for change in (*CHANGES, "ground"))

    @property
    def of_class(self) -> str | None:
        return self.rows["label"][0].as_py() if self.changes["class"] else None

    @property
    def answers(self) -> pa.Table:
        return self.rows.filter(pc.field("change").isin(ANSWERS))

    @cached_property
    def edits(self) -> dict[str, Edit]:
        """By the id of the image."""
        columns = {name: self.rows[name].to_numpy() for name in ROWS.names}
        rows = collections.defaultdict(list)
        for row, image_id in enumerate(columns["image_id"]):
            rows[image_id].append(row)
        rows.pop(None, None)
        return {key: _edit({n: c[own] for n, c in columns.items()}) for key, own in rows.items()}

    def in_words(self) -> str:
        if self.undoes:
            return f"took back correction {self.undoes}"
        made = self.changes
        if name := self.of_class:
            counted = {None: None, True: "left out", False: "counted"}[self.left_out]
            return ", ".join(filter(None, [f"class {name}", self.scientific_name, counted]))
        if made["retract"]:
            return f"answers taken back: {made['retract']:,}"
        if len(self.answers):
            return "answers: {yes:,} yes, {no:,} no, {skip:,} skipped".format_map(made)
        if made["teach"]:
            return "taught the model from the marks so far"
        parts = [f"{made[change]:,} {word}" for change, word in CHANGES.items()]
        return ", ".join(parts) + ("; counted in full" if made["ground"] else "")


def read_corrections(result: str) -> list[Correction]:
    """In the order of their making, with those that were taken back."""
    files = _files(result)
    with ThreadPoolExecutor(16 if storage.is_s3(result) else 1) as threads:
        corrections = list(
            threads.map(lambda at: (_remembered if at.size < _SMALL_BYTES else _read)(at), files)
        )
    if files and (aliases := read_aliases(result)):
        for index, each in enumerate(corrections):
            ids = [aliases.get(old, old) for old in each.rows["image_id"].to_pylist()]
            rows = each.rows.set_column(1, "image_id", pa.array(ids, pa.string()))
            corrections[index] = replace(each, rows=rows)
    return _without_retracted(corrections)


def _read(file: storage.Entry) -> Correction:
    try:
        table = pq.ParquetFile(pa.BufferReader(storage.read(file.path))).read(use_threads=False)
        stored = [name for name in _FACTS.names if name in table.column_names]
        facts = table.select(stored)[:1].to_pylist()[0].values()
        return Correction(table.select(ROWS.names), *facts)
    except (LookupError, pa.ArrowException) as error:
        raise UsageError(
            f"{file.path}: this file is not as birdsurvey writes it. Restore it from a copy."
        ) from error


_remembered = lru_cache(20_000)(_read)
"""Each click in the workbench is a file, and each publishing needs them all."""


def _without_retracted(corrections: list[Correction]) -> list[Correction]:
    undone, places = taken_back(corrections), set[tuple[str, float, float]]()
    for index, each in reversed(list(enumerate(corrections))):
        retracts = each.changes["retract"] and each.number not in undone
        if retracts or (places and each.changes["teach"]):
            rows = each.rows.select(["change", "image_id", "x", "y"]).to_pylist()
            keys = [(row["image_id"], row["x"], row["y"]) for row in rows]
            stays = [
                row["change"] not in ANSWERS or key not in places
                for row, key in zip(rows, keys, strict=True)
            ]
            corrections[index] = replace(each, rows=each.rows.filter(stays))
            places.update(keys if retracts else ())
    return corrections


def correction_paths(result: str) -> list[str]:
    return [file.path for file in _files(result)]


def _files(result: str) -> list[storage.Entry]:
    files = storage.list_folder(storage.join(result, FOLDER))[0]
    return [at for at in files if re.fullmatch(r"\d{6}\.parquet", storage.name(at.path))]


def taken_back(corrections: Sequence[Correction]) -> set[int]:
    """The numbers of those that no longer hold. Taking back may itself be taken back."""
    undone: set[int] = set()
    for each in reversed(corrections):
        if each.undoes and each.number not in undone:
            undone.add(each.undoes)
    return undone


def standing(corrections: Sequence[Correction]) -> list[Correction]:
    undone = taken_back(corrections)
    return [each for each in corrections if not each.undoes and each.number not in undone]


def add_correction(
    result: str, rows: pa.Table, observer: str, after: Sequence[datetime], **facts: Any
) -> Correction:
    """Store one, as later than all the times `after`, whatever this machine's clock says."""
    paths = correction_paths(result)
    number = int(storage.name(paths[-1])[:6]) + 1 if paths else 1
    made_at = max([datetime.now(UTC), *(time + timedelta(microseconds=1) for time in after)])
    facts = dict.fromkeys(_FACTS.names) | facts
    facts |= {"correction": number, "observer": observer, "made_at": made_at}
    table = rows
    for each in _FACTS:
        table = table.append_column(
            each, pa.repeat(pa.scalar(facts[each.name], each.type), len(rows))
        )
    write_table(storage.join(result, FOLDER, f"{number:06}.parquet"), table)
    return Correction(rows, *facts.values())


def _edit(rows: dict[str, Any]) -> Edit:
    def at(x: str, y: str, *changes: str) -> Any:
        own = np.isin(rows["change"], changes)
        xy = np.column_stack([rows[x][own], rows[y][own]])
        return dots(xy, rows["size_px"][own], rows["label"][own])

    grounds = rows["ground_wkb"][rows["change"] == "ground"]
    return Edit(
        at("x", "y", "add", "move", "name", "confirm", "yes"),
        np.concatenate([at("from_x", "from_y", "remove", "move"), at("x", "y", "no")]),
        at("x", "y", "beside"),
        shapely.from_wkb(grounds[0]) if len(grounds) else None,
    )
