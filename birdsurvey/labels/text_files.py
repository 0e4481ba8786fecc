"""A text file for each image: YOLO's boxes, outlines and poses, and DOTA's oriented boxes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import yaml

from birdsurvey import storage
from birdsurvey.geometry import Floats
from birdsurvey.labels.marks import ImageIndex, Mark, text_of

NAME_LISTS = ("classes.txt", "obj.names", "labels.txt", "_darknet.labels")
ROWS = re.compile(rb"(\xef\xbb\xbf)?\s*(imagesource:|([-+.\deE]+\s+){4}|$)")
"""How such a file starts, and a README does not."""


@dataclass(frozen=True)
class Yolo:
    """What a set says of itself."""

    names: dict[int, str] = field(default_factory=dict)
    poses: bool = False

    @classmethod
    def of(cls, paths: list[str]) -> Self:
        for path in (at for at in paths if at.endswith((".yaml", ".yml"))):
            settings = yaml.safe_load(text_of(path))
            if isinstance(settings, dict) and settings.keys() & {"names", "kpt_shape"}:
                names = settings.get("names", ())
                pairs = names.items() if isinstance(names, dict) else enumerate(names)
                return cls(
                    {int(at): str(name).strip() for at, name in pairs}, "kpt_shape" in settings
                )
        listed = next((text_of(at) for at in paths if storage.name(at) in NAME_LISTS), "")
        return cls(dict(enumerate(name.strip() for name in listed.splitlines())))

    def read(self, path: str, imagery: ImageIndex) -> Iterator[Mark]:
        file = imagery.beside(path)
        image = imagery.image(file.name)
        yield Mark(path, file)
        for index, line in enumerate(text_of(path).splitlines(), 1):
            where, words = f"{path}, row {index}", line.split()
            if not words or words[0].startswith(("imagesource:", "gsd:")):
                continue
            if len(words) > 8 and re.match(r"[^-+.\d]", words[8]):  # DOTA, in pixels
                yield Mark.of_outline(
                    where, file, np.array(words[:8], float).reshape(4, 2), words[8]
                )
                continue
            kind, values = int(float(words[0])), np.array(words[1:], float)
            if len(values) <= 5 or self.poses or _is_pose(values):  # A fifth is a confidence.
                middle, half = values[:2], values[2:4] / 2
                values = np.concatenate([middle - half, middle + half])
            corners = values[: len(values) // 2 * 2].reshape(-1, 2) * (image.width, image.height)
            yield Mark.of_outline(where, file, corners, self.names.get(kind, str(kind)))


def _is_pose(values: Floats) -> bool:
    """Whether a row is a box and then the points of a body, and not the corners of an outline."""
    box, rest = values[:4], values[4:]
    if len(rest) % 3 == 0 and np.isin(rest[2::3], (0, 1, 2)).all() and rest[2::3].any():
        return True
    points = rest[: len(rest) // 2 * 2].reshape(-1, 2)
    in_box = (np.abs(points[points.any(1)] - box[:2]) <= box[2:]).all()
    # As a corner, the box's size would lie far from all the other corners.
    return bool(in_box and np.abs(box[2:] - box[:2]).max() > 2 * box[2:].max())
