"""Judging the peaks of a flight or a tiled mosaic together, since flocks run across its images."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from birdsurvey.decision.judge import probability
from birdsurvey.geometry import Floats, Records
from birdsurvey.imagery import Image
from birdsurvey.models.card import Judge

DEGREE_M = 111_320


def sharing_ground(images: Sequence[Image]) -> set[str]:
    """The names of the placed images that have others in their group."""
    placed = [image for image in images if image.place]
    sizes = Counter(image.group for image in placed)
    return {image.name for image in placed if sizes[image.group] > 1}


def on_earth(image: Image, peaks: Records) -> Records:
    """Peaks with longitude and latitude for their x and y."""
    assert image.place is not None
    peaks = peaks.copy()
    peaks["x"], peaks["y"] = image.place.to_lonlat(peaks["x"], peaks["y"])
    return peaks


def chances(
    images: Sequence[Image], peaks: Mapping[str, Records], judge: Judge
) -> dict[str, Floats]:
    """By image, the probability of each of its peaks on Earth, judged among its whole group."""
    groups = defaultdict(list)
    for image in images:
        if len(peaks.get(image.name, ())):
            groups[image.group].append(image)
    judged = {}
    for members in groups.values():
        every = np.concatenate([peaks[image.name] for image in members])
        # The judge measures in pixels, so the group is laid flat at its usual pixel size.
        degree_px = DEGREE_M / np.median([image.gsd_m or np.nan for image in members[:100]])
        east = ((every["x"] - every["x"][0] + 180) % 360) * np.cos(np.radians(every["y"][0]))
        every["x"], every["y"] = (
            (east - east.min()) * degree_px,
            (every["y"].max() - every["y"]) * degree_px,
        )
        ends = np.cumsum([len(peaks[image.name]) for image in members])
        parts = np.split(probability(every, judge), ends[:-1])
        judged.update({image.name: part for image, part in zip(members, parts, strict=True)})
    return judged
