"""Thins a real colony by 40% a year for four years, counts each year, and prints the trend.

    python -m benchmarks.thinned_trend DATA [--model FILE] [--seeds 5]

DATA is a folder with the `unseen` set of docs/model-card.md, whose chinstraps are thinned.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import PIL.Image

import birdsurvey
from birdsurvey.evaluation.thinning import thin
from birdsurvey.training.bundle import every_class

CHANGE, YEARS = -0.4, 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    labels = every_class(options.data / "unseen/aerial")
    fullest = max(labels.images, key=lambda each: len(each.birds))
    rgb, birds = np.array(PIL.Image.open(fullest.image.source)), fullest.birds
    print(f"| Seed | Birds left | Counted | Change a year (truth: {CHANGE}) | 95% interval |")
    for seed in range(options.seeds):
        with tempfile.TemporaryDirectory() as folder:
            left, results = [], []
            for year in range(YEARS + 1):
                # With one seed, each year's survivors are among those of the year before.
                picture, kept = thin(np.random.default_rng(seed), rgb, birds, (1 + CHANGE) ** year)
                PIL.Image.fromarray(picture).save(path := f"{folder}/{year}.png", compress_level=1)
                day, out = f"{2020 + year}-12-20", f"{folder}/{year}"
                results.append(birdsurvey.count(path, out, date=day, model=options.model).path)
                left.append(len(kept))
            trend = birdsurvey.trend(results, f"{folder}/trend")
            counted, overall = trend.visits["count"].astype(int).tolist(), trend.trends.iloc[0]
        ends = "{annual_change:.3f} | {low:.3f} to {high:.3f}".format_map(overall)
        print(f"| {seed} | {left} | {counted} | {ends} |", flush=True)


if __name__ == "__main__":
    main()
