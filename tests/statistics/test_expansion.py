import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.sample_coverage import LAKES, replay
from birdsurvey.statistics.expansion import Stratum, expand
from birdsurvey.statistics.transects import transects

R = json.loads(Path(__file__).with_name("reference.json").read_text())["lakes"]


def stratum(birds, whole_m2, first_unit=0):
    units = np.arange(len(birds)) + first_unit
    return Stratum(units, np.array(birds, float), np.ones(len(birds)), whole_m2)


def test_totals_and_standard_errors_are_those_of_rs_survey_package():
    lake, area, birds = (np.array(R[name], float) for name in ("lake", "area", "birds"))
    strata = [
        Stratum(np.flatnonzero(lake == at), birds[lake == at], area[lake == at], whole)
        for at, whole in enumerate(R["whole"], 1)
    ]
    assert [expand([each]).estimate for each in strata] == pytest.approx(R["total"])
    assert [np.linalg.norm(each.errors) for each in strata] == pytest.approx(R["se"])
    assert expand(strata).estimate == pytest.approx(sum(R["total"]))


@pytest.mark.parametrize("share", [0.05, 0.5])
@pytest.mark.parametrize(
    ("lake", "design"),
    [
        ("100 tight flocks of very unlike sizes", "transects"),
        ("20 loose flocks", "photos"),
        ("The same, counted with an error of 10%", "transects"),
    ],
)
def test_the_interval_holds_92_times_in_100_on_clumped_birds(lake, design, share):
    held, _, _, high = replay(LAKES[lake], design, share, 500)
    assert held.mean() >= 0.92
    assert np.median(high) < (6 if share < 0.1 else 1.7)


def test_where_it_does_not_hold_too_few_units_have_birds():
    held, enough, *_ = replay(LAKES["10 tight flocks"], "photos", 0.05, 200)
    assert held.mean() < 0.8
    assert not enough.any()


@given(
    st.lists(st.just(0) | st.integers(0, 10**5), min_size=1, max_size=30), st.floats(0.001, 0.99)
)
@pytest.mark.filterwarnings("error")
def test_a_sample_has_an_interval_of_some_width_above_the_birds_seen(birds, share):
    total = expand([stratum(birds, len(birds) / share)])
    assert sum(birds) <= total.low <= total.estimate < total.high


def test_ground_that_was_all_seen_has_only_the_counting_error():
    total = expand([stratum([10, 50, 40], 3)], 8, 15)
    assert (total.low, total.estimate, total.high) == (92, 100, 115)


def test_transects_that_cross_two_polygons_count_as_one_draw():
    birds = [3, 40, 12, 90, 7, 25, 60, 18]
    crossing, apart = (expand([stratum(birds, 80), stratum(birds, 80, at)]) for at in (0, 8))
    assert crossing.estimate == apart.estimate
    assert crossing.high - crossing.low > 1.2 * (apart.high - apart.low)


def lawnmower(lines=5, photos=12, step=20, apart=150):
    xy = [
        (line * apart, step * (at if line % 2 else photos - at))
        for line in range(lines)
        for at in range(photos)
    ]
    turn = np.array([[0.8, 0.6], [-0.6, 0.8]])
    noise = np.random.default_rng(0).normal(0, 1.5, (len(xy), 2))
    return np.array(xy) @ turn + noise, np.repeat(np.arange(lines), photos)


def same_lines(found, true):
    return len(set(zip(found, true, strict=True))) == len(set(true)) == len(set(found))


def test_lines_are_found_in_any_order_and_across_gaps():
    xy, lines = lawnmower()
    assert same_lines(transects(xy, 15, True), lines)
    kept = np.random.default_rng(1).permutation(np.delete(np.arange(len(xy)), [4, 5, 6, 7, 30]))
    assert same_lines(transects(xy[kept], 15, True), lines[kept])


def test_lines_that_lie_closer_than_their_photos_go_by_the_order_of_taking():
    xy, lines = lawnmower(step=200, apart=60)
    assert same_lines(transects(xy, 15, True), lines)


def test_each_leg_of_a_zigzag_is_a_line():
    along = np.arange(60)
    xy = np.column_stack([along * 8.0, 20.0 * np.abs(along % 20 - 10)])
    assert np.bincount(transects(xy, 15, True)).tolist() == [11, 10, 10, 10, 10, 9]


@pytest.mark.parametrize("photos", [6, 12, 40, 400])
def test_scattered_photos_form_no_lines(photos):
    for seed in range(20):
        assert (
            transects(np.random.default_rng(seed).uniform(0, 1000, (photos, 2)), 15, True) is None
        )
