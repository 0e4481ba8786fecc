"""Choosing the format by the file's suffix."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from pyogrio.errors import DataLayerError, DataSourceError

from birdsurvey import storage
from birdsurvey.errors import StorageError, UsageError
from birdsurvey.results.exports import kml, layers
from birdsurvey.results.exports.darwin_core import write_archive
from birdsurvey.results.exports.dotdotgoose import write_pnt
from birdsurvey.results.exports.options import Options
from birdsurvey.results.exports.picture import write_picture
from birdsurvey.results.exports.tabular import write_csv, write_layer
from birdsurvey.results.exports.workbook import write_workbook
from birdsurvey.results.survey import Survey

FORMATS = {
    ".xlsx": "A workbook, with a sheet for each table",
    ".csv": "One table, for spreadsheets and R",
    ".jpg": "A full-size picture with the dots and the total",
    ".png": "The same picture, with no loss",
    ".gpkg": "Every table, for QGIS and ArcGIS",
    ".kml": "Birds and areas, for Google Earth",
    ".geojson": "One table, for web maps",
    ".pnt": "The dots, for DotDotGoose",
    ".zip": "A Darwin Core Archive, for GBIF",
}
_OF_PICTURES = {"image", "longest_px", "images"}
_TAKES = {
    **{suffix: {"table"} for suffix in (".xlsx", ".csv", ".gpkg", ".kml", ".geojson")},
    **dict.fromkeys((".jpg", ".jpeg", ".png"), _OF_PICTURES),
    ".pnt": set(),
    ".zip": set(Options.model_fields) - {"table", *_OF_PICTURES},
}


def export(survey: Survey, to: storage.PathLike, options: Options) -> list[str]:
    """Write one file, local or on S3. Returns what the user should know of it, a line each."""
    path = storage.absolute(to)
    suffix = Path(path).suffix.lower()
    if suffix not in _TAKES:
        raise UsageError(f"{path}: end the name in one of {', '.join(FORMATS)} (Darwin Core).")
    # Above all, nobody may think that --round-degrees has hidden the nests in a GeoPackage.
    if idle := set(options.model_dump(exclude_defaults=True)) - _TAKES[suffix] - {"overwrite"}:
        raise UsageError(f"--{min(idle).replace('_', '-')} does not apply to a {suffix} file.")
    if storage.stat(path) and not options.overwrite:
        raise UsageError(f"{path}: this file exists. Choose another name, or add --overwrite.")
    with storage.writing(path) as draft:
        if suffix == ".zip":
            notes = write_archive(draft, survey, options)
        elif suffix == ".pnt":
            notes = write_pnt(draft, survey)
        elif suffix == ".kml":
            notes = kml.write_kml(draft, survey, _chosen(survey, options.table, kml.TABLES))
        elif suffix == ".xlsx":
            notes = write_workbook(draft, survey, _chosen(survey, options.table, layers.NAMES))
        elif _TAKES[suffix] == _OF_PICTURES:
            notes = write_picture(draft, survey, options, lossless=suffix == ".png")
        else:
            try:
                # pyogrio takes a "!" in the path of a folder for the end of an archive's name.
                with tempfile.TemporaryDirectory() as folder:
                    notes = _write_tables(
                        made := Path(folder, f"export{suffix}"), survey, options.table
                    )
                    shutil.move(made, draft)
            except (DataLayerError, DataSourceError) as error:
                raise StorageError(f"{path}: it could not be written ({error}).") from error
    if survey.total_kind == "sightings":
        notes.append("The groups may have seen the same birds. Do not add them up.")
    if survey.status == "partial":
        notes.append("Some images failed. report.html says what that leaves out.")
    return notes


def _chosen(survey: Survey, table: str | None, usual: Sequence[str]) -> list[str]:
    present = layers.names(survey)
    if table and table not in present:
        raise UsageError(f"--table {table}: this result has only {', '.join(present)}.")
    return [table] if table else [name for name in usual if name in present]


def _write_tables(path: Path, survey: Survey, table: str | None) -> list[str]:
    suffix = path.suffix.lower()
    chosen = _chosen(survey, table, layers.NAMES if suffix == ".gpkg" else ["birds"])
    notes = []
    for name in chosen:
        rows = layers.layer(survey, name)
        if suffix == ".csv":
            write_csv(path, rows)
        else:
            write_layer(path, name, rows)
        notes.append(f"{name}: {len(rows):,}")
    return [f"Rows of {'; '.join(notes)}."]
