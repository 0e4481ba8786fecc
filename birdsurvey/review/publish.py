"""Putting a review's totals into its result."""

import json
from collections.abc import Mapping

import pyarrow as pa

from birdsurvey import storage
from birdsurvey.results.estimates import Estimate
from birdsurvey.results.geoparquet import read_table, write_table
from birdsurvey.results.record import Record
from birdsurvey.results.report import refresh_report
from birdsurvey.review import scopes
from birdsurvey.review.scopes import SURVEY, Name
from birdsurvey.review.session import Review

ESTIMATES = "estimates.json"
"""Each total by the digest of its ground, so that it outlives a recount with another model."""


def publish(review: Review, record: Record, fresh: Mapping[Name, Estimate]) -> Record:
    """Write the totals into the areas, the report and `survey.json`."""
    record = with_estimates(review, record, fresh)
    refresh_report(review.result, record)
    record.write(review.result)
    return record


def with_estimates(review: Review, record: Record, fresh: Mapping[Name, Estimate]) -> Record:
    """The record with its totals, which `areas.parquet` gets too.

    Until this round has an estimate for some ground, that of an earlier round stands.
    """
    path = storage.join(review.result, ESTIMATES)
    stored = json.loads(storage.read(path)) if storage.stat(path) else {}
    # What a deleted plots.parquet has left behind rests on nothing.
    earlier_rounds = {answer.round for answer in review.answers} - {review.round.number}
    stored = {key: total for key, total in stored.items() if total["round"] in earlier_rounds}
    wanted = review.shapes if stored else fresh
    keys = {name: scopes.identity(review.counted, review.shapes[name]) for name in wanted}
    stored |= {keys[name]: total for name, total in fresh.items()}
    storage.write(path, json.dumps(stored, indent=2).encode())
    totals = {name: stored[key] for name, key in keys.items() if key in stored}

    _write_areas(storage.join(review.result, "areas.parquet"), totals)
    groups = [g.model_copy(update={"estimate": totals.get(Name(g.group))}) for g in record.groups]
    return record.model_copy(update={"groups": groups, "estimate": totals.get(SURVEY)})


def _write_areas(path: str, totals: Mapping[Name, Estimate]) -> None:
    if storage.stat(path):
        table = read_table(path)
        rows = table.select(["group", "area_index"]).to_pylist()
        found = [totals.get(Name(row["group"], row["area_index"])) for row in rows]
        for name in ("estimate", "low", "high"):
            column = pa.array([total and total.get(name) for total in found], pa.float64())
            table = table.set_column(table.column_names.index(name), name, column)
        write_table(path, table)
