"""Counts in square degrees at 62°, against the same pictures at the equator.

python -m benchmarks.long_pixels SET...
"""

import math
import tempfile
from pathlib import Path

import cv2
import numpy as np
import pandas
import PIL.Image
import rasterio
import typer

from birdsurvey.decision.birds import tally
from birdsurvey.detection.counter import Counter
from birdsurvey.detection.scene import Scene
from birdsurvey.geometry import Pixels
from birdsurvey.imagery import Reader, arrange, describe, find_images
from birdsurvey.models.file import ModelFile

_LATITUDE, _SIDE_PX = 62, 1024


def as_counted(picture: Pixels, latitude: float) -> Pixels:
    """The picture as it is counted, once a map has stored it in square degrees at this latitude."""
    width, height = picture.shape[1], round(len(picture) * math.cos(math.radians(latitude)))
    stored = cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA)
    place = {"crs": "EPSG:4326", "transform": rasterio.Affine(4e-7, 0, 10, 0, -4e-7, latitude)}
    with tempfile.TemporaryDirectory() as folder:
        with rasterio.open(
            f"{folder}/a.tif", "w", "GTiff", width, height, 3, dtype="uint8", **place
        ) as f:
            f.write(np.moveaxis(stored, -1, 0))
        (image,) = arrange([describe(file) for file in find_images([folder]).files]).images
        with Reader(image) as reader:
            return reader.read()[0]


def main(sets: list[Path], images: int = 12) -> None:
    """Each SET has a labels.csv. A shift of one pixel shows how much of a change is chance."""
    model = ModelFile.load()
    counter = Counter(model)

    def count(picture: Pixels) -> int:
        found = counter.count([Scene.whole(np.ascontiguousarray(picture))])[0]
        return len(tally(found, model.card).birds)

    for folder in sets:
        labels, totals = pandas.read_csv(folder / "labels.csv"), np.zeros(3, int)
        for name in labels["image"].value_counts().index[:images]:
            middle = labels.loc[labels["image"] == name, ["x", "y"]].median()
            x, y = (middle - _SIDE_PX / 2).clip(0).astype(int)
            picture = np.array(PIL.Image.open(folder / name))[y : y + _SIDE_PX, x : x + _SIDE_PX]
            trials = (picture, 0), (picture[1:, 1:], 0), (picture, _LATITUDE)
            totals += [count(as_counted(*trial)) for trial in trials]
        shifted, long = totals[1:] / totals[0] - 1
        print(
            f"{folder.name}: {totals[0]:,} birds, shifted {shifted:+.1%}, long pixels {long:+.1%}"
        )


if __name__ == "__main__":
    typer.run(main)
