"""Drawing dots, outlines and a total on a picture."""

import collections
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import PIL.Image
import shapely
from PIL import ImageDraw, ImageFont

from birdsurvey.geometry import Floats
from birdsurvey.results.pictures import class_colours
from birdsurvey.results.words import many

_DARK, _OUTLINE = (16, 22, 27), "#00e5ff"
_MOST_LETTERS, _MOST_CLASSES = 70, 12


def annotate(
    picture: PIL.Image.Image,
    dots: Floats,
    labels: Sequence[str | None],
    caption: Sequence[str],
    areas: Sequence[tuple[str, Any]] = (),
    colours: Mapping[str | None, str] | None = None,
) -> PIL.Image.Image:
    """Draws on the picture itself. Each dot is a row of x, y and the bird's size."""
    draw = ImageDraw.Draw(picture, "RGBA")
    colours = colours or class_colours(sorted(filter(None, labels)))
    letter_px = max(math.sqrt(picture.width * picture.height) / 45, 11)
    small = _font(letter_px / 2 + 5)
    for name, shape in areas:
        for ring in shapely.get_rings(shapely.get_parts(shape)):
            corners = shapely.get_coordinates(ring).ravel().tolist()
            draw.line(corners, _OUTLINE, max(round(letter_px / 30), 2))
        text, (left, top, *_) = _one_line(name), shape.bounds
        left = min(left, picture.width - small.getlength(text))
        at = max(left, 0), max(top, small.size * 1.3)
        draw.text(at, text, _OUTLINE, small, "ld", stroke_width=2, stroke_fill=_DARK)
    counts = collections.Counter(labels)
    lines: list[tuple[str, str | None]] = [(line, None) for line in caption]
    if any(counts):
        key = counts.most_common(_MOST_CLASSES)
        lines += [(f"{label or 'no name'}: {many(n, 'dot')}", colours[label]) for label, n in key]
    _caption(draw, picture.size, lines, letter_px, dots)
    radii = np.clip(np.nan_to_num(dots[:, 2] / 6), max(2, min(letter_px / 15, 4)), 12)
    for (x, y), radius, label in zip(dots[:, :2].tolist(), radii.tolist(), labels, strict=True):
        draw.circle((x - 0.5, y - 0.5), radius + 0.5, colours[label], _DARK)
    return picture


def _caption(
    draw: ImageDraw.ImageDraw,
    size: tuple[int, int],
    lines: Sequence[tuple[str, str | None]],
    letter_px: float,
    dots: Floats,
) -> None:
    """In the corner with the fewest birds, and under their dots."""
    fonts = [_font(letter_px), *[_font(max(letter_px * 0.6, 10))] * (len(lines) - 1)]
    texts, margin = [_one_line(text) for text, _ in lines], letter_px / 2
    width = max(font.getlength(text) + font.size for font, text in zip(fonts, texts, strict=True))
    box = np.array([width, sum(1.3 * font.size for font in fonts)]) + 2 * margin
    corners = np.maximum(np.subtract(size, box), 0) * [(0, 0), (1, 0), (0, 1), (1, 1)]
    hidden = [((dots[:, :2] >= at) & (dots[:, :2] <= at + box)).all(1).sum() for at in corners]
    x, y = corner = corners[np.argmin(hidden)]
    draw.rectangle([*corner, *corner + box], (*_DARK, 200))
    x, y = x + margin, y + margin
    for (_, colour), text, font in zip(lines, texts, fonts, strict=True):
        if colour:
            draw.circle((x + 0.3 * font.size, y + 0.6 * font.size), 0.3 * font.size, colour)
        draw.text((x + font.size * bool(colour), y), text, "white", font)
        y += 1.3 * font.size


def _one_line(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _MOST_LETTERS else text[:_MOST_LETTERS] + "..."


def _font(size_px: float) -> Any:
    """Pillow's own has hardly a letter beyond English."""
    for name in ("DejaVuSans.ttf", "arial.ttf", "Arial.ttf"):
        with suppress(OSError):
            return ImageFont.truetype(name, size_px)
    return ImageFont.load_default(size_px)
