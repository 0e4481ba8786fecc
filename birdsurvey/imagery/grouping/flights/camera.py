"""A pinhole camera over flat ground. The ground's axes are east, north and up, in metres."""

import math

import numpy as np

from birdsurvey.geometry import Floats
from birdsurvey.imagery.io.exif import Shot

EAST, NORTH, LOG_HEIGHT, TURN, LEAN_X, LEAN_Y = range(6)
"""The columns of a pose. The angles, in radians, are on top of those in the photo's metadata."""

GPS_ERROR_M = 2.5
HEIGHT_ERROR = 0.1
YAW_ERROR = math.radians(5)
MIN_HEIGHT_M = 3
USUAL_FOCAL = 0.55
"""That of a 24 mm lens, over the diagonal."""


def rays(shot: Shot, width: int, height: int) -> Floats:
    """The matrix from a pixel to the direction in which the metadata says that it looks."""
    pitch_deg = -90 if shot.pitch_deg is None else shot.pitch_deg
    yaw, pitch, roll = np.radians([shot.yaw_deg or 0, pitch_deg, shot.roll_deg])
    ahead = np.array([np.sin(yaw) * np.cos(pitch), np.cos(yaw) * np.cos(pitch), np.sin(pitch)])
    level = np.array([np.cos(yaw), -np.sin(yaw), 0])
    right = np.cos(roll) * level + np.sin(roll) * np.cross(ahead, level)
    focal_px = (shot.focal or USUAL_FOCAL) * math.hypot(width, height)
    centred = np.array([[1, 0, -width / 2], [0, 1, -height / 2], [0, 0, focal_px]]) / focal_px
    return np.asarray(np.column_stack([right, np.cross(ahead, right), ahead]) @ centred, float)


def to_ground(poses: Floats) -> Floats:
    """For each pose, the homography from a direction to the point of ground that it meets."""
    rotation = _about(2, poses[:, TURN]) @ _about(1, poses[:, LEAN_Y]) @ _about(0, poses[:, LEAN_X])
    meeting = np.zeros((len(poses), 3, 3))
    meeting[:, 0, 0] = meeting[:, 1, 1] = np.exp(poses[:, LOG_HEIGHT])
    meeting[:, :2, 2] = -poses[:, [EAST, NORTH]]
    meeting[:, 2, 2] = -1
    return np.asarray(meeting @ rotation, float)


def gives_scale(gps: Floats) -> bool:
    """Whether positions are spread widely enough to measure the ground by."""
    return bool(np.hypot(*gps.std(axis=0)) > 2 * GPS_ERROR_M)


def _about(axis: int, angles: Floats) -> Floats:
    first, second = (axis + 1) % 3, (axis + 2) % 3
    turns = np.tile(np.eye(3), (len(angles), 1, 1))
    turns[:, first, first] = turns[:, second, second] = np.cos(angles)
    turns[:, second, first], turns[:, first, second] = np.sin(angles), -np.sin(angles)
    return turns
