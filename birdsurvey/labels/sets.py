"""From a folder to its labelled images: which file holds the labels, and what they may teach."""

import logging
import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
import shapely
import yaml

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.geometry import Floats
from birdsurvey.imagery import Image, Polygons, read_polygons
from birdsurvey.imagery.place import Geometry
from birdsurvey.labels import gis, tables, tools
from birdsurvey.labels.marks import ImageIndex, Mark, plain

log = logging.getLogger(__name__)

GIS = (".gpkg", ".geojson", ".shp", ".kml", ".kmz", ".parquet", ".zip")
FORMATS = {
    ".csv": "CSV",
    ".tsv": "CSV",
    ".pnt": "DotDotGoose",
    ".json": "COCO",
    ".xml": "Pascal VOC",
    ".txt": "YOLO",
} | dict.fromkeys(GIS, "GIS points")
GROUND = "labelled"
"""The name, less its ending, of polygons around the ground that is fully labelled."""
PHOTO_PIXELS = 160e6
"""A larger image is taken for a mosaic, even with no georeference."""


@dataclass(frozen=True)
class Labelled:
    """An image and its birds."""

    image: Image
    birds: Floats
    """Rows of x, y and size. A size that the labels do not give is NaN."""
    ground: Geometry | None = None
    """Where every bird is marked, in pixels. None means everywhere."""
    mask: Image | None = None


@dataclass(frozen=True)
class LabelSet:
    name: str
    images: list[Labelled]


def read_sets(data: Sequence[storage.PathLike], classes: Sequence[str] = ()) -> list[LabelSet]:
    """The labels of each folder or label file. Only marks of the given classes are birds."""
    paths = [storage.absolute(path) for path in data]
    found = [_marks(path) for path in paths]
    labels = Counter(m.label for _, marks, _ in found for m in marks if not np.isnan(m.x))
    # A set with no class column holds only birds, whatever classes another set has.
    named = [any(mark.label for mark in marks) for _, marks, _ in found]
    blanks = any(
        not m.label and not np.isnan(m.x)
        for (_, marks, _), has_classes in zip(found, named, strict=True)
        for m in marks * has_classes
    )
    chosen = _chosen({k: n for k, n in labels.items() if k or blanks}, classes, paths)
    return [
        LabelSet(storage.name(album.folder), _images(album, marks, ground, chosen if has else None))
        for (album, marks, ground), has in zip(found, named, strict=True)
    ]


def _marks(path: str) -> tuple[ImageIndex, list[Mark], Polygons | None]:
    album = ImageIndex(storage.parent(path) if storage.stat(path) else path)
    files = sorted(entry.path for entry in storage.list_files(album.folder))
    files = [file for file in files if not storage.name(file).startswith(".")]
    grounds = [f for f in files if f in (storage.join(album.folder, GROUND + end) for end in GIS)]
    marks = read_marks(path, album, [f for f in files if f not in grounds])
    return album, marks, read_polygons(grounds[0]) if grounds else None


def read_marks(path: str, album: ImageIndex, files: list[str]) -> list[Mark]:
    """The marks of a label file, or of a folder. `files` are those beside it, or in it."""
    sources = [path] if storage.stat(path) else _label_files(album, files)
    kind = FORMATS.get(_suffix(sources[0]), "CSV")
    readers: dict[str, Callable[[str, ImageIndex], Iterator[Mark]]] = {
        "CSV": tables.read_csv,
        "DotDotGoose": tools.read_dotdotgoose,
        "COCO": tools.read_coco,
        "Pascal VOC": tools.read_voc,
        "GIS points": gis.read_points,
    }
    marks: list[Mark] = []
    for source in sources:
        try:
            if kind not in readers:
                readers[kind] = partial(tools.read_yolo, names=tools.yolo_names(files))
            marks += readers[kind](source, album)
        except (
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
            SyntaxError,
            yaml.YAMLError,
        ) as e:
            raise UsageError(f"{source}: it is not valid {kind} ({e!r}). Export it again.") from e
    if not marks:
        raise UsageError(f"{sources[0]}: it labels no image. Check that it was saved whole.")
    return marks


