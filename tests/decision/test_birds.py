import numpy as np
import pytest
import shapely
import torch
from hypothesis import given
from hypothesis import strategies as st

from birdsurvey.decision.birds import (
    apportioned,
    edge_reach_px,
    judged,
    merge_edges,
    merge_fragments,
    merge_scales,
    tally,
)
from birdsurvey.detection.canvas import cover
from birdsurvey.detection.peaks import find_peaks
from birdsurvey.detection.scene import CELL, Findings
from birdsurvey.evaluation.measures import xy_of
from birdsurvey.models.file import ModelFile
from birdsurvey.synthetic.drawing import spaced
from birdsurvey.training import targets
from tests.decision.peaks import peaks_at

DECISIONS = ModelFile.load().card.decisions
seeds = st.integers(0, 10_000)


@given(seeds, st.floats(6, 40))
def test_each_gaussian_gives_one_peak_with_its_mass_and_place(seed, size_px):
    offers = np.random.default_rng(seed).uniform(40, 216, (30, 2))
    xy = spaced(offers, 1.3 * size_px, 12, np.empty((0, 3)))
    birds = torch.tensor(np.insert(xy, 2, size_px, axis=1), dtype=torch.float32)[None]
    density = targets.density(birds, 128, 2)
    others = [torch.full_like(density, value) for value in (np.log(size_px), 1, 0)]
    peaks, _ = find_peaks(torch.cat([density, *others], 1))
    assert len(peaks) == len(xy)
    assert np.hypot(*(xy_of(peaks)[:, None] - xy).T).min(1).max() < 0.5
    assert peaks["mass"] == pytest.approx(1, abs=0.05)
    assert peaks["size_px"] == pytest.approx(size_px, rel=1e-3)


@given(seeds)
def test_a_bird_that_several_cells_report_is_kept_once(seed):
    rng = np.random.default_rng(seed)
    offers = 256 + rng.normal(0, (3, 60), (60, 2)).clip(-200, 200)
    true = spaced(np.vstack([offers, offers[:, ::-1]]), 9, 60, np.empty((0, 3)))
    reports = []
    for corner in [(0, 0), (256, 0), (0, 256), (256, 256)]:
        seen = peaks_at(true + rng.uniform(-1, 1, true.shape))
        seen["cell_x"], seen["cell_y"] = corner
        offset = np.abs(xy_of(seen) - corner - 128).max(1)
        reports.append(seen[offset <= 128 + edge_reach_px(seen["size_px"])])
    merged = merge_edges(rng.permutation(np.concatenate(reports)))
    assert len(merged) == len(true)
    assert np.hypot(*(xy_of(merged)[:, None] - true).T).min(1).max() < 1.5


def test_a_clear_bird_counts_alone_and_a_double_peak_counts_twice():
    assert list(
        judged(peaks_at([(90, 90), (9000, 9000)], [1.0, 2.0], score=0.99), DECISIONS)[0]
    ) == [1, 2]


def test_the_head_of_a_large_bird_is_no_bird_but_a_small_one_beside_it_is():
    peaks = peaks_at([(300, 300), (320, 300), (400, 300)], size_px=[100, 40, 40])
    peaks["mass"][1:] = 0.9
    assert list(judged(peaks, DECISIONS)[0]) == [1, 0, 1]


def test_a_bird_that_both_looks_saw_is_kept_from_the_surer():
    near = peaks_at([(100, 100), (600, 100), (110, 100)], [0.4, 0.9, 0.3], [90, 90, 10])
    far = peaks_at([(108, 104), (590, 100)], [0.9, 0.4], 110)
    assert sorted(merge_scales(near, far)["x"]) == [108, 110, 600]


@given(seeds)
def test_birds_that_share_a_peak_stay_on_the_counted_ground(seed):
    rng, ground = np.random.default_rng(seed), shapely.Point(40, 50).buffer(45)
    ground = ground.intersection(shapely.box(0, 0, 100, 100))
    xy = rng.integers(0, 100, (40, 2)) + 0.5
    peaks = peaks_at(xy[shapely.contains_xy(ground.buffer(-1), *xy.T)], 4.0)
    peaks["spread_x"], peaks["spread_y"] = rng.normal(0, 20, (2, len(peaks)))
    cells = np.array([(0, 0, 100, 100, 1, 1, 16, 144)], CELL)
    birds = tally(Findings(cells, peaks), ModelFile.load().card, ground=ground).birds
    assert len(birds) == 4 * len(peaks)
    assert shapely.intersects_xy(ground, birds["x"], birds["y"]).all()


@given(st.lists(st.floats(0.25, 6), min_size=1, max_size=40))
def test_without_a_judge_a_cell_gets_as_many_birds_as_its_mass(masses):
    counts, _ = apportioned(peaks_at([(5 * i, 9) for i in range(len(masses))], masses), 0.2)
    assert counts.sum() == pytest.approx(sum(masses), abs=0.501)
    assert np.abs(counts - masses).max() <= 1


@given(st.sets(st.tuples(*[st.integers(0, 5)] * 3), min_size=1), st.booleans())
def test_windows_hold_each_chosen_cell_once_in_its_own_place(chosen, whole_quads):
    places, found = np.array(sorted(chosen)), []
    for windows in cover(places, whole_quads):
        for corner, members in zip(windows.corners, windows.members, strict=True):
            for slot in np.flatnonzero(members >= 0):
                place = corner + np.array([0, *divmod(slot, windows.columns)])
                assert list(place) == list(places[members[slot]])
                found.append(members[slot])
    assert sorted(found) == list(range(len(places)))


def test_two_halves_of_a_bird_are_joined_but_two_birds_side_by_side_are_not():
    places = [(50, 50), (58, 50), (150, 50), (158, 50), (50, 150), (90, 150)]
    merged = merge_fragments(peaks_at(places, [0.6, 0.4, 0.9, 0.6, 0.6, 0.4]))
    masses = dict(zip(map(tuple, xy_of(merged)), merged["mass"], strict=True))
    assert masses == pytest.approx(
        {(50, 50): 1, (150, 50): 0.9, (158, 50): 0.6, (50, 150): 0.6, (90, 150): 0.4}
    )
