"""Giving birds their classes, from the appearance of a few that people named."""

import math

import numpy as np
from scipy.special import log_softmax, softmax

from birdsurvey.geometry import Floats, Indices

LEAST_EXAMPLES = 3
"""No bird is guessed to be of a class with fewer."""
SIZE_WEIGHT = 0.5
"""An octave of size counts as this share of the usual distance in appearance."""
RIDGE, LEVEL = 0.025, 4
STRANGE = 4
"""A bird is like no example if its squared distance from them is this many times what is large
between two of them, and this many times their variance."""
CLOSE_CALL = 0.92
"""A bird is unsure where a second class has this share of the likeliest one's probability."""
SHARE_SLACK = 0.02
"""Favouring rare classes finds more of their birds, and may move a share by this much."""
UNSURE = -1
_SHARPNESS = np.geomspace(1, 16, 25)
_CHUNK, _SAMPLE = 4096, 50_000


class Namer:
    """Kernel ridge regression. Its probabilities are for classes that are all equally common."""

    def __init__(self, views: Floats, size_px: Floats, classes: Indices, parts: Indices) -> None:
        """`views` is examples × views × features, of which the first view is the plain one.

        `parts` says which part of the appearance each feature is of. Each part has an equal say.
        """
        count, each = views.shape[:2]
        rows = views.reshape(count * each, -1)
        self._mean, variance, widths = rows.mean(0), rows.var(0), np.bincount(parts)
        # A feature that hardly varies among the examples must not be blown up to rule the rest.
        variance += 0.3 * (np.bincount(parts, variance) / widths)[parts] + 1e-9
        self._scale = (variance * widths[parts] * len(widths)).astype(np.float32) ** -0.5
        self._points = self._placed(rows, np.repeat(size_px, each))
        sizes = np.bincount(classes)
        ridge = np.repeat(RIDGE * each * sizes[classes] / sizes.mean(), each)
        alike = self._likeness(self._points)
        others = alike[::each] * (np.arange(count)[:, None] != np.repeat(np.arange(count), each))
        self._strange = min(np.quantile(others.max(1), 0.05), math.exp(-0.5)) ** STRANGE
        inverse = np.linalg.inv(alike.astype(float) + LEVEL + np.diag(ridge))
        truth = np.eye(len(sizes))[classes]
        weights = inverse @ np.repeat(truth, each, 0)
        # What each example would score if it were left out, with all its views.
        blocks = inverse.reshape(count, each, count, each)[range(count), :, range(count)]
        held = truth - np.linalg.solve(blocks, weights.reshape(count, each, -1))[:, 0]
        fit = [
            log_softmax(sharpness * held, 1)[range(count), classes] @ (1 / sizes[classes])
            for sharpness in _SHARPNESS
        ]
        self._weights = (weights * _SHARPNESS[np.argmax(fit)]).astype(np.float32)

    def chances(self, features: Floats, size_px: Floats) -> Floats:
        """Birds × classes."""
        scores = np.empty((len(features), self._weights.shape[1]), np.float32)
        for start in range(0, len(features), _CHUNK):
            part = slice(start, start + _CHUNK)
            alike = self._likeness(self._placed(features[part], size_px[part]))
            scores[part] = (alike + LEVEL) @ self._weights
            scores[part][alike.max(1) < self._strange] = 0
        return np.asarray(softmax(scores, 1)) if len(scores) else scores

    def _placed(self, features: Floats, size_px: Floats) -> Floats:
        size = SIZE_WEIGHT * (np.log2(size_px) - 4)
        return np.column_stack([(features - self._mean) * self._scale, size]).astype(np.float32)

    def _likeness(self, points: Floats) -> Floats:
        squares = [np.einsum("ij,ij->i", each, each) / 2 for each in (points, self._points)]
        exponent = points @ self._points.T - squares[0][:, None] - squares[1]
        return np.asarray(np.exp(exponent.clip(-30)))


def leanings(chances: Floats) -> Floats:
    """What to multiply each class's chance by, so that a survey's shares come out right.

    Without this, a few slips on a common class would swamp a rare one.
    """
    chances = chances[:: len(chances) // _SAMPLE + 1].astype(float)
    classes = chances.shape[1]
    shares = np.full(classes, 1 / classes)
    for _ in range(100):  # Expectation maximisation (Saerens, Latinne and Decaestecker 2002).
        likely = chances * shares
        shares = ((likely / likely.sum(1, keepdims=True)).sum(0) + 1) / (len(chances) + classes)

    def misfit(power: float) -> float:
        named = np.bincount((chances * shares**power).argmax(1), minlength=classes)
        return max(np.abs((named + 1) / (len(chances) + classes) - shares).max(), SHARE_SLACK)

    return np.asarray(shares ** min(np.linspace(0, 1, 21), key=misfit))


def named(chances: Floats, leaning: Floats) -> Indices:
    """Each bird's class, or UNSURE."""
    likely = chances * leaning
    ranked = (np.sort(each, 1) for each in (likely, chances))
    close = [each[:, -2] > CLOSE_CALL * each[:, -1] for each in ranked]
    # A bird that is like no example has even chances, and must not fall to the commonest class.
    return np.where(close[0] | close[1], UNSURE, likely.argmax(1))