def _label_files(album: ImageIndex, files: list[str]) -> list[str]:
    """The files that hold a folder's labels."""
    for file in files:
        if file.lower() == storage.join(album.folder, "labels.csv").lower():
            return [file]
    stems = {posixpath.splitext(storage.name(file.name))[0] for file in album.files}
    kinds = defaultdict(list)
    for file in files:
        kind, stem = FORMATS.get(_suffix(file)), posixpath.splitext(storage.name(file))[0]
        if kind in ("YOLO", "Pascal VOC"):
            in_own_folder = storage.name(storage.parent(file)).lower() in ("labels", "annotations")
            if storage.name(file) not in tools.YOLO_NAMES and (stem in stems or in_own_folder):
                kinds[kind].append(file)
        elif kind and storage.name(file) != "notes.json":
            kinds[kind].append(file)
    if not kinds:
        raise UsageError(
            f"{album.folder}: it holds no labels. Add a labels.csv of image,x,y, or labels from "
            "DotDotGoose, COCO, YOLO, Pascal VOC or map software."
        )
    (kind, sources), *others = kinds.items()
    if others or (kind in ("CSV", "GIS points") and len(sources) > 1):
        names = [
            storage.name(f) for f in ([found[0] for found in kinds.values()] if others else sources)
        ]
        raise UsageError(
            f"{album.folder}: the labels could be in {' or '.join(names[:4])}. "
            "Give the path of the label file instead of the folder."
        )
    return sources


def _chosen(labels: dict[str, int], classes: Sequence[str], paths: list[str]) -> set[str] | None:
    """The classes that are birds, in lower case. None means all."""
    present, wanted = (
        {plain(label) for label in labels},
        {plain(c) for c in classes},
    )
    listing = ", ".join(f"{label or 'no class'} ({n:,})" for label, n in sorted(labels.items()))
    if unknown := wanted - present:
        raise UsageError(
            f"--classes: no label is {min(unknown)}. They are: {listing or 'unnamed'}."
        )
    if not wanted and len(present) > 1:
        raise UsageError(
            f"{', '.join(paths[:3])}: the labels have several classes: {listing}. "
            "Name those to count with --classes."
        )
    return wanted or None


def _images(
    album: ImageIndex, marks: list[Mark], polygons: Polygons | None, chosen: set[str] | None
) -> list[Labelled]:
    by_image = defaultdict(list)
    for mark in marks:
        by_image[mark.image.name].append(mark)
    with ThreadPoolExecutor(16) as pool:
        images = list(pool.map(album.image, sorted(by_image)))
    labelled, guessed = [], []
    for image in images:
        points = [_checked(mark, image) for mark in by_image[image.name] if not np.isnan(mark.x)]
        birds = _rows([m for m in points if chosen is None or plain(m.label) in chosen])
        ground = None
        if polygons:
            ground = gis.declared_ground(polygons, image)
        elif points and (image.grid or image.width * image.height > PHOTO_PIXELS):
            ground = gis.ground_among(_rows(points), image)
            guessed.append(image.name)
        if ground is None or ground.area:
            shapely.prepare(ground)
            labelled.append(Labelled(image, birds, ground, album.mask(image.file)))
    if guessed:
        log.warning(
            "%s: a mosaic may be labelled only in part, so only the ground among its marks is "
            "used. To use more, draw polygons around what you checked and save them beside it as "
            "%s.gpkg or %s.geojson.",
            *(guessed[0], GROUND, GROUND),
        )
    if not labelled:
        raise UsageError(f"{album.folder}: its {GROUND} polygons cover no labelled image.")
    return labelled


def _checked(mark: Mark, image: Image) -> Mark:
    # Tools that count from 1, or that round, put marks a little over the edge.
    if not (-2 <= mark.x <= image.width + 2 and -2 <= mark.y <= image.height + 2):
        raise UsageError(
            f"{mark.where}: the point {mark.x:g}, {mark.y:g} lies outside {image.name}, which is "
            f"{image.width} × {image.height} pixels. Give pixels from its top-left corner."
        )
    if mark.size_px == 0:  # A click in a tool that draws boxes.
        return mark._replace(size_px=np.nan)
    if mark.size_px < 0:
        raise UsageError(
            f"{mark.where}: the size is {mark.size_px:g}. Give pixels, or leave it out."
        )
    return mark


def _rows(marks: list[Mark]) -> Floats:
    return np.reshape([(mark.x, mark.y, mark.size_px) for mark in marks], (-1, 3))


def _suffix(path: str) -> str:
    return posixpath.splitext(path)[1].lower()
