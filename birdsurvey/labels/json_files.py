"""The JSON of labelling tools: COCO, DotDotGoose, labelme and Label Studio."""

import json
import logging
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import numpy as np
import shapely

from birdsurvey.errors import UsageError
from birdsurvey.imagery import ImageFile
from birdsurvey.imagery.io.orientation import upright_to_dotdotgoose
from birdsurvey.labels.drawn_on import fitted, moved
from birdsurvey.labels.marks import ImageIndex, Mark, NoLabelsError, text_of

_MOST_BODY_PARTS = 30
_LEAST_CLICKS = 8

log = logging.getLogger(__name__)


def read_json(path: str, album: ImageIndex) -> Iterator[Mark]:
    document = json.loads(text_of(path))
    first = document[0] if isinstance(document, list) and document else document
    keys = set(first) if isinstance(first, dict) else set()
    if "shapes" in keys:
        return _labelme(path, document, album)
    if {"images", "annotations"} <= keys:
        return _coco(path, document, album)
    if "data" in keys and keys & {"annotations", "completions"}:
        return _label_studio(path, document if isinstance(document, list) else [document], album)
    raise NoLabelsError(
        f"{path}: it is not the JSON of COCO, labelme or Label Studio. Export it as one of those. "
        "In Label Studio, choose JSON and not JSON-MIN."
    )


def read_dotdotgoose(path: str, album: ImageIndex) -> Iterator[Mark]:
    """Images with no points are left out: the program lists those that were only opened."""
    empty = 0
    for name, classes in json.loads(text_of(path))["points"].items():
        if not any(classes.values()):
            empty += 1
            continue
        image = album.image(album.find(name, path).name)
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
    _say_left_out(path, empty, "have no points")


def _say_left_out(path: str, images: int, why: str) -> None:
    if images:
        log.warning(
            "%s: %d of its images %s, and are left out. If they have no birds, list their names "
            "in a CSV of image,x,y, and give that too.",
            *(path, images, why),
        )


def _coco(path: str, document: dict[str, Any], album: ImageIndex) -> Iterator[Mark]:
    if not document["annotations"]:
        raise UsageError(
            f"{path}: it has no annotations. Some tools drop points when they write COCO, so "
            "export the tool's own format. List images with no birds in a CSV of image,x,y."
        )
    categories = {each["id"]: each for each in document.get("categories", [])}
    files = {
        each["id"]: album.find(each["file_name"], f"{path}, image {each['id']}")
        for each in document["images"]
    }
    marks: dict[Any, list[Mark]] = defaultdict(list)
    for index, each in enumerate(document["annotations"], 1):
        where = f"{path}, annotation {each.get('id', index)}"
        if each["image_id"] not in files:
            raise UsageError(f"{where}: image {each['image_id']} is not listed. Export it again.")
        category = categories.get(each.get("category_id"), {})
        marks[each["image_id"]] += _coco_marks(where, files[each["image_id"]], each, category)
    images = album.images([files[each["id"]] for each in document["images"]])
    for each, image in zip(document["images"], images, strict=True):
        yield Mark(path, image.file)
        yield from fitted(marks[each["id"]], image, each.get("width"), each.get("height"), path)


def _coco_marks(
    where: str, file: ImageFile, each: dict[str, Any], category: dict[str, Any]
) -> list[Mark]:
    label, box = category.get("name", ""), [float(at) for at in each.get("bbox") or ()]
    keypoints = [float(at) for at in each.get("keypoints") or ()]
    keypoints += [2] * (len(keypoints) == 2)
    triples = np.reshape(keypoints, (-1, 3))
    points = triples[(triples[:, 2] > 0) | triples[:, :2].any(1), :2]
    parts = each.get("segmentation")
    outline = np.reshape(
        [at for part in parts for at in part] if isinstance(parts, list) else [], (-1, 2)
    )
    if not len(points) and isinstance(parts, list) and _is_scatter(parts, outline):
        points = outline
    is_pose = len(triples) == len(category.get("keypoints", ())) <= _MOST_BODY_PARTS
    if len(points) > 1 and not (is_pose and len(triples)):
        if any(box) and len(points) <= _MOST_BODY_PARTS:
            raise UsageError(
                f"{where}: its {len(points)} points could be birds, or parts of the one bird in "
                "its box. Remove the box, or name the parts in its category's `keypoints`."
            )
        return [Mark(where, file, x, y, label=label) for x, y in points.tolist()]
    if each.get("iscrowd"):
        raise UsageError(f"{where}: a crowd does not say where its birds are. Mark each one.")
    if len(box) == 4 and any(box):
        x, y, width, height = box
        return [Mark.of_box(where, file, [x, y, x + width, y + height], label)]
    if len(outline) or len(points):
        return [Mark.of_outline(where, file, outline if len(outline) else points, label)]
    if len(box) == 5:
        raise UsageError(
            f"{where}: a box with an angle may start at its corner or at its middle. "
            "Export it with its corners, as a segmentation, DOTA or YOLO."
        )
    raise UsageError(
        f"{where}: it has no box, outline or point. Some tools drop points when they write COCO, "
        "so export the tool's own format."
    )


