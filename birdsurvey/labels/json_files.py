"""Telling the JSON of labelling tools apart, and the two simplest: DotDotGoose and labelme."""

import json
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from birdsurvey.imagery.io.orientation import upright_to_dotdotgoose
from birdsurvey.labels.coco import read_coco
from birdsurvey.labels.drawn_on import fitted, moved
from birdsurvey.labels.label_studio import read_label_studio
from birdsurvey.labels.marks import ImageIndex, Mark, NoLabelsError, say_left_out, text_of


def read_json(path: str, imagery: ImageIndex) -> Iterator[Mark]:
    document = json.loads(text_of(path))
    first = document[0] if isinstance(document, list) and document else document
    keys = set(first) if isinstance(first, dict) else set()
    if "shapes" in keys:
        return _labelme(path, document, imagery)
    if {"images", "annotations"} <= keys:
        return read_coco(path, document, imagery)
    if "data" in keys and keys & {"annotations", "completions"}:
        return read_label_studio(
            path, document if isinstance(document, list) else [document], imagery
        )
    raise NoLabelsError(
        f"{path}: it is not the JSON of COCO, labelme or Label Studio. Export it as one of those. "
        "In Label Studio, choose JSON and not JSON-MIN."
    )


def read_dotdotgoose(path: str, imagery: ImageIndex) -> Iterator[Mark]:
    """Images with no points are left out: the program lists those that were only opened."""
    empty = 0
    for name, classes in json.loads(text_of(path))["points"].items():
        if not any(classes.values()):
            empty += 1
            continue
        image = imagery.image(imagery.find(name, path).name)
        to_shown = upright_to_dotdotgoose(name, image.orientation, image.width, image.height)
        marks = (
            Mark(
                f"{path}, {name}, {label} {n}",
                image.file,
                float(at["x"]),
                float(at["y"]),
                label=label,
            )
            for label, points in classes.items()
            for n, at in enumerate(points, 1)
        )
        yield from moved(marks, np.linalg.inv(to_shown))
    say_left_out(path, empty, "have no points")


def _labelme(path: str, document: dict[str, Any], imagery: ImageIndex) -> Iterator[Mark]:
    file, marks = imagery.beside(path, document.get("imagePath")), []
    for index, shape in enumerate(document["shapes"], 1):
        where, label, kind = f"{path}, shape {index}", shape["label"], shape.get("shape_type")
        points = np.array(shape["points"], float)
        if kind in ("point", "points"):
            marks += [Mark(where, file, x, y, label=label) for x, y in points.tolist()]
        elif kind == "circle":
            x, y = points[0].tolist()
            marks.append(Mark(where, file, x, y, 2 * math.dist(*points), label))
        else:
            marks.append(Mark.of_outline(where, file, points, label))
    yield Mark(path, file)
    size = document.get("imageWidth"), document.get("imageHeight")
    yield from fitted(marks, imagery.image(file.name), *size, path)
