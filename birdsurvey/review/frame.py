"""Cutting the counted ground into plots, and weighing how much each needs a check.

A square of ROOT_PX is halved, in height and in width by turns, until its parts are quick to check.
Keys follow that order, so the cells and birds of any part are one run of a sorted array.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from birdsurvey.detection.scene import CELL_PX, Tally, records_of
from birdsurvey.geometry import Floats, Indices, Records

ROOT_PX = 1024
LEAST_PX = 16
MOST_BIRDS = 33
"""A plot is halved while the model sees more than this in it."""
MOST_LENGTHS = 50
"""A plot of ROOT_PX is halved if it is more bird lengths across, to fit a screen unshrunk."""
COLONY_LENGTHS = 24
"""In a colony, where the model may miss most birds, no plot is more bird lengths across."""
COLONY_CELL = 3
"""A colony has more birds than this in a cell, on average over it and its neighbours."""
BY_AREA = 0.25
"""The share of the draws that goes by area alone, whatever the model says."""
SMALL_COLONY = 0.15
"""The share of all birds that a small colony holds at most."""
STRATA = ("birds", "doubtful", "empty")

_DEPTH = 12
_CELL_DEPTH = 4


CELL = np.dtype(
    [
        *((name, "i8") for name in ("image", "x", "y", "width", "height")),
        *((name, "f8") for name in ("mass", "accnn")),
    ]
)
"""`mass` is DAM's own sum, or else A-CCNN's, in which faint evidence shows."""
BIRD = np.dtype([("image", "i8"), ("x", "f8"), ("y", "f8"), ("size_px", "f8")])
PLOT = np.dtype(
    [
        *((name, "i8") for name in ("image", "x", "y", "width", "height", "depth", "count")),
        *((name, "f8") for name in ("pixels", "faint", "accnn", "near", "weight")),
        ("stratum", "i1"),
    ]
)
"""`count` is the model's birds, `faint` its mass beyond them, and `near` the birds around."""


@dataclass(frozen=True)
class Evidence:
    """What the model saw in a survey. `image` is a position in its list of images."""

    cells: Records
    birds: Records

    @classmethod
    def of(cls, cells: Any, birds: Any) -> Self:
        """From two mappings of a column's name to its values."""
        dam = cells["count_dam"]
        mass = np.nan_to_num(np.where(np.isnan(dam), cells["count_accnn"], dam))
        accnn = np.nan_to_num(cells["count_accnn"])
        return cls(
            records_of(CELL, {**cells, "mass": mass, "accnn": accnn}), records_of(BIRD, birds)
        )

    @classmethod
    def from_tallies(cls, tallies: Sequence[Tally]) -> Self:
        def columns(parts: list[Records]) -> dict[str, Any]:
            joined = np.concatenate(parts)
            image = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
            return {"image": image, **{name: joined[name] for name in joined.dtype.names or ()}}

        return cls.of(columns([t.cells for t in tallies]), columns([t.birds for t in tallies]))


