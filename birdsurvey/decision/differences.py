"""What a person changed, from the birds of one image before and the points that they left."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from birdsurvey.decision.edits import matched, reach_px, xy_of
from birdsurvey.geometry import Floats, Indices, Records

SAME_PX = 1.0
"""A point that lies nearer than this to a bird has only been rounded."""
_MOVE_REACHES = 2
_STRANDED_SPACINGS = 4


@dataclass(frozen=True)
class Differences:
    """A point with no label says nothing of its bird's name."""

    birds: Records
    points: Records
    partner: Indices
    """For each point its bird, or -1 where it is new."""
    in_place: NDArray[np.bool_]

    @classmethod
    def of(cls, birds: Records, points: Records, origins: Floats) -> Self:
        """`origins` are where the file says that each point stood, or NaN."""
        partner = matched(xy_of(points), xy_of(birds), SAME_PX)
        in_place = partner >= 0

        def pair(places: Floats, by_size: bool) -> None:
            left = np.flatnonzero(partner < 0)
            free = np.setdiff1d(np.arange(len(birds)), partner)
            reach = _MOVE_REACHES * reach_px(birds[free]) if by_size else SAME_PX
            found = matched(xy_of(birds[free]), places[left], reach)
            partner[left[found[found >= 0]]] = free[found >= 0]

        # Where the file keeps origins, they say what was moved. Elsewhere only nearness can.
        told = np.isfinite(origins).any()
        pair(origins if told else xy_of(points), by_size=not told)
        return cls(birds, points, partner, in_place)

    @property
    def added(self) -> NDArray[np.bool_]:
        return np.asarray(self.partner < 0)

    @property
    def moved(self) -> NDArray[np.bool_]:
        return np.asarray(~self.added & ~self.in_place)

    @cached_property
    def named(self) -> NDArray[np.bool_]:
        """The points that are where their birds were, under another name."""
        given, named = self.points["label"], np.zeros(len(self.points), bool)
        asked = np.flatnonzero(self.in_place & np.not_equal(given, None))  # type: ignore[call-overload]
        before = self.birds["label"][self.partner[asked]]
        named[asked] = given[asked] != np.where(np.equal(before, None), "", before)  # type: ignore[call-overload]
        return named

    @cached_property
    def missing(self) -> NDArray[np.bool_]:
        """The birds that have no point."""
        return ~np.isin(np.arange(len(self.birds)), self.partner)

    def __len__(self) -> int:
        return int((~self.in_place).sum() + self.named.sum() + self.missing.sum())

    def stranded(self) -> int:
        """The missing birds that lie far from every point, as if the file did not reach them."""
        from scipy.spatial import KDTree

        xy, lost = xy_of(self.points), self.birds[self.missing]
        if len(xy) < 2 or self.added.all() or not len(lost):
            return len(lost)
        tree = KDTree(xy, balanced_tree=False)
        spacing = np.median(tree.query(xy[:: len(xy) // 5000 + 1], [2])[0])
        distance = tree.query(xy_of(lost))[0]
        beyond = ((xy_of(lost) < xy.min(0)) | (xy_of(lost) > xy.max(0))).any(1)
        return int(((distance > _STRANDED_SPACINGS * spacing) | beyond).sum())
