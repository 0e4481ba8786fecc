"""Views: the pictures that a person steps through. One is an image, or a group laid on a plane."""

import collections
import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from birdsurvey.geometry import Floats
from birdsurvey.imagery import Place
from birdsurvey.imagery.place import polygonal, project, warp
from birdsurvey.results.ground import Ground


@dataclass(frozen=True, eq=False)
class Member:
    """An image in a view."""

    ground: Ground
    to_view: Floats
    """A homography from the image's pixels to the view's."""

    @cached_property
    def from_view(self) -> Floats:
        return np.linalg.inv(self.to_view)

    @cached_property
    def frame(self) -> Any:
        return warp(self.to_view, shapely.box(0, 0, self.ground.width, self.ground.height))

    def part_of(self, shape: Any) -> Any:
        """What this image shows of a shape in the view, in the image's pixels."""
        # Far from a photo its homography folds over, so cut the shape before moving it.
        return polygonal(warp(self.from_view, shape & self.frame))


@dataclass(frozen=True, eq=False)
class View:
    name: str
    members: Sequence[Member]
    width: int
    height: int
    is_part: bool = False
    """True for one image of a group that also has a view of its own."""

    @cached_property
    def key(self) -> str:
        """Stays the same through a recount, for as long as the picture does."""
        facts = [(at.ground.id, at.to_view.round(6).tolist()) for at in self.members]
        return hashlib.sha256(repr((facts, self.width)).encode()).hexdigest()[:16]

    @cached_property
    def picture_key(self) -> str:
        """Changes too when another image takes over some ground, or a file is touched."""
        several = len(self.members) > 1
        facts = [(at.ground.version, several and at.ground.seen.bounds) for at in self.members]
        return hashlib.sha256(repr((self.key, facts)).encode()).hexdigest()[:16]

    @property
    def group(self) -> str:
        return self.members[0].ground.group

    @property
    def pixel_m(self) -> float | None:
        first = self.members[0]
        if (place := first.ground.place) is None:
            return None
        area_m2 = place.pixel_m2(*place.centre) * first.ground.width * first.ground.height
        return math.sqrt(area_m2 / first.frame.area)

    def under(self, shape: Any) -> list[Member]:
        """The images that show any of a shape."""
        return [self.members[at] for at in np.sort(self._frames.query(shape, "intersects"))]

    @cached_property
    def _frames(self) -> Any:
        return shapely.STRtree([member.frame for member in self.members])


def views_of(grounds: Sequence[Ground], taken_at: Mapping[str, Any]) -> list[View]:
    """In order of time. A group that lies on one plane comes first whole, then image by image."""
    groups = collections.defaultdict(list)
    for ground in sorted(grounds, key=lambda at: (str(taken_at.get(at.name) or ""), at.name)):
        groups[ground.group].append(ground)
    return [view for own in groups.values() for view in _of_group(own)]


def _of_group(grounds: Sequence[Ground]) -> Iterator[View]:
    placed = [(ground, ground.place) for ground in grounds if ground.place]
    if len(placed) > 1:
        yield _joined(placed)
    for ground in grounds:
        is_part = len(placed) > 1 and ground.place is not None
        yield View(ground.name, [Member(ground, np.eye(3))], ground.width, ground.height, is_part)


def _joined(placed: Sequence[tuple[Ground, Place]]) -> View:
    plane = placed[0][1]
    if plane.matrix[6:] != (0, 0, 1):  # photos, which are laid with north up
        side = np.median([math.sqrt(abs(place.affine.determinant)) for _, place in placed])
        plane = Place.of(plane.crs, np.diag([side, -side, 1]), 0, 0)
    members = [Member(ground, _onto(plane, place, ground)) for ground, place in placed]
    left, top, right, bottom = shapely.total_bounds([member.frame for member in members]).round()
    shift = np.array([[1, 0, -left], [0, 1, -top], [0, 0, 1]])
    members = [Member(member.ground, shift @ member.to_view) for member in members]
    return View(placed[0][0].group, members, int(right - left), int(bottom - top))


def _onto(plane: Place, place: Place, ground: Ground) -> Floats:
    if place.crs == plane.crs:
        return np.asarray(np.linalg.inv(plane.homography) @ place.homography, float)
    corners = np.array([(0, 0, 1), (ground.width, 0, 1), (0, ground.height, 1)], float)
    moved = shapely.get_coordinates(plane.geometry_from(place, shapely.points(corners[:, :2])))
    return np.asarray(np.linalg.solve(corners, np.column_stack([moved, np.ones(3)])).T, float)


def moved(homography: Floats, xy: Floats) -> Floats:
    """`project`, which a mosaic's million birds are spared."""
    return xy if (homography == np.eye(3)).all() else project(homography, xy)
