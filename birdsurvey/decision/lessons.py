"""What a few judged candidates say of all the others.

A Gaussian process over a candidate's descriptor and size has the judge's log odds as its prior
mean. It is fitted by expectation propagation, with a likelihood that expects some wrong answers.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from birdsurvey.geometry import Floats, Records
from birdsurvey.models.card import DESCRIPTOR, Lesson

LESSON = np.dtype(
    [
        ("is_bird", "?"),
        ("doubt", "f8"),
        ("odds", "f4"),
        ("size_px", "f4"),
        ("descriptor", "i1", (DESCRIPTOR,)),
    ]
)
"""`doubt` is the chance that the lesson is wrong, and `odds` what `odds_of` gave without any."""
SLIP = 0.04
"""The doubt of what a person said."""
STEEPNESS, BEND = 3.0, 3.0
"""The judge's log odds count this many times over, and beyond BEND ever less: it can be sure and
wrong. The unit is the noise of the likelihood."""
SPREAD = 3.3
"""How far the birds of one look may lie from what the judge says of them."""
SAME_SIZE = 0.7
"""Candidates that differ by this many octaves have little to say of each other."""
TRENDS = (1.0, 0.15, 0.5)
"""The prior spread of a shift for all, of one with the judge's odds, and of one with size."""
CAUTION = 0.25
"""A change is cut by this many of its standard deviations, so that a guess changes nothing."""
MOST_CENTRES = 96
_SWEEPS, _DAMPING, _CHUNK = 6, 0.7, 4096
Singles = NDArray[np.float32]


def odds_of(chance: Floats, least: float) -> Singles:
    """The log odds above those of the least score of a bird."""
    return np.asarray(_logit(chance) - _logit(np.array(least)), np.float32)


def chance_of(odds: Floats, least: float) -> Floats:
    return np.asarray(1 / (1 + np.exp(-(odds + _logit(np.array(least))))))


def prior(odds: Floats) -> Floats:
    return np.asarray(BEND * np.arcsinh(STEEPNESS / BEND * odds))


class Teacher:
    """The posterior, as weights on the likeness to some of the lessons and on the trends."""

    def __init__(self, lessons: Records, usual_px: float = 1) -> None:
        """Without lessons, sizes are measured from `usual_px`."""
        self._octave = np.log2(lessons["size_px"] if len(lessons) else usual_px).mean()
        self._centres = _spread_out(self._points(lessons))
        own = _likeness(self._centres, self._centres).astype(float)
        self._whiten = np.linalg.inv(np.linalg.cholesky(own + 1e-3 * np.eye(len(own)))).T
        basis, unexplained = self._basis(lessons, lessons["odds"])
        self._weights, self._covariance = _propagated(basis, 1 + unexplained, lessons)

    @staticmethod
    @lru_cache(maxsize=4)
    def of(lessons: tuple[Lesson, ...]) -> "Teacher":
        """That of a model file's lessons, which every image of a count shares."""
        return Teacher(records_of(lessons))

    def odds(self, peaks: Records, odds: Floats) -> Singles:
        """Each candidate's odds after the lessons, from those before."""
        change, variance = self.changes(peaks, odds)
        sure = np.maximum(np.abs(change) - CAUTION * np.sqrt(variance), 0)
        after = (prior(odds) + np.copysign(sure, change)).clip(-4 * BEND, 4 * BEND)
        return np.where(sure > 0, np.sinh(after / BEND) * BEND / STEEPNESS, odds)

    def changes(self, peaks: Records, odds: Floats) -> tuple[Singles, Singles]:
        """The mean and the variance of what the lessons add to the `prior`."""
        mean, variance = np.empty((2, len(peaks)), np.float32)
        weights, covariance = self._weights.astype("f4"), self._covariance.astype("f4")
        for start in range(0, len(peaks), _CHUNK):
            part = slice(start, start + _CHUNK)
            basis, unexplained = self._basis(peaks[part], odds[part])
            mean[part] = basis @ weights
            variance[part] = np.einsum("ij,ij->i", basis @ covariance, basis) + unexplained
        return mean, variance.clip(0)

    def covariance(self, peaks: Records, odds: Floats) -> Floats:
        """That of the changes of every two candidates."""
        basis, points = self._basis(peaks, odds)[0], self._points(peaks)
        looks = basis[:, : len(self._centres)]
        unexplained = SPREAD**2 * _likeness(points, points) - looks @ looks.T
        return np.asarray(basis @ self._covariance @ basis.T + unexplained)

    def _points(self, peaks: Records) -> Singles:
        points = np.empty((len(peaks), DESCRIPTOR + 1), np.float32)
        points[:, :-1] = peaks["descriptor"]
        points[:, :-1] /= np.sqrt(_squares(points[:, :-1])).clip(1)[:, None]
        points[:, -1] = (np.log2(peaks["size_px"]) - self._octave) / SAME_SIZE
        return points

    def _basis(self, peaks: Records, odds: Floats) -> tuple[Singles, Singles]:
        """Features whose weights are standard normal, and the variance that they leave out."""
        points = self._points(peaks)
        looks = _likeness(points, self._centres) @ (SPREAD * self._whiten).astype(np.float32)
        trends = [np.ones(len(peaks)), prior(odds), (points[:, -1] * SAME_SIZE).clip(-2, 2)]
        basis = np.hstack([looks, np.column_stack(trends) * TRENDS], dtype=np.float32)
        return basis, (SPREAD**2 - _squares(looks)).clip(0)


