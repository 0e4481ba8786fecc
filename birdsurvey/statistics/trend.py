"""A yearly rate of change and its 95% interval. docs/trends.md gives the reasoning.

Counts come as a table with a row for each site and a column for each year, and NaN where a site
was not counted. The model is TRIM's linear one: log(count) = site + slope × year.
"""

import math
import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import logsumexp, ndtri

from birdsurvey.geometry import Floats

Z_95 = float(ndtri(0.975))
_Z_50 = float(ndtri(0.75))
_ANGLES = (np.arange(64) + 0.5) / 64 * np.pi / 2
_THIN_YEAR = 0.3
"""A year with less than this share of the mean variance says little of the scatter."""
_LEAST_FOR_RUNS = 8
_STEEPEST = 14.0
"""A millionfold in a year, on the log scale."""


@dataclass(frozen=True)
class Slope:
    """On the log scale. It is infinite where every bird was seen in a first or a last year."""

    slope: float
    low: float
    high: float
    """Both are NaN where the counts give a change, and leave nothing to measure the scatter by."""
    fitted: Floats
    """In the shape of the counts, with NaN for those that have no bearing on the slope."""
    runs: bool = False
    """Whether the counts stay on one side of the line for years on end."""

    @property
    def is_trend(self) -> bool:
        return not math.isnan(self.low)


def fit_trend(years: Floats, counts: Floats, variances: Floats | None = None) -> Slope | None:
    """None where no site with birds was counted twice. `variances` are the counts' own."""
    counted = ~np.isnan(counts)
    sites = (counted.sum(1) > 1) & (np.nansum(counts, 1) > 0)
    if not sites.any():
        return None
    own = np.ix_(sites, counted[sites].any(0))
    table = _Table(years[own[1][0]] - years[0], np.nan_to_num(counts[own]), counted[own])
    slope, runs = table.best_slope(), False
    means = np.exp(table.log_means(slope)) if math.isfinite(slope) else table.birds
    if len(table.years) < 3 or table.counted.sum() - sites.sum() < 2:
        low = high = math.nan
    elif math.isinf(slope):
        low, high = sorted([slope, table.gentlest(slope)])
    else:
        errors = 0 * means if variances is None else np.nan_to_num(variances[own])
        reach, runs = _reach(table, means, errors)
        low, high = slope - reach, min(slope + reach, _STEEPEST)
    fitted = np.full(counts.shape, np.nan)
    fitted[own] = np.where(table.counted, means, np.nan)
    return Slope(slope, low, high, fitted, runs)


@dataclass(frozen=True)
class _Table:
    """Sites that have birds and two counts or more, and the years in which any was counted."""

    years: Floats
    birds: Floats
    counted: NDArray[np.bool_]

    def log_means(self, slope: float) -> Floats:
        """Given the slope, the best effect of a site is the one that keeps its sum."""
        line = np.where(self.counted, slope * self.years, -np.inf)
        level = np.log(self.birds.sum(1)) - logsumexp(line, axis=1)
        return np.asarray(line + level[:, None])

    def centred_years(self, means: Floats) -> Floats:
        return np.asarray(self.years - (means @ self.years / means.sum(1))[:, None])

    def best_slope(self) -> float:
        """Site effects enter as an offset, since a column for each would take cubic time."""
        from statsmodels.genmod.families import Poisson
        from statsmodels.genmod.generalized_linear_model import GLM

        nth = self.counted.cumsum(1)
        if not self.birds[nth > 1].any():
            return -math.inf
        if not self.birds[nth < nth[:, -1:]].any():
            return math.inf
        slope, birds = 0.0, self.birds[self.counted]
        for _ in range(100):
            offset = self.log_means(slope)
            years = self.centred_years(np.exp(offset))[self.counted]
            design = np.column_stack([np.ones_like(years), years])
            with warnings.catch_warnings(action="ignore"):  # of a line through every count
                model = GLM(birds, design, Poisson(), offset=offset[self.counted])
                step = float(model.fit(tol=1e-9, rtol=1e-9).params[1])
            slope += step
            if len(self.birds) == 1 or abs(step) < 1e-8:
                break
        return slope

    def gentlest(self, steepest: float) -> float:
        """The finite end of the likelihood-ratio interval, where the best slope is infinite."""
        seen = self.birds > 0

        def excess(slope: float) -> float:
            gaps = np.log(self.birds[seen]) - self.log_means(slope)[seen]
            return float(2 * self.birds[seen] @ gaps - Z_95**2)

        far = math.copysign(50, steepest)
        return float(brentq(excess, -far, far)) if excess(-far) > 0 else -far


