"""One round of a review: a result's plots, and the random order in which they are checked.

A round lasts as long as the birds that drew it. After a recount that changes them, the plots of
earlier rounds are known counts, and the rest of the ground is drawn anew.
"""

import hashlib
import json
import secrets
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from birdsurvey import storage
from birdsurvey.decision.edits import dots, xy_of
from birdsurvey.detection.scene import CELL_PX
from birdsurvey.geometry import Indices, Records
from birdsurvey.results.aliases import is_provisional
from birdsurvey.results.birds import model_birds_path, read_as_counted
from birdsurvey.results.geoparquet import read_table
from birdsurvey.results.ground import Ground, read_ground
from birdsurvey.review.answers import Answer
from birdsurvey.review.frame import PLOT, Evidence, cut_plots, key_ranges, place_keys, points_in
from birdsurvey.statistics.estimator import draw_keys

WITHOUT_DOTS = 0.15
"""The share of plots that come without the model's dots."""
_OF_CELLS = ["image", "x", "y", "width", "height", "count_dam", "count_accnn"]
_OF_BIRDS = ["image", "x", "y", "size_px", "label"]
_SEED = "draw.json"


class Counted:
    """What a count left: the ground of each image, and the model's birds in order of key."""

    def __init__(self, result: str) -> None:
        # In an order that no renaming changes.
        self.grounds = sorted(read_ground(result), key=lambda ground: describe_ground(ground)[0])
        self.position = {ground.id: index for index, ground in enumerate(self.grounds)}
        cells = self._columns(read_table(storage.join(result, "cells.parquet"), _OF_CELLS))
        table = read_as_counted(model_birds_path(result), _OF_BIRDS)
        birds = self._columns(table.select(_OF_BIRDS[:-1]))
        keys = place_keys(birds["image"], birds["x"], birds["y"])
        order = np.argsort(keys, kind="stable")
        self.evidence = Evidence.of(cells, {name: each[order] for name, each in birds.items()})
        self._keys = keys[order]
        labels = table["label"] if "label" in table.column_names else pa.nulls(len(table), "string")
        self.names: list[str] = sorted(labels.drop_null().unique().to_pylist())
        """The model's classes."""
        named = pc.index_in(labels, pa.array(self.names, "string")).fill_null(-1)
        self._classes = named.to_numpy()[order]

    def rows_in(self, plot: Any) -> Indices:
        """The positions of a plot's birds in `evidence`."""
        return np.arange(*np.searchsorted(self._keys, key_ranges(plot)))

    def birds_in(self, plot: Any) -> Records:
        return self.evidence.birds[self.rows_in(plot)]

    def dots_in(self, plot: Any) -> Records:
        rows = self.rows_in(plot)
        birds, labels = self.evidence.birds[rows], np.array([*self.names, None], object)
        return dots(xy_of(birds), birds["size_px"], labels[self._classes[rows]], rows)

    def count_in(self, plots: Any, rows: Any = slice(None)) -> Indices:
        """For each plot, how many of these birds it holds: in all, and then of each class."""
        keys, classes = self._keys[rows], self._classes[rows]
        own = [keys, *(keys[classes == at] for at in range(len(self.names)))]
        return np.column_stack([points_in(plots, each) for each in own])

    def ground_in(self, plot: Any) -> Any:
        """The part of a plot whose birds are counted."""
        return self.grounds[plot["image"]].seen.intersection(boxes(plot))

    def _columns(self, rows: pa.Table) -> dict[str, Any]:
        image = pc.index_in(rows["image"], pa.array([at.name for at in self.grounds], "string"))
        return {"image": image.to_numpy(), **{n: rows[n].to_numpy() for n in rows.column_names[1:]}}


