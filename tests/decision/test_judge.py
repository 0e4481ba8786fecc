import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from birdsurvey.decision.exemplars import exemplars
from birdsurvey.decision.judge import probability
from birdsurvey.models.file import ModelFile
from tests.decision.peaks import peaks_at

DECISIONS = ModelFile.load().card.decisions
seeds = st.integers(0, 10_000)


def chances(*peaks, **details):
    return probability(np.concatenate(peaks), DECISIONS.judge, **details)


def flock(count, size_px, mass=1.0, score=0.97, look=3):
    peaks = peaks_at(np.random.default_rng(0).uniform(0, 900, (count, 2)), mass, size_px, score)
    peaks["descriptor"] = look
    return peaks


def mixed(rng, count):
    mass, score = rng.uniform(0.1, 1, (2, count)).round(1)
    peaks = peaks_at(rng.uniform(0, 900, (count, 2)), mass, rng.uniform(5, 30, count), score)
    peaks["descriptor"] = rng.integers(-7, 8, peaks["descriptor"].shape)
    return peaks


@given(seeds)
def test_where_the_other_peaks_stand_makes_no_difference(seed):
    together = mixed(np.random.default_rng(seed), 80)
    apart = together.copy()
    apart["x"] *= 1e4
    assert chances(apart) == pytest.approx(chances(together))


@pytest.mark.parametrize("size_px", [7, 16, 60])
def test_a_doubtful_bird_scores_the_same_among_three_birds_and_three_thousand(size_px):
    doubtful = flock(1, size_px, mass=0.5, score=0.6)
    few, many = (chances(doubtful, flock(count, size_px))[0] for count in (3, 3000))
    assert few == pytest.approx(many, abs=0.01)


@given(seeds, st.integers(2, 9))
def test_a_survey_is_judged_the_same_however_it_is_cut_up(seed, parts):
    rng = np.random.default_rng(seed)
    peaks = mixed(rng, 600)
    pieces = np.array_split(rng.permutation(peaks), parts)
    shown = exemplars(np.concatenate([exemplars(piece) for piece in pieces]))
    assert chances(peaks, exemplars=shown) == pytest.approx(chances(peaks))


def test_specks_that_would_pass_alone_are_no_birds_among_gulls():
    specks = flock(400, 7, mass=0.8, score=0.6, look=-3)
    assert chances(specks).min() > DECISIONS.least > chances(specks, flock(40, 29))[:400].max()


def test_clear_birds_of_two_sizes_all_count():
    assert chances(flock(200, 20), flock(8, 55, look=-3)).min() > DECISIONS.least


def test_doubtful_small_birds_count_beside_large_ones_if_others_of_their_size_are_clear():
    doubtful, small = flock(1, 7, mass=0.55, score=0.45), flock(300, 7, score=0.9)
    mixed = chances(doubtful, small, flock(300, 30, look=-3))[0]
    assert mixed == pytest.approx(chances(doubtful, small)[0], abs=0.1)


def test_the_size_of_a_pixel_rules_out_what_is_too_small_for_a_bird():
    specks = flock(50, 7, mass=0.9, score=0.8)
    assert chances(specks, gsd_m=0.03).min() > DECISIONS.least > chances(specks, gsd_m=0.003).max()
