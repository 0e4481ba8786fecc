"""What looking for copies and overlaps adds to a count: python -m benchmarks.copies."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import typer

from birdsurvey.detection.counter import Counter
from birdsurvey.detection.scene import Scene
from birdsurvey.imagery import Reader, describe, find_images
from birdsurvey.imagery.grouping.copies import without_copies
from birdsurvey.imagery.grouping.occasions import in_threads
from birdsurvey.imagery.grouping.overlaps import any_overlap
from birdsurvey.models.file import ModelFile
from birdsurvey.synthetic.drawing import colony


def cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def main(photos: int = 2000, side_px: int = 1024) -> None:
    """Photos with no times, the worst case, of which every hundredth has a smaller export."""
    rng, base = np.random.default_rng(0), colony(side_px, side_px, 30)[0].astype(np.float32)
    with tempfile.TemporaryDirectory() as folder:
        for number in range(photos):
            light = cv2.resize(rng.uniform(0.6, 1.2, (6, 6)).astype("f4"), (side_px, side_px))
            turned = np.roll(base, rng.integers(side_px, size=2), (0, 1))
            photo = (turned * light[..., None]).clip(0, 255).astype(np.uint8)
            cv2.imwrite(str(Path(folder, f"{number}.jpg")), photo)
            if number % 100 == 0:
                small = cv2.resize(photo, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
                cv2.imwrite(str(Path(folder, f"small {number}.jpg")), small)
        images = [describe(file) for file in find_images([folder]).files]
        copies = []
        finding = cpu_seconds(lambda: copies.extend(without_copies(images, in_threads)[1]))
        overlaps = cpu_seconds(lambda: any_overlap([images], in_threads))
        counter = Counter(ModelFile.load())

        def count() -> None:
            for image in images[:10]:
                counter.count([Scene.whole(Reader(image).read()[0])])

        count()
        counting = cpu_seconds(count) / 10 * photos
    print(f"{len(copies)} of {len(images) - photos} copies were found among {photos:,} photos")
    for name, seconds in (("copies", finding), ("overlaps", overlaps)):
        print(
            f"{name}: {seconds / photos * 1000:.1f} ms a photo, {seconds / counting:.1%} of a count"
        )


if __name__ == "__main__":
    typer.run(main)
