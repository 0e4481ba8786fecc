"""From the birds on a sample of the ground to those on all of it. docs/samples.md has more.

The estimate and its variance are those of Jolly's second method: a ratio estimator over units of
unequal area. The interval is not the usual symmetric one, which fails where birds are in flocks.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaincinv, stdtrit

from birdsurvey.geometry import Floats, Indices
from birdsurvey.statistics.estimator import Interval

LEAST_WITH_BIRDS = 6
"""With fewer units that hold birds, the interval may be too low."""
ALL_SEEN = 0.999
_FEW_FLOCKS = 6


@dataclass(frozen=True)
class Stratum:
    """One polygon, and the part of each transect or photo that lies in it."""

    units: Indices
    birds: Floats
    seen_m2: Floats
    whole_m2: float

    @property
    def coverage(self) -> float:
        share = float(self.seen_m2.sum()) / self.whole_m2
        return 1 if share >= ALL_SEEN else share

    @property
    def deviations(self) -> Floats:
        """How many more birds each unit holds than the mean density gives it."""
        return np.asarray(self.birds - self.seen_m2 * self.birds.sum() / self.seen_m2.sum())

    @property
    def errors(self) -> Floats:
        """Their squares add up to Jolly's variance of the total."""
        units, share = len(self.units), self.coverage
        deviations = self.deviations * math.sqrt(units / (units - 1)) if units > 1 else self.birds
        return deviations * math.sqrt(1 - share) / share

    def holding(self, birds: float) -> "Stratum":
        """The same, where a check has shown how many birds the units hold in all."""
        like = self.birds if self.birds.any() else self.seen_m2
        return replace(self, birds=like * birds / like.sum())


def expand(strata: Sequence[Stratum], fewer: float = 0, more: float = 0) -> Interval:
    """The birds in all the strata. The ground seen may hold `fewer` or `more` than were counted."""
    seen = float(sum(each.birds.sum() for each in strata))
    others = np.array([1 / each.coverage - 1 for each in strata])
    unseen = float(others @ [each.birds.sum() for each in strata])
    down = up = 0.0
    if others.any():
        variance, freedom = _variance(strata)
        # No sample shows the flocks that it missed, so allow for one beyond its fullest unit.
        flock = float((others * [_missed_flock(each) for each in strata]).max())
        student = float(stdtrit(freedom, 0.975)) / 1.96
        down = min(student * (unseen - _gamma(unseen, variance, 0.025)), unseen)
        up = student * (_gamma(unseen + flock, variance + flock**2, 0.975) - unseen)
    total = seen + unseen
    factor = total / seen if seen else 1 + others.max()
    low = max(total - math.hypot(down, factor * fewer), seen - fewer, 0)
    high = total + math.hypot(up, factor * more)
    return Interval(total, float(math.floor(low + 1e-6)), float(math.ceil(high - 1e-6)))


def units_with_birds(strata: Sequence[Stratum]) -> int:
    return len({unit for each in strata for unit in each.units[each.birds > 0].tolist()})


def is_enough(strata: Sequence[Stratum]) -> bool:
    """Whether so many units hold birds that the interval can be trusted."""
    return units_with_birds(strata) >= LEAST_WITH_BIRDS


def effective_number(sizes: Floats) -> float:
    """How many equal parts would be as even as these."""
    return float(sizes.sum() ** 2 / (sizes @ sizes)) if sizes.any() else 0


def _variance(strata: Sequence[Stratum]) -> tuple[float, float]:
    """That of the total, and its degrees of freedom."""
    errors = [each.errors for each in strata]
    # Units can agree by luck. Birds that were scattered at random would differ by this much.
    chance = [max(at.birds.sum(), 1) * (1 - at.coverage) / at.coverage**2 for at in strata]
    parts = np.maximum([each @ each for each in errors], chance)
    freedoms = [max(effective_number(each.seen_m2) - 1, 1) for each in strata]
    # A transect that crosses several polygons is one draw, however many parts it has.
    units = np.unique(np.concatenate([each.units for each in strata]), return_inverse=True)[1]
    joint = np.bincount(units, np.concatenate(errors))
    freedom = min(parts.sum() ** 2 / (parts**2 / freedoms).sum(), max(len(joint) - 1, 1))
    return max(float(parts.sum()), float(joint @ joint)), float(freedom)


def _missed_flock(stratum: Stratum) -> float:
    """The fewer units hold most of the birds, the less they tell of how large a flock can be."""
    fullest = max(stratum.deviations.max(), 1)
    return float(fullest * (1 + _FEW_FLOCKS / max(effective_number(stratum.birds), 1)))


def _gamma(mean: float, variance: float, quantile: float) -> float:
    return float(gammaincinv(mean**2 / variance, quantile) * variance / mean) if mean else 0
