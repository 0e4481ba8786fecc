"""A Darwin Core Archive for GBIF: an event for each group, with its occurrences.

No name of a file, a folder or an area goes in, since names give sites away.
"""

import functools
import math
import re
import uuid
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyproj
import shapely

from birdsurvey.errors import UsageError
from birdsurvey.results.aliases import first_names
from birdsurvey.results.exports.layers import outlines
from birdsurvey.results.exports.markup import on_one_line, templates
from birdsurvey.results.exports.occurrences import BIRDS, group_totals, occurrence, scientific_names
from birdsurvey.results.exports.options import Options
from birdsurvey.results.exports.tabular import as_text
from birdsurvey.results.methods import methods_of
from birdsurvey.results.record import GroupTotal
from birdsurvey.results.survey import Survey
from birdsurvey.results.words import listed

Row = dict[str, Any]

_CREATIVE_COMMONS = "http://creativecommons.org"
_LICENSES = {
    "CC0": f"{_CREATIVE_COMMONS}/publicdomain/zero/1.0/legalcode",
    "CC-BY": f"{_CREATIVE_COMMONS}/licenses/by/4.0/legalcode",
    "CC-BY-NC": f"{_CREATIVE_COMMONS}/licenses/by-nc/4.0/legalcode",
}
_METRES_PER_DEGREE = 111_700
_NOT_BIRDS = re.compile(r"\b(nest|pair|burrow|egg|site|aon)s?\b")
_SIGHTINGS = "Events may show the same individuals. Their counts must not be added up."


def write_archive(path: Path, survey: Survey, options: Options) -> list[str]:
    """Returns what the user should know."""
    species = scientific_names(survey, options)
    counted = survey.images[survey.images["status"] == "counted"]
    images, shapes = dict(iter(counted.groupby("group"))), outlines(survey)
    events, occurrences, totals = [], [], group_totals(survey)
    named = _NOT_BIRDS.search(survey.record.target.lower())
    unit = options.unit or (f"{named[1]}s" if named else BIRDS)
    for group in survey.groups:
        if group.total is not None:
            events.append(_event(survey, group, images[group.group], options))
            events[-1] |= _location(shapes.get(group.group), options)
            occurrences += [
                occurrence(events[-1]["eventID"], total, species[total["label"]], unit)
                for total in totals[group.group]
            ]
    if not events:
        raise UsageError(f"{survey.path}: no image was counted, so there is nothing to publish.")

    tables = {"Event": _table(events), "Occurrence": _table(occurrences)}
    facts = {
        "tables": tables,
        "id": uuid.uuid5(uuid.NAMESPACE_OID, "".join(event["eventID"] for event in events)),
        "species": listed(dict.fromkeys(species.values()), 5),
        "creator": options.creator,
        "license": options.license and (options.license, _LICENSES[options.license]),
        "date": survey.record.finished_at.date(),
        "methods": methods_of(survey),
    }
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("meta.xml", "eml.xml"):
            archive.writestr(name, templates().get_template(name).render(facts))
        for name, table in tables.items():
            rows = [table.column_names, *(row.values() for row in table.to_pylist())]
            lines = ("\t".join(map(on_one_line, row)) + "\n" for row in rows)
            archive.writestr(f"{name.lower()}.txt", "".join(lines))
    return [f"The counts are published as {unit}. --unit changes that.", *_notes(events, options)]


