"""The interval holds the truth, whatever the model's faults."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.audit import simulated, stopped, tally_of
from birdsurvey.errors import UsageError
from birdsurvey.review.audit import Labelled, replay
from birdsurvey.statistics import estimator

RNG = np.random.default_rng(0)
SIDE = 8192
BIRDS = np.repeat(RNG.uniform(600, SIDE - 600, (12, 2)), 400, 0) + RNG.normal(0, 110, (4800, 2))
FAULTS = {
    "good": BIRDS[RNG.random(len(BIRDS)) < 0.95],
    "misses half": BIRDS[RNG.random(len(BIRDS)) < 0.5],
    "sees birds everywhere": np.concatenate([BIRDS, RNG.uniform(0, SIDE, (9000, 2))]),
    "makes up a colony": np.concatenate([BIRDS, RNG.uniform(0, 300, (500, 2))]),
    "makes up a few clumps": np.concatenate(
        [BIRDS, np.repeat(RNG.uniform(50, 8100, (4, 2)), 25, 0) + RNG.uniform(-15, 15, (100, 2))]
    ),
    "misses a colony": BIRDS[400:],
    "sees nothing": BIRDS[:0],
}


def survey(fault):
    return [(BIRDS, tally_of(FAULTS[fault], SIDE, SIDE))]


def drawn(labelled, plots, seed=0):
    """A sample, and the keys of the plots that are left."""
    keys = estimator.draw_keys(labelled.plots["weight"], np.random.default_rng(seed))
    order, ranked = np.argsort(keys), np.append(np.sort(keys), np.inf)
    return labelled.sample(order[:plots], ranked[plots]), ranked[plots:-1]


@pytest.mark.parametrize("fault", FAULTS)
def test_the_interval_holds_whatever_the_model_gets_wrong(fault):
    audit = replay(survey(fault), 100, 1000)
    assert audit["audit_coverage"] >= 0.93
    assert abs(audit["audit_bias"]) < 0.02
    # Any interval holds if it is wide enough.
    assert audit["audit_half_width"] < 1.15 * audit["uniform_half_width"]


def test_in_a_colony_a_good_model_halves_the_interval_of_uniform_sampling():
    rng = np.random.default_rng(0)
    birds = np.repeat(rng.uniform(99, 3900, (200, 2)), 30, 0) + rng.uniform(-99, 99, (6000, 2))
    audit = replay([(birds, tally_of(birds[rng.random(6000) < 0.95], 4096, 4096))], 100, 200)
    assert 0 < audit["audit_half_width"] < audit["uniform_half_width"] / 2


def test_faint_evidence_narrows_the_interval_if_it_is_birds_and_biases_nothing_if_it_is_haze():
    seen = BIRDS[(np.arange(len(BIRDS)) // 400 < 6) | (np.arange(len(BIRDS)) % 4 == 0)]
    audits = {}
    for name, evidence in {
        "none": seen,
        "birds": BIRDS,
        "haze": FAULTS["sees birds everywhere"][4800:],
    }.items():
        tally, edges = tally_of(seen, SIDE, SIDE), np.arange(0, SIDE + 1, 256)
        tally.cells["count_dam"] = np.histogram2d(*evidence.T, [edges, edges])[0].ravel()
        audits[name] = replay([(BIRDS, tally)], 100, 500)
        assert audits[name]["audit_coverage"] >= 0.93
        assert abs(audits[name]["audit_bias"]) < 0.02
    assert audits["birds"]["audit_half_width"] < 0.8 * audits["none"]["audit_half_width"]


def test_the_interval_holds_on_empty_ground_with_a_colony_that_the_model_missed():
    images = simulated(25_600, 10, 1500, 75)
    true, tally = images[0]
    assert len(np.unique(true // 256, axis=0)) < 0.01 * len(tally.cells)
    audit = replay(images, 100)
    assert audit["audit_coverage"] >= 0.93
    assert abs(audit["audit_bias"]) < 0.02


def test_stopping_when_the_page_allows_keeps_the_coverage():
    coverage, plots = stopped(survey("misses half"), 0.09, 300)
    assert coverage >= 0.93
    assert estimator.LEAST_TO_STOP < plots < 300


def test_the_forecast_of_plots_is_near_what_it_takes():
    images = survey("misses half")
    labelled, forecasts = Labelled.of(images), []
    for seed in range(20):
        sample, keys = drawn(labelled, 50, seed)
        forecasts.append(50 + estimator.plots_needed(sample, labelled.plots["weight"], keys, 0.08))
    assert np.median(forecasts) == pytest.approx(stopped(images, 0.08, 20)[1], rel=0.2)


def test_a_narrow_interval_from_few_plots_is_no_reason_to_stop():
    labelled = Labelled.of(survey("good"))
    sample, keys = drawn(labelled, 30)
    assert estimator.plots_needed(sample, labelled.plots["weight"], keys, 1) == 20


def test_checking_every_plot_gives_the_truth():
    labelled = Labelled.of(survey("misses a colony"))
    sample, _ = drawn(labelled, len(labelled.true))
    assert estimator.estimate(replace(sample, known=7)) == estimator.Interval(4807, 4807, 4807)


MISSES_HALF = Labelled.of(survey("misses half"))


@given(st.integers(30, 200), st.integers(0, 1000))
def test_the_total_is_never_below_the_birds_that_were_seen(plots, seed):
    sample, _ = drawn(MISSES_HALF, plots, seed)
    interval = estimator.estimate(sample)
    assert sample.found.sum() <= interval.low <= interval.estimate <= interval.high


@pytest.mark.parametrize("plots", [100, len(MISSES_HALF.true)])
def test_cannot_tell_widens_the_interval(plots):
    sample, keys = drawn(MISSES_HALF, plots)
    unsure = replace(sample, found=np.where(np.arange(plots) % 10, sample.found, np.nan))
    sure, wider = estimator.estimate(sample), estimator.estimate(unsure)
    assert wider.low < sure.low <= sure.high < wider.high
    assert estimator.plots_needed(unsure, MISSES_HALF.plots["weight"], keys, 0.001) is None


def test_sway_finds_a_person_who_counts_more_with_dots():
    rng = np.random.default_rng(0)
    predicted, shown = rng.integers(5, 20, 2000).astype(float), rng.random(2000) > 0.15
    share, low, high = estimator.sway(rng.poisson(predicted * (1 + 0.2 * shown)), predicted, shown)
    assert 0.1 < low < min(share, 0.2) <= max(share, 0.2) < high < 0.3
    assert estimator.sway(predicted[:6], predicted[:6], shown[:6]) is None


def test_a_set_with_no_birds_has_a_coverage_and_no_shares():
    audit = replay([(np.empty((0, 2)), tally_of(BIRDS[::200], SIDE, SIDE))], 100, 100)
    assert audit.pop("audit_coverage") >= 0.93
    assert set(audit.values()) == {None}


def test_too_few_plots_are_refused():
    with pytest.raises(UsageError, match="30 plots or more"):
        replay(survey("good"), 5)