def place_keys(image: Any, x: Any, y: Any) -> Indices:
    """A number for each place, such that those of a plot are consecutive."""
    column, row = (np.asarray(axis).astype(np.int64) // LEAST_PX for axis in (x, y))
    half = _DEPTH // 2
    keys = ((np.asarray(image, np.int64) << 15 | row >> half) << 15 | column >> half) << _DEPTH
    for bit in range(half):
        keys = keys | (row >> bit & 1) << 2 * bit + 1 | (column >> bit & 1) << 2 * bit
    return np.asarray(keys)


def key_ranges(plots: Any) -> tuple[Indices, Indices]:
    """The first key of each plot, and the one after its last."""
    start = place_keys(plots["image"], plots["x"], plots["y"])
    return start, start + (1 << _DEPTH - np.asarray(plots["depth"], np.int64))


def points_in(plots: Records, sorted_keys: Indices) -> Indices:
    """How many of the places lie in each plot."""
    start, end = key_ranges(plots)
    return np.asarray(np.searchsorted(sorted_keys, end) - np.searchsorted(sorted_keys, start))


def cut_plots(evidence: Evidence, known: Records | None = None) -> Records:
    """PLOT records, in order of key, that cover each cell once, except for the `known` plots."""
    cells, birds = _Cells(evidence), evidence.birds
    bird_keys = np.sort(place_keys(birds["image"], birds["x"], birds["y"]))
    large_birds = len(birds) and np.median(birds["size_px"]) * MOST_LENGTHS >= ROOT_PX
    colony_px = COLONY_LENGTHS * (np.median(birds["size_px"]) if len(birds) else 10)
    known = np.empty(0, PLOT) if known is None else known
    known_starts, known_ends = map(np.sort, key_ranges(known))

    parts, done = cells.roots(), []
    for depth in range(_DEPTH + 1):
        parts = cells.measured(parts, depth)
        parts["count"] = points_in(parts, bird_keys)
        start, end = key_ranges(parts)
        # A part that starts and ends with the one known plot in it is that plot.
        holds = points_in(parts, known_starts)
        is_known = (holds == 1) & np.isin(start, known_starts) & np.isin(end, known_ends)
        crowded = parts["count"] + parts["faint"] > MOST_BIRDS
        in_colony = parts["near"] * CELL_PX**2 / parts["pixels"] > COLONY_CELL
        too_large = (depth == 0 and not large_birds) | (
            in_colony & (parts["pixels"] > colony_px**2)
        )
        halve = ((crowded | too_large) & (depth < _DEPTH)) | (holds > 0)
        done.append(parts[~halve])
        parts = _halves(parts[halve & ~is_known], depth)
    plots = np.concatenate(done)
    plots = plots[np.argsort(key_ranges(plots)[0])]
    doubtful = (plots["faint"] >= 0.1) | (plots["near"] > 0)
    plots["stratum"] = np.where(plots["count"] > 0, 0, np.where(doubtful, 1, 2))
    plots["weight"] = weights(plots)
    return plots


def weights(plots: Records) -> Floats:
    """Shares of the draws: mostly by the likely size of the model's error, and partly by area."""
    count, faint = plots["count"], plots["faint"]
    seen = count + 0.05 * count**2 + 0.5 * np.sqrt(plots["near"])
    # A-CCNN sees birds on any ground, so it is heeded only near some.
    doubt = 2 * faint + 0.5 * faint**2 + 2 * plots["accnn"] * (plots["near"] > 0)
    # Haze over a whole survey must not take the draws away from its colonies.
    most = (np.sqrt(seen).sum() + 1) / (np.sqrt(doubt).sum() + 1)
    error = np.sqrt(seen + doubt * min(most, 1) ** 2)
    by_area = plots["pixels"] / plots["pixels"].sum()
    if not error.any():
        return np.asarray(by_area)
    return np.asarray((1 - BY_AREA) * error / error.sum() + BY_AREA * by_area)


def signs_of(plots: Records) -> Floats:
    """A row for each plot: the model's count, its faint evidence, and what both methods see."""
    both = np.sqrt(plots["count"] * plots["accnn"])
    return np.column_stack([plots["count"], plots["faint"], both])


class _Cells:
    """The cells in order of key, with running sums."""

    def __init__(self, evidence: Evidence) -> None:
        cells, birds = evidence.cells, evidence.birds
        keys = place_keys(cells["image"], cells["x"], cells["y"])
        self.cells, self.keys = cells[np.argsort(keys)], np.sort(keys)
        cells = self.cells
        home = np.searchsorted(
            self.keys, place_keys(birds["image"], birds["x"], birds["y"]), "right"
        )
        counts = np.bincount(home - 1, minlength=len(cells))
        values = {
            "pixels": cells["width"] * cells["height"],
            "faint": np.maximum(cells["mass"] - counts, 0),
            "accnn": cells["accnn"],
            "near": self._around(counts) * cells["width"] * cells["height"] / CELL_PX**2,
        }
        self.sums = {name: np.append(0, np.cumsum(each)) for name, each in values.items()}
        self.sizes = np.zeros((2, cells["image"].max(initial=0) + 1), np.int64)
        np.maximum.at(self.sizes[0], cells["image"], cells["x"] + cells["width"])
        np.maximum.at(self.sizes[1], cells["image"], cells["y"] + cells["height"])

    def roots(self) -> Records:
        cells = self.cells[np.unique(self.keys >> _DEPTH, return_index=True)[1]]
        roots = np.zeros(len(cells), PLOT)
        roots["image"] = cells["image"]
        roots["x"], roots["y"] = (cells[axis] // ROOT_PX * ROOT_PX for axis in "xy")
        return roots

    def measured(self, parts: Records, depth: int) -> Records:
        """Those of the parts that hold any ground, cut to their images, with their cells' sums."""
        width, height = _sides(depth)
        parts["depth"] = depth
        parts["width"] = np.clip(self.sizes[0, parts["image"]] - parts["x"], 0, width)
        parts["height"] = np.clip(self.sizes[1, parts["image"]] - parts["y"], 0, height)
        start, end = key_ranges(parts)
        shift = _DEPTH - _CELL_DEPTH
        first, last = np.searchsorted(self.keys, [start >> shift << shift, end])
        sums = {name: running[last] - running[first] for name, running in self.sums.items()}
        # A part that is smaller than its cell takes its share by area.
        share = np.minimum(parts["width"] * parts["height"] / np.maximum(sums["pixels"], 1), 1)
        for name, values in sums.items():
            parts[name] = values * share
        return parts[parts["pixels"] > 0]

    def _around(self, counts: Indices) -> Floats:
        """The mean count of each cell and its eight neighbours."""
        occupied = self.cells[counts > 0]
        around = np.zeros(len(self.cells))
        for dx in (-CELL_PX, 0, CELL_PX):
            for dy in (-CELL_PX, 0, CELL_PX):
                x, y = occupied["x"] + dx, occupied["y"] + dy
                keys = place_keys(occupied["image"], np.abs(x), np.abs(y))
                at = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
                there = (self.keys[at] == keys) & (x >= 0) & (y >= 0)
                around[at[there]] += counts[counts > 0][there]
        return around / 9


def _sides(depth: int) -> tuple[int, int]:
    return ROOT_PX >> depth // 2, ROOT_PX >> (depth + 1) // 2


def _halves(parts: Records, depth: int) -> Records:
    halves = np.repeat(parts, 2)
    halves["yx"[depth % 2]][1::2] += min(_sides(depth + 1))
    return halves


def colony_size(plots: Records, counts: NDArray[np.number]) -> float:
    """The birds that share a square of ROOT_PX with the average bird, up to a small colony."""
    if not counts.any():
        return 0.0
    squares = key_ranges(plots)[0] >> _DEPTH
    birds = np.bincount(np.unique(squares, return_inverse=True)[1], counts)
    return float(min(birds @ birds / birds.sum(), SMALL_COLONY * birds.sum()))
