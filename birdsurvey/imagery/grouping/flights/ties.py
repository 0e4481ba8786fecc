"""Matching each photo of a flight with its neighbours."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import Delaunay, KDTree

from birdsurvey.geometry import Floats
from birdsurvey.imagery.grouping.features import Features, match
from birdsurvey.imagery.grouping.flights.adjustment import Ties
from birdsurvey.imagery.grouping.flights.camera import GPS_ERROR_M
from birdsurvey.imagery.grouping.occasions import Map, grouped

_NEAREST = 6
_TIES_PER_PAIR = 20


def find_ties(features: Sequence[Features | None], gps: Floats, rays: Floats, map: Map) -> Ties:
    """Ties between photos, which are in order of time. `rays` holds each one's matrix."""
    sound = ((a, b) for a, b in neighbours(gps) if features[a] and features[b])
    partners = grouped(sound, lambda pair: pair[0])
    tasks = [(features[at], [features[j] for _, j in pairs]) for at, pairs in partners.items()]
    photos, pixels = [np.empty((2, 0), np.intp)], [np.empty((2, 0, 2))]
    for pairs, results in zip(partners.values(), map(_shared_points, tasks), strict=True):
        for pair, (points, shift) in zip(pairs, results, strict=True):
            # What stays put in the frame while the drone moves is glint, or dirt on the lens.
            if shift > 0.01 or np.linalg.norm(gps[pair[0]] - gps[pair[1]]) < 4 * GPS_ERROR_M:
                photos.append(np.repeat(np.reshape(pair, (2, 1)), points.shape[1], axis=1))
                pixels.append(points)
    ends, points = np.hstack(photos), np.hstack(pixels)
    return Ties(ends, np.einsum("stij,stj->sti", rays[ends], np.insert(points, 2, 1, axis=2)))


def neighbours(gps: Floats) -> list[tuple[int, int]]:
    """A few pairs for each photo, chosen by position alone, since the height may be wrong."""
    count = len(gps)
    _, nearest = KDTree(gps).query(gps, range(1, min(_NEAREST + 1, count) + 1))
    pairs = [(at, other) for at, row in enumerate(nearest.tolist()) for other in row]
    pairs += [(at, at + 1) for at in range(count - 1)]
    if count > _NEAREST:
        # The nearest may all be in the photo's own strip. Triangles reach across to the next.
        jitter = np.random.default_rng(0).normal(0, 0.01, gps.shape)
        for a, b, c in Delaunay(gps + jitter).simplices.tolist():
            pairs += [(a, b), (b, c), (c, a)]
    return sorted({(min(pair), max(pair)) for pair in pairs if pair[0] != pair[1]})


def _shared_points(task: tuple[Features, list[Features]]) -> list[tuple[Floats, float]]:
    """For each partner, 2 × points × 2 pixels spread over the shared ground, and their shift."""
    first, partners = task
    results: list[tuple[Floats, float]] = []
    for found in (match(first, partner) for partner in partners):
        if found is None:
            results.append((np.empty((2, 0, 2)), 0.0))
        else:
            order = np.argsort(found.first[:, 0])
            chosen = np.unique(np.linspace(0, len(order) - 1, _TIES_PER_PAIR).astype(int))
            results.append((np.stack([found.first, found.second])[:, order[chosen]], found.shift))
    return results
