"""Putting other birds of the model's into a result, without counting it again."""

import collections
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from birdsurvey import storage
from birdsurvey.decision.edits import xy_of
from birdsurvey.geometry import Records
from birdsurvey.imagery.grouping.occasions import in_threads
from birdsurvey.results import tables
from birdsurvey.results.birds import (
    GUESSES,
    LEFT_OUT,
    MODEL_BIRDS,
    model_birds_path,
    read_as_counted,
    read_birds,
    rows_of,
)
from birdsurvey.results.by_class import in_areas
from birdsurvey.results.density import write_density
from birdsurvey.results.geoparquet import read_table, with_columns, write_table
from birdsurvey.results.ground import Ground
from birdsurvey.results.revision import counts_in_cells

NAMED = np.dtype([("x", "f8"), ("y", "f8"), ("size_px", "f4"), ("score", "f4"), ("label", "O")])
"""A bird of the model's. One that only a person marked has no score."""
Birds = Sequence[Records]
"""NAMED records, for each of some images."""
_GUESSES = pa.schema({"image_id": "string", "x": "float64", "y": "float64", "label": "string"})


def as_named(birds: Records) -> Records:
    named = np.empty(len(birds), NAMED)
    named["score"] = np.nan
    for name in {*(birds.dtype.names or ())} & {*(NAMED.names or ())}:
        named[name] = birds[name]
    return named


def read_model_birds(result: str, grounds: Sequence[Ground]) -> list[Records]:
    """Each image's, with those of the classes that are left out, and with no names."""
    found: dict[str, list[Records]] = collections.defaultdict(lambda: [np.empty(0, NAMED)])
    for path in filter(storage.stat, (model_birds_path(result), storage.join(result, LEFT_OUT))):
        table = read_as_counted(path, ["image", "x", "y", "size_px", "score"])
        birds = np.empty(len(table), NAMED)
        for name in table.column_names[1:]:
            birds[name] = table[name].to_numpy()
        for image, own in rows_of(table).items():
            found[image].append(birds[own][~np.isnan(birds["score"][own])])
    joined = (np.concatenate(found[ground.name]) for ground in grounds)
    return [own[np.argsort(own["y"] + 1j * own["x"], kind="stable")] for own in joined]


def write_model_birds(
    result: str, grounds: Sequence[Ground], birds: Birds, left_out: Birds, guesses: Birds
) -> None:
    """Publishing must follow. The birds go last, so that this can be done again after a kill."""
    before = read_birds(model_birds_path(result))
    every = list(zip(grounds, birds, strict=True))
    moved = [(at, xy) for at, own in every if not np.array_equal(xy := xy_of(own), before[at.name])]
    in_threads(lambda each: write_density(result, *each), moved)
    if moved:
        _write_counts(result, every)
    _write_or_remove(storage.join(result, LEFT_OUT), _table(grounds, left_out))
    rows = [
        dict(zip(_GUESSES.names, (ground.id, *row), strict=True))
        for ground, own in zip(grounds, guesses, strict=True)
        for row in own[["x", "y", "label"]].tolist()
    ]
    _write_or_remove(storage.join(result, GUESSES), pa.Table.from_pylist(rows, _GUESSES))
    write_table(storage.join(result, MODEL_BIRDS), _table(grounds, birds))


def _table(grounds: Sequence[Ground], birds: Birds) -> pa.Table:
    if not any(map(len, birds)):
        return tables.BIRDS.empty_table()
    table = tables.bird_table(
        [(at.owner, own) for at, own in zip(grounds, birds, strict=True)], "model"
    )
    return with_columns(table, source=pc.if_else(table["score"].is_null(), "person", "model"))


def _write_or_remove(path: str, table: pa.Table) -> None:
    if len(table):
        write_table(path, table)
    else:
        storage.delete([path])


def _write_counts(result: str, birds: Sequence[tuple[Ground, Records]]) -> None:
    cells = read_table(path := storage.join(result, "cells.parquet"))
    counts = counts_in_cells(cells, {ground.name: own for ground, own in birds})
    write_table(path, with_columns(cells, count=counts, model_count=counts))
    images = read_table(path := storage.join(result, "images.parquet"))
    counts = _recounted(images, ["image"], {(ground.name,): len(own) for ground, own in birds})
    write_table(path, with_columns(images, count=counts, model_count=counts))
    if storage.stat(path := storage.join(result, "areas.parquet")):
        sums = collections.Counter[tuple[object, ...]]()
        for ground, own in birds:
            sums.update(
                {(ground.group, at): len(some) for at, some in in_areas(ground.areas, xy_of(own))}
            )
        areas = read_table(path)
        counts = _recounted(areas, ["group", "area_index"], sums)
        write_table(path, with_columns(areas, model_count=counts))


def _recounted(
    table: pa.Table, by: list[str], counts: Mapping[tuple[object, ...], int]
) -> pa.Array:
    """What was not seen stays null."""
    rows = zip(*(table[name].to_pylist() for name in ["count", *by]), strict=True)
    return pa.array(
        [None if old is None else counts.get(tuple(key), 0) for old, *key in rows], pa.int64()
    )
