"""Thins real colonies, counts each again, and prints the share of the survivors still found.

    uv run benchmarks/thinning.py DATA [--model FILE]

DATA is a folder with the `val` and `unseen` sets of docs/model-card.md. Each thinned picture is a
survey of its own. Only survivors that were found in the full colony are scored.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import PIL.Image
from scipy.spatial import KDTree

import birdsurvey
from birdsurvey.evaluation.measures import matched, reach_px
from birdsurvey.evaluation.thinning import thin
from birdsurvey.training.bundle import every_class

SHARES = (0.4, 0.15, 0.05)
SURVIVORS = 40
"""Pictures are thinned again, at random, until about this many survivors have been scored."""
COLONIES = {
    "Penguins": "val/penguins",
    "Eiders": "val/eiders",
    "Waterfowl": "val/waterfowl",
    "Chinstraps": "unseen/aerial",
    "Gulls, oblique": "val/gull-camera",
    "A flock in flight": "unseen/ground",
    "Broilers": "unseen/broilers",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--model")
    options = parser.parse_args()
    print("| Colony | Size | Birds |", " | ".join(f"{share:.0%} left" for share in SHARES), "|")
    for name, folder in COLONIES.items():
        labels = every_class(options.data / folder)
        fullest = max(labels.images, key=lambda each: len(each.birds))
        rgb, birds = _around(np.array(PIL.Image.open(fullest.image.source)), fullest.birds)
        found = _found(birds, _counted(rgb, options.model))
        rng, cells = np.random.default_rng(0), []
        for share in SHARES:
            before = after = false = 0
            for _ in range(trials := min(int(SURVIVORS / share / len(birds)) + 1, 12)):
                picture, kept = thin(rng, rgb, birds, share)
                xy = _counted(picture, options.model)
                before += found[kept].sum()
                after += (_found(birds[kept], xy) & found[kept]).sum()
                false += len(xy) - matched(birds[kept], xy).sum()
            cells.append(f"{after / before:.0%} ({false / trials:.0f})")
        size_px = np.median(birds[:, 2])
        print(f"| {name} | {size_px:.0f} px | {len(birds)} |", " | ".join(cells), "|", flush=True)
    print("In brackets: the birds that were counted in each picture and match no survivor.")


def _around(rgb, birds):
    """The part of a picture that holds its birds."""
    birds = np.where(np.isnan(birds), np.nanmedian(birds[:, 2]), birds)
    left, top = np.maximum(birds[:, :2].min(0) - 256, 0).astype(int)
    right, bottom = (birds[:, :2].max(0) + 256).astype(int)
    return rgb[top:bottom, left:right], birds - (left, top, 0)


def _counted(rgb, model):
    with tempfile.TemporaryDirectory() as folder:
        PIL.Image.fromarray(rgb).save(f"{folder}/colony.png", compress_level=1)
        survey = birdsurvey.count(f"{folder}/colony.png", f"{folder}/result", model=model)
        return survey.birds[["x", "y"]].to_numpy()


def _found(birds, xy):
    """Which birds have a counted one within reach."""
    return KDTree(xy.reshape(-1, 2)).query(birds[:, :2])[0] <= reach_px(birds)


if __name__ == "__main__":
    main()
