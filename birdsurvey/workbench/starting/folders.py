"""Looking through this computer's folders, or S3's, from the page. A browser gives no paths."""

import os
import re
from pathlib import Path
from typing import Any, Literal

import platformdirs
import psutil

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.imagery.io.files import hidden
from birdsurvey.imagery.io.formats import IMAGE_SUFFIXES, suffix_of
from birdsurvey.results.record import RECORD

Wanted = Literal["images", "polygons", "counts", "model", "nothing"]

_SUFFIXES = {
    "images": IMAGE_SUFFIXES,
    "polygons": {".gpkg", ".geojson", ".json", ".shp", ".kml", ".kmz", ".zip", ".parquet"},
    "counts": {".csv", ".xlsx"},
    "model": {".safetensors"},
    "nothing": set(),
}
_MARKS = {RECORD: "result", "trend.json": "trend"}
_DRIVE = re.compile(r"/(media|run/media|mnt|Volumes)/|[A-Z]:")
_MOST = 500


def listing(path: str, wanted: Wanted) -> dict[str, Any]:
    """A folder's entries. For a file, those of its folder, with the file as `file`."""
    path = storage.absolute(path.strip().strip("\"'") or ".")
    file = path if storage.stat(path) else None
    path = storage.parent(path) if file else path
    files, folders = storage.list_folder(path)
    if not (files or folders or Path(path).is_dir()):
        raise UsageError(f"{path}: there is no such folder or file. Check the path.")
    paths = [each.path for each in files if not hidden(storage.name(each.path))]
    shown = [each for each in paths if suffix_of(each) in _SUFFIXES[wanted]]
    folders = [each for each in folders if not hidden(storage.name(each))]
    entries = [_entry(each, _kind(each)) for each in folders[:_MOST]]
    parent = storage.parent(path)
    return {
        "path": path,
        "file": file,
        "kind": next(filter(None, (_MARKS.get(storage.name(each)) for each in paths)), "folder"),
        "parent": None if parent in (path, "s3:") else parent + "/" * parent.endswith(":"),
        "entries": entries + [_entry(each, "file") for each in shown[:_MOST]],
        "more": len(folders[_MOST:]) + len(shown[_MOST:]),
        "places": _places(),
    }


def _kind(folder: str) -> str:
    if storage.is_s3(folder):  # where each look takes a request
        return "folder"
    found = (kind for name, kind in _MARKS.items() if os.path.isfile(f"{folder}/{name}"))  # noqa: PTH113
    return next(found, "folder")


def _places() -> list[dict[str, str]]:
    """Memory cards and other drives, then the usual folders."""
    mounts = [Path(each.mountpoint) for each in psutil.disk_partitions()]
    drives = [
        _entry(at.as_posix(), "drive") | {"name": at.name or at.drive}
        for at in mounts
        if _DRIVE.match(at.as_posix())
    ]
    usual = [Path.cwd(), platformdirs.user_desktop_path(), platformdirs.user_documents_path()]
    usual += [platformdirs.user_pictures_path(), platformdirs.user_downloads_path()]
    own = [at for at in dict.fromkeys(usual) if at.is_dir() and at != Path.home() and at.name]
    home = _entry(Path.home().as_posix(), "folder") | {"name": "Home"}
    return [*drives, home, *(_entry(at.as_posix(), "folder") for at in own)]


def _entry(path: str, kind: str) -> dict[str, str]:
    return {"name": storage.name(path), "path": path, "kind": kind}
