"""From checked plots to a total and its 95% interval. docs/review.md gives the reasoning.

Plots are drawn by priority sampling: each gets the key u / weight, with u uniform, and they are
checked in order of key. Wherever the person stops, the next key is a threshold, and a plot's
probability is min(1, weight × threshold).
"""

import bisect
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaincinv, stdtrit

from birdsurvey.geometry import Floats, Indices

LEAST_PLOTS = 30
"""Fewer give no estimate, unless they are all that there are."""
LEAST_TO_STOP = 50
"""A smaller sample is narrow by luck too often for a person to stop on it."""
MOST_UNREADABLE = 1 / 3
"""With more of the plots unreadable, a total would rest on the model and not on the person."""
LONE_BIRDS = 3
COLONY_SHARE = 0.55
FALSE_SHARE = 0.4
"""The sizes of the errors that are allowed for although no checked plot showed them."""

_TAIL = 0.025
_PRIOR_PLOTS = 2
_QUANTILES = (np.arange(60) + 0.5) / 60


@dataclass(frozen=True)
class Interval:
    estimate: float
    low: float
    high: float

    @property
    def precision(self) -> float:
        """Half the width, as a share of the total."""
        return (self.high - self.low) / 2 / max(self.estimate, 1)


@dataclass(frozen=True)
class Sample:
    """All the plots of a survey, a group or an area, and the answers so far."""

    signs: Floats
    """For every plot, a row of what foretells its birds. The first column is the model's count."""
    size: Floats
    """For every plot, its area as a share of the largest's."""
    probability: Floats
    """For every plot, its chance of having been drawn by now."""
    checked: Indices
    found: Floats
    """For each checked plot, the person's count, or NaN for "cannot tell"."""
    colony: float = 0
    """The size of a usual colony, in the model's birds."""
    known: float = 0
    """Birds on ground outside these plots, which was all checked before."""
    extra: int = 0
    """The checked plots that were drawn for one part alone, and say little of the rest."""
    misnamed: Floats | float = 0
    """For a class, and for every plot, the birds of it that may go under another name."""

    @property
    def predicted(self) -> Floats:
        return self.signs[:, 0]

    @property
    def is_unreadable(self) -> bool:
        return bool(np.isnan(self.found).sum() > MOST_UNREADABLE * len(self.found))

    def lacks(self, least: int) -> int:
        """How many plots it is short of a sample of this size, or of having them all."""
        checked = len(self.checked)
        return min(max(least - checked + self.extra, 0), len(self.predicted) - checked)


def draw_keys(weights: Floats, rng: np.random.Generator) -> Floats:
    """Plots are checked in rising order of these."""
    return np.asarray((1 - rng.random(len(weights))) / weights)


def probabilities(weights: Floats, threshold: float | Floats) -> Floats:
    return (weights * threshold).clip(max=1)


def estimate(sample: Sample, later: Floats | None = None) -> Interval:
    """The total. With `later` probabilities, the interval to expect once those are reached."""
    told = ~np.isnan(sample.found)
    plots, found = sample.checked[told], sample.found[told]
    signs, chance = sample.signs[plots], sample.probability[plots]
    if len(sample.checked) == len(sample.predicted):
        chance, later = np.ones_like(chance), np.ones_like(sample.probability)

    # Each checked plot stands for some unchecked ones. They have its errors.
    others = 1 / chance - 1
    factors, errors = _regression(found, signs, chance)
    foretold = sample.signs @ factors
    certain = sample.known + found.sum()
    total = certain + max(foretold.sum() - foretold[plots].sum() + others @ errors, 0)

    future = sample.probability if later is None else later
    missed, false = (_Errors.of(sign * errors, chance, future[plots]) for sign in (1, -1))
    unseen_missed, unseen_false = _surprises(sample, future, foretold)
    # The spread is itself estimated, so it is widened as Student's t widens a normal interval.
    student = float(stdtrit(max(len(plots) - 2, 5), 1 - _TAIL)) / 1.96
    down = student * false.reach(unseen_false, missed)
    up = student * missed.reach(unseen_missed, false)

    # A plot that nobody can read may hold none of the model's birds, or twice as many.
    unsure = sample.checked[~told]
    stands_for = 1 / (future if future.min(initial=1) == 1 else sample.probability)[unsure]
    assumed = foretold[unsure]
    down += float(assumed @ stands_for)
    up += float(np.maximum(assumed, 1) @ stands_for)
    low, high = math.floor(total - down + 1e-6), math.ceil(total + up - 1e-6)
    return Interval(float(total), float(max(low, certain)), float(high))


