"""Peaks made by hand."""

import numpy as np

from birdsurvey.detection.scene import PEAK


def peaks_at(xy, mass=1.0, size_px=16, score=0.95):
    peaks = np.zeros(len(xy), PEAK)
    peaks["x"], peaks["y"] = np.transpose(xy)
    peaks["cell_x"], peaks["cell_y"] = np.transpose(xy) // 256 * 256
    peaks["mass"], peaks["size_px"], peaks["score"] = mass, size_px, score
    return peaks
