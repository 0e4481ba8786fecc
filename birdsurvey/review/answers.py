"""`plots.parquet`: every plot that a person has checked, in any round."""

import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.geometry import Window
from birdsurvey.results.aliases import provisional_id, read_aliases
from birdsurvey.results.geoparquet import geo_schema, geo_table, read_table, write_table

PLOTS = "plots.parquet"
_TRAINED_ON = "trained_on"


@dataclass(slots=True)
class Answer:
    """One row. docs/review.md explains the columns."""

    plot: int
    group: str
    image: str
    version: str
    x: int
    y: int
    width: int
    height: int
    depth: int
    ground_wkb: bytes
    round: int
    design: str
    seed: int
    stratum: str
    weight: float
    focus: str | None
    threshold: float
    probability: float
    model_count: int
    model_sha256: str
    dots_shown: bool
    count: int | None
    marks: list[dict[str, Any]]
    bird_px: float | None
    observer: str
    checked_at: datetime
    used_for_training: bool
    image_id: str
    geometry: Any
    later_columns: dict[str, Any] = field(default_factory=dict)
    """What the user, or a later release, has added to the table."""

    @property
    def key(self) -> str:
        """A plot that is answered again gets a new one."""
        return f"{self.plot} {self.checked_at.timestamp():.6f}"

    @property
    def window(self) -> Window:
        return Window(self.x, self.y, self.width, self.height)

    @property
    def xy(self) -> Any:
        return np.array([(mark["x"], mark["y"]) for mark in self.marks]).reshape(-1, 2)

    @property
    def labels(self) -> list[str | None]:
        return [mark.get("label") for mark in self.marks]


_NAMES = [each.name for each in fields(Answer)][:-2]
_TYPES = {
    "plot x y width height depth round seed model_count count": pa.int64(),
    "group image image_id version design stratum focus model_sha256 observer": pa.string(),
    "weight threshold probability bird_px": pa.float64(),
    "dots_shown used_for_training": pa.bool_(),
    "ground_wkb": pa.binary(),
    "marks": pa.list_(pa.struct([("x", pa.float64()), ("y", pa.float64())])),
    "checked_at": pa.timestamp("us", "UTC"),
}
_TYPE_OF = {name: kind for names, kind in _TYPES.items() for name in names.split()}


def read_answers(result: str) -> list[Answer]:
    """In the order of their checking. A result that was never reviewed has none."""
    path = storage.join(result, PLOTS)
    if storage.stat(path) is None:
        return []
    try:
        rows = read_table(path).drop_columns("bbox").to_pylist()
        aliases = read_aliases(result)
        for row in rows:
            image_id = row.get("image_id") or provisional_id(row["image"], row["version"])
            row["image_id"] = aliases.get(image_id, image_id)
        answers = [
            Answer(*map(row.pop, _NAMES), shapely.from_wkb(row.pop("geometry")), row)  # type: ignore[call-arg]
            for row in rows
        ]
    except (KeyError, pa.ArrowException) as error:
        raise UsageError(
            f"{path}: this file is not as birdsurvey writes it. Restore it from a copy, or move "
            "it away to start a new review."
        ) from error
    _flag_trained_on(result, answers)
    return answers


def note_trained_on(result: str, keys: Sequence[str]) -> None:
    """This needs no hold on the result, which a review may have for hours."""
    path = storage.join(result, _TRAINED_ON, f"{secrets.token_hex(8)}.json")
    storage.write(path, json.dumps(keys).encode())


def _flag_trained_on(result: str, answers: Sequence[Answer]) -> None:
    notes = [at.path for at in storage.list_files(storage.join(result, _TRAINED_ON))]
    used = {key for at in notes if at.endswith(".json") for key in json.loads(storage.read(at))}
    for answer in answers if used else ():
        answer.used_for_training |= answer.key in used


def write_answers(result: str, answers: Sequence[Answer]) -> None:
    """The caller holds the result."""
    _flag_trained_on(result, answers)
    columns = {name: [getattr(answer, name) for answer in answers] for name in _NAMES}
    others = {
        name: pa.array([answer.later_columns.get(name) for answer in answers])
        for name in (answers[0].later_columns if answers else ())
    }
    types = _TYPE_OF | {name: column.type for name, column in others.items()}
    if any(label for answer in answers for label in answer.labels):
        types["marks"] = pa.list_(pa.struct([*types["marks"].value_type, ("label", pa.string())]))
    schema = geo_schema([(name, types[name]) for name in columns | others])
    table = geo_table(schema, columns | others, [answer.geometry for answer in answers])
    write_table(storage.join(result, PLOTS), table)
