"""Measure raw flights. From the repository's root: python -m benchmarks.flight --help"""

import itertools
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import pyproj
import typer
from numpy.typing import NDArray

import birdsurvey
from benchmarks.flight_simulation import Flight
from birdsurvey.imagery import Image, Reader, arrange, describe, find_images, thumbnail

app = typer.Typer(add_completion=False)


@app.command()
def seams(folder: Path) -> None:
    """How far apart two photos of a real flight put the same ground."""
    gaps = seam_gaps_m(arrange([describe(file) for file in find_images([folder]).files]).images)
    every = np.concatenate(list(gaps.values()))
    print(f"{len(gaps)} pairs, {len(every):,} matches")
    print(f"median {np.median(every):.2f} m, 90th percentile {np.percentile(every, 90):.2f} m")
    print(f"median of the pairs' medians {np.median([np.median(g) for g in gaps.values()]):.2f} m")


def seam_gaps_m(photos: list[Image], side_px: int = 1000) -> dict[tuple[str, str], NDArray]:
    """By pair of photos, the gaps at SIFT matches. The fit uses other features, at another size.

    Matches are checked against epipolar geometry alone, so points off the ground count too.
    """
    sift, found, gaps = cv2.SIFT.create(3000), {}, {}
    for photo in photos:
        points, descriptors = sift.detectAndCompute(thumbnail(photo, side_px), None)
        scale = max(photo.width, photo.height) / side_px
        found[photo.name] = ((cv2.KeyPoint.convert(points) + 0.5) * scale, descriptors)
    for first, second in itertools.combinations(photos, 2):
        if first.footprint.intersection(second.footprint).area < 0.25 * first.footprint.area:
            continue
        (here, ours), (there, theirs) = found[first.name], found[second.name]
        pairs = cv2.BFMatcher().knnMatch(ours, theirs, k=2)
        clear = [best for best, other in pairs if best.distance < 0.75 * other.distance]
        here, there = here[[m.queryIdx for m in clear]], there[[m.trainIdx for m in clear]]
        if len(clear) >= 30:
            agree = cv2.findFundamentalMat(here, there, cv2.USAC_MAGSAC, 2)[1].ravel() > 0
            ends = (
                *first.place.to_lonlat(*here[agree].T),
                *second.place.to_lonlat(*there[agree].T),
            )
            gaps[first.name, second.name] = pyproj.Geod(ellps="WGS84").inv(*ends)[2]
    return gaps


@app.command()
def count(mosaic: Path, seeds: int = 3) -> None:
    """The count of a mosaic, and those of flights simulated over it."""
    image = describe(find_images([mosaic]).files[0])
    with Reader(image) as reader:
        rgb, valid = reader.read()
    ground = np.ascontiguousarray(rgb if valid is None else np.where(valid[..., None], rgb, 90))
    corner = tuple(map(float, image.place.to_lonlat(0, 0)))
    with tempfile.TemporaryDirectory() as scratch:
        whole = birdsurvey.count(mosaic, f"{scratch}/mosaic")
        print(f"mosaic: {whole.total} birds")
        for seed in range(seeds):
            flight = Flight(image.gsd_m, corner, size=(2000, 1500), seed=seed)
            photos = flight.fly(ground, f"{scratch}/photos{seed}")
            survey = birdsurvey.count(f"{scratch}/photos{seed}", f"{scratch}/flight{seed}")
            share = survey.record.pixels / (len(photos) * np.prod(flight.size))
            print(
                f"flight {seed}: {survey.total} birds ({survey.total / whole.total - 1:+.1%}) in "
                f"{len(survey.record.groups)} group, from {share:.0%} of {len(photos)} photos"
            )


@app.command()
def scale(photos: list[int]) -> None:
    """The time that placing takes, for flights of about so many photos."""
    for wanted in photos:
        flight = Flight(gsd_m=0.08, size=(640, 480))
        strips = round(wanted**0.5 / 5) * 5
        ground = _texture(160 * strips + 1, 120 * round(wanted / strips) + 1)
        with tempfile.TemporaryDirectory() as scratch:
            flight.fly(ground, scratch)
            del ground
            started, started_cpu = time.perf_counter(), time.process_time()
            images = arrange([describe(file) for file in find_images([scratch]).files]).images
            seconds, cpu = time.perf_counter() - started, time.process_time() - started_cpu
        matched = sum(image.placed_by == "features" for image in images)
        print(
            f"{len(images)} photos, {matched} matched: {seconds:.1f} s, "
            f"{cpu:.1f} s of CPU, {1000 * cpu / len(images):.0f} ms of CPU a photo"
        )


def _texture(width: int, height: int) -> NDArray[np.uint8]:
    rng, grey = np.random.default_rng(0), np.zeros((height, width), np.uint8)
    for grain in (4, 12, 40):
        noise = rng.integers(10, 75, (height // grain, width // grain), np.uint8)
        grey += cv2.resize(noise, (width, height))
    return cv2.merge([grey] * 3)


if __name__ == "__main__":
    app()
