"""Reviews of a real result, replayed: its interval holds whatever a person has corrected."""

import numpy as np
import pytest
import shapely

import birdsurvey
from birdsurvey.review import sampling
from birdsurvey.review.scopes import SURVEY
from tests.correction.editing import save_points
from tests.doubles import UTM, dotted
from tests.review.reviewing import inside, opened, recount, save_areas

SIDE, REPLAYS = 1600, 80
STRIP = shapely.box(0, 0, 500.1, SIDE)


@pytest.mark.parametrize("whole", [False, True], ids=["edits", "ground counted whole"])
def test_corrections_where_the_model_is_worst_leave_the_interval_true(tmp_path, monkeypatch, whole):
    model, rng = (
        dotted(tmp_path / "in/colony.tif", SIDE, SIDE, 5000, **UTM),
        np.random.default_rng(0),
    )
    missed = np.vstack(
        [rng.uniform(1, SIDE - 1, (400, 2)), rng.uniform(1, (499, SIDE - 1), (900, 2))]
    )
    truth = np.vstack([np.array(model)[rng.random(len(model)) > 0.05], missed])
    out, strip = recount(tmp_path).path, save_areas(tmp_path / "a.parquet", ["a"], [STRIP])
    file = save_points(tmp_path / "a.csv", inside(STRIP, truth))
    birdsurvey.correct(out, file, within=strip, complete=whole)
    monkeypatch.setattr(sampling, "write_answers", lambda *_: None)

    totals, by_sample = [], []
    for seed in range(REPLAYS):
        review = opened(out, seed)
        for plot in review.queue(most=55).tolist():
            marks = inside(review.counted.ground_in(review.round.plots[plot]), truth)
            review.answer(plot, marks.tolist(), "tester")
        for found, total in ((totals, review.estimate), (by_sample, review.estimate_by_sample)):
            found.append([total(SURVEY)[name] for name in ("estimate", "low", "high")])

    estimate, low, high = np.transpose(totals)
    assert np.mean((low <= len(truth)) & (len(truth) <= high)) >= 0.93
    assert estimate.mean() == pytest.approx(len(truth), rel=0.01)
    narrowing = np.mean(high - low) / np.mean(np.diff(by_sample)[:, 1])
    assert narrowing < 0.7 if whole else narrowing == 1
