"""From one image's peaks to whole birds. Importing this does not load torch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from birdsurvey.decision import exemplars as surest
from birdsurvey.decision.exemplars import sureness
from birdsurvey.decision.ground import cell_keys, inside
from birdsurvey.decision.judge import probability
from birdsurvey.decision.lessons import Teacher, chance_of, odds_of
from birdsurvey.detection.scene import (
    BIRD,
    CELL_PX,
    Findings,
    Tally,
    edge_reach_px,
)
from birdsurvey.geometry import Floats, Indices, Records
from birdsurvey.models.card import Card, Decisions
from birdsurvey.models.fuzzy import AVERAGE_PX

FRAGMENT_REACH, ONE_BIRD = 0.6, 1.3
BODY = 0.45
"""A bird's body covers the ground within this share of its size."""
SHADOW = 1.25
"""A weak peak within this many sizes of a likelier one is not asked about, nor raised."""
_STRIP_PX, _BEYOND_PX = 64, 1 << 26


def tally(
    findings: Findings,
    card: Card,
    exemplars: Records | None = None,
    gsd_m: float | None = None,
    threshold: float | None = None,
    ground: Any = None,
) -> Tally:
    """The birds of one image, from the findings of all its scenes.

    `exemplars` are those of the whole survey, and by default the image's own. `threshold` is the
    least score of a bird, and by default the model's. `ground` is the shape that is counted.
    """
    peaks = whole_peaks(findings)
    # The judge was fitted to DAM's peaks, and reads its mask.
    if card.architecture.strong and not np.isnan(findings.cells["count_dam"]).all():
        counts, chance = judged(peaks, card.decisions, exemplars, gsd_m, threshold)
    else:
        counts, chance = apportioned(peaks, card.decisions.haze if threshold is None else threshold)
    return tally_of(peaks, counts, chance, findings.cells, ground)


def tally_of(peaks: Records, counts: Indices, chance: Floats, cells: Records, ground: Any) -> Tally:
    """The birds of one image, from how many each of its whole peaks stands for."""
    cells = cells[np.argsort(cell_keys(cells["x"], cells["y"]))]
    keys = cell_keys(cells["x"], cells["y"])
    birds = _split(
        peaks,
        counts,
        chance,
        cells[np.searchsorted(keys, cell_keys(peaks["x"], peaks["y"]))],
        ground,
    )
    birds = birds.take(np.argsort(birds["y"] + 1j * birds["x"], kind="stable"))  # by y, then x
    home = np.searchsorted(keys, cell_keys(birds["x"], birds["y"]))
    counts = np.bincount(home, minlength=len(cells))
    return Tally(birds, cells, counts)


def tallies(survey: Sequence[Findings], card: Card, threshold: float | None = None) -> list[Tally]:
    """The birds of each image of a small survey."""
    shown = surest.exemplars(np.concatenate([whole_peaks(findings) for findings in survey]))
    return [tally(findings, card, shown, threshold=threshold) for findings in survey]


def whole_peaks(findings: Findings) -> Records:
    """One peak for each thing that may be a bird."""
    near, far = (
        merge_fragments(merge_edges(findings.peaks.compress(findings.peaks["far"] == flag)))
        for flag in (0, 1)
    )
    return merge_scales(near, far)


def merge_scales(near: Records, far: Records) -> Records:
    """Each large bird once, from the look that is surer of it."""
    if not len(far):
        return near
    large = np.flatnonzero(near["size_px"] > far["size_px"].min() / 2)
    ours, theirs = _pairs(_xy(far), _xy(near[large]), BODY * far["size_px"])
    same = near["size_px"][large[theirs]] > far["size_px"][ours] / 2
    ours, theirs = ours[same], large[theirs[same]]
    wins = sureness(far) > np.bincount(ours, sureness(near[theirs]), len(far))
    return np.concatenate([np.delete(near, theirs[wins[ours]]), far[wins]])


