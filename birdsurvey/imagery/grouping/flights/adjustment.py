"""Fitting the poses of all a flight's photos at once, to their matches and their metadata."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from birdsurvey.geometry import Floats
from birdsurvey.imagery.grouping.flights.camera import (
    EAST,
    GPS_ERROR_M,
    HEIGHT_ERROR,
    LOG_HEIGHT,
    NORTH,
    TURN,
    YAW_ERROR,
    to_ground,
)

_LEAN_ERROR = np.radians(2)
_RAY_ERROR = 0.004
_UNKNOWN = 100.0
_STEPS = 20


@dataclass(frozen=True)
class Ties:
    """Points of ground that were each seen from two photos."""

    photos: NDArray[np.intp]
    """2 × ties."""
    rays: Floats
    """2 × ties × 3: the directions in which the photos' metadata says that they lie."""

    def blocks(self, count: int) -> NDArray[np.intp]:
        """A label for each photo, shared by all that ties join to it."""
        links = sparse.coo_array((np.ones(self.photos.shape[1]), self.photos), (count, count))
        return np.asarray(connected_components(links, directed=False)[1], np.intp)

    def gaps_m(self, poses: Floats) -> Floats:
        """For each tie, east and north from where one photo puts it to where the other does."""
        ground = np.einsum("stij,stj->sti", to_ground(poses)[self.photos], self.rays)
        first, second = ground[..., :2] / ground[..., 2:]
        return np.asarray(first - second, float)


def adjust(
    gps: Floats,
    live: NDArray[np.bool_],
    heights_m: Floats,
    yaw_known: NDArray[np.bool_],
    ties: Ties,
) -> Floats:
    """Poses that bring the ties together and stay near the live GPS. An unknown height is NaN."""
    blocks = ties.blocks(len(gps))
    stated = np.zeros((len(gps), 6))
    stated[:, [EAST, NORTH]] = gps
    stated[:, LOG_HEIGHT] = np.log(np.nan_to_num(heights_m, nan=50))
    errors = np.tile(
        [GPS_ERROR_M] * 2 + [HEIGHT_ERROR, YAW_ERROR] + [_LEAN_ERROR] * 2, (len(gps), 1)
    )
    errors[np.isnan(heights_m), LOG_HEIGHT] = errors[~yaw_known, TURN] = _UNKNOWN
    errors[~live, EAST] = errors[~live, NORTH] = _UNKNOWN**2
    # Every photo shares the error of the barometer and of the compass, so a block has one vote.
    votes = np.ones_like(stated)
    votes[:, [LOG_HEIGHT, TURN]] = 1 / np.bincount(blocks)[blocks, None]

    poses = _rough(stated, errors[:, EAST], ties)
    for step in range(_STEPS):
        departures = poses - stated
        departures[:, TURN] = np.angle(np.exp(1j * departures[:, TURN]))
        pull = (votes * _trust(departures / errors) / errors**2).ravel()
        misses, slopes = _linearised(poses, ties)
        # The net is drawn in slowly, so that true ties are not dropped before the fit nears them.
        trust = np.repeat(_trust(np.hypot(*misses.T) / max(8 / 2**step, 1)), 2)
        weighted = slopes.T @ sparse.diags_array(trust)
        normal = weighted @ slopes + sparse.diags_array(pull + 1e-6)
        change = _solve(normal, weighted @ misses.ravel() + pull * departures.ravel())
        change = change.reshape(poses.shape)
        change[:, LOG_HEIGHT:] = change[:, LOG_HEIGHT:].clip(-0.3, 0.3)
        poses -= change
        if step > 3 and np.abs(change / errors).max() < 0.02:
            break
    return poses


def _rough(stated: Floats, gps_errors_m: Floats, ties: Ties) -> Floats:
    """Poses with no lean, which need no first guess, so that yaw and height may be quite wrong.

    In complex numbers a photo puts a ray at size × ray + position, which is linear in both.
    """
    count, rows = len(stated), np.arange(ties.photos.shape[1])
    flat = (ties.rays[..., 0] + 1j * ties.rays[..., 1]) / -ties.rays[..., 2]
    values = np.concatenate([flat[0], -flat[1], np.ones(len(rows)), -np.ones(len(rows))])
    columns = np.concatenate([*ties.photos, *(ties.photos + count)])
    system = sparse.csr_array((values, (np.tile(rows, 4), columns)), (len(rows), 2 * count))
    heights = np.exp(stated[:, LOG_HEIGHT])
    guess = np.concatenate([heights, stated[:, EAST] + 1j * stated[:, NORTH]])
    pull = np.concatenate([heights**-2, gps_errors_m**-2])
    trust: Floats = np.ones(len(rows))
    for _ in range(5):
        weighted = system.conj().T @ sparse.diags_array(trust / 4)
        solution = _solve(weighted @ system + sparse.diags_array(pull), pull * guess)
        gaps = np.abs(system @ solution)
        trust = _trust(gaps / (2 * np.median(gaps) + 0.1))
    size, position = solution[:count], solution[count:]
    leans = np.zeros((2, count))
    height = np.log(np.abs(size).clip(0.5))
    return np.column_stack([position.real, position.imag, height, np.angle(size), *leans])


def _linearised(poses: Floats, ties: Ties) -> tuple[Floats, Any]:
    """How far each tie misses, and the sparse slopes of that against every number of the poses."""
    count = ties.photos.shape[1]
    # The poses are listed twice, so that each end of a tie can be moved without the other.
    ends = Ties(ties.photos + np.array([[0], [len(poses)]]), ties.rays)

    def misses(both: Floats) -> Floats:
        # An angle, not a distance, or shrinking the whole flight would seem to improve the fit.
        height = np.exp(both[ends.photos, LOG_HEIGHT].mean(axis=0))
        return np.asarray(ends.gaps_m(both) / height[:, None] / _RAY_ERROR, float)

    both = np.stack([poses, poses])
    now = misses(both.reshape(-1, 6))
    slopes = np.empty((count, 2, 2, 6))
    for end, column in np.ndindex(2, 6):
        moved = both.copy()
        moved[end, :, column] += 1e-6
        slopes[:, :, end, column] = (misses(moved.reshape(-1, 6)) - now) / 1e-6
    columns = np.broadcast_to(6 * ties.photos.T[:, None, :, None] + np.arange(6), slopes.shape)
    parts = (slopes.ravel(), columns.ravel(), np.arange(0, slopes.size + 1, 12))
    return now, sparse.csr_array(parts, (2 * count, poses.size))


def _trust(misses: Floats) -> Floats:
    """Cauchy's weights, for misses in standard errors: what is far off has almost no say."""
    return np.asarray(1 / (1 + (misses / 2.5) ** 2))


def _solve(normal: Any, target: NDArray[Any]) -> NDArray[Any]:
    factors = splu(
        normal.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}
    )
    return np.asarray(factors.solve(target))
