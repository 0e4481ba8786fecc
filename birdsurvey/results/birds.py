"""Reading a result's birds: the best that are known, or the model's alone."""

import collections

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from birdsurvey import storage
from birdsurvey.decision.edits import dots
from birdsurvey.geometry import Floats, Indices, Records
from birdsurvey.results.geoparquet import read_table

BIRDS, MODEL_BIRDS = "birds.parquet", "model_birds.parquet"
DOT_COLUMNS = ["image", "x", "y", "size_px", "label"]


def model_birds_path(result: str) -> str:
    """The model's birds get a file of their own only before people first change them."""
    path = storage.join(result, MODEL_BIRDS)
    return path if storage.stat(path) else storage.join(result, BIRDS)


def read_birds(path: str) -> dict[str, Floats]:
    """The x and y of the birds of any image, by its name."""
    table = read_table(path, ["image", "x", "y"])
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
