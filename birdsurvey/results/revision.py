"""Putting people's marks into a result's tables and rasters.

It starts from the model's birds each time, so it can be done again after a kill, and it needs
neither the imagery nor the candidates.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from birdsurvey import storage
from birdsurvey.decision.edits import PERSON, Edit, dots, edited, xy_of
from birdsurvey.decision.ground import cell_keys, inside
from birdsurvey.geometry import Floats, Indices, Records
from birdsurvey.imagery.grouping.occasions import in_threads
from birdsurvey.results import tables
from birdsurvey.results.areas import with_counts
from birdsurvey.results.birds import BIRDS, GUESSES, MODEL_BIRDS, as_counted, dots_of, rows_of
from birdsurvey.results.density import write_density
from birdsurvey.results.geoparquet import read_table, with_columns, write_table
from birdsurvey.results.ground import Ground
from birdsurvey.results.record import Record


@dataclass(frozen=True)
class _Change:
    """How people's marks change one image."""

    ground: Ground
    best: Records
    added: Records
    dropped: Records

    def gain_in(self, shape: Any) -> int:
        added, dropped = (inside(shape, xy_of(each)).sum() for each in (self.added, self.dropped))
        return int(added - dropped)


def revise(
    result: str, record: Record, grounds: Sequence[Ground], edits: Mapping[str, Sequence[Edit]]
) -> Record:
    """Returns the record with its new totals.

    `edits` go by the id of the image. One that was ever edited has an entry, if only an empty one.
    """
    kept = storage.join(result, MODEL_BIRDS)
    if storage.stat(kept) is None:
        storage.write(kept, storage.read(storage.join(result, BIRDS)))
    model = _in_format(read_table(kept), tables.BIRDS, source="model")
    images = _counts(result, "images", tables.IMAGES)
    was_changed = set(
        images.filter(pc.field("count") != pc.field("model_count"))["image"].to_pylist()
    )
    birds, changes = dots_of(as_counted(model, {at.name: at.to_stored for at in grounds})), []
    guesses = _guesses(result)
    for ground in grounds:
        if ground.id in edits or ground.name in was_changed:
            own = birds[ground.name]
            best = edited(own, edits.get(ground.id, ()), ground.seen)
            dropped = own[~np.isin(own["row"], best["row"])]
            added = best[best["row"] == PERSON]
            if guesses:
                named = added[["x", "y", "label"]].tolist()
                added["label"] = [name or guesses.get((ground.id, x, y)) for x, y, name in named]
            changes.append(_Change(ground, best, added, dropped))

    in_threads(lambda each: write_density(result, each.ground, xy_of(each.best)), changes)
    write_table(storage.join(result, BIRDS), _birds(model, changes))
    cells = _counts(result, "cells", tables.CELLS)
    counts = counts_in_cells(cells, {each.ground.name: each.best for each in changes})
    write_table(storage.join(result, "cells.parquet"), with_columns(cells, count=counts))
    gains = {each.ground.name: len(each.added) - len(each.dropped) for each in changes}
    gain = pa.array([gains.get(name, 0) for name in images["image"].to_pylist()], pa.int64())
    images = with_columns(images, count=pc.add(images["model_count"], gain))
    write_table(storage.join(result, "images.parquet"), images)
    if storage.stat(path := storage.join(result, "areas.parquet")):
        write_table(path, with_counts(read_table(path), _gains_by_area(changes)))
    return _with_totals(record, images)


def _counts(result: str, name: str, schema: pa.Schema) -> pa.Table:
    table = read_table(storage.join(result, f"{name}.parquet"))
    return _in_format(table, schema, model_count=table["count"])


def _in_format(table: pa.Table, schema: pa.Schema, **defaults: Any) -> pa.Table:
    """With the columns that a result of birdsurvey 0.1 lacks."""
    for at, column in enumerate(schema):
        if column.name not in table.column_names:
            values = defaults.get(column.name)
            if not isinstance(values, pa.ChunkedArray):
                values = pa.repeat(pa.scalar(values, column.type), len(table))
            table = table.add_column(at, column, values)
    return table


def _birds(model: pa.Table, changes: Sequence[_Change]) -> pa.Table:
    stays = np.ones(len(model), bool)
    stays[np.concatenate([dots(), *(each.dropped for each in changes)])["row"]] = False
    added = [(each.ground.owner, each.added) for each in changes]
    theirs = [tables.bird_table(added, "person")] if added else []
    return pa.concat_tables([model.filter(stays).select(tables.BIRDS.names), *theirs])


def counts_in_cells(cells: pa.Table, birds: Mapping[str, Records]) -> Indices:
    """Each cell's count: from the birds of an image that has some here, and else the model's."""
    counts, rows = cells["model_count"].to_numpy().copy(), rows_of(cells)
    keys = cell_keys(cells["x"].to_numpy(), cells["y"].to_numpy())
    for image, best in birds.items():
        if (own := rows.get(image)) is not None:
            own = own[np.argsort(keys[own])]
            home = np.searchsorted(keys[own], cell_keys(best["x"], best["y"]))
            counts[own] = np.bincount(home.clip(max=len(own) - 1), minlength=len(own))
    return np.asarray(counts)


def _guesses(result: str) -> dict[tuple[str, float, float], str]:
    if storage.stat(path := storage.join(result, GUESSES)) is None:
        return {}
    return {(at["image_id"], at["x"], at["y"]): at["label"] for at in read_table(path).to_pylist()}


def _gains_by_area(changes: Sequence[_Change]) -> dict[tuple[str, int], int]:
    gains: dict[tuple[str, int], int] = {}
    for change in changes:
        areas = change.ground.areas
        places: Floats = xy_of(np.concatenate([change.added, change.dropped]))
        tree = shapely.STRtree(shapely.points(places))
        indices = list(areas)
        for at in np.unique(tree.query(np.array(list(areas.values()), object))[0]):
            key = change.ground.group, indices[at]
            gains[key] = gains.get(key, 0) + change.gain_in(areas[indices[at]])
    return gains


def _with_totals(record: Record, images: pa.Table) -> Record:
    sums = images.group_by("group").aggregate([("count", "sum"), ("model_count", "sum")])
    totals = {
        row["group"]: {"total": row["count_sum"], "model_count": row["model_count_sum"]}
        for row in sums.to_pylist()
    }
    groups = [group.model_copy(update=totals.get(group.group)) for group in record.groups]
    whole = {
        name: sum(each[name] or 0 for each in totals.values()) for name in ("total", "model_count")
    }
    return record.model_copy(update={"groups": groups, **whole})
