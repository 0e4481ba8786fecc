"""How well the review's interval holds, on labelled sets and on simulated surveys.

    python -m benchmarks.audit [DATA...]

Each row replays audits of 100 plots, and then reviews that stop as soon as the page lets them.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from birdsurvey.detection.scene import BIRD, CELL, CELL_PX, Tally
from birdsurvey.geometry import Floats
from birdsurvey.review.audit import Labelled, replay
from birdsurvey.statistics import estimator

Images = Sequence[tuple[Floats, Tally]]

PRECISION = 0.15
STOPPED_REPLAYS = 1000
_LOOK_EVERY = 5


def tally_of(xy: Floats, width: int, height: int, bird_px: float = 10) -> Tally:
    """The count of a model that sees these birds, and no faint evidence of any other."""
    x, y = (axis.ravel() for axis in np.mgrid[:width:CELL_PX, :height:CELL_PX])
    cells, birds = np.zeros(len(x), CELL), np.zeros(len(xy), BIRD)
    cells["x"], cells["y"] = x, y
    cells["width"], cells["height"] = np.minimum([width - x, height - y], CELL_PX)
    birds["x"], birds["y"], birds["size_px"] = *np.transpose(xy), bird_px
    return Tally(birds, cells, np.empty(0, np.int64))


def simulated(side_px: int, colonies: int, birds: int, missed: int, seed: int = 0) -> Images:
    """Colonies on empty ground. The model misses one whole, and an eighth of the others' birds."""
    rng = np.random.default_rng(seed)
    hidden, *middles = rng.uniform(500, side_px - 500, (colonies + 1, 2))
    sizes = rng.multinomial(birds, rng.dirichlet(np.full(colonies, 3)))
    seen = np.repeat(middles, sizes, axis=0) + rng.uniform(-150, 150, (birds, 2))
    found = seen[rng.random(birds) < 7 / 8]
    doubled, false = found[rng.random(len(found)) < 0.05], rng.uniform(5, side_px - 5, (5, 2))
    found = np.concatenate([found, doubled, false])
    found += rng.uniform(-2, 2, found.shape)
    true = np.concatenate([seen, hidden + rng.uniform(-50, 50, (missed, 2))])
    return [(true, tally_of(found, side_px, side_px))]


def stopped(images: Images, precision: float, replays: int) -> tuple[float, float]:
    """The coverage and the mean plots of reviews that stop when no more plots are asked for."""
    labelled, rng = Labelled.of(images), np.random.default_rng(0)
    held, plots, every = [], [], len(labelled.true)
    for _ in range(replays):
        keys = np.append(estimator.draw_keys(labelled.plots["weight"], rng), np.inf)
        order = np.argsort(keys)
        for n in [*range(estimator.LEAST_TO_STOP, every, _LOOK_EVERY), every]:
            interval = estimator.estimate(labelled.sample(order[:n], keys[order[n]]))
            if interval.precision <= precision:
                break
        held.append(interval.low <= labelled.true.sum() <= interval.high)
        plots.append(n)
    return float(np.mean(held)), float(np.mean(plots))


def row(name: str, images: Images) -> str:
    labelled, audit = Labelled.of(images), replay(images, 100)
    shares = ["–" if share is None else f"{share:.1%}" for share in audit.values()]
    coverage, plots = stopped(images, PRECISION, STOPPED_REPLAYS)
    sizes = [
        f"{n:,.0f}"
        for n in (labelled.true.sum(), labelled.plots["count"].sum(), len(labelled.true))
    ]
    return "| " + " | ".join([name, *sizes, *shares, f"{coverage:.1%} at {plots:.0f}"]) + " |"


def counted(data: Sequence[str]) -> dict[str, Images]:
    from birdsurvey.evaluation.evaluate import tallies_of
    from birdsurvey.settings import Settings
    from birdsurvey.training.bundle import every_class

    return {
        labels.name: [
            (image.birds, tally)
            for image, tally in zip(
                labels.images, tallies_of(labels.images, Settings(), None), strict=True
            )
        ]
        for labels in map(every_class, map(Path, data))
    }


def main(sets: dict[str, Images]) -> None:
    print("| Set | Birds | Model | Plots | Coverage | Bias | Half-width | Uniform's | Stopped |")
    print("| --- " * 9 + "|")
    sets["Simulated, 100 MP"] = simulated(10_240, 3, 900, 60)
    sets["Simulated, 650 MP"] = simulated(25_600, 15, 1500, 75)
    for name, images in sets.items():
        print(row(name, images), flush=True)


if __name__ == "__main__":
    main(counted(sys.argv[1:]) if sys.argv[1:] else {})
