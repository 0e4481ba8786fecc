"""Simulates colonies whose true trend is known, and prints how often the 95% interval holds it.

python -m benchmarks.trend_coverage [--runs 1000]
"""

import argparse
from dataclasses import dataclass

import numpy as np

from birdsurvey.statistics.trend import fit_trend

VISITS = (3, 4, 6, 10, 20)


@dataclass(frozen=True)
class World:
    """Each run draws its own true change, from −15% to +10% a year. Scatters are relative."""

    birds: float = 2000
    colonies: int = 1
    scatter: float = 0.25
    shared: float = 0
    """The scatter that all colonies share in a year."""
    persistence: float = 0
    """The correlation of that from one year to the next."""
    dispersion: float = 1
    """The variance of the counting noise over its mean."""
    missed: float = 0
    staggered: bool = False
    """Each colony is counted for only a part of the period."""
    uneven: bool = False
    own_error: float = 0
    """The greatest known error of a count."""

    def draw(self, rng, visits):
        """The years, the counts, their own variances, and the true slope."""
        years, shape = np.arange(visits, dtype=float), (self.colonies, visits)
        if self.uneven:
            years = np.sort(rng.choice(visits * 2, visits, replace=False)).astype(float)
        slope = np.log1p(rng.uniform(-0.15, 0.1))
        sizes = self.birds * np.exp(rng.normal(0, self.colonies > 1, (self.colonies, 1)))
        good_years = rng.normal(0, self.shared, visits)
        for at in range(1, visits):
            good_years[at] *= (1 - self.persistence**2) ** 0.5
            good_years[at] += self.persistence * good_years[at - 1]
        means = sizes * np.exp(slope * (years - years.mean()) + good_years)
        if self.scatter:
            means *= rng.gamma(self.scatter**-2, self.scatter**2, shape)
        if self.dispersion > 1:
            means = rng.gamma(means / (self.dispersion - 1), self.dispersion - 1)
        errors = rng.uniform(0, self.own_error, shape)
        counts = rng.poisson(means) * np.exp(rng.normal(0, errors))
        counts[rng.random(shape) < self.missed] = np.nan
        if self.staggered:
            span = max(visits // 2, 2)
            since = np.arange(visits) - rng.integers(0, visits - span + 1, (self.colonies, 1))
            counts[(since < 0) | (since >= span)] = np.nan
        return years, counts, (errors * counts) ** 2, slope


WORLDS = {
    "One colony of 10, by chance alone": World(birds=10, scatter=0),
    "One of 10, scattering by 30%": World(birds=10, scatter=0.3),
    "One of 100, with 5 times Poisson's variance": World(birds=100, scatter=0, dispersion=5),
    "One of 2,000, scattering by 10%": World(scatter=0.1),
    "One of 2,000, scattering by 50%": World(scatter=0.5),
    "One of 200, in uneven years": World(birds=200, uneven=True),
    "One of 2,000, each count with an error of up to 15%": World(scatter=0.15, own_error=0.15),
    "5 colonies together, with a fifth of visits missed": World(200, 5, missed=0.2),
    "30 that share good and bad years": World(200, 30, shared=0.2, missed=0.2),
    "30 that come and go, and share years": World(200, 30, shared=0.1, staggered=True),
    "300 of about 3 birds": World(3, 300, scatter=0.5, missed=0.3),
    "One whose good years come in runs": World(scatter=0, shared=0.25, persistence=0.5),
}


def coverage(world, visits, runs, seed=0):
    """The share of the runs with an interval in which it held the truth."""
    rng, held = np.random.default_rng([seed, visits]), []
    for _ in range(runs):
        *table, truth = world.draw(rng, visits)
        if (fit := fit_trend(*table)) and fit.is_trend:
            held.append(fit.low <= truth <= fit.high)
    return float(np.mean(held))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=1000)
    runs = parser.parse_args().runs
    print("| Years counted |", " | ".join(map(str, VISITS)), "|")
    for seed, (name, world) in enumerate(WORLDS.items()):
        shares = (f"{100 * coverage(world, visits, runs, seed):.1f}" for visits in VISITS)
        print(f"| {name} |", " | ".join(shares), "|", flush=True)


if __name__ == "__main__":
    main()
