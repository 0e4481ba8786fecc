"""The map of gains and losses."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from birdsurvey.imagery import Place
from birdsurvey.results.scales import bar_length
from birdsurvey.trends.rates import Rate
from birdsurvey.trends.wording import percent

WIDTH, HEIGHT = 340, 250
_MARGIN = 30
_LETTER, _LINE = 5.6, 12
_MOST_LABELS = 40


@dataclass
class Spot:
    rate: Rate
    x: float
    y: float
    size: float
    outline: str
    """An SVG path."""
    label: tuple[float, float, str] | None = None


@dataclass(frozen=True)
class Map:
    spots: list[Spot]
    bar: tuple[float, str]
    """The length of the scale bar, and what it stands for."""
    middle: str


def map_of(rates: Sequence[Rate], outlines: Mapping[str, Any]) -> Map | None:
    """None if no colony has a place. The larger a colony's last count, the larger its mark."""
    placed = [rate for rate in rates if outlines.get(rate.area or "") is not None]
    if not placed:
        return None
    lonlat = [outlines[rate.area or ""] for rate in placed]
    lon, lat = lonlat[len(lonlat) // 2].representative_point().coords[0]
    shapes = Place.plane(lon, lat).geometry_to_pixels(np.array(lonlat))
    west, south, east, north = shapely.total_bounds(shapes)
    scale = 1 / max((east - west) / (WIDTH - 2 * _MARGIN), (north - south) / (HEIGHT - 2 * _MARGIN))
    middle, page = np.array([west + east, south + north]) / 2, np.array([WIDTH, HEIGHT]) / 2
    shapes = shapely.transform(shapes, lambda xy: (xy - middle) * [scale, -scale] + page)
    birds = [rate.points[-1].birds if rate.points else 0 for rate in placed]
    largest = 10 if len(placed) <= _MOST_LABELS else 6
    spots = []
    for rate, shape, count in zip(placed, shapes, birds, strict=True):
        size = largest * (0.45 + 0.55 * math.sqrt(count / (max(birds) or 1)))
        x, y = np.round(shape.centroid.coords[0], 1).tolist()
        spots.append(Spot(rate, x, y, round(size, 1), _path(shape)))
    spots.sort(key=lambda spot: -spot.size)
    if len(spots) <= _MOST_LABELS:
        _label(spots)
    metres, length = bar_length(WIDTH / 4 / scale)
    near = f"{abs(lat):.3f}° {'NS'[lat < 0]}, {abs(lon):.3f}° {'EW'[lon < 0]}"
    return Map(spots, (round(metres * scale, 1), length), near)


def _path(shape: Any) -> str:
    if shape.length < 12:
        return ""
    rings = shapely.get_rings(shapely.get_parts(shape.simplify(0.4)))
    return "".join(
        "M" + " ".join(f"{x:.1f},{y:.1f}" for x, y, *_ in ring.coords) + "Z" for ring in rings
    )


def _label(spots: Sequence[Spot]) -> None:
    """Put each name where it hides nothing, or nowhere."""
    page = shapely.box(2, 2, WIDTH - 2, HEIGHT - 18)
    taken = [shapely.Point(spot.x, spot.y).buffer(spot.size, 2) for spot in spots]
    for spot in spots:
        name = str(spot.rate.area)
        text = name if len(name) <= 22 else name[:21] + "…"
        text += f" {percent(spot.rate.change)}" * (spot.rate.change is not None)
        width, gap = _LETTER * len(text), spot.size + 3
        middle = min(max(-width / 2, 3 - spot.x), WIDTH - 3 - spot.x - width)
        level = -_LINE / 2
        for dx, dy in ((middle, gap), (middle, -gap - _LINE), (gap, level), (-gap - width, level)):
            left, top = spot.x + dx, spot.y + dy
            box = shapely.box(left, top, left + width, top + _LINE)
            if page.contains(box) and not shapely.intersects(box, taken).any():
                spot.label = round(left + width / 2, 1), round(top + _LINE - 2.5, 1), text
                taken.append(box)
                break
