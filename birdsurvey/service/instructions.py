"""`survey.yaml` and the polygons that come with a drop. Whoever wrote them is not trusted."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import field_validator

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.imagery.io.files import hidden
from birdsurvey.imagery.io.formats import suffix_of
from birdsurvey.results.record import RECORD
from birdsurvey.service import names
from birdsurvey.settings import POLYGON_OPTIONS, Counting, ground_m2
from birdsurvey.storage import Entry

MOST_BYTES = 16_384

_POLYGON_SUFFIXES = (".gpkg", ".geojson", ".json", ".shp", ".zip", ".kml", ".kmz", ".parquet")
_YAML = "tag:yaml.org,2002:"
_PLAIN = {_YAML + kind for kind in ("str", "int", "float", "bool", "timestamp", "null")}
_EXAMPLE = "Write one option on each line, such as `bird-size: 45cm`."


class DropOptions(Counting):
    """What a survey.yaml may set."""

    sample_of: str | None = None

    @field_validator("sample_of")
    @classmethod
    def _names_no_file(cls, size: str) -> str:
        if not ground_m2(size):
            raise ValueError(
                "give a size such as 4ha, 1.5km2 or 800m2. It cannot name a file, so put any "
                "polygons beside it as sample-of.gpkg"
            )
        return size


def options_for(folder: str, shared: Sequence[str]) -> dict[str, Any]:
    """A drop's settings: those of the inbox's `shared` files, overruled one by one by its own."""
    own = [
        entry for entry in storage.list_files(folder) if not hidden(entry.path.removeprefix(folder))
    ]
    if own and storage.stat(folder):
        raise UsageError(f"{folder}: a file and a folder both have this name. Rename one of them.")
    _refuse_links(storage.parent(folder), [folder, *shared, *(entry.path for entry in own)])
    _refuse_buried(folder, own)
    options: dict[str, Any] = {}
    on_top = [entry for entry in map(storage.stat, shared) if entry]
    for files in (on_top, [entry for entry in own if _is_in(folder, entry)]):
        file = _only(_with_role(files, "options"))
        typed = read_options(file) if file else {}
        options |= typed
        for role in names.POLYGON_ROLES:
            if parts := _with_role(files, role):
                options[role] = _polygons(parts).path
                if file and role in typed:
                    raise UsageError(
                        f"{file.path}: its sample-of and {storage.name(options[role])} cannot "
                        "both apply. Remove one."
                    )
    return options


def read_options(file: Entry) -> dict[str, Any]:
    """The counting options in a survey.yaml. Nothing in it is built, run or followed."""
    try:
        if file.size > MOST_BYTES:
            raise UsageError(f"it is longer than {MOST_BYTES:,} bytes. {_EXAMPLE}")
        options = _options(_parsed(storage.read(file.path)))
        return DropOptions.parse(**options).model_dump(exclude_unset=True)
    except UsageError as error:
        raise UsageError(f"{file.path}: {str(error).removeprefix('--')}") from None


def _parsed(data: bytes) -> yaml.Node | None:
    try:
        text = data.decode(yaml.reader.Reader(data).encoding or "utf-8")
        # People type tabs and paste no-break spaces, and YAML takes neither for a space.
        root: yaml.Node | None = yaml.compose(re.sub("[\t\xa0]", " ", text), yaml.SafeLoader)
    except (yaml.reader.ReaderError, UnicodeDecodeError):
        raise UsageError("it is not plain text in UTF-8. Save it again as that.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UsageError(f"line {line} cannot be read ({error.problem}). {_EXAMPLE}") from None
    except RecursionError:
        raise UsageError(f"it is not a list of options. {_EXAMPLE}") from None
    return root


def _options(root: yaml.Node | None) -> dict[str, str]:
    """Values stay as they were typed, so that `target: no` is not False, nor `060` octal."""
    if root is None or root.tag == _YAML + "null":
        return {}
    if root.tag != _YAML + "map" or not isinstance(root, yaml.MappingNode):
        raise UsageError(f"it is not a list of options. {_EXAMPLE}")
    options = {}
    for key, value in root.value:
        name = _text(key).strip("- ").lower().replace("-", "_").replace(" ", "_")
        if name in POLYGON_OPTIONS:
            raise UsageError(f"it cannot name a file. Put one called {name}.gpkg beside it.")
        if name in options:
            raise UsageError(f"{_text(key)} is given twice. Remove one of them.")
        if value.tag != _YAML + "null":
            is_list = value.tag == _YAML + "seq" and isinstance(value, yaml.SequenceNode)
            text = ",".join(map(_text, value.value)) if is_list else _text(value)
            options[name] = text if name in ("target", "area_name") else text.lower()
    return options


def _text(node: yaml.Node) -> str:
    if not isinstance(node, yaml.ScalarNode) or node.tag not in _PLAIN:
        raise UsageError(f"line {node.start_mark.line + 1} is not a plain option. {_EXAMPLE}")
    return str(node.value)


def _polygons(parts: Sequence[Entry]) -> Entry:
    """The file to open, among a Shapefile's parts and what a GIS leaves beside them."""
    if file := _only([part for part in parts if suffix_of(part.path) in _POLYGON_SUFFIXES]):
        return file
    raise UsageError(
        f"{parts[0].path}: this is not a whole file of polygons. "
        "Save them as GeoPackage, GeoJSON, Shapefile, KML or GeoParquet, or rename this file."
    )


def _refuse_links(inbox: str, paths: Sequence[str]) -> None:
    if not storage.is_s3(inbox):
        real = Path(inbox).resolve()
        for path in paths:
            if Path(path).resolve() != real / Path(path).relative_to(inbox):
                raise UsageError(f"{path}: links are not followed. Copy the file itself.")


def _refuse_buried(folder: str, files: Sequence[Entry]) -> None:
    """A drop is one count, so instructions for one of its subfolders could only be ignored."""
    results = {storage.parent(each.path) for each in files if storage.name(each.path) == RECORD}
    for entry in files:
        buried = not _is_in(folder, entry) and storage.parent(entry.path) not in results
        if buried and names.role(storage.name(entry.path)):
            raise UsageError(
                f"{entry.path}: this cannot apply to a subfolder alone. Move it to the top of "
                f"{storage.name(folder)}, or copy that subfolder to the inbox by itself."
            )


def _only(files: Sequence[Entry]) -> Entry | None:
    if len(files) > 1:
        raise UsageError(
            f"{files[0].path} and {storage.name(files[1].path)} cannot both apply. Remove one."
        )
    return files[0] if files else None


def _with_role(files: Sequence[Entry], role: str) -> list[Entry]:
    return [entry for entry in files if names.role(storage.name(entry.path)) == role]


def _is_in(folder: str, entry: Entry) -> bool:
    return storage.parent(entry.path) == folder
