"""Giving each piece of a group's ground to one image."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from birdsurvey.detection.scene import MARGIN_PX
from birdsurvey.errors import ImageError
from birdsurvey.geometry import Floats
from birdsurvey.imagery.grouping.occasions import Map, grouped
from birdsurvey.imagery.image import Image, windows_over
from birdsurvey.imagery.io.limits import MAX_SIDE_PX
from birdsurvey.imagery.io.reader import Reader
from birdsurvey.imagery.masks import trace
from birdsurvey.imagery.place import Geometry, Place, polygonal


def share_ground(images: Sequence[Image], map: Map) -> tuple[list[Image], float]:
    """The images with `owned` set, and the share of their ground that repeats and is left out."""
    shared = {image.name: image for image in images}
    gridded = [image for image in images if image.grid and not image.unusable]
    whole = repeated = 0.0
    for members in grouped(gridded, lambda at: at.site_grid and at.site_grid.crs).values():
        if len(members) < 2:
            continue
        plane = _plane(members)
        frames = np.array([plane.geometry_from(grid_of(at), at.frame) for at in members])
        whole += shapely.area(frames).sum()
        contested = _contested(members, frames)
        members, frames = [members[at] for at in contested], frames[contested]
        photo = np.array([image.below is not None for image in members], bool)
        owned, data = frames.copy(), frames
        if photo.any():
            below = [_below(image, plane) for image in members if image.below]
            owned[photo] = nearest_parts(frames[photo], np.array(below))
        if not photo.all():
            data = _with_data(members, frames, plane, map)
            owned = _first_come(members, data, owned, _pixel_sizes(members, frames))
        whole -= (shapely.area(frames) - shapely.area(data)).sum()
        for image, part, outline in zip(members, owned, data, strict=True):
            if (lost := outline.area - part.area) > 1e-9 * outline.area:
                repeated += lost
                shared[image.name] = _owning(image, part, plane)
    return list(shared.values()), float(repeated / whole) if repeated else 0.0


def nearest_parts(outlines: Geometry, below: Floats) -> Geometry:
    """For each photo, the ground in its outline that no other photo sees from nearer above.

    These are Voronoi cells, but for ground that the nearest photo does not show.
    """
    tree, parts = shapely.STRtree(outlines), outlines.copy()
    for at, outline in enumerate(outlines):
        rivals = tree.query(outline)
        rivals = rivals[np.argsort(np.linalg.norm(below[rivals] - below[at], axis=1))]
        rivals = rivals[rivals != at]
        away = below[rivals] - below[at]
        # Of two photos from the very same spot, the first takes all.
        halves = np.where(rivals < at, outline, shapely.Polygon())
        apart = np.linalg.norm(away, axis=1) > 1e-6
        halves[apart] = _half_planes(below[at] + away[apart] / 2, away[apart], outline.length)
        # The nearest few take nearly all that there is to take, and the rest need only a test.
        for batch in np.split(np.arange(len(rivals)), [8]):
            batch = batch[shapely.intersects(halves[batch], parts[at])]
            for taken in shapely.intersection(halves[batch], outlines[rivals[batch]]):
                parts[at] = parts[at].difference(taken)
    return parts


def grid_of(image: Image) -> Place:
    assert image.grid is not None
    return image.grid


def _half_planes(points: Floats, normals: Floats, reach: float) -> Geometry:
    ahead = normals * reach / np.linalg.norm(normals, axis=1, keepdims=True)
    side = ahead[:, ::-1] * (1, -1)
    return shapely.polygons(
        points[:, None] + np.stack([side, side + ahead, ahead - side, -side], 1)
    )


def _plane(images: Sequence[Image]) -> Place:
    """A flat map for a group. Where all share a CRS, shapes need no reprojection to reach it."""
    grids = [grid_of(image) for image in images]
    first = grids[0]
    if all(grid.crs == first.crs for grid in grids):
        if any(image.below for image in images):
            return Place.of(first.crs, np.eye(3), 0, 0)
        # Tiles on either side of 180° are a world apart in their own numbers.
        span_px = np.ptp([grid.matrix[2] for grid in grids]) / np.linalg.norm(first.matrix[:2])
        if images[0].site_grid or span_px < MAX_SIDE_PX:
            return first
    return Place.plane(*map(float, first.to_lonlat(*first.centre)))


def _pixel_sizes(images: Sequence[Image], frames: Geometry) -> Floats:
    return np.asarray(np.sqrt(shapely.area(frames) / [at.width * at.height for at in images]))


def _contested(images: Sequence[Image], frames: Geometry) -> list[int]:
    """The images that overlap another by more than rounding."""
    inner = shapely.buffer(frames, -_pixel_sizes(images, frames) / 4, join_style="mitre")
    first, second = shapely.STRtree(inner).query(inner, "intersects")
    return [int(at) for at in np.unique(first[first != second])]


def _below(photo: Image, plane: Place) -> Floats:
    point = plane.geometry_from(grid_of(photo), shapely.Point(photo.below))
    return np.array(point.coords[0])


def _with_data(images: list[Image], frames: Geometry, plane: Place, map: Map) -> Geometry:
    """The frames, without the masked parts of mosaics where another image may fill those in."""
    tree, data, tasks = shapely.STRtree(frames), frames.copy(), {}
    for at, image in enumerate(images):
        if image.encoding and image.encoding.colours.may_mask and not image.below:
            others = shapely.union_all(frames[np.setdiff1d(tree.query(frames[at]), at)])
            tasks[at] = (image, grid_of(image).geometry_from(plane, others & frames[at]))
    for at, gaps in zip(tasks, map(_gaps, list(tasks.values())), strict=True):
        data[at] = polygonal(plane.geometry_from(grid_of(images[at]), images[at].frame - gaps))
    return data


def _gaps(task: tuple[Image, Geometry]) -> Geometry:
    """The masked ground of an image within a shape, both in its pixels."""
    image, shape = task
    gaps = [shapely.Polygon()]
    try:
        with Reader(image) as reader:
            for window in windows_over(image, shape, 2048):
                if (valid := reader.read(window)[1]) is not None:
                    gaps.append(shapely.box(*window.bounds) - trace(valid, window))
    except ImageError:
        return image.frame  # it will fail, so let the others have its ground
    return shapely.union_all(gaps)


def _first_come(images: list[Image], data: Geometry, owned: Geometry, pixel: Floats) -> Geometry:
    """Mosaics take ground in turn, the sharpest first, and photos keep what is left.

    Each first takes only its inside, so that a seam lies where both images show the whole bird.
    """
    photo = np.array([image.below is not None for image in images])
    sharpness = np.round(np.log(pixel / pixel[0]) * 20)
    order = sorted(np.flatnonzero(~photo), key=lambda at: sharpness[at])
    tree, taken = shapely.STRtree(data), np.full(len(images), shapely.Polygon())
    insides = shapely.buffer(data, -pixel * MARGIN_PX / 2, join_style="mitre")
    rank = np.argsort(np.array([*order, *np.flatnonzero(photo)]))
    for at in order:
        near = tree.query(data[at])
        # A tile that an earlier one holds whole needs no seam, and so need not be read.
        earlier = shapely.union_all([shapely.Polygon(), *data[near[rank[near] < rank[at]]]])
        if not earlier.buffer(pixel[at] / 4).covers(data[at]):
            taken[at] = insides[at] - shapely.union_all([shapely.Polygon(), *taken[near]])
    for at in [*order, *np.flatnonzero(photo)]:
        near = np.setdiff1d(tree.query(data[at]), at)
        wish = owned[at] if photo[at] else data[at]
        taken[at] = polygonal(wish - shapely.union_all([shapely.Polygon(), *taken[near]]))
    return taken


def _owning(image: Image, part: Geometry, plane: Place) -> Image:
    grid = grid_of(image)
    owned = polygonal(grid.geometry_from(plane, part))
    if owned.buffer(-0.25).is_empty:  # slivers that only rounding made
        owned = shapely.Polygon()
    if image.below is None or owned.is_empty:
        return replace(image, owned=owned)
    return replace(image, owned=owned, seams=owned.boundary & image.frame.buffer(-1))