def plots_needed(sample: Sample, weights: Floats, keys: Floats, precision: float) -> int | None:
    """How many more plots would reach a precision, or None if checking all of them would not.

    `keys` are those of the unchecked plots, in rising order.
    """
    least = sample.lacks(LEAST_TO_STOP)
    if sample.lacks(LEAST_PLOTS):
        return least
    if sample.is_unreadable:
        return None
    thresholds = np.append(keys, np.inf)

    def reaches(more: int) -> bool:
        later = np.maximum(probabilities(weights, thresholds[more]), sample.probability)
        return estimate(sample, later if more else None).precision <= precision

    if reaches(least):
        return least
    more = bisect.bisect_left(range(len(thresholds)), True, least, key=reaches)
    return more if more <= len(keys) else None


def sway(found: Floats, predicted: Floats, dots_shown: NDArray[np.bool_]) -> list[float] | None:
    """How much more was counted with the model's dots than without: the share, low and high."""
    usable = ~np.isnan(found) & (predicted > 0)
    logs, variances, fewest = [], [], len(found)
    for part in (usable & dots_shown, usable & ~dots_shown):
        theirs, ours, n = found[part], predicted[part], int(part.sum())
        if n < 5 or not theirs.any():
            return None
        ratio, fewest = theirs.sum() / ours.sum(), min(n, fewest)
        logs.append(math.log(ratio))
        variances.append(n * np.var(theirs - ratio * ours, ddof=1) / theirs.sum() ** 2)
    reach = stdtrit(fewest - 1, 1 - _TAIL) * math.sqrt(sum(variances))
    return [round(math.expm1(logs[0] - logs[1] + step), 3) for step in (0, -reach, reach)]


@dataclass(frozen=True)
class _Errors:
    """The model's errors in one direction. Their sum is skewed, and is taken to be gamma."""

    everywhere: float
    unchecked: float
    variance: float

    @classmethod
    def of(cls, errors: Floats, chance: Floats, later: Floats) -> "_Errors":
        errors = np.maximum(errors, 0) * (later < 1)
        expanded = errors / chance
        variance = float(expanded @ (errors * (1 / later - 1)))
        return cls(expanded.sum(), float(expanded @ (1 - later)), variance)

    def reach(self, surprise: float, opposite: "_Errors") -> float:
        """How far the total may lie this way: more of these errors, and fewer of the opposite."""
        more = _gamma(self.unchecked + surprise, self.variance + surprise**2) - self.unchecked
        fewer = opposite.everywhere - _gamma(opposite.everywhere, opposite.variance)
        moves = np.add.outer(more, fewer).ravel()
        rank = int(len(moves) * (1 - _TAIL))
        return max(float(np.partition(moves, rank)[rank]), 0)


def _regression(found: Floats, signs: Floats, chance: Floats) -> tuple[Floats, Floats]:
    """The true birds for each unit of each sign, and each plot's error under a fit to the others.

    Leaving a plot out of its own fit keeps the total unbiased, and the errors as large as those
    of unchecked plots. The fit is drawn towards the model's count alone.
    """
    weighted = signs / chance[:, None] ** 2
    squares, products = weighted[:, :, None] * signs[:, None], weighted * found[:, None]
    prior = _PRIOR_PLOTS * ((weighted * signs).sum(0) / max(len(found), 1) + 1)
    # The last row leaves no plot out.
    squares = squares.sum(0) + np.diag(prior) - np.insert(squares, len(found), 0, axis=0)
    products = products.sum(0) + prior * (1, 0, 0) - np.insert(products, len(found), 0, axis=0)
    factors = np.linalg.solve(squares, products[..., None])[..., 0].clip(0)
    return factors[-1], found - (signs * factors[:-1]).sum(1)


def _surprises(sample: Sample, probability: Floats, foretold: Floats) -> tuple[float, float]:
    """The missed birds, and the false ones, that the next plot drawn might add to the total."""
    others = 1 / probability - 1
    lone = LONE_BIRDS * (others * sample.size).max(initial=0)
    ratio = (foretold.sum() + 1) / (sample.predicted.sum() + 1)
    colony = ratio * sample.colony * ((1 - probability) * sample.size).max(initial=0)
    false = (others * foretold).max(initial=0)
    misnamed = (others * sample.misnamed).max(initial=0)
    return math.hypot(lone, COLONY_SHARE * colony, misnamed), FALSE_SHARE * false


def _gamma(mean: float, variance: float) -> Floats:
    """Evenly spaced quantiles of the gamma distribution with these moments."""
    if mean <= 0 or variance <= 0:
        return np.full(len(_QUANTILES), mean)
    return np.asarray(gammaincinv(mean**2 / variance, _QUANTILES) * variance / mean)