def _is_scatter(parts: list[Any], points: Any) -> bool:
    """Whether a supposed outline is single points, or crosses itself as clicks on birds do."""
    if len(parts) != 1 or len(points) < _LEAST_CLICKS:
        return len(parts) == len(points) > 1
    ring = shapely.LinearRing(points)
    crossings = shapely.get_num_geometries(shapely.node(ring)) // 2
    long = ring.length / ring.convex_hull.length
    return bool(crossings and (long > 3 or (long > 1.5 and crossings >= len(points) / 4)))


def _labelme(path: str, document: dict[str, Any], album: ImageIndex) -> Iterator[Mark]:
    file, marks = album.beside(path, document.get("imagePath")), []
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
    yield from fitted(marks, album.image(file.name), *size, path)


def _label_studio(path: str, tasks: list[dict[str, Any]], album: ImageIndex) -> Iterator[Mark]:
    undone = 0
    for task in tasks:
        where = f"{path}, task {task.get('id', '')}".strip()
        done = task.get("annotations") or task.get("completions") or []
        if not (done := [each for each in done if not each.get("was_cancelled")]):
            undone += 1
            continue
        image = album.image(_label_studio_image(where, task["data"], album).name)
        yield Mark(where, image.file)
        # Several people may each have labelled the whole picture.
        results = next((at for at in done if at.get("ground_truth")), done[-1])["result"]
        # A region is listed once for its shape, and may be again for its class.
        regions: dict[Any, dict[str, Any]] = defaultdict(dict)
        for index, result in enumerate(results):
            regions[result.get("id", index)] |= result | result.get("value", {})
        for region in regions.values():
            if region.get("type") == "brushlabels":
                raise UsageError(f"{where}: a brush does not tell birds apart. Mark each one.")
            if "x" in region or "points" in region:
                size = (
                    region.get("original_width", image.width),
                    region.get("original_height", image.height),
                )
                yield from fitted([_region(where, image.file, region, size)], image, *size, where)
    _say_left_out(path, undone, "were skipped or not labelled")


def _label_studio_image(where: str, data: dict[str, Any], album: ImageIndex) -> ImageFile:
    """Its address is percent-encoded, and an upload gets a prefix."""
    address = data.get("image") or next(at for at in [*data.values(), ""] if isinstance(at, str))
    name = unquote(address.partition("?d=")[2] or address.partition("?")[0])
    uploaded = re.sub(r"^[0-9a-f]{8}-", "", name.rpartition("/")[2])
    return album.first_of([name, uploaded, album.uploaded_as(uploaded)], where)


def _region(where: str, file: ImageFile, region: dict[str, Any], size: tuple[int, int]) -> Mark:
    """Its numbers are percentages. A box turns about its top-left corner."""
    label = next(
        (names[0] for key, names in region.items() if key.endswith("labels") and names), ""
    )
    if "points" in region:
        return Mark.of_outline(where, file, np.multiply(region["points"], size) / 100, label)

    def px(across: str, down: str) -> complex:
        return complex(region[across] * size[0], region[down] * size[1]) / 100

    at, size_px = px("x", "y"), math.nan
    if "radiusX" in region:
        radii = px("radiusX", "radiusY")
        size_px = 2 * math.sqrt(radii.real * radii.imag)
    elif "height" in region:
        sides = px("width", "height")
        at += sides / 2 * np.exp(1j * math.radians(region.get("rotation", 0)))
        size_px = math.sqrt(sides.real * sides.imag)
    return Mark(where, file, at.real, at.imag, size_px, label)
