"""Trains one recipe of jobs/recipes/papers, and prints its error by count range as JSON.

    uv run benchmarks/papers.py DATA jobs/recipes/papers/dam.yaml

As in the papers, a count here is the plain sum of a map: no scout, second look or judge.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import torch

from birdsurvey.detection.counter import Counter
from birdsurvey.models.card import Card, Decisions
from birdsurvey.training.bundle import every_class
from birdsurvey.training.loop import Learner, new_networks
from birdsurvey.training.pictures import make_pictures
from birdsurvey.training.recipe import load_recipe

VAL = ("penguins", "waterfowl", "eiders", "gull-camera")
RANGES = ((0, 0), (1, 10), (11, 50), (51, 100), (101, 10_000))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of the train, val and unseen sets")
    parser.add_argument("recipe")
    parser.add_argument("--loaders", type=int, default=0, help="processes that make crops")
    options = parser.parse_args()
    recipe, device = load_recipe(options.recipe), "cuda" if torch.cuda.is_available() else "cpu"
    with tempfile.TemporaryDirectory() as scratch:

        def pictures(folders):
            return {
                s.name: make_pictures(s.images, Path(scratch), 2) for s in map(every_class, folders)
            }

        learner = Learner(new_networks(recipe), recipe, torch.device(device))
        for _ in learner.learn(pictures(sorted(options.data.glob("train/*"))), options.loaders):
            pass
        card = Card(
            architecture=recipe.architecture, decisions=Decisions(second_look=0, far_scout=1)
        )
        model = learner.networks.pack(card)
        val = pictures([options.data / "val" / name for name in VAL])
        others = pictures([*options.data.glob("unseen/*"), options.data / "val/empty-ground"])
        errors = {m: _errors(Counter(model, m, device), val, others) for m in ("dam", "accnn")}
    print(json.dumps({"recipe": Path(options.recipe).stem, **errors}))


def _errors(counter, val, others) -> dict:
    def pairs(pictures):
        found = counter.count([picture.scene for picture in pictures])
        sums = [each.cells[f"count_{counter.method}"].sum() for each in found]
        return np.column_stack([[len(picture.birds) for picture in pictures], sums])

    by_set = [pairs(pictures) for pictures in val.values()]
    true, counted = np.vstack(by_set).T
    unseen = pairs(others["aerial"] + others["ground"])
    errors = {
        **{f"{a}-{b}": np.abs(counted - true)[(true >= a) & (true <= b)].mean() for a, b in RANGES},
        "mae": np.abs(counted - true).mean(),
        "val": np.mean([np.abs(np.diff(each)).sum() / each[:, 0].sum() for each in by_set]),
        "unseen": np.mean(np.abs(np.diff(unseen))[:, 0] / unseen[:, 0]),
        "empty": pairs(others["empty-ground"])[:, 1].sum(),
    }
    return {name: round(float(value), 3) for name, value in errors.items()}


if __name__ == "__main__":
    main()
