"""Samples simulated lakes of clumped birds, and prints how often the 95% interval holds them all.

python -m benchmarks.sample_coverage [--runs 1000]
"""

import argparse
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from birdsurvey.statistics.expansion import Stratum, expand, is_enough

SEEN = (0.05, 0.1, 0.25, 0.5)
SIDE = 120
"""The lake is a disc that is this many photos across."""
_CENTRES = np.arange(SIDE) + 0.5 - SIDE / 2
WATER = np.hypot(*np.meshgrid(_CENTRES, _CENTRES)) < SIDE / 2


@dataclass(frozen=True)
class Lake:
    flocks: int
    birds: float
    """In the median flock."""
    unlike: float
    """The standard deviation of the logarithm of a flock's size."""
    radius: float
    """In photos."""
    count_error: float = 0

    def draw(self, rng):
        """The birds that each possible photo would show."""
        sizes = np.ceil(self.birds * rng.lognormal(0, self.unlike, self.flocks)).astype(int)
        middles = np.repeat(rng.uniform(0, SIDE, (self.flocks, 2)), sizes, axis=0)
        row, column = (rng.normal(middles, self.radius) % SIDE).astype(int).T
        return np.bincount(row * SIDE + column, minlength=SIDE**2).reshape(SIDE, SIDE) * WATER


LAKES = {
    "3,000 lone birds": Lake(3000, 1, 0, 1),
    "100 loose flocks": Lake(100, 30, 0.7, 2),
    "The same, counted with an error of 10%": Lake(100, 30, 0.7, 2, 0.1),
    "20 loose flocks": Lake(20, 150, 0.7, 3),
    "100 tight flocks of very unlike sizes": Lake(100, 20, 1.3, 0.5),
    "10 tight flocks": Lake(10, 200, 0.7, 0.5),
}


def sample(rng, birds, design, share):
    """The birds and the area of each unit."""
    if design == "photos":  # Blocks of 6 × 6, so that 5% of the lake is about 17 of them.
        birds, water = (at.reshape(20, 6, 20, 6).sum((1, 3)).ravel() for at in (birds, WATER))
    else:
        birds, water = birds.sum(1), WATER.sum(1)
    wet = np.flatnonzero(water)
    if design == "spaced transects":
        units = wet[rng.integers(step := round(1 / share)) :: step]
    else:
        units = rng.choice(wet, round(share * len(wet)), replace=False)
    return Stratum(units, birds[units].astype(float), water[units].astype(float), WATER.sum())


def replay(lake, design, share, runs, seed=0):
    """For each run: whether the interval held, whether it was called reliable, whether Jolly's
    symmetric one held, and the upper end over the truth."""
    rng, rows = np.random.default_rng(seed), []
    for _ in range(runs):
        birds = lake.draw(rng)
        stratum, truth = sample(rng, birds, design, share), birds.sum()
        counted = stratum.birds.sum() * max(rng.normal(1, lake.count_error), 0)
        error = 1.96 * lake.count_error * counted
        total = expand([stratum.holding(counted)], error, error)
        reach = stdtrit(len(stratum.units) - 1, 0.975) * np.linalg.norm(stratum.errors)
        held = total.low <= truth <= total.high
        symmetric = abs(total.estimate - truth) <= reach
        rows.append((held, is_enough([stratum]), symmetric, total.high / max(truth, 1)))
    return np.array(rows, float).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=1000)
    runs = parser.parse_args().runs
    print("Held in all runs / in those with no warning (their share); Jolly's own; high ÷ truth")
    print("| Birds | Design |", " | ".join(f"{share:.0%} seen" for share in SEEN), "|")
    for seed, (name, lake) in enumerate(LAKES.items()):
        for design in ("transects", "spaced transects", "photos"):
            cells = []
            for share in SEEN:
                held, enough, jolly, high = replay(lake, design, share, runs, seed)
                trusted = f"{100 * held[enough > 0].mean():.0f}" if enough.sum() >= 50 else "–"
                cells.append(
                    f"{100 * held.mean():.0f} / {trusted} ({enough.mean():.0%}); "
                    f"{100 * jolly.mean():.0f}; {np.median(high):.1f}"
                )
            print(f"| {name} | {design} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
