"""`totals.parquet` and `series.parquet`, which follow from a result's other tables."""

import collections
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from birdsurvey import storage
from birdsurvey.decision.ground import inside
from birdsurvey.imagery import Image, ImageFile, series
from birdsurvey.results.areas import area_names
from birdsurvey.results.birds import BIRDS, model_birds_path, read_birds
from birdsurvey.results.by_class import ByClass
from birdsurvey.results.classes import counted_names
from birdsurvey.results.estimates import Estimate, is_in_full
from birdsurvey.results.geoparquet import read_table, write_table
from birdsurvey.results.ground import Ground, read_ground
from birdsurvey.results.record import Record
from birdsurvey.results.seasons import seasons, with_checked_peaks

Row = dict[str, Any]
TOTALS = pa.schema(
    [
        *((name, pa.string()) for name in ("scope", "group", "area", "label")),
        ("date", pa.date32()),
        *((name, pa.int64()) for name in ("count", "model_count")),
        *((name, pa.float64()) for name in ("estimate", "low", "high")),
        *((name, pa.float64()) for name in ("seen_m2", "coverage", "birds_per_ha")),
        ("counted_in_full", pa.bool_()),
        ("total_kind", pa.string()),
        ("area_index", pa.int64()),
    ]
)
_IMAGE_COLUMNS = ["group", "image", "count", "model_count", "area_m2", "taken_at", "camera"]
_AREA_COLUMNS = ["group", "area_index", "count", "model_count", "seen_m2", "coverage"]


def write_long_tables(
    result: str,
    record: Record,
    grounds: Sequence[Ground] | None = None,
    outside: Mapping[str, Estimate] | None = None,
    of_classes: Mapping[tuple[str | None, int | None, str], Mapping[str, Any]] | None = None,
) -> None:
    """`outside` has each group's checked total for the ground that is in no area.

    `of_classes` has checked totals by group, `area_index` or OUTSIDE, and label.
    """
    images = read_table(storage.join(result, "images.parquet"), _IMAGE_COLUMNS).to_pylist()
    path = storage.join(result, "areas.parquet")
    areas = read_table(path) if storage.stat(path) else None
    counted: dict[str, list[Row]] = collections.defaultdict(list)
    for image in images:
        counted[image["group"]] += [image] * (image["count"] is not None)

    every = [image for own in counted.values() for image in own]
    rows = [{"scope": "survey", **_of_images(every), **(record.estimate or {})}]
    if record.total_kind == "sightings" and len(_days(every)) > 1:
        rows[0]["date"] = None
    groups = {group.group: _of_images(counted[group.group]) for group in record.groups}
    rows += [
        {"scope": "group", "group": each.group, **groups[each.group], **(each.estimate or {})}
        for each in record.groups
    ]
    if areas is not None:
        names = area_names(areas)
        for row in areas.select([*_AREA_COLUMNS, "estimate", "low", "high"]).to_pylist():
            date = groups[row["group"]]["date"] if row["group"] else None
            rows.append({"scope": "area", "area": names[row["area_index"]], "date": date, **row})
        for group, row in _outside(result, grounds or read_ground(result), every).items():
            facts = {"scope": "outside any area", "group": group, "date": groups[group]["date"]}
            rows.append({**facts, **row, **(outside or {}).get(group, {})})
    classes = ByClass(result, grounds, counted_names(record))
    rows = [each for row in rows for each in (row, *classes.rows(row, of_classes or {}))]
    if areas is not None:
        classes.write_areas(path, areas)
    for row in rows:
        known = row["count"] is not None and row["seen_m2"]
        row["birds_per_ha"] = row["count"] / row["seen_m2"] * 1e4 if known else None
        row["counted_in_full"] = is_in_full(row)
        row["total_kind"] = record.total_kind if row["scope"] == "survey" else "birds"
    write_table(
        storage.join(result, "totals.parquet"), totals := pa.Table.from_pylist(rows, TOTALS)
    )
    if any(image["camera"] for image in images):
        days = [_series(images, areas)]
        days += [_series(*classes.only(name, images, areas)) for name in classes.names]
        if classes.names:
            days = [
                own.add_column(2, "label", pa.repeat(pa.scalar(name, pa.string()), len(own)))
                for name, own in zip([None, *classes.names], days, strict=True)
            ]
        checked = with_checked_peaks(
            pa.concat_tables(days), seasons(record, images, totals.to_pylist())
        )
        write_table(storage.join(result, "series.parquet"), checked)


def _of_images(images: Sequence[Row]) -> Row:
    def total(name: str) -> Any:
        values = [image[name] for image in images]
        return sum(values) if values and None not in values else None

    sums = {name: total(name) for name in ("count", "model_count")}
    return {"date": min(_days(images), default=None), "seen_m2": total("area_m2"), **sums}


def _days(images: Sequence[Row]) -> set[Any]:
    return {image["taken_at"].date() for image in images if image["taken_at"]}


def _outside(result: str, grounds: Sequence[Ground], images: Sequence[Row]) -> dict[str, Row]:
    seen_m2 = {image["image"]: image["area_m2"] for image in images}
    best, path = read_birds(storage.join(result, BIRDS)), model_birds_path(result)
    model = best if storage.name(path) == BIRDS else read_birds(path)
    found: dict[str, Row] = {}
    for ground in grounds:
        row = found.setdefault(ground.group, {"count": 0, "model_count": 0, "seen_m2": 0})
        for name, birds in (("count", best), ("model_count", model)):
            row[name] += int((~inside(ground.in_areas, birds[ground.name])).sum())
        if seen_m2.get(ground.name) is None or row["seen_m2"] is None:
            row["seen_m2"] = None
        elif (rest := ground.seen - ground.in_areas).is_empty:
            pass
        elif ground.place is None:
            row["seen_m2"] += seen_m2[ground.name] * rest.area / ground.seen.area
        else:
            row["seen_m2"] += rest.area * ground.place.pixel_m2(*rest.centroid.coords[0])
    return found


def _series(images: Sequence[Row], areas: pa.Table | None) -> pa.Table:
    frames = [
        Image(
            ImageFile(row["image"], "", 0, ""),
            *(0, 0),
            **{name: row[name] for name in ("group", "camera", "taken_at")},
        )
        for row in images
    ]

    def peaks(column: str) -> Any:
        counts = {row["image"]: row[column] for row in images if row[column] is not None}
        if areas is None:
            return series(frames, counts)
        table = areas.select(["area_index", "group", column])
        return series(frames, counts, table.rename_columns(["area", "group", "count"]).to_pandas())

    days = peaks("count").assign(model_peak=peaks("model_count")["peak"])
    return pa.Table.from_pandas(days, preserve_index=False)
