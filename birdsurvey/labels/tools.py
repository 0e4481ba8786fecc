"""The files of labelling tools: COCO, DotDotGoose, Pascal VOC and YOLO."""

import json
from collections.abc import Iterator

import numpy as np
import yaml
from defusedxml import ElementTree

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.imagery.io.orientation import upright_to_dotdotgoose
from birdsurvey.labels.marks import ImageIndex, Mark, text_of

YOLO_NAMES = ("classes.txt", "obj.names", "data.yaml", "dataset.yaml")


def read_coco(path: str, album: ImageIndex) -> Iterator[Mark]:
    document = json.loads(text_of(path))
    labels = {each["id"]: each["name"] for each in document.get("categories", [])}
    images = {
        each["id"]: album.find(each["file_name"], f"{path}, image {each['id']}")
        for each in document["images"]
    }
    yield from (Mark(path, image) for image in images.values())
    for index, each in enumerate(document["annotations"], 1):
        where = f"{path}, annotation {each.get('id', index)}"
        if each["image_id"] not in images:
            raise UsageError(f"{where}: image {each['image_id']} is not listed. Export it again.")
        if each.get("iscrowd"):
            raise UsageError(f"{where}: a crowd does not say where its birds are. Mark each one.")
        image, label = images[each["image_id"]], labels.get(each.get("category_id"), "")
        if each.get("bbox"):
            x, y, width, height = map(float, each["bbox"])
            yield Mark.of_box(where, image, [x, y, x + width, y + height], label)
        else:
            x, y = map(float, each["keypoints"][:2])
            yield Mark(where, image, x, y, label=label)


def read_dotdotgoose(path: str, album: ImageIndex) -> Iterator[Mark]:
    """Images with no points are left out: the program lists those that were only opened."""
    for name, classes in json.loads(text_of(path))["points"].items():
        if not any(classes.values()):
            continue
        image = album.image(album.find(name, path).name)
        to_shown = upright_to_dotdotgoose(name, image.orientation, image.width, image.height)
        to_upright = np.linalg.inv(to_shown)
        for label, points in classes.items():
            for index, point in enumerate(points, 1):
                x, y, _ = to_upright @ (float(point["x"]), float(point["y"]), 1)
                yield Mark(f"{path}, {name}, {label} {index}", image.file, x, y, label=label)


def read_voc(path: str, album: ImageIndex) -> Iterator[Mark]:
    root = ElementTree.fromstring(text_of(path))
    try:
        image = album.find(_image_beside(path, album), path, suffix=False)
    except UsageError:
        image = album.find(root.findtext("filename") or storage.name(path), path)
    yield Mark(path, image)
    for index, each in enumerate(root.findall("object"), 1):
        box = [float(each.findtext(f"bndbox/{n}", "")) for n in ("xmin", "ymin", "xmax", "ymax")]
        yield Mark.of_box(f"{path}, object {index}", image, box, each.findtext("name", "").strip())


def read_yolo(path: str, album: ImageIndex, names: dict[int, str]) -> Iterator[Mark]:
    file = album.find(_image_beside(path, album), path, suffix=False)
    image = album.image(file.name)
    yield Mark(path, file)
    for index, line in enumerate(text_of(path).splitlines(), 1):
        if not line.strip():
            continue
        kind, *values = map(float, line.split())
        if len(values) in (4, 5):  # A fifth is a confidence.
            x, y, width, height = values[:4]
            values = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
        # Otherwise they are the corners of an outline.
        xs, ys = [v * image.width for v in values[::2]], [v * image.height for v in values[1::2]]
        label = names.get(int(kind), str(int(kind)))
        yield Mark.of_box(f"{path}, row {index}", file, [min(xs), min(ys), max(xs), max(ys)], label)


def yolo_names(paths: list[str]) -> dict[int, str]:
    """The classes' names, from whichever of these files lists them."""
    for path in paths:
        if storage.name(path) in YOLO_NAMES:
            text = text_of(path)
            names = yaml.safe_load(text)["names"] if path.endswith(".yaml") else text.splitlines()
            pairs = names.items() if isinstance(names, dict) else enumerate(names)
            return {int(index): str(name).strip() for index, name in pairs}
    return {}


def _image_beside(path: str, album: ImageIndex) -> str:
    """The path, less its ending, of the image that a label file is named after."""
    return path.removeprefix(album.folder).rpartition(".")[0].replace("/labels/", "/images/")
