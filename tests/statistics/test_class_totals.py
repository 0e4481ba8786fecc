"""Each class's interval, replayed on colonies whose birds the model misnames."""

import numpy as np
import pytest

from benchmarks.class_audit import CASES, replayed
from birdsurvey.statistics.class_totals import class_totals
from birdsurvey.statistics.estimator import Sample


@pytest.mark.parametrize("case", CASES)
def test_each_class_is_in_its_interval(case):
    coverage, bias, half_width = replayed(case, plots=60, replays=150)
    assert coverage.min() >= 0.92
    assert np.abs(bias).max() < 0.1
    assert half_width[0] < 0.4


def census(found, named):
    model = np.array([[3.0, 1], [2, 2]])
    signs = np.column_stack([model.sum(1), np.zeros((2, 2))])
    sample = Sample(signs, np.ones(2), np.ones(2), np.arange(2), np.array(found, float))
    return class_totals(sample, model, np.array(named, float), np.zeros(2), np.zeros(2))


def test_a_bird_with_no_name_may_be_of_any_class():
    first, second = census([5, 5], [[4, 1], [2, 1]])
    assert (first.estimate, first.low, first.high) == (7.5, 6, 8)
    assert (second.estimate, second.low, second.high) == (2.5, 2, 4)


def test_birds_that_mostly_have_no_name_give_no_class_a_total():
    assert census([5, 5], [[2, 1], [0, 1]]) == []
