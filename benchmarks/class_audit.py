"""How well each class's interval holds, in replayed reviews of simulated colonies.

python -m benchmarks.class_audit
"""

import numpy as np

from birdsurvey.review.frame import (
    Evidence,
    colony_size,
    cut_plots,
    place_keys,
    points_in,
    signs_of,
)
from birdsurvey.statistics import estimator
from birdsurvey.statistics.class_totals import class_totals

SHARES = (0.75, 0.22, 0.03)
CASES = ("mixed", "in flocks", "never named")
"""The classes mingle; each keeps to flocks of its own; the model never finds the rare one."""
_SIDE, _BIRDS, _FLOCKS = 8192, 8000, 100


def replayed(case: str, plots: int, replays: int) -> tuple[np.ndarray, ...]:
    """For each class: the coverage, and the bias and the half-width as shares of its total."""
    rng = np.random.default_rng(0)
    flock = rng.integers(_FLOCKS, size=_BIRDS)
    xy = (rng.uniform(0, _SIDE, (_FLOCKS, 2))[flock] + rng.normal(0, 90, (_BIRDS, 2))) % _SIDE
    true = rng.choice(3, _BIRDS, p=SHARES)
    if case == "in flocks":
        true = np.searchsorted(np.cumsum(SHARES), (flock + 0.5) / _FLOCKS)
    # The model misses a tenth, and misnames a seventh, more in some flocks than in others.
    seen, wrong = rng.random(_BIRDS) > 0.1, rng.random(_BIRDS) < rng.beta(1, 6, _FLOCKS)[flock]
    guess = np.where(wrong, (true + rng.choice([1, 2], _BIRDS, p=(0.85, 0.15))) % 3, true)
    guess[(guess == 2) & (case == "never named")] = 0

    y, x = np.mgrid[:_SIDE:256, :_SIDE:256].reshape(2, -1)
    cells = {"image": 0 * x, "x": x, "y": y, "width": 0 * x + 256, "height": 0 * x + 256}
    birds = {
        "image": 0 * true[seen],
        "x": xy[seen, 0],
        "y": xy[seen, 1],
        "size_px": 0 * true[seen] + 12,
    }
    every = cut_plots(Evidence.of(cells | {"count_dam": 0.0 * x, "count_accnn": 0.0 * x}, birds))
    keys = place_keys(0, *xy.T)
    found, named = (
        np.column_stack([points_in(every, np.sort(keys[own == at])) for at in range(3)]) * 1.0
        for own in (true, np.where(seen, guess, -1))
    )
    size, colony = every["pixels"] / every["pixels"].max(), colony_size(every, every["count"])
    flocks, totals = np.array([colony_size(every, each) for each in named.T]), []
    for _ in range(replays):
        order = np.argsort(drawn := estimator.draw_keys(every["weight"], rng))
        chances, own = estimator.probabilities(every["weight"], drawn[order[plots]]), order[:plots]
        sample = estimator.Sample(signs_of(every), size, chances, own, found[own].sum(1), colony)
        intervals = class_totals(sample, named, found[own], np.zeros(3), flocks)
        totals.append([(each.estimate, each.low, each.high) for each in intervals])
    estimate, low, high = np.moveaxis(np.array(totals) / found.sum(0)[:, None], 2, 0)
    return ((low <= 1) & (high >= 1)).mean(0), estimate.mean(0) - 1, (high - low).mean(0) / 2


if __name__ == "__main__":
    print("| Classes | Coverage | Bias | Half-width |\n| --- | --- | --- | --- |")
    for name in CASES:
        columns = (", ".join(f"{at:.1%}" for at in each) for each in replayed(name, 100, 1000))
        print(f"| {name} | {' | '.join(columns)} |")
