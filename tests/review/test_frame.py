"""Plots cover the ground once, and are quick to check."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.audit import tally_of
from birdsurvey.review.frame import COLONY_LENGTHS, MOST_BIRDS, Evidence, cut_plots

SIDES = st.integers(1, 2500)


def evidence(width, height, birds, bird_px=10, seed=0):
    rng = np.random.default_rng(seed)
    xy = rng.beta(2, 8, (birds, 2)) * (width, height)
    return xy, Evidence.from_tallies([tally_of(xy, width, height, bird_px)])


def times_covered(plots, width, height):
    covered = np.zeros((height, width), np.int8)
    for x, y, across, down in plots[["x", "y", "width", "height"]].tolist():
        covered[y : y + down, x : x + across] += 1
    return covered


@given(SIDES, SIDES, st.integers(0, 500), st.sampled_from([6, 40]))
def test_every_pixel_and_every_bird_is_in_one_plot(width, height, birds, bird_px):
    xy, seen = evidence(width, height, birds, bird_px)
    plots = cut_plots(seen)
    assert (times_covered(plots, width, height) == 1).all()
    corners = np.column_stack([plots["x"], plots["y"]])[:, None]
    sizes = np.column_stack([plots["width"], plots["height"]])[:, None]
    assert (plots["count"] == ((xy >= corners) & (xy < corners + sizes)).all(2).sum(1)).all()
    assert plots["weight"].min() > 0
    assert plots["weight"].sum() == pytest.approx(1)


@given(SIDES, SIDES, st.integers(0, 10))
def test_plots_that_are_known_are_left_out_of_another_models_plots(width, height, seed):
    old = cut_plots(evidence(width, height, 400, 40, seed)[1])
    known = old[np.random.default_rng(seed).random(len(old)) < 0.3]
    new = cut_plots(evidence(width, height, 90, 6, seed + 1)[1], known)
    assert (times_covered(np.concatenate([known, new]), width, height) == 1).all()


def test_plots_are_small_among_birds_and_large_on_empty_ground():
    plots = cut_plots(evidence(4096, 4096, 3000)[1])
    assert plots["count"].max() <= MOST_BIRDS
    assert plots["pixels"][plots["stratum"] == 2].max() == 1024 * 512
    assert plots["pixels"][plots["count"] > 20].max() <= (COLONY_LENGTHS * 10) ** 2


def test_faint_evidence_draws_more_checks_than_bare_ground():
    tally = tally_of(np.array([[5.0, 5.0]]), 4096, 512)
    tally.cells["count_dam"][tally.cells["x"] == 2048] = 0.4
    plots = cut_plots(Evidence.from_tallies([tally]))
    by_area = plots["weight"] / plots["pixels"]
    assert by_area[plots["x"] == 2048].min() > 2 * by_area[plots["x"] == 3072].max()