class Round:
    def __init__(self, counted: Counted, earlier: Sequence[Answer], seed: int | None) -> None:
        self.number = max((answer.round for answer in earlier), default=0) + 1
        self.seed = secrets.randbits(62) if seed is None else seed
        self.known, self.known_plots = _still_known(counted, earlier)
        self.plots = _on_ground(counted, cut_plots(counted.evidence, self.known_plots))
        rng = np.random.Generator(np.random.PCG64(self.seed))
        self.keys = draw_keys(self.plots["weight"], rng)
        self.dots_shown = rng.random(len(self.plots)) >= WITHOUT_DOTS
        self._starts = key_ranges(self.plots)[0]
        # The weights are left out: a recount on another machine changes their last digits.
        facts = repr([describe_ground(ground) for ground in counted.grounds]).encode()
        layout = np.stack([self._starts, self.plots["count"], self.dots_shown]).astype("<i8")
        # Names that changed since may have been learnt from the plots, which would flatter them.
        if counted.names:
            facts += (
                repr(counted.names).encode() + counted.count_in(self.plots).astype("<i8").tobytes()
            )
        self.design = hashlib.sha256(facts + layout.tobytes()).hexdigest()

    @classmethod
    def latest(
        cls, counted: Counted, answers: Sequence[Answer], model_sha256: str
    ) -> "Round | None":
        """The round of the latest answers, if this count would have drawn them."""
        if answers and (last := answers[-1]).model_sha256 == model_sha256:
            same = cls(counted, [each for each in answers if each.round < last.round], last.seed)
            if same.design == last.design:
                own = [each for each in answers if each.round == last.round]
                weights = same.plots["weight"][same.find(counted, own)]
                if np.allclose(weights, [each.weight for each in own], rtol=0.02, atol=0):
                    return same
        return None

    def find(self, counted: Counted, answers: Sequence[Answer]) -> Indices:
        """The positions in `plots` of this round's answers."""
        return np.asarray(np.searchsorted(self._starts, key_ranges(_as_plots(counted, answers))[0]))


def kept_seed(result: str, answers: Sequence[Answer]) -> int | None:
    """That of a round that was shown, but has no answer yet."""
    with suppress(storage.MissingError, KeyError, TypeError, ValueError):
        kept = json.loads(storage.read(storage.join(result, _SEED)))
        if kept["round"] > max((answer.round for answer in answers), default=0):
            return int(kept["seed"])
    return None


def keep_seed(result: str, drawn: Round) -> None:
    """So that starting again is no way to another sample."""
    kept = {"round": drawn.number, "seed": drawn.seed}
    storage.write(storage.join(result, _SEED), json.dumps(kept).encode())


def boxes(plots: Any) -> Any:
    x, y = plots["x"], plots["y"]
    return shapely.box(x, y, x + plots["width"], y + plots["height"])


def describe_ground(ground: Ground) -> tuple[Any, ...]:
    """Facts that change when an image does, or the part of it that is counted."""
    image = (ground.name, ground.version) if is_provisional(ground.id) else (ground.id,)
    return *image, round(ground.seen.area), ground.seen.envelope.wkt


def _on_ground(counted: Counted, plots: Records) -> Records:
    """Without those parts of a cell that lie wholly off the ground that was counted."""
    doubtful = np.flatnonzero((plots["count"] == 0) & (plots["pixels"] < CELL_PX**2))
    seen = np.array([ground.seen for ground in counted.grounds], object)
    shapely.prepare(seen)
    ground, outlines = seen[plots["image"][doubtful]], boxes(plots[doubtful])
    off = ~shapely.intersects(ground, outlines) | shapely.touches(ground, outlines)
    return np.delete(plots, doubtful[off])


def _still_known(counted: Counted, earlier: Sequence[Answer]) -> tuple[list[Answer], Records]:
    """The earlier answers that hold for all the ground that is now counted in their plots."""
    answers = [a for a in earlier[::-1] if a.count is not None and a.image_id in counted.position]
    plots = _as_plots(counted, answers)
    start, end = key_ranges(plots)
    kept = np.zeros(len(answers), bool)
    for index, answer in enumerate(answers):
        ground = counted.ground_in(plots[index])
        unchecked = ground.difference(shapely.from_wkb(answer.ground_wkb).buffer(1))
        repeats = kept & (start < end[index]) & (end > start[index])
        kept[index] = ground.area > 0 and unchecked.area == 0 and not repeats.any()
    return [answers[index] for index in np.flatnonzero(kept)], plots[kept]


def _as_plots(counted: Counted, answers: Sequence[Answer]) -> Records:
    plots = np.zeros(len(answers), PLOT)
    plots["image"] = [counted.position[answer.image_id] for answer in answers]
    for name in ("x", "y", "width", "height", "depth"):
        plots[name] = [getattr(answer, name) for answer in answers]
    return plots