def records_of(lessons: Sequence[Lesson]) -> Records:
    return np.array([tuple(each[1:]) for each in lessons], LESSON)


def _propagated(basis: Singles, noise: Singles, lessons: Records) -> tuple[Floats, Floats]:
    """The mean and the covariance of the weights. Each lesson is stood in for by a Gaussian."""
    weights, covariance = np.zeros(basis.shape[1]), np.eye(basis.shape[1])
    facts = noise, prior(lessons["odds"]), lessons["is_bird"], lessons["doubt"]
    rows = list(zip(basis.astype(float), *(each.tolist() for each in facts), strict=True))
    precision, pull = [0.0] * len(rows), [0.0] * len(rows)
    # One at a time: many lessons that say the same would overshoot if they all moved at once.
    for at in np.tile(np.random.default_rng(0).permutation(len(rows)), _SWEEPS).tolist():
        x, own_noise, before, is_bird, doubt = rows[at]
        towards = covariance @ x
        own, now, sign = float(towards @ x), float(weights @ x), 1 if is_bird else -1
        if own * precision[at] >= 1:
            continue
        # What the other lessons say of this one.
        variance = 1 / (1 / own - precision[at])
        mean, width = variance * (now / own - pull[at]), math.sqrt(own_noise + variance)
        z = sign * (mean + before) / width
        ratio = (1 - 2 * doubt) * math.exp(-z * z / 2) / math.sqrt(math.tau)
        ratio /= doubt + (1 - 2 * doubt) * math.erfc(-z / math.sqrt(2)) / 2
        slope, bend = sign * ratio / width, max(ratio * (z + ratio) / width**2, 0)
        firmer = _DAMPING * (bend / (1 - bend * variance) - precision[at])
        further = _DAMPING * ((slope + mean * bend) / (1 - bend * variance) - pull[at])
        precision[at] += firmer
        pull[at] += further
        weights += towards * ((further - firmer * now) / (1 + firmer * own))
        covariance -= towards[:, None] * (towards * (firmer / (1 + firmer * own)))
    return weights, covariance


def _spread_out(points: Singles) -> Singles:
    """All of a few points. Of many, each in turn that is furthest from those before it."""
    if len(points) <= MOST_CENTRES:
        return points
    chosen, distance = [0], np.full(len(points), np.inf)
    while len(chosen) < MOST_CENTRES:
        distance = np.minimum(distance, _squares(points - points[chosen[-1]]))
        chosen.append(int(distance.argmax()))
    return points[chosen]


def _likeness(points: Singles, others: Singles) -> Singles:
    exponent = points @ others.T
    exponent -= _squares(points)[:, None] / 2
    exponent -= _squares(others) / 2
    # Subnormal numbers would slow a CPU tenfold.
    return np.asarray(np.exp(np.maximum(exponent, -30, out=exponent), out=exponent))


def _squares(rows: Singles) -> Singles:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


def _logit(chance: Floats) -> Floats:
    chance = np.clip(chance, 1e-6, 1 - 1e-6)
    return np.asarray(np.log(chance / (1 - chance)))
