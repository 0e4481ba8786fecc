"""Polygons in the pixels of a view, as the page draws them."""

import collections
from collections.abc import Mapping
from typing import Any

import shapely

from birdsurvey.imagery.place import polygonal, warp
from birdsurvey.workbench.looking.views import View

_MOST_CORNERS = 5000
_SEAM_PX = 2


def outlines(view: View, shapes: Mapping[str, Mapping[int, Any]]) -> list[dict[str, Any]]:
    """`shapes` go by the id of the image, and then by a number that joins their pieces."""
    pieces = collections.defaultdict(list)
    for member in view.members:
        frame = shapely.box(0, 0, member.ground.width, member.ground.height)
        # Photos are placed a little apart, so each gives the piece on the ground that it counts.
        own = member.ground.seen.convex_hull if len(view.members) > 1 else frame
        for index, shape in shapes.get(member.ground.id, {}).items():
            pieces[index].append(warp(member.to_view, polygonal(shape & own)))
    joined = {index: _joined(own) for index, own in pieces.items()}
    return [
        {"index": index, "rings": _rings(shape)}
        for index, shape in joined.items()
        if not shape.is_empty
    ]


def _joined(pieces: list[Any]) -> Any:
    if len(pieces) == 1:
        return pieces[0]
    grown = shapely.union_all(shapely.buffer(pieces, _SEAM_PX, join_style="mitre"))
    return grown.buffer(-_SEAM_PX, join_style="mitre")


def _rings(shape: Any) -> list[Any]:
    tolerance_px = 0.25
    while shapely.get_num_coordinates(plain := shapely.simplify(shape, tolerance_px, False)) > (
        _MOST_CORNERS
    ):
        tolerance_px *= 4
    rings = shapely.get_rings(shapely.get_parts(shape if plain.is_empty else plain))
    return [shapely.get_coordinates(ring).round(1).tolist() for ring in rings]
