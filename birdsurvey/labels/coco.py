"""COCO's boxes, outlines and keypoints, where one annotation may be a bird or a flock."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import shapely

from birdsurvey.errors import UsageError
from birdsurvey.imagery import ImageFile
from birdsurvey.labels.drawn_on import fitted
from birdsurvey.labels.marks import ImageIndex, Mark

_MOST_BODY_PARTS = 30
_LEAST_CLICKS = 8


def read_coco(path: str, document: dict[str, Any], imagery: ImageIndex) -> Iterator[Mark]:
    if not document["annotations"]:
        raise UsageError(
            f"{path}: it has no annotations. Some tools drop points when they write COCO, so "
            "export the tool's own format. List images with no birds in a CSV of image,x,y."
        )
    categories = {each["id"]: each for each in document.get("categories", [])}
    files = {
        each["id"]: imagery.find(each["file_name"], f"{path}, image {each['id']}")
        for each in document["images"]
    }
    marks: dict[Any, list[Mark]] = defaultdict(list)
    for index, each in enumerate(document["annotations"], 1):
        where = f"{path}, annotation {each.get('id', index)}"
        if each["image_id"] not in files:
            raise UsageError(f"{where}: image {each['image_id']} is not listed. Export it again.")
        category = categories.get(each.get("category_id"), {})
        marks[each["image_id"]] += _coco_marks(where, files[each["image_id"]], each, category)
    images = imagery.images([files[each["id"]] for each in document["images"]])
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
