"""KML, for Google Earth."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import shapely

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.results.areas import area_names
from birdsurvey.results.estimates import in_words
from birdsurvey.results.exports.layers import layer
from birdsurvey.results.exports.markup import templates
from birdsurvey.results.geoparquet import read_table
from birdsurvey.results.pictures import colours_of
from birdsurvey.results.survey import Survey

TABLES = ("birds", "areas", "groups")
_OF_BIRDS = ["image", "label", "source"]


def write_kml(path: Path, survey: Survey, names: Sequence[str]) -> list[str]:
    """Returns what the user should know."""
    if not set(names) <= set(TABLES):
        raise UsageError(f"--table {names[0]}: a KML file can hold {', '.join(TABLES)}.")
    if survey.images.geometry.isna().all():
        raise UsageError(
            f"{survey.path}: its images have no place on Earth, so they cannot go on a map. "
            "Export a .jpg or a .csv."
        )
    birds = read_table(survey.table_path("birds"))
    placed = birds.filter(birds["geometry"].is_valid())
    colours = colours_of(survey.record)
    styles = {label: index for index, label in enumerate(colours)}
    templates().get_template("layers.kml").stream(
        title=storage.name(survey.path),
        # KML gives opacity, blue, green and red.
        colours=[f"ff{rgb[5:]}{rgb[3:5]}{rgb[1:3]}" for rgb in colours.values()],
        birds=_points(placed, styles) if "birds" in names else None,
        outlines={name: _outlines(survey, name) for name in names if name != "birds"},
    ).dump(str(path), "utf-8")
    notes = [f"It holds {', '.join(names)}."]
    if unplaced := len(birds) - len(placed):
        notes.append(f"{unplaced:,} of the birds are on images with no place, and are left out.")
    return notes


def _points(birds: pa.Table, styles: dict[str | None, int]) -> Iterator[dict[str, Any]]:
    facts = [name for name in _OF_BIRDS if name in birds.column_names]
    for batch in birds.to_batches(10_000):
        places = shapely.get_coordinates(shapely.from_wkb(batch["geometry"].to_numpy(False)))
        for row, (lon, lat) in zip(batch.select(facts).to_pylist(), places.tolist(), strict=True):
            yield {"facts": row, "style": styles[row.get("label")], "at": f"{lon:.8f},{lat:.8f}"}


def _outlines(survey: Survey, name: str) -> Iterator[dict[str, Any]]:
    names = area_names(read_table(survey.table_path(name))) if name == "areas" else {}
    for row in layer(survey, name).to_pylist():
        title = names[row["area_index"]] if names else row["group"]
        if names and row["group"] and len(survey.groups) > 1:
            title += f", in {row['group']}"
        total = "not seen" if row["count"] is None else f"{row['count']:,}"
        parts = shapely.get_parts(shapely.from_wkb(row["geometry"]))
        if polygons := [part for part in parts if part.geom_type == "Polygon"]:
            yield {
                "name": f"{title}: {total if row['estimate'] is None else in_words(row)}",
                "facts": {key: value for key, value in row.items() if key != "geometry"},
                "polygons": [list(map(_ring, shapely.get_rings(each))) for each in polygons],
            }


def _ring(ring: Any) -> str:
    return " ".join(f"{lon:.8f},{lat:.8f}" for lon, lat in shapely.get_coordinates(ring).tolist())