def merge_fragments(peaks: Records) -> Records:
    """Joins peaks that lie within a bird's size and together weigh about one bird."""
    peaks = peaks.copy()
    xy, mass = _xy(peaks), peaks["mass"]
    reach = FRAGMENT_REACH * peaks["size_px"]
    light = np.flatnonzero(mass < ONE_BIRD / 2)
    heavier, lighter = _pairs(xy, xy[light], reach)
    lighter = light[lighter]
    # Masses only grow, so a pair that is too heavy now will stay so.
    ahead = (mass[heavier] > mass[lighter]) | (mass[heavier] == mass[lighter]) & (heavier < lighter)
    may_join = ahead & (mass[heavier] + mass[lighter] < ONE_BIRD)
    heavier, lighter = heavier[may_join], lighter[may_join]
    order = np.lexsort((lighter, -mass[lighter], heavier, -mass[heavier]))
    for body, part in zip(heavier[order].tolist(), lighter[order].tolist(), strict=True):
        if mass[body] and mass[body] + mass[part] < ONE_BIRD:
            mass[body] += mass[part]
            mass[part] = 0
    return peaks.compress(mass > 0)


def merge_edges(peaks: Records) -> Records:
    """Each peak once, although up to four cells report one that lies on their edges."""
    # Each cell's peaks come in one order, however the cells were batched.
    peaks = peaks.take(np.argsort(cell_keys(peaks["cell_x"], peaks["cell_y"]), kind="stable"))
    seen_from, reach = cell_keys(peaks["cell_x"], peaks["cell_y"]), edge_reach_px(peaks["size_px"])
    keep = seen_from == cell_keys(peaks["x"], peaks["y"])
    xy = _xy(peaks)
    to_edge = np.abs((xy + CELL_PX / 2) % CELL_PX - CELL_PX / 2).min(1, initial=np.inf)
    edge = np.flatnonzero(to_edge <= 2 * reach)
    a, b = edge[_pairs(xy[edge], xy[edge], reach[edge])]
    distance = np.hypot(*(xy[a] - xy[b]).T)
    same = seen_from[a] != seen_from[b]
    order = np.argsort(distance[same], kind="stable")
    # Nearest first, and never two reports from one cell: those are two birds.
    reports: dict[int, list[int]] = {}
    cell, at_home = seen_from.tolist(), keep.tolist()
    for i, j in zip(a[same][order].tolist(), b[same][order].tolist(), strict=True):
        group = reports.get(i, [i]) + reports.get(j, [j])
        if len({cell[k] for k in group}) == len(group):
            reports.update(dict.fromkeys(group, group))
    mass = peaks["mass"].tolist()
    for i, group in reports.items():
        keep[i] = i == max(group, key=lambda k: (at_home[k], mass[k]))
    return peaks.compress(keep & np.isin(cell_keys(peaks["x"], peaks["y"]), seen_from))


def judged(
    peaks: Records,
    decisions: Decisions,
    exemplars: Records | None = None,
    gsd_m: float | None = None,
    threshold: float | None = None,
) -> tuple[Indices, Floats]:
    """How many birds each peak stands for, and the probability that it is a bird."""
    chance = probability(peaks, decisions.judge, exemplars, gsd_m)
    if decisions.lessons:
        chance = taught(peaks, chance, Teacher.of(decisions.lessons), decisions.least)
    return standing_for(peaks, chance, decisions, threshold), chance


def standing_for(
    peaks: Records, chance: Floats, decisions: Decisions, threshold: float | None = None
) -> Indices:
    """How many birds each peak stands for, at these probabilities."""
    if threshold is None:
        passes = (chance >= decisions.least) & (peaks["mass"] >= decisions.faintest)
    else:
        passes = chance >= threshold
    passes[passes] = ~_parts(peaks[passes], chance[passes])
    crowd = np.maximum(1, np.rint(peaks["mass"] * decisions.crowding)).astype(np.int64)
    return np.asarray(crowd * passes)


def taught(peaks: Records, chance: Floats, teacher: Teacher, least: float) -> Floats:
    """The probabilities after the lessons, which make no bird of a second peak on one."""
    before = odds_of(chance, least)
    after = teacher.odds(peaks, before)
    raised = np.flatnonzero((before < 0) & (after >= 0))
    second = raised[overshadowed(peaks, chance, raised)]
    after[second] = before[second]
    return chance_of(after, least)


