"""From a folder to its labelled images: which file holds the labels, and what they may teach."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import shapely

from birdsurvey import storage
from birdsurvey.decision.edits import dots, xy_of
from birdsurvey.errors import UsageError
from birdsurvey.geometry import Floats, Records
from birdsurvey.imagery import Image, Polygons, read_polygons
from birdsurvey.imagery.io.squaring import squared
from birdsurvey.imagery.place import Geometry
from birdsurvey.labels import gis
from birdsurvey.labels.files import GIS, read_marks
from birdsurvey.labels.marks import OWN_FOLDERS, ImageIndex, Mark, plain

log = logging.getLogger(__name__)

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
    others: Floats = field(default_factory=lambda: np.empty((0, 2)))
    """The x and y of marks whose class is not counted."""
    named: Records = field(default_factory=dots)
    """The birds that have a class, as DOT records."""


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
        LabelSet(
            storage.name(imagery.folder), _images(imagery, marks, ground, chosen if has else None)
        )
        for (imagery, marks, ground), has in zip(found, named, strict=True)
    ]


def _marks(path: str) -> tuple[ImageIndex, list[Mark], Polygons | None]:
    folder = storage.parent(path) if storage.stat(path) else path
    try:
        imagery = ImageIndex(folder)
    except UsageError:
        if storage.name(folder).lower() not in OWN_FOLDERS:
            raise
        imagery = ImageIndex(storage.parent(folder))
    files = sorted(entry.path for entry in storage.list_files(imagery.folder))
    files = [file for file in files if not storage.name(file).startswith(".")]
    grounds = [f for f in files if f in (storage.join(imagery.folder, GROUND + end) for end in GIS)]
    marks = read_marks(path, imagery, [f for f in files if f not in grounds])
    return imagery, marks, read_polygons(grounds[0]) if grounds else None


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
    imagery: ImageIndex, marks: list[Mark], polygons: Polygons | None, chosen: set[str] | None
) -> list[Labelled]:
    by_image = defaultdict(list)
    for mark in marks:
        by_image[mark.image.name].append(mark)
    images = imagery.images([by_image[name][0].image for name in sorted(by_image)])
    labelled, guessed = [], []
    for image in images:
        points = [_checked(mark, image) for mark in by_image[image.name] if not np.isnan(mark.x)]
        counted = [m for m in points if chosen is None or plain(m.label) in chosen]
        birds, labels = _rows(counted), [m.label for m in counted]
        named = dots(birds[:, :2], birds[:, 2], labels)[np.array(list(map(bool, labels)), bool)]
        ground = None
        if polygons:
            ground = gis.declared_ground(polygons, image)
        elif points and (image.grid or image.width * image.height > PHOTO_PIXELS):
            ground = gis.ground_among(_rows(points), image)
            guessed.append(image.name)
        if ground is None or ground.area:
            others = _rows([m for m in points if chosen and plain(m.label) not in chosen])[:, :2]
            labelled.append(
                _squared(Labelled(image, birds, ground, imagery.mask(image.file), others, named))
            )
            shapely.prepare(labelled[-1].ground)
    if guessed:
        log.warning(
            "%s: a mosaic may be labelled only in part, so only the ground among its marks is "
            "used. To use more, draw polygons around what you checked and save them beside it as "
            "%s.gpkg or %s.geojson.",
            *(guessed[0], GROUND, GROUND),
        )
    if not labelled:
        raise UsageError(f"{imagery.folder}: its {GROUND} polygons cover no labelled image.")
    return labelled


def _squared(labelled: Labelled) -> Labelled:
    """Labels are in the file's pixels, and the model sees square ones."""
    stored, image, named = labelled.image, squared(labelled.image), labelled.named
    if image is stored or labelled.mask:
        return labelled
    scale = np.divide((image.width, image.height), (stored.width, stored.height))
    return replace(
        labelled,
        image=image,
        birds=labelled.birds * (*scale, np.sqrt(scale.prod())),
        ground=labelled.ground and shapely.transform(labelled.ground, lambda xy: xy * scale),
        others=labelled.others * scale,
        named=dots(xy_of(named) * scale, named["size_px"] * np.sqrt(scale.prod()), named["label"]),
    )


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
