"""Replaying reviews against labels, to measure the interval."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtrit

from birdsurvey.detection.scene import Tally
from birdsurvey.errors import UsageError
from birdsurvey.geometry import Floats, Indices, Records
from birdsurvey.review.frame import (
    Evidence,
    colony_size,
    cut_plots,
    place_keys,
    points_in,
    signs_of,
)
from birdsurvey.statistics import estimator

REPLAYS = 4001


@dataclass(frozen=True)
class Labelled:
    """A set's plots, with the true count of each."""

    plots: Records
    true: Floats
    signs: Floats
    size: Floats
    colony: float

    @classmethod
    def of(cls, images: Sequence[tuple[Floats, Tally]]) -> Self:
        plots = cut_plots(Evidence.from_tallies([tally for _, tally in images]))
        keys = []
        for index, (xy, tally) in enumerate(images):
            # A label on the image's very edge belongs to the last pixel.
            right = (tally.cells["x"] + tally.cells["width"]).max(initial=1) - 1
            bottom = (tally.cells["y"] + tally.cells["height"]).max(initial=1) - 1
            if len(xy):
                keys += [place_keys(index, xy[:, 0].clip(0, right), xy[:, 1].clip(0, bottom))]
        true = points_in(plots, np.sort(np.concatenate([np.empty(0, np.int64), *keys])))
        signs, size = signs_of(plots), plots["pixels"] / plots["pixels"].max()
        return cls(plots, true.astype(float), signs, size, colony_size(plots, plots["count"]))

    def sample(self, checked: Indices, threshold: float) -> estimator.Sample:
        """The sample of a faultless person who has checked these plots."""
        chances = estimator.probabilities(self.plots["weight"], threshold)
        found = self.true[checked]
        return estimator.Sample(self.signs, self.size, chances, checked, found, self.colony)


def replay(
    images: Sequence[tuple[Floats, Tally]], plots: int, replays: int = REPLAYS
) -> dict[str, float | None]:
    """What audits of this many plots give. Each image comes as its true birds and its count.

    The bias and the mean half-widths are shares of the true total, and None where that is 0.
    """
    if plots < estimator.LEAST_PLOTS:
        raise UsageError(
            f"--audit {plots}: an estimate needs {estimator.LEAST_PLOTS} plots or more."
        )
    labelled, rng = Labelled.of(images), np.random.default_rng(0)
    true, every = labelled.true, len(labelled.true)
    n, total = min(plots, every), float(true.sum())
    audits, spreads = [], []
    for u in _spread_evenly(every, replays, rng):
        keys = np.append(u / labelled.plots["weight"], np.inf)
        order = np.argpartition(keys, n)
        interval = estimator.estimate(labelled.sample(order[:n], keys[order[n]]))
        audits.append((interval.estimate, interval.low, interval.high))
        spreads.append(rng.choice(true, n, replace=False).std(ddof=1) if n < every else 0)
    estimates, lows, highs = np.transpose(audits)
    uniform = stdtrit(plots - 1, 0.975) * every * np.mean(spreads) * np.sqrt(1 / n - 1 / every)
    birds = {
        "audit_bias": estimates.mean() - total,
        "audit_half_width": (highs - lows).mean() / 2,
        "uniform_half_width": uniform,
    }
    shares = {name: float(value / total) if total else None for name, value in birds.items()}
    return {"audit_coverage": float(np.mean((lows <= total) & (total <= highs))), **shares}


def _spread_evenly(plots: int, replays: int, rng: np.random.Generator) -> Iterator[Floats]:
    """For each replay, independent uniform numbers. Over all of them, each plot's are even.

    A rare plot is then drawn as often as it should be, and the bias is measured with less noise.
    """
    steps = np.flatnonzero(np.gcd(np.arange(replays), replays) == 1)
    start, step = rng.random(plots), rng.choice(steps, plots)
    for replay in range(replays):
        yield 1 - (start + replay * step % replays / replays) % 1