def overshadowed(peaks: Records, chance: Floats, some: Indices) -> NDArray[np.bool_]:
    """Which of some peaks lie so near a likelier one that they may be the same bird."""
    if not len(some):
        return np.zeros(0, bool)
    xy, size = _xy(peaks), peaks["size_px"]
    own, other = _pairs(xy[some], xy, SHADOW * np.minimum(3 * size[some], size.max()))
    reach = SHADOW * np.maximum(size[some[own]], size[other])
    over = (chance[other] > chance[some[own]]) & (np.hypot(*(xy[some[own]] - xy[other]).T) < reach)
    return np.bincount(own[over], minlength=len(some)) > 0


def _parts(peaks: Records, chance: Floats) -> NDArray[np.bool_]:
    """Which peaks are only the head, foot or wing patch of a much larger and surer bird."""
    size = peaks["size_px"]
    large = np.flatnonzero(size > 2 * size.min(initial=np.inf))
    body, part = _pairs(_xy(peaks[large]), _xy(peaks), BODY * size[large])
    body = large[body]
    within = (size[body] > 2 * size[part]) & (chance[body] > chance[part])
    return np.isin(np.arange(len(peaks)), part[within])


def apportioned(peaks: Records, haze: float) -> tuple[Indices, Floats]:
    """The same from mass alone: each cell's mass is shared out by largest remainder."""
    # Small birds are never seen as clearly as large ones.
    mass = peaks["mass"] * (sureness(peaks) >= haze * (peaks["size_px"] / AVERAGE_PX).clip(0, 1.2))
    _, cell = np.unique(cell_keys(peaks["x"], peaks["y"]), return_inverse=True)
    remainder, whole = np.modf(mass)
    order = np.lexsort((-remainder, cell))
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order)) - np.searchsorted(cell[order], cell[order])
    extra = rank < np.rint(np.bincount(cell, remainder))[cell]
    return (whole + extra).astype(np.int64), sureness(peaks)


def _split(peaks: Records, counts: Indices, chance: Floats, cells: Records, ground: Any) -> Records:
    """Birds. Those that share a peak stand along its long axis, within its cell."""
    peak, rank = _ranges(np.zeros_like(counts), counts)
    each, among = peaks.take(peak), counts[peak]
    along = (2 * rank + 1 - among) / among * 1.5
    birds = np.empty(len(each), BIRD)
    for axis, length in (("x", "width"), ("y", "height")):
        start, end = cells[axis][peak], (cells[axis] + cells[length])[peak]
        birds[axis] = np.where(
            among > 1,
            np.clip(each[axis] + along * each[f"spread_{axis}"], start, end - 0.5),
            each[axis],
        )
    if ground is not None:  # Those that would step off it share the peak's own pixel.
        moved = np.flatnonzero(among > 1)
        off = moved[~inside(ground, _xy(birds[moved]))]
        birds["x"][off] = np.floor(each["x"][off]) + (rank[off] + 0.5) / among[off]
        birds["y"][off] = np.floor(each["y"][off]) + 0.5
    birds["size_px"], birds["score"] = each["size_px"], chance[peak]
    return birds


def _xy(peaks: Records) -> NDArray[np.float64]:
    return np.column_stack([peaks["x"], peaks["y"]])


def _pairs(centres: NDArray[np.float64], others: NDArray[np.float64], reach: Floats) -> Indices:
    """Two rows of indices: each centre, and each of the others within its reach.

    Importing scipy's KD-tree takes longer than counting a photo, so this searches sorted strips.
    """
    keys = others[:, 1] // _STRIP_PX * _BEYOND_PX + others[:, 0]
    order = np.argsort(keys, kind="stable")
    top, bottom = ((centres[:, 1] + each) // _STRIP_PX for each in (-reach, reach))
    centre, strip = _ranges(top.astype(np.int64), bottom.astype(np.int64) + 1)
    middle = strip * _BEYOND_PX + centres[centre, 0]
    search, at = _ranges(
        *np.searchsorted(keys[order], [middle - reach[centre] - 1, middle + reach[centre] + 1])
    )
    pairs = np.stack([centre[search], order[at]])
    return pairs[:, np.hypot(*(centres[pairs[0]] - others[pairs[1]]).T) <= reach[pairs[0]]]


def _ranges(starts: Indices, ends: Indices) -> tuple[Indices, Indices]:
    """Every number of some ranges, in a second row, below the index of its range."""
    lengths = ends - starts
    index = np.repeat(np.arange(len(starts)), lengths)
    return index, np.arange(len(index)) + (ends - np.cumsum(lengths))[index]
