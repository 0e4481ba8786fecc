"""Adapts the bundled model to the left half of each new site, and counts the right half.

    uv run benchmarks/adapting.py DATA [IMAGE...]

DATA is a folder with the `val` and `unseen` sets of docs/model-card.md.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import PIL.Image

from birdsurvey.evaluation.evaluate import evaluate
from birdsurvey.labels import Labelled, read_sets
from birdsurvey.settings import Settings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("images", nargs="*", help="only these")
    options, others = parser.parse_known_args()
    sets = read_sets(
        [options.data / at for at in ("val/wetland", "unseen/aerial", "unseen/ground")]
    )
    errors = []
    for site in (each for labels in sets for each in labels.images):
        if options.images and site.image.name not in options.images:
            continue
        with tempfile.TemporaryDirectory() as folder:
            left, right = (_half(site, Path(folder, str(side)), side) for side in (0, 1))
            model, start = f"{folder}/site.safetensors", time.perf_counter()
            command = ["train", left, "--from", "bundled", "--out", model, *others]
            subprocess.run([sys.executable, "-m", "birdsurvey", *command], check=True)
            seconds, (held,) = time.perf_counter() - start, read_sets([right])
            before, after = (evaluate(held, Settings(model=each)) for each in (None, model))
        errors.append([before["count_error"], after["count_error"]])
        print(
            f"{site.image.name}: {len(site.birds) - before['true']} dots, {seconds:.0f} s;",
            f"true {before['true']}, counted {before['counted']} then {after['counted']};",
            f"F1 {before['f1']:.2f} then {after['f1']:.2f}",
            flush=True,
        )
    print("Mean count error: {:.3f} before, {:.3f} after".format(*np.mean(errors, 0)))


def _half(site: Labelled, folder: Path, side: int) -> Path:
    """A folder with one half of an image, its points, and no sizes: as a user would mark it."""
    folder.mkdir()
    width, height = site.image.width // 2, site.image.height
    with PIL.Image.open(site.image.source) as picture:
        half = picture.crop((side * width, 0, (side + 1) * width, height))
        half.save(folder / "half.png", compress_level=1)
    birds = site.birds[(site.birds[:, 0] >= width) == side] - (side * width, 0, 0)
    rows = [f"half.png,{x},{y},{size if side else ''}" for x, y, size in birds]
    (folder / "labels.csv").write_text("\n".join(["image,x,y,size", *rows]))
    return folder


if __name__ == "__main__":
    main()
