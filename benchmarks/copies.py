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
from birdsurvey.imagery import Image, Reader, describe, find_images
from birdsurvey.imagery.grouping.copies import without_copies
from birdsurvey.imagery.grouping.occasions import in_threads
from birdsurvey.imagery.grouping.overlaps import any_overlap
from birdsurvey.models.file import ModelFile
from birdsurvey.synthetic.drawing import colony


def cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def write_photos(folder: str, photos: int, side_px: int) -> None:
    """Photos with no times, the worst case, of which every hundredth has a smaller export."""
    rng, base = np.random.default_rng(0), colony(side_px, side_px, 30)[0]
    for number in range(photos):
        light = rng.integers(150, 256, (6, 6, 1), np.uint8).repeat(3, axis=2)
        moved = np.roll(base, rng.integers(side_px, size=2), (0, 1))
        photo = cv2.multiply(moved, cv2.resize(light, (side_px, side_px)), scale=1 / 230)
        cv2.imwrite(str(Path(folder, f"{number:06}.jpg")), photo)
        if number % 100 == 0:
            small = cv2.resize(photo, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            cv2.imwrite(str(Path(folder, f"{number:06} small.jpg")), small)


def report(images: list[Image], photos: int, counting_s: float) -> None:
    copies = []
    finding = cpu_seconds(lambda: copies.extend(without_copies(images, in_threads)[1]))
    overlaps = cpu_seconds(lambda: any_overlap([images], in_threads))
    print(f"{len(copies)} of {len(images) - photos} copies were found among {photos:,} photos")
    for name, seconds in (("copies", finding / photos), ("overlaps", overlaps / photos)):
        print(f"  {name}: {seconds * 1000:.1f} ms a photo, {seconds / counting_s:.1%} of a count")


def main(photos: int = 2000, side_px: int = 1024) -> None:
    """Times a sixteenth of the photos, a quarter and all, which shows how the work grows."""
    with tempfile.TemporaryDirectory() as folder:
        write_photos(folder, photos, side_px)
        images = [describe(file) for file in find_images([folder]).files]
        counter = Counter(ModelFile.load())

        def count() -> None:
            for image in images[2:12]:
                counter.count([Scene.whole(Reader(image).read()[0])])

        count()
        counting_s = cpu_seconds(count) / 10
        print(f"Counting takes {counting_s * 1000:.0f} ms a photo")
        for some in (photos // 16, photos // 4, photos):
            report([image for image in images if int(image.name[:6]) < some], some, counting_s)


if __name__ == "__main__":
    typer.run(main)
