"""Reading a result's birds: the best that are known, or the model's alone.

The tables hold each file's own pixels. The work is done in those that were counted, which differ
where the file's are not square on the ground.
"""

import collections
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from birdsurvey import storage
from birdsurvey.decision.edits import dots
from birdsurvey.geometry import Floats, Indices, Records
from birdsurvey.results.geoparquet import read_table, with_columns
from birdsurvey.results.ground import resampled

BIRDS, MODEL_BIRDS = "birds.parquet", "model_birds.parquet"
LEFT_OUT = "left_out.parquet"
"""The birds of classes that are in no count."""
GUESSES = "guesses.parquet"
"""The model's names for birds that people marked and did not name."""
DOT_COLUMNS = ["image", "x", "y", "size_px", "label"]


def model_birds_path(result: str) -> str:
    """The model's birds get a file of their own only before people first change them."""
    path = storage.join(result, MODEL_BIRDS)
    return path if storage.stat(path) else storage.join(result, BIRDS)


def read_as_counted(path: str, columns: list[str]) -> pa.Table:
    """Some columns of a result's table of birds, in the pixels that were counted."""
    return as_counted(read_table(path, columns), resampled(storage.parent(path)))


def as_counted(table: pa.Table, to_stored: Mapping[str, Sequence[float]]) -> pa.Table:
    """`to_stored` goes by the name of the image."""
    if not (changed := {name: each for name, each in to_stored.items() if tuple(each) != (1, 1)}):
        return table
    xy, rows = np.column_stack([table[axis].to_numpy() for axis in "xy"]), rows_of(table)
    for name in changed.keys() & rows.keys():
        # Rounded, so that a bird on the edge of a cell stays in it.
        xy[rows[name]] = (xy[rows[name]] / changed[name]).round(7)
    return with_columns(table, x=xy[:, 0], y=xy[:, 1])


def read_birds(path: str) -> dict[str, Floats]:
    """The x and y of the birds of any image, by its name."""
    table = read_as_counted(path, ["image", "x", "y"])
    xy = np.column_stack([table[axis].to_numpy() for axis in "xy"])
    return collections.defaultdict(lambda: xy[:0], {n: xy[at] for n, at in rows_of(table).items()})


def dots_of(table: pa.Table, by: str = "image") -> dict[str, Records]:
    """The DOT records of any image, each with its row in the table."""
    xy = np.column_stack([table[axis].to_numpy() for axis in "xy"])
    every = dots(xy, table["size_px"].to_numpy(), table["label"].to_numpy(), np.arange(len(xy)))
    return collections.defaultdict(dots, {n: every[at] for n, at in rows_of(table, by).items()})


def rows_of(table: pa.Table, by: str = "image") -> dict[str, Indices]:
    names = pc.dictionary_encode(table[by].combine_chunks())
    owner = names.indices.to_numpy()
    parts = np.split(np.argsort(owner, stable=True), np.cumsum(np.bincount(owner))[:-1])
    return dict(zip(names.dictionary.to_pylist(), parts, strict=False))
