"""Counts by polygon, by day and along seams, from the birds that were found."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from birdsurvey.geometry import Floats
from birdsurvey.imagery.areas.bounds import Overlay
from birdsurvey.imagery.areas.polygons import Polygons
from birdsurvey.imagery.grouping.occasions import grouped
from birdsurvey.imagery.image import Image
from birdsurvey.imagery.place import Geometry

_AREA_COLUMNS = {
    "area": "int64",
    "group": "string",
    "count": "Int64",
    "coverage": "float64",
    "seen_m2": "float64",
    "aligned": "boolean",
}
_SERIES_COLUMNS = {
    "camera": "string",
    "area": "Int64",
    "day": "object",
    "frames": "int64",
    "usable_frames": "int64",
    "peak": "Int64",
    "peak_image": "string",
}


def area_totals(
    areas: Polygons,
    images: Sequence[Image],
    birds: Mapping[str, Floats],
    seen: Mapping[str, Geometry],
) -> Any:
    """A DataFrame with a row for each polygon and each group that saw it, or one if none did.

    `birds` and `seen` hold, by image name and in pixels, the birds and the ground counted.
    """
    import pandas

    overlay = Overlay(areas, images)
    whole_m2 = np.empty(0) if overlay.in_pixels else true_areas_m2(areas.lonlat)
    sums: dict[tuple[int, str], Floats] = {}
    aligned = {image.group: image.aligned for image in images}
    for image in images:
        ground = seen.get(image.name) or shapely.Polygon()
        if (ground.is_empty and not image.camera) or (found := overlay.on(image)) is None:
            continue
        rows, shapes = found
        parts = _parts_seen(shapes, ground)
        counts = _birds_in(shapes, birds.get(image.name, np.empty((0, 2))))
        for row, shape, part, count in zip(rows.tolist(), shapes, parts, counts, strict=True):
            if part.area >= min(shape.area / 2, 1) > 0 or count or image.camera:
                part_m2 = image.area_m2(part)
                on_map = part_m2 is not None and not overlay.in_pixels
                share = part_m2 / whole_m2[row] if on_map else part.area / (shape.area or 1)
                # Photos with no place each show the polygon once, so their shares do not add up.
                values = np.array([count, share, part_m2, image.grid is None], float)
                sums[row, image.group] = sums.get((row, image.group), 0) + values

    records: list[tuple[Any, ...]] = []
    for (row, group), (count, share, part_m2, views) in sums.items():
        coverage = min(round(share / max(views, 1), 4), 1)
        records.append((row, group, count if share else None, coverage, part_m2, aligned[group]))
    only = next(iter(aligned)) if len(aligned) == 1 else None
    unseen = set(range(len(areas.table))) - {row for row, _ in sums}
    records += [(row, only, None, 0, None if overlay.in_pixels else 0, None) for row in unseen]
    table = pandas.DataFrame(records, columns=list(_AREA_COLUMNS)).astype(_AREA_COLUMNS)
    return table.sort_values("area", kind="stable", ignore_index=True)


def series(images: Sequence[Image], counts: Mapping[str, int], areas: Any = None) -> Any:
    """A DataFrame of each fixed camera's days: for the whole frame, and for each polygon.

    `counts` holds the frames that were counted, and `areas` is what `area_totals` gave.
    """
    import pandas

    frames = [image for image in images if image.camera]
    readings = [(frame, None, counts.get(frame.name)) for frame in frames]
    if areas is not None and frames:
        alone = {
            group: same[0]
            for group, same in grouped(frames, lambda at: at.group).items()
            if len(same) == 1
        }
        readings += [
            (alone[group], area, None if pandas.isna(count) else count)
            for area, group, count in areas[["area", "group", "count"]].itertuples(index=False)
            if group in alone
        ]
    days = grouped(readings, lambda r: (r[0].camera, r[1], r[0].taken_at and r[0].taken_at.date()))
    records = []
    for key, day in days.items():
        usable = [(count, frame.name) for frame, _, count in day if count is not None]
        peak = max(usable, key=lambda reading: reading[0], default=(None, None))
        records.append((*key, len(day), len(usable), *peak))
    table = pandas.DataFrame(records, columns=list(_SERIES_COLUMNS)).astype(_SERIES_COLUMNS)
    return table.sort_values(["camera", "area", "day"], na_position="first", ignore_index=True)


def seam_birds(image: Image, birds: Floats) -> int:
    """How many birds lie within a photo's error of a seam, where birds get doubled or lost."""
    if image.seams is None or not len(birds):
        return 0
    reach_px = (image.place_error_m or 0) / (image.gsd_m or 1)
    return int(shapely.dwithin(image.seams, shapely.points(birds), reach_px).sum())


def _parts_seen(shapes: Geometry, ground: Geometry) -> Geometry:
    shapely.prepare(ground)
    parts = np.where(shapely.intersects(ground, shapes), shapes, shapely.Polygon())
    crossing = shapely.intersects(ground, shapes) & ~shapely.covers(ground, shapes)
    parts[crossing] = shapely.intersection(shapes[crossing], ground)
    return parts


def _birds_in(shapes: Geometry, birds: Floats) -> NDArray[np.intp]:
    # Nudged, so that a bird on the line between two polygons falls in exactly one.
    points = shapely.points(np.reshape(birds, (-1, 2)) + np.array([1e-4, 1.7e-4]))
    inside, _ = shapely.STRtree(points).query(shapes, "contains")
    return np.bincount(inside, minlength=len(shapes))


def true_areas_m2(shapes: Geometry) -> Floats:
    import pyproj

    equal_area = pyproj.Transformer.from_crs(
        "EPSG:4326", "EPSG:6933", always_xy=True, force_over=True
    )
    flat = shapely.transform(shapes, equal_area.transform, interleaved=False)
    return np.asarray(shapely.area(flat), float)
