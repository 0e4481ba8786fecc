"""Scores a model on every set of the model card, with default options, and prints its tables.

    uv run benchmarks/scores.py DATA [--model FILE] [--method dam|accnn] [SET...]

DATA is a folder with the `val`, `unseen` and `orthomosaic` imagery of docs/model-card.md.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import birdsurvey
from birdsurvey.evaluation.evaluate import evaluate
from birdsurvey.labels import LabelSet
from birdsurvey.settings import Settings
from birdsurvey.training.bundle import every_class

VAL = ("val/penguins", "val/waterfowl", "val/eiders", "val/gull-camera")
BY_IMAGE = ("unseen/aerial", "unseen/ground")
OTHERS = ("val/black-tailed-gulls", "unseen/broilers", "unseen/feeder")
SPARSE = ("val/wetland", "val/empty-ground")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", help="only these")
    parser.add_argument("--model")
    parser.add_argument("--method", default="both")
    options = parser.parse_intermixed_args()
    choices = {"model": options.model, "method": options.method}
    print("| Set | True | Counted | Count error | F1 |")
    for mean, folders in (("Val score", VAL), ("Four images", BY_IMAGE), (None, OTHERS + SPARSE)):
        rows = [
            _row(evaluate(labels, Settings(**choices)))
            for folder in folders
            if folder in (options.sets or folders)
            for labels in _sets(options.data, folder)
        ]
        if mean and rows:
            print("| {} | | | {:.3f} | {:.3f} |".format(mean, *np.mean(rows, 0)))
    if "orthomosaic" in (options.sets or ["orthomosaic"]):
        mosaic = options.data / "orthomosaic"
        with tempfile.TemporaryDirectory() as out:
            areas = mosaic / "colonies.geojson"
            survey = birdsurvey.count(mosaic / "chinstrap.tif", out, areas=areas, **choices)
            print(survey.areas[["name", "Count2", "count"]], f"\n{survey.total} in all")


def _sets(data: Path, folder: str) -> list[LabelSet]:
    labels = every_class(data / folder)
    if folder in BY_IMAGE:
        return [LabelSet(each.image.name, [each]) for each in labels.images]
    return [LabelSet(folder, labels.images)]


def _row(scores: dict) -> tuple[float, float]:
    error, f1 = (scores[key] if scores["true"] else np.nan for key in ("count_error", "f1"))
    line = f"| {scores['name']} | {scores['true']:,} | {scores['counted']:,} |"
    print(f"{line} {error:.3f} | {f1:.3f} |", flush=True)
    return error, f1


if __name__ == "__main__":
    main()
