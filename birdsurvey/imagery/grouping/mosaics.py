"""Which georeferenced images are tiles of one mosaic, and which are another visit."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from os.path import commonpath

import numpy as np
import shapely

from birdsurvey import storage
from birdsurvey.imagery.grouping.occasions import Map, Occasion, grouped
from birdsurvey.imagery.grouping.ownership import grid_of
from birdsurvey.imagery.grouping.shared_ground import repeats, same_pixels
from birdsurvey.imagery.image import Image
from birdsurvey.imagery.io.dates import time_in
from birdsurvey.imagery.io.identity import image_id
from birdsurvey.imagery.place import warp

_SAME_DAY = timedelta(hours=12)
_TOUCHING_PX = 4
_SPOT_CHECKS = 32
_MOST_RIVALS = 12

_Pair = tuple[int, int]


def find_mosaics(images: Sequence[Image], map: Map) -> list[Occasion]:
    """Images that touch, or whose shared ground has the same pixels, are one mosaic."""
    mosaics = []
    for members in grouped(images, lambda at: at.site_grid and at.site_grid.crs).values():
        shares = _neighbours(members) if len(members) > 1 else {}
        members = _with_copies_redated(members, shares, map)
        verdicts = _verdicts(members, shares, map)
        mosaics += [Occasion("mosaic", tiles) for tiles in _joined(members, verdicts)]
    return mosaics


def _neighbours(images: Sequence[Image]) -> dict[_Pair, float]:
    """The pairs that touch or overlap, each with the share of the smaller that both cover."""
    outlines = np.array([at.footprint or warp(grid_of(at).homography, at.frame) for at in images])
    areas = shapely.area(outlines)
    pixel = np.sqrt(areas / [image.width * image.height for image in images])
    first, second = shapely.STRtree(outlines).query(outlines, "dwithin", pixel * _TOUCHING_PX)
    first, second = first[first < second], second[first < second]
    shared = shapely.intersection(outlines[first], outlines[second])
    shares = shapely.area(shared) / np.minimum(areas[first], areas[second])
    shares[shapely.area(shared) < shapely.length(shared) * pixel[first] / 8] = 0  # only rounding
    return dict(
        zip(zip(first.tolist(), second.tolist(), strict=True), shares.tolist(), strict=True)
    )


def _with_copies_redated(images: list[Image], shares: dict[_Pair, float], map: Map) -> list[Image]:
    """The images, where one that only repeats the pixels of an earlier one has that one's date.

    A folder's date may be that of a backup, and a TIFF's own that of saving it again.
    """
    named = [bool(time_in(storage.name(image.name))) for image in images]
    pairs = [
        (a, b) if str(images[a].taken_at) < str(images[b].taken_at) else (b, a)
        for (a, b), share in shares.items()
        if share > 0.9 and _on_other_days(images[a], images[b]) and not (named[a] and named[b])
    ]
    # A long series has too many pairs to compare, so there only identical files are looked for.
    rivals = Counter(at for pair in pairs for at in pair)
    crowded = [at for at, number in rivals.items() if number > _MOST_RIVALS]
    ids = dict(zip(crowded, map(image_id, [images[at] for at in crowded]), strict=True))
    pairs = [(a, b) for a, b in pairs if a not in ids or b not in ids or ids[a] == ids[b]]
    pairs.sort(key=lambda pair: str(images[pair[0]].taken_at))
    verdicts = map(repeats, [(images[a], images[b]) for a, b in pairs])
    dated = list(images)
    for (earlier, later), same in zip(pairs, verdicts, strict=True):
        if same:
            dated[later] = replace(images[later], taken_at=dated[earlier].taken_at)
    return dated


def _verdicts(
    images: Sequence[Image], shares: dict[_Pair, float], map: Map
) -> dict[_Pair, bool | None]:
    """For each pair, whether it is of one occasion, or None where nothing tells."""

    def compared(pairs: list[_Pair]) -> dict[_Pair, bool | None]:
        tasks = [(images[a], images[b], 64 if shares[a, b] > 0.5 else 12) for a, b in pairs]
        return dict(zip(pairs, map(same_pixels, tasks) if tasks else [], strict=True))

    verdicts: dict[_Pair, bool | None] = dict.fromkeys(shares)
    verdicts |= {(a, b): False for a, b in shares if _on_other_days(images[a], images[b])}
    open_pairs = [pair for pair, share in shares.items() if share and verdicts[pair] is None]
    # The thousands of rims in a folder of tiles are judged by a few of them, if those agree.
    rims = {
        (a, b) for a, b in open_pairs if shares[a, b] < 0.5 and images[a].folder == images[b].folder
    }
    for pairs in grouped(sorted(rims), lambda pair: images[pair[0]].folder).values():
        sample = compared(pairs[:: math.ceil(len(pairs) / _SPOT_CHECKS)])
        verdicts |= sample
        if False in sample.values():
            verdicts |= compared([pair for pair in pairs if pair not in sample])
    return verdicts | compared([pair for pair in open_pairs if pair not in rims])


def _on_other_days(first: Image, second: Image) -> bool:
    if first.taken_at is None or second.taken_at is None:
        return False
    return abs(first.taken_at - second.taken_at) > _SAME_DAY


def _joined(images: Sequence[Image], verdicts: dict[_Pair, bool | None]) -> list[list[Image]]:
    """Join the likeliest pairs first, and never so that two visits end up together."""
    members = {at: [at] for at in range(len(images))}
    label = list(members)
    barred: dict[int, set[int]] = {at: set() for at in members}
    for first, second in (pair for pair, verdict in verdicts.items() if verdict is False):
        barred[first].add(second)
        barred[second].add(first)

    def likeness(pair: _Pair) -> tuple[bool, bool, int]:
        first, second = (images[at] for at in pair)
        names = [first.name, second.name]
        alike = (commonpath([name[::way] for name in names]) for way in (1, -1))
        return bool(verdicts[pair]), first.folder == second.folder, sum(len(end) for end in alike)

    for pair in sorted(verdicts, key=likeness, reverse=True):
        small, large = sorted((label[at] for at in pair), key=lambda at: len(members[at]))
        if small != large and all(label[other] != large for other in barred[small]):
            for at in members[small]:
                label[at] = large
            members[large] += members.pop(small)
            barred[large] |= barred.pop(small)
    return [[images[at] for at in sorted(tiles)] for tiles in members.values()]
