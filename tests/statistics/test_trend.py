import json
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.trend_coverage import World, coverage
from birdsurvey.statistics.trend import fit_trend

R = json.loads(Path(__file__).with_name("reference.json").read_text())


def fit(*rows, years=None, variances=None):
    counts = np.array(rows, float)
    years = np.arange(counts.shape[1]) if years is None else years
    return fit_trend(np.array(years, float), counts, variances)


def test_the_slope_and_the_fitted_counts_are_those_of_r():
    case = R["sites"]
    found = fit(*np.array(case["birds"], float).reshape(6, -1), years=case["years"])
    assert found.slope == pytest.approx(case["slope"], abs=1e-8)
    assert found.fitted[~np.isnan(found.fitted)] == pytest.approx(case["fitted"], rel=1e-7)


def test_the_interval_of_three_visits_is_that_of_r():
    case = R["three"]
    found = fit(case["birds"], years=case["years"])
    assert found.slope == pytest.approx(case["slope"], abs=1e-8)
    # R takes the variance to rise with the mean, and here it may rise with its square.
    assert found.high - found.slope == pytest.approx(case["reach"], rel=0.05)


def test_the_interval_holds_93_to_97_times_in_100():
    cases = [
        (World(birds=12, scatter=0.3), 3),
        (World(birds=12, scatter=0.3), 20),
        (World(scatter=0.4, uneven=True), 5),
        (World(scatter=0.2), 20),
        (World(200, 20, shared=0.2, missed=0.2), 6),
    ]
    shares = [coverage(world, visits, 500) for world, visits in cases]
    assert 0.935 < np.mean(shares) < 0.965
    assert all(0.92 < share < 0.98 for share in shares)  # Each is 1% off by chance.


def test_two_visits_give_a_change_and_no_trend_however_many_sites():
    found = fit([100, 81], [300, 243], [10, 8.1], years=[2019, 2021])
    assert math.exp(found.slope) == pytest.approx(0.9)
    assert not found.is_trend


def test_sites_that_come_and_go_make_no_trend():
    found = fit([5000, 5000, 5000, None, None], [None, None, 20, 20, 20], [None] * 4 + [9000])
    assert found.slope == pytest.approx(0, abs=1e-9)
    assert found.low < 0 < found.high
    assert np.isnan(found.fitted[2]).all()


def test_counts_on_a_line_are_no_surer_than_their_own_errors():
    counts = np.array([[1000.0, 900, 810]])
    exact, rough = fit(*counts), fit(*counts, variances=(0.1 * counts) ** 2)
    assert 0 < exact.high - exact.low < 0.05
    assert rough.high - rough.slope == pytest.approx(1.96 * 0.1 / math.sqrt(2), rel=0.02)


def test_a_colony_that_vanishes_or_appears_has_an_interval_on_one_side():
    gone, new = fit([50, 0, 0]), fit([0, 0, 50])
    assert gone.slope == gone.low == -math.inf
    assert -4 < gone.high < -3
    assert (new.slope, new.low, new.high) == (math.inf, pytest.approx(-gone.high), math.inf)
    assert fit([0, 0, 0]) is None
    assert fit([7, None, None], [None, 9, None]) is None


def test_a_rise_and_a_fall_is_not_called_steady():
    hump = fit([100, 140, 190, 240, 280, 300, 290, 250, 200, 150, 110, 90])
    assert hump.runs
    assert not fit([100, 300, 140, 290, 190, 250, 240, 200, 280, 150, 110, 90]).runs


@settings(max_examples=150)
@given(
    st.integers(2, 9).flatmap(
        lambda years: st.lists(
            st.lists(
                st.none() | st.just(0) | st.integers(0, 9) | st.integers(0, 10**7),
                min_size=years,
                max_size=years,
            ),
            min_size=1,
            max_size=4,
        )
    )
)
@pytest.mark.filterwarnings("error")
def test_any_table_gives_an_ordered_interval_and_the_mirror_of_it_backwards(rows):
    found, backwards = fit(*rows), fit(*(row[::-1] for row in rows))
    if found is None:
        assert backwards is None
        return
    assert found.slope == pytest.approx(-backwards.slope, abs=1e-4)
    if found.is_trend:
        assert found.low <= found.slope <= found.high
        assert found.low < found.high
