"""Which of an image's candidates people's marks speak of, and what they say."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from birdsurvey.decision.birds import SHADOW
from birdsurvey.decision.differences import SAME_PX
from birdsurvey.decision.edits import Edit, matched, near, reach_px, xy_of
from birdsurvey.decision.ground import inside
from birdsurvey.decision.lessons import SLIP
from birdsurvey.geometry import Floats, Indices, Records

VERDICT = np.dtype(
    [("peak", "i8"), ("is_bird", "?"), ("doubt", "f8"), ("odds", "f4"), ("in_passing", "?")]
)
"""`in_passing` is for a candidate that nobody picked out, on ground that was checked whole."""
SILENCE = 0.1
"""The doubt of a candidate that was left alone beside an edit."""
PICKED = 0.3
"""Edits are made where the judge is wrong, so they tell little of how often it is. Where an edited
candidate looks like the one that was left alone, only this share of their odds is tested."""
MOST_EDITS, SQUARE_PX = 3, 1024
"""People mend the worst spot first, and its faults are not the survey's. So in a square of an
image, only so many of the added birds are lessons, and so many of the removed ones."""
_UNKNOWN, _NO, _YES = -1, 0, 1
_MOST_REACH_PX = 400


def verdicts(peaks: Records, odds: Floats, edits: Sequence[Edit], asked: Floats) -> Records:
    """`asked` has the places of the questions that were answered."""
    around = np.flatnonzero(near(peaks, edits))
    xy, strong = xy_of(peaks[around]), odds[around] >= 0
    said, whole = np.full(len(around), _UNKNOWN), np.zeros(len(around), bool)
    for edit in (each for each in edits if not each.is_void):
        claims = np.concatenate([edit.put, edit.taken, edit.beside])
        corners = xy_of(claims)
        if edit.ground is not None:
            corners = np.vstack([corners, np.reshape(edit.ground.bounds, (2, 2))])
        low, high = corners.min(0) - _MOST_REACH_PX, corners.max(0) + _MOST_REACH_PX
        local = np.flatnonzero(((xy >= low) & (xy <= high)).all(1))
        if edit.ground is not None:
            on = local[inside(edit.ground, xy[local])]
            # A second peak on a bird looks like a bird, and must not teach that those are none.
            said[on], whole[on] = np.where(_on_a_bird(xy[on], edit.put), _UNKNOWN, _NO), True
        put, taken = _without_moves(edit, xy[local])
        partner = _partners(np.concatenate([put, taken, edit.beside]), xy[local], strong[local])
        yes, no, _ = np.split(partner, [len(put), len(put) + len(taken)])
        said[local[yes[yes >= 0]]], said[local[no[no >= 0]]] = _YES, _NO
    edited = np.flatnonzero((said != _UNKNOWN) & ~whole)
    edited = edited[matched(xy[edited], asked, SAME_PX) < 0]
    mended = edited[strong[edited] != said[edited]]
    free = np.flatnonzero((said == _UNKNOWN) & ~whole)
    mended = mended[~_doubles(peaks[around], np.where(said == _UNKNOWN, strong, said), mended)]
    mended = _thinned(xy, strong, mended)
    # People name and nudge only what is a bird, which would teach that every candidate is one.
    said[np.setdiff1d(edited, mended)] = _UNKNOWN
    known = np.flatnonzero(said != _UNKNOWN)
    paired, silent = _left_alone(xy, strong, mended, free)
    found = np.empty(len(known) + len(silent), VERDICT)
    found["peak"] = around[np.r_[known, silent]]
    found["is_bird"] = np.r_[said[known] == _YES, strong[silent]]
    found["doubt"] = np.repeat([SLIP, SILENCE], [len(known), len(silent)])
    ours, theirs = (peaks["descriptor"][around[at]].astype(float) for at in (paired, silent))
    alike = (ours * theirs).sum(1) / np.sqrt((ours**2).sum(1) * (theirs**2).sum(1)).clip(1)
    tested = np.ones(len(around))
    tested[paired] = tested[silent] = (1 - 1.5 * alike).clip(PICKED, 1)
    found["odds"] = odds[found["peak"]] * tested[np.r_[known, silent]]
    found["in_passing"] = whole[np.r_[known, silent]]
    return found


def _without_moves(edit: Edit, xy: Floats) -> tuple[Records, Records]:
    """What was put and taken, where a bird that was only nudged is confirmed at its old place."""
    put, taken = edit.put.copy(), edit.taken
    loose = np.flatnonzero(matched(xy_of(put), xy, SAME_PX) < 0)
    origin = matched(xy_of(put[loose]), xy_of(taken), reach_px(put[loose]))
    put[loose[origin >= 0]] = taken[origin[origin >= 0]]
    return put, np.delete(taken, origin[origin >= 0])


def _partners(claims: Records, xy: Floats, strong: NDArray[np.bool_]) -> Indices:
    """Each mark's candidate: one at that very place, or else a counted one, or else a weak one."""
    partner, reach = np.full(len(claims), -1), reach_px(claims)
    for fits, within in ((True, np.full(len(claims), SAME_PX)), (strong, reach), (True, reach)):
        left = np.flatnonzero(partner < 0)
        free = np.flatnonzero(fits & ~np.isin(np.arange(len(xy)), partner))
        found = matched(xy_of(claims[left]), xy[free], within[left])
        partner[left[found >= 0]] = free[found[found >= 0]]
    return partner


def _on_a_bird(xy: Floats, birds: Records) -> NDArray[np.bool_]:
    if not len(birds):
        return np.zeros(len(xy), bool)
    distance, nearest = KDTree(xy_of(birds)).query(xy)
    return np.asarray(distance < reach_px(birds)[nearest])


def _doubles(peaks: Records, is_bird: Indices, mended: Indices) -> NDArray[np.bool_]:
    """Which were removed beside a bird that stays, and so may have been a second dot on it.

    Those look like birds, and would teach that birds are none.
    """
    birds, own = peaks[is_bird == _YES], peaks[mended]
    if not len(birds):
        return np.zeros(len(own), bool)
    distance, nearest = KDTree(xy_of(birds)).query(xy_of(own))
    reach = SHADOW * np.maximum(own["size_px"], birds["size_px"][nearest])
    return np.asarray((is_bird[mended] == _NO) & (distance < reach))


def _thinned(xy: Floats, strong: NDArray[np.bool_], mended: Indices) -> Indices:
    """A random few of each kind from each square."""
    mended = np.random.default_rng(0).permutation(mended)
    kinds = np.column_stack([xy[mended] // SQUARE_PX, strong[mended]])
    order = np.lexsort(kinds.T)
    mended, kinds = mended[order], kinds[order]
    spare = MOST_EDITS + np.flatnonzero((kinds[MOST_EDITS:] == kinds[:-MOST_EDITS]).all(1))
    return np.delete(mended, spare)


def _left_alone(xy: Floats, strong: NDArray[np.bool_], mended: Indices, free: Indices) -> Indices:
    """Two rows: mended candidates, and the nearest on the same side that the person let be.

    People edit only what is wrong. By the edits alone, the model would seem never to be right.
    """
    found = []
    for side in (False, True):
        ours, theirs = mended[strong[mended] == side], free[strong[free] == side]
        partner = matched(xy[ours], xy[theirs], np.inf)
        found.append(np.stack([ours[partner >= 0], theirs[partner[partner >= 0]]]))
    return np.hstack(found)
