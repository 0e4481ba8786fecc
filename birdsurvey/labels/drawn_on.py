"""From the picture that a tool says it showed, to the upright image that is here."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from birdsurvey.errors import UsageError
from birdsurvey.imagery import Image
from birdsurvey.imagery.io.orientation import upright_to_stored
from birdsurvey.imagery.place import project
from birdsurvey.labels.marks import Mark


def fitted(marks: Iterable[Mark], image: Image, width: Any, height: Any, where: str) -> list[Mark]:
    """Marks that were drawn on a picture of a stated size, scaled and turned on to the image."""
    marks, stated = list(marks), (float(width or 0), float(height or 0))
    if not min(stated) > 1 or stated == (image.width, image.height):
        return marks
    if any(mark.x > stated[0] + 2 or mark.y > stated[1] + 2 for mark in marks):
        return marks  # They cannot have been drawn on that size.
    for turned in (False, True)[: 1 + (image.orientation > 4)]:
        size = (image.height, image.width) if turned else (image.width, image.height)
        scales = np.divide(size, stated)
        if abs(scales[0] / scales[1] - 1) < 0.01 + 2 / min(stated):
            matrix = np.diag([*scales, 1])
            return list(moved(marks, stored_to_upright(image) @ matrix if turned else matrix))
    if all(math.isnan(mark.x) for mark in marks):
        return marks
    raise UsageError(
        f"{where}: these labels were drawn on {stated[0]:g} × {stated[1]:g} pixels, and "
        f"{image.name} has {image.width} × {image.height}, so one was cropped, turned or "
        "stretched. Put the picture that was labelled in its place."
    )


def stored_to_upright(image: Image) -> Any:
    return np.linalg.inv(upright_to_stored(image.orientation, image.width, image.height))


def moved(marks: Iterable[Mark], matrix: Any) -> Iterator[Mark]:
    growth = math.sqrt(abs(np.linalg.det(matrix)))
    for mark in marks:
        x, y = project(matrix, (mark.x, mark.y)).tolist()
        yield mark._replace(x=x, y=y, size_px=mark.size_px * growth)