def _event(survey: Survey, group: GroupTotal, images: Any, options: Options) -> Row:
    times = images["taken_at"].dropna().sort_values()
    days = dict.fromkeys(f"{time:%Y-%m-%d}" for time in (*times[:1], *times[-1:]))
    date = times.iloc[0].isoformat(timespec="seconds") if len(times) == 1 else "/".join(days)
    date = date.removesuffix("T00:00:00")  # which is how a date with no time is stored
    area_m2 = images["area_m2"].sum(skipna=False)
    size = (len(images), "image") if math.isnan(area_m2) else (round(area_m2), "square metre")
    # The same images give the same identifier, so that a recount updates GBIF's record.
    identity = repr(sorted(_identities(survey, images)))
    remarks = [_SIGHTINGS] if survey.total_kind == "sightings" else []
    if missing := group.images - len(images):
        remarks.append(f"{missing} of its {group.images} images could not be counted.")
    return {
        "eventID": uuid.uuid5(uuid.NAMESPACE_OID, identity).urn,
        "eventDate": date or (options.date and options.date.isoformat()),
        "samplingProtocol": "automatic count in imagery (birdsurvey)",
        "sampleSizeValue": size[0],
        "sampleSizeUnit": size[1],
        "eventRemarks": " ".join(remarks),
    }


def _identities(survey: Survey, images: Any) -> list[tuple[str, ...]]:
    """Images that birdsurvey 0.1 counted keep the identity that it may have published."""
    ids = images.get("image_id", [None] * len(images))
    return [
        _first_names(survey).get(key, (key,)) if isinstance(key, str) else (name, version)
        for key, name, version in zip(ids, images["image"], images["version"], strict=True)
    ]


@functools.lru_cache(1)
def _first_names(survey: Survey) -> dict[str, tuple[str, ...]]:
    return first_names(survey.path)


def _location(shape: Any, options: Options) -> Row:
    if shape is None and options.location is None:
        return {}
    corners = shapely.get_coordinates(shape) if shape else np.flip([options.location], 1)
    east = (corners[:, 0] - corners[0, 0] + 180) % 360 - 180  # whole, across 180° too
    lon = (corners[0, 0] + (east.min() + east.max()) / 2 + 180) % 360 - 180
    lat = (corners[:, 1].min() + corners[:, 1].max()) / 2
    middle = np.broadcast_to([lon, lat], corners.shape)
    radius_m = pyproj.Geod(ellps="WGS84").inv(*middle.T.tolist(), *corners.T.tolist())[2]
    row: Row = {"geodeticDatum": "WGS84"}
    if options.exact_locations:
        row["coordinateUncertaintyInMeters"] = math.ceil(max(radius_m)) or None
        row["footprintWKT"] = shapely.to_wkt(shape, 7)
    else:
        step = options.round_degrees
        lon = np.clip(round(lon / step) * step, -180, 180)
        lat = np.clip(round(lat / step) * step, -90, 90)
        # In whole steps: the true distance to the site would say on which circle it lies.
        step_m = step * _METRES_PER_DEGREE
        row["coordinateUncertaintyInMeters"] = round(
            step_m * math.ceil(0.71 + max(radius_m) / step_m)
        )
        row["dataGeneralizations"] = f"Coordinates are rounded to {step:g} degrees."
        row["informationWithheld"] = "The exact site is withheld."
    return {
        "decimalLatitude": round(float(lat), 7),
        "decimalLongitude": round(float(lon), 7),
        **row,
    }


def _table(rows: list[Row]) -> pa.Table:
    terms = dict.fromkeys(term for row in rows for term in row)
    columns = {term: pa.array([row.get(term) for row in rows]) for term in terms}
    return pa.table({t: as_text(c) if c.type == pa.string() else c for t, c in columns.items()})


def _notes(events: list[Row], options: Options) -> list[str]:
    notes = [f"Locations are rounded to {options.round_degrees:g}°, to keep the sites safe."]
    if options.exact_locations:
        notes = ["Locations are exact. Anyone who reads the archive can find the sites."]
    needs = {
        "--date": all(event["eventDate"] for event in events),
        "--creator": options.creator,
        "--license": options.license,
    }
    if lacking := [option for option, given in needs.items() if not given]:
        notes.append(f"Before GBIF takes it, the archive also needs {', '.join(lacking)}.")
    if not all("decimalLatitude" in event for event in events):
        notes.append("Some images have no place. Give them one with --location.")
    return notes
