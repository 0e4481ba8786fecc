"""Which edits become lessons."""

import numpy as np

from birdsurvey.decision.edits import Edit, dots, xy_of
from birdsurvey.decision.verdicts import MOST_EDITS, SQUARE_PX, verdicts
from birdsurvey.detection.scene import PEAK

NOT_ASKED = np.empty((0, 2))


def counted(xy):
    peaks = np.zeros(len(xy), PEAK)
    peaks["x"], peaks["y"] = np.transpose(xy)
    peaks["size_px"], peaks["descriptor"] = 20, 5
    return peaks


def taught_as_no_bird(peaks, removed):
    edit = Edit(taken=dots(xy_of(peaks[removed]), 20))
    found = verdicts(peaks, np.ones(len(peaks)), [edit], NOT_ASKED)
    assert found["is_bird"].sum() == (~found["is_bird"]).sum(), "each has one that was left alone"
    return sorted(found["peak"][~found["is_bird"]])


def test_a_second_dot_on_a_bird_does_not_teach_that_birds_are_none():
    peaks = counted([(100, 100), (116, 100), (200, 100), (260, 100), (300, 200), (316, 200)])
    assert taught_as_no_bird(peaks, [1, 2]) == [2]
    assert taught_as_no_bird(peaks, [4, 5]) == [4, 5]


def test_many_edits_in_one_spot_count_as_a_few():
    spot = 50.0 + 40 * np.argwhere(np.ones((8, 8)))
    peaks = counted([*spot, *(spot + SQUARE_PX)])
    lessons = taught_as_no_bird(peaks, np.arange(0, len(peaks), 2))
    assert np.bincount(np.floor_divide(lessons, len(spot))).tolist() == [MOST_EDITS] * 2
