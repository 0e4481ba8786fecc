"""The XML of labelling tools: Pascal VOC, CVAT and ImageJ's Cell Counter."""

import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from defusedxml import ElementTree

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.imagery import ImageFile
from birdsurvey.labels.drawn_on import fitted, moved, stored_to_upright
from birdsurvey.labels.marks import ImageIndex, Mark, NoLabelsError, bytes_of

ROOTS = re.compile(rb"<(annotations?|CellCounter_Marker_File)[\s>/]")


def read_xml(path: str, imagery: ImageIndex) -> Iterator[Mark]:
    root = ElementTree.fromstring(bytes_of(path))
    if root.tag == "CellCounter_Marker_File":
        return _cell_counter(path, root, imagery)
    if root.tag == "annotations" and root.find("image") is not None:
        return _cvat(path, root, imagery)
    if root.tag == "annotation":
        return _voc(path, root, imagery)
    raise NoLabelsError(
        f"{path}: it is not the XML of Pascal VOC, CVAT for images or ImageJ's Cell Counter. "
        "Export it as one of those."
    )


def _voc(path: str, root: Any, imagery: ImageIndex) -> Iterator[Mark]:
    file, marks = imagery.beside(path, root.findtext("filename")), []
    for index, each in enumerate(root.findall("object"), 1):
        where, label = f"{path}, object {index}", each.findtext("name", "").strip()
        if (turned := each.find("robndbox")) is not None:
            x, y, width, height = (float(turned.findtext(n)) for n in ("cx", "cy", "w", "h"))
            marks.append(Mark(where, file, x, y, math.sqrt(width * height), label))
        elif each.find("bndbox/xmin") is not None:
            box = [float(each.findtext(f"bndbox/{n}")) for n in ("xmin", "ymin", "xmax", "ymax")]
            marks.append(Mark.of_box(where, file, box, label))
        else:  # Corners or a point, as x1, y1 and so on.
            axes = [
                [float(at.text) for at in each.iter() if re.fullmatch(rf"{n}\d*", at.tag)]
                for n in "xy"
            ]
            if not axes[0]:
                raise UsageError(f"{where}: it has no box, outline or point. Export it again.")
            marks.append(Mark.of_outline(where, file, np.transpose(axes), label))
    yield Mark(path, file)
    size = root.findtext("size/width", "").strip(), root.findtext("size/height", "").strip()
    yield from fitted(marks, imagery.image(file.name), *size, path)


def _cvat(path: str, root: Any, imagery: ImageIndex) -> Iterator[Mark]:
    for each in root.findall("image"):
        where = f"{path}, {each.get('name')}"
        file = imagery.find(each.get("name"), where)
        marks = [mark for shape in each for mark in _cvat_marks(where, file, shape)]
        yield Mark(where, file)
        yield from fitted(
            marks, imagery.image(file.name), each.get("width"), each.get("height"), where
        )


def _cvat_marks(where: str, file: ImageFile, shape: Any) -> list[Mark]:
    """A box turns about its middle, and one `points` may hold a whole flock."""

    def numbers(*names: str) -> list[float]:
        return [float(shape.get(name)) for name in names]

    label = shape.get("label", "")
    if shape.tag == "tag":
        return []
    if shape.tag == "box":
        return [Mark.of_box(where, file, numbers("xtl", "ytl", "xbr", "ybr"), label)]
    if shape.tag == "ellipse":
        x, y, across, down = numbers("cx", "cy", "rx", "ry")
        return [Mark(where, file, x, y, 2 * math.sqrt(across * down), label)]
    if shape.tag == "mask":
        x, y, width, height = numbers("left", "top", "width", "height")
        return [Mark.of_box(where, file, [x, y, x + width, y + height], label)]
    text = ";".join(at.get("points") for at in shape.iter() if at.get("points"))
    points = [[float(number) for number in point.split(",")] for point in text.split(";")]
    if shape.tag == "points":
        return [Mark(where, file, x, y, label=label) for x, y in points]
    return [Mark.of_outline(where, file, points, label)]


def _cell_counter(path: str, root: Any, imagery: ImageIndex) -> Iterator[Mark]:
    """ImageJ counts whole pixels, and shows a photo as it is stored, whatever its EXIF says."""
    stem = storage.name(path).removeprefix("CellCounter_").rpartition(".")[0]
    named = (root.findtext(".//Image_Filename") or stem).removeprefix("Counter Window - ")
    file = imagery.first_of([named, stem], path)
    yield Mark(path, file)
    for kind in root.iter("Marker_Type"):
        label = (kind.findtext("Name") or f"Type {kind.findtext('Type')}").strip()
        places = (
            [float(at.findtext(f"Marker{n}")) + 0.5 for n in "XY"] for at in kind.iter("Marker")
        )
        marks = (
            Mark(f"{path}, {label} {n}", file, x, y, label=label)
            for n, (x, y) in enumerate(places, 1)
        )
        yield from moved(marks, stored_to_upright(imagery.image(file.name)))