def _reach(table: _Table, means: Floats, own_variances: Floats) -> tuple[float, bool]:
    """Half the width of the slope's interval, and whether it allows for runs of years.

    A count is taken to vary by chance, by its site's own ups and downs, and by those that all sites
    share in a year. That gives only the shape of the noise. Its size comes from how far each year's
    sum lies from the line, so a hundred sites in three years still have one degree of freedom.
    """
    centred = table.centred_years(means)
    pull = centred / (means * centred**2).sum()
    """How far one more bird in each count would move the slope."""
    shares = means / means.sum(1, keepdims=True)
    residuals = table.birds - means
    gaps, sums = residuals.sum(0), means.sum(0)

    alone, shared = _overdispersion(means, residuals, shares + means * centred * pull)
    apart = means + alone * means**2
    yearly = apart.sum(0) + shared * sums**2
    weights = 1 / np.sqrt(yearly + _THIN_YEAR * yearly.mean())
    lasting = _persistence(gaps * weights) if shared else 0
    steps = np.abs(np.subtract.outer(table.years, table.years)) / np.median(np.diff(table.years))
    between_years = shared * lasting**steps

    # The covariance of `gaps`, after the site effects and the slope have taken their part.
    tilt, by_year = (means * centred).sum(0), (means * pull).sum(0)
    spread = (apart * pull**2).sum()
    cross = (apart * pull).sum(0) - shares.T @ (apart * pull).sum(1)
    half = shares.T @ (shares * apart.sum(1, keepdims=True) / 2 - apart)
    half += np.outer(tilt, tilt * spread / 2 - cross)
    of_years = np.diag(sums) - shares.T @ means - np.outer(tilt, by_year)
    covariance = np.diag(apart.sum(0)) + half + half.T + of_years @ between_years @ of_years.T
    covariance *= np.outer(weights, weights)

    expected = max(float(np.trace(covariance)), 1e-12)
    student = _student(np.linalg.eigvalsh(covariance).clip(1e-30))
    variance = spread + by_year @ between_years @ by_year
    variance *= ((gaps * weights) ** 2).sum() / expected
    # A few counts can fall on a line by luck, and are then no surer than they were one by one.
    least = (pull**2 * (Z_95**2 * own_variances + _Z_50**2 * means)).sum()
    return math.sqrt(max(student**2 * variance, least)), lasting > 0


def _student(parts: Floats) -> float:
    """Student's t for 95%, where the variance is a sum of squares of these expected sizes.

    The tail is Craig's integral of the normal one, averaged over those squares.
    """
    steepness = parts[:, None] / parts.sum() / np.sin(_ANGLES) ** 2

    def excess(t: float) -> float:
        return float(np.exp(-np.log1p(t**2 * steepness).sum(0) / 2).mean() - 0.05)

    return float(brentq(excess, 1.9, 13, xtol=1e-6))


def _overdispersion(means: Floats, residuals: Floats, leverage: Floats) -> tuple[float, float]:
    """The squared relative scatter of each site alone, and that which sites share."""
    free = 1 - leverage
    excess = (residuals**2 - means * free).sum()
    whole = max(float(excess / max((means**2 * free).sum(), 1e-12)), 0)
    pairs = (means.sum(0) ** 2).sum() - (means**2).sum()
    if pairs <= 1e-9 * (means**2).sum():
        return 0, whole
    together = (residuals.sum(0) ** 2).sum() - (residuals**2).sum()
    shared = float(np.clip(together / pairs / free[means > 0].mean(), 0, whole))
    return whole - shared, shared


def _persistence(gaps: Floats) -> float:
    """The correlation of one year's gap from the line with the next's, or 0 unless it is clear."""
    if len(gaps) < _LEAST_FOR_RUNS or not gaps.any():
        return 0
    found = float(gaps[1:] @ gaps[:-1] / (gaps @ gaps))
    if found < 1.28 / math.sqrt(len(gaps)):
        return 0
    # Fitting a line takes some of the correlation away.
    return min(found + (2 + 4 * found) / len(gaps), 0.9)
