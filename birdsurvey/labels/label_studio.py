"""The full JSON of Label Studio."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import numpy as np

from birdsurvey.errors import UsageError
from birdsurvey.imagery import ImageFile
from birdsurvey.labels.drawn_on import fitted
from birdsurvey.labels.marks import ImageIndex, Mark, say_left_out


def read_label_studio(
    path: str, tasks: list[dict[str, Any]], imagery: ImageIndex
) -> Iterator[Mark]:
    undone = 0
    for task in tasks:
        where = f"{path}, task {task.get('id', '')}".strip()
        done = task.get("annotations") or task.get("completions") or []
        if not (done := [each for each in done if not each.get("was_cancelled")]):
            undone += 1
            continue
        image = imagery.image(_label_studio_image(where, task["data"], imagery).name)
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
    say_left_out(path, undone, "were skipped or not labelled")


def _label_studio_image(where: str, data: dict[str, Any], imagery: ImageIndex) -> ImageFile:
    """Its address is percent-encoded, and an upload gets a prefix."""
    address = data.get("image") or next(at for at in [*data.values(), ""] if isinstance(at, str))
    name = unquote(address.partition("?d=")[2] or address.partition("?")[0])
    uploaded = re.sub(r"^[0-9a-f]{8}-", "", name.rpartition("/")[2])
    return imagery.first_of([name, uploaded, imagery.uploaded_as(uploaded)], where)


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
