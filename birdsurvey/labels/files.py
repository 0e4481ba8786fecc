"""Which files hold a folder's labels, and their marks, each once."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator

import yaml

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.imagery.io.formats import suffix_of
from birdsurvey.labels import gis, json_files, tables, text_files, xml_files
from birdsurvey.labels.marks import OWN_FOLDERS, ImageIndex, Mark, NoLabelsError

GIS = (".gpkg", ".geojson", ".shp", ".kml", ".kmz", ".parquet", ".zip")
FORMATS = {
    ".csv": "CSV",
    ".tsv": "CSV",
    ".pnt": "DotDotGoose",
    ".json": "COCO, labelme or Label Studio",
    ".xml": "Pascal VOC, CVAT or Cell Counter",
    ".txt": "YOLO or DOTA",
} | dict.fromkeys(GIS, "GIS points")
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, SyntaxError, yaml.YAMLError)

_Place = tuple[str, float, float]


def read_marks(path: str, imagery: ImageIndex, files: list[str]) -> list[Mark]:
    """The marks of a label file, or of a folder. `files` are those beside it, or in it."""
    sources = [path] if storage.stat(path) else _label_files(imagery, files)
    suffix, read, found, strangers = suffix_of(sources[0]), None, {}, []
    for source in sources:
        try:
            read = read or _reader(suffix, files)
            found[source] = list(read(source, imagery))
        except NoLabelsError as error:
            strangers.append(error)
        except _MALFORMED as e:
            kind = FORMATS.get(suffix, "CSV")
            raise UsageError(f"{source}: it is not valid {kind} ({e!r}). Export it again.") from e
    if strangers and not found:
        raise strangers[0]
    if not (marks := _once(found)):
        raise UsageError(f"{sources[0]}: it labels no image. Check that it was saved whole.")
    return marks


def _reader(suffix: str, files: list[str]) -> Callable[[str, ImageIndex], Iterator[Mark]]:
    if suffix == ".txt":
        return text_files.Yolo.of(files).read
    readers = {
        ".pnt": json_files.read_dotdotgoose,
        ".json": json_files.read_json,
        ".xml": xml_files.read_xml,
    }
    return gis.read_points if suffix in GIS else readers.get(suffix, tables.read_csv)


def _once(found: dict[str, list[Mark]]) -> list[Mark]:
    """Two saves of one file agree, and count once. Files may also each hold their own classes."""
    kept: dict[str, dict[str, list[Mark]]] = defaultdict(dict)
    for source, marks in found.items():
        by_image = defaultdict(list)
        for mark in marks:
            by_image[mark.image.name].append(mark)
        for name, own in by_image.items():
            places = _places(own)
            others = {other: _places(theirs) for other, theirs in kept[name].items()}
            if places in others.values():
                continue
            for other, theirs in others.items():
                if _overlap(places, theirs):
                    raise UsageError(
                        f"{other} and {storage.name(source)} both label {name}, and differ. "
                        "Keep only the later save in the folder, or give its path."
                    )
            kept[name][source] = _without_repeats(own, len(places))
    return [mark for sources in kept.values() for marks in sources.values() for mark in marks]


def _places(marks: list[Mark]) -> set[_Place]:
    return {(mark.label, mark.x, mark.y) for mark in marks if mark.is_bird}


def _overlap(ours: set[_Place], theirs: set[_Place]) -> bool:
    """Whether two files share a class or, as after a class was renamed, most of their places."""
    if {label for label, *_ in ours} & {label for label, *_ in theirs}:
        return True
    shared = {place[1:] for place in ours} & {place[1:] for place in theirs}
    return len(shared) > min(len(ours), len(theirs)) / 2


def _without_repeats(marks: list[Mark], places: int) -> list[Mark]:
    """Rows that were pasted twice. Two birds may share a place by chance, but many do not."""
    if sum(mark.is_bird for mark in marks) - places < max(places / 3, 2):
        return marks
    return list({(mark.label, mark.x, mark.y): mark for mark in marks}.values())


def _label_files(imagery: ImageIndex, files: list[str]) -> list[str]:
    for file in files:
        if file.lower() == storage.join(imagery.folder, "labels.csv").lower():
            return [file]
    stems = {_stem(file.name) for file in imagery.files}
    kinds = defaultdict(list)
    for file in files:
        if suffix_of(file) in FORMATS and _may_hold_labels(file, _stem(file) in stems):
            kinds[FORMATS[suffix_of(file)]].append(file)
    if not kinds:
        raise UsageError(
            f"{imagery.folder}: it holds no labels. Add a labels.csv of image,x,y, or labels from "
            "DotDotGoose, ImageJ, COCO, YOLO, Pascal VOC, CVAT, labelme, Label Studio or a GIS."
        )
    (kind, sources), *others = kinds.items()
    if others or (kind in ("CSV", "GIS points") and len(sources) > 1):
        names = [
            storage.name(f) for f in ([found[0] for found in kinds.values()] if others else sources)
        ]
        raise UsageError(
            f"{imagery.folder}: the labels could be in {' or '.join(names[:4])}. "
            "Give the path of the label file instead of the folder."
        )
    return sources


def _may_hold_labels(path: str, named_after_image: bool) -> bool:
    name, suffix = storage.name(path), suffix_of(path)
    if name in (*text_files.NAME_LISTS, "notes.json"):
        return False
    if named_after_image or suffix not in (".txt", ".xml"):
        return True
    if suffix == ".txt" and storage.name(storage.parent(path)).lower() not in OWN_FOLDERS:
        return False
    entry = storage.stat(path)
    start = storage.read(path, 0, 4096) if entry and entry.size else b""
    return bool(
        xml_files.ROOTS.search(start)
        if suffix == ".xml"
        else start and text_files.ROWS.match(start)
    )


def _stem(path: str) -> str:
    return posixpath.splitext(storage.name(path))[0]
