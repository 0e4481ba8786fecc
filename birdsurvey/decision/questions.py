"""Choosing the candidates whose answers would change a survey's counts most."""

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr

from birdsurvey.decision.lessons import Teacher, prior
from birdsurvey.geometry import Floats, Indices, Records

SHORTLIST = 800
"""So many doubtful candidates stand for all, and the questions are chosen among them."""


def shortlist(
    teacher: Teacher, peaks: Records, odds: Floats, size: int, rng: Generator
) -> tuple[Indices, Floats]:
    """Candidates drawn by their chance of changing sides, and the doubt that each stands for."""
    change, variance = teacher.changes(peaks, odds)
    doubt = np.exp(-0.5 * (prior(odds) + change) ** 2 / (1 + variance)) / np.sqrt(1 + variance)
    doubt = doubt.astype(float) + 1e-12
    keys = rng.exponential(size=len(doubt)) / doubt
    drawn = np.argsort(keys)[:size]
    return drawn, np.maximum(doubt[drawn], 1 / keys[drawn].max(initial=1e-12))


def chosen(teacher: Teacher, peaks: Records, odds: Floats, doubt: Floats, count: int) -> Indices:
    """The best questions first. Each takes most from the variance that those before it leave."""
    mean = prior(odds) + teacher.changes(peaks, odds)[0]
    covariance, asked = teacher.covariance(peaks, odds).astype(np.float32), list[int]()
    for _ in range(min(count, len(peaks))):
        spread = 1 + covariance.diagonal()
        z = mean / np.sqrt(spread)
        chance = ndtr(z).clip(0.03, 0.97)
        told = np.exp(-z * z) / (2 * np.pi * chance * (1 - chance) * spread)
        gain = told * (doubt.astype(np.float32) @ covariance**2)
        gain[asked] = -1
        asked.append(best := int(gain.argmax()))
        covariance -= np.outer(covariance[best], covariance[best] * np.float32(told[best]))
    return np.array(asked, np.int64)
