"""A review of a real result: what is stored, what is published, and what a recount keeps."""

import json
import shutil

import numpy as np
import pytest
import shapely

from birdsurvey import storage
from birdsurvey.decision.edits import PERSON
from birdsurvey.errors import StorageError, UsageError
from birdsurvey.imagery import Reader
from birdsurvey.results.summary import summary
from birdsurvey.results.survey import open_survey
from birdsurvey.review import sampling
from birdsurvey.review.labels import checked_plots, mark_used
from birdsurvey.review.publish import holding
from birdsurvey.review.sampling import Question
from birdsurvey.review.scopes import SURVEY, Name
from tests.correction.editing import adds_up
from tests.review.reviewing import (
    CORNER,
    HEIGHT,
    LEFT,
    WIDTH,
    check,
    colony,
    inside,
    opened,
    recount,
    save_areas,
)


@pytest.fixture
def truth(tmp_path):
    birds = colony(tmp_path / "in")
    recount(tmp_path, areas=save_areas(tmp_path / "areas.parquet"))
    return birds


def holds(total, true):
    """Whether an interval holds the truth, and is narrow enough for that to mean something."""
    return total["low"] <= true <= total["high"] and 0 < total["high"] - total["low"] < true / 3


def test_totals_reach_the_record_the_areas_the_report_and_the_summary(tmp_path, truth):
    survey = check(opened(tmp_path / "out"), truth, 70)
    total = json.loads((tmp_path / "out/survey.json").read_text())["groups"][0]["estimate"]
    assert holds(total, len(truth))
    assert survey.record.model_count == 2400 < survey.total <= total["high"]
    assert holds(survey.areas.iloc[0], len(inside(LEFT, truth)))
    assert adds_up(survey.path).totals["low"][0] == total["low"]
    for text in (summary(survey), (tmp_path / "out/report.html").read_text()):
        assert f"{total['low']:,.0f} to {total['high']:,.0f}" in text
        assert "sampling error" in text
        assert "hidden from the camera" in text


def test_the_table_of_plots_lets_anyone_redo_the_sum(tmp_path, truth):
    survey = check(opened(tmp_path / "out"), truth, 60)
    plots = survey.plots
    assert len(plots) == 60
    theirs, ours = ((plots[name] / plots["probability"]).sum() for name in ("count", "model_count"))
    assert survey.record.estimate["estimate"] == pytest.approx(theirs / ours * 2400, rel=0.005)
    assert list(plots["count"]) == [len(marks) for marks in plots["marks"]]
    assert set(plots["observer"]) == {"tester"}
    assert 0 < (~plots["dots_shown"]).sum() < 20
    assert plots.to_crs(32633).area.to_numpy() == pytest.approx(
        (plots["width"] * plots["height"]).to_numpy() * 0.02**2, rel=1e-3
    )


def test_there_is_no_estimate_from_a_few_plots(tmp_path, truth):
    assert check(opened(tmp_path / "out"), truth, 5).groups[0].estimate is None


def test_a_review_goes_on_where_it_stopped(tmp_path, truth):
    first = opened(tmp_path / "out", seed=None)
    check(first, truth, 35)
    again = opened(tmp_path / "out", seed=None)
    assert list(again.queue()) == list(first.queue())
    assert again.estimate(SURVEY) == first.estimate(SURVEY)


def test_checking_one_area_whole_gives_its_exact_total(tmp_path, truth):
    review, corner = opened(tmp_path / "out"), Name("colony.tif", 1)
    check(review, truth, focus=corner)
    assert review.estimate(SURVEY) is None
    areas = check(opened(tmp_path / "out"), truth, 40).areas
    assert set(areas.iloc[1][["estimate", "low", "high"]]) == {len(inside(CORNER, truth))}


def test_an_areas_part_of_a_plot_is_all_that_is_asked_and_serves_no_other_total(tmp_path, truth):
    review, corner = opened(tmp_path / "out"), Name("colony.tif", 1)
    survey = check(review, truth, focus=corner)
    asked = shapely.union_all(shapely.from_wkb(survey.plots["ground_wkb"]))
    assert (asked ^ CORNER).area < 0.01
    review = opened(tmp_path / "out")
    cut = [asked.plot for asked in review.answered if asked.part]
    assert cut and set(cut) <= set(review.queue())
    shown = np.concatenate([review.dots(Question(plot)) for plot in cut])
    assert (shown["row"] == PERSON).sum() == sum(review.checked(corner)[at].count for at in cut)

    survey = check(review, truth)
    assert (survey.total, survey.record.estimate["high"]) == (len(truth), len(truth))
    assert survey.areas["estimate"][1] == len(inside(CORNER, truth))


def test_drawing_more_in_one_area_does_not_bias_the_whole(tmp_path, truth, monkeypatch):
    monkeypatch.setattr(sampling, "write_answers", lambda *_: None)
    totals = []
    for seed in range(12):
        review = opened(tmp_path / "out", seed)
        for focus, plots in ((Name("colony.tif", 0), 35), (SURVEY, 20)):
            for plot in review.queue(focus, plots).tolist():
                ground = review.ground(review.question(plot, focus))
                # Here the model's error is all in the area that gets the extra plots.
                marks = [*inside(ground, truth), *inside(ground & LEFT, truth)]
                review.answer(plot, np.array(marks).tolist(), "tester", focus)
        totals.append(review.estimate(SURVEY)["estimate"])
    assert np.mean(totals) == pytest.approx(len(truth) + len(inside(LEFT, truth)), rel=0.04)


def test_each_visit_has_its_own_total(tmp_path):
    june = colony(tmp_path / "in", 300, "2024-06-01.tif")
    colony(tmp_path / "in", 200, "2024-07-01.tif", seed=1)
    survey = recount(tmp_path)
    assert survey.total_kind == "sightings"
    survey = check(opened(tmp_path / "out"), june, focus=Name(survey.groups[0].group))
    assert [group.estimate and group.estimate["estimate"] for group in survey.groups] == [
        len(june),
        None,
    ]


def test_plots_cannot_be_skipped_and_marks_must_be_inside(tmp_path, truth):
    review = opened(tmp_path / "out")
    first, second = review.queue(most=2).tolist()
    with pytest.raises(UsageError, match="not the next"):
        review.answer(second, [], "tester")
    with pytest.raises(UsageError, match="outside the plot"):
        review.answer(first, [(-50, -50)], "tester")
    assert not (tmp_path / "out/plots.parquet").exists()


def test_an_answer_that_could_not_be_stored_is_asked_again(tmp_path, truth, monkeypatch):
    def full(*_):
        raise StorageError("The disk is full.")

    review = opened(tmp_path / "out")
    (plot,) = review.queue(most=1).tolist()
    monkeypatch.setattr(sampling, "write_answers", full)
    with pytest.raises(StorageError):
        review.answer(plot, [], "tester")
    assert review.queue()[0] == plot


def test_a_recount_that_finds_the_same_birds_keeps_the_sample(tmp_path, truth):
    before = check(opened(tmp_path / "out"), truth, 70).groups[0].estimate
    right = shapely.box(700.25, 0, WIDTH, HEIGHT)
    survey = recount(tmp_path, areas=save_areas(tmp_path / "new.parquet", ["right"], [right]))
    assert survey.groups[0].estimate == before
    assert holds(survey.areas.iloc[0], len(inside(right, truth)))


def test_after_a_recount_with_another_model_old_plots_are_known_counts(tmp_path, truth):
    before = check(opened(tmp_path / "out"), truth, 40)
    survey = recount(tmp_path, "adapted", areas=tmp_path / "areas.parquet")
    assert survey.groups[0].estimate == before.groups[0].estimate
    assert survey.groups[0].estimate["model_sha256"] != survey.record.model.sha256
    assert "review of an earlier count" in (tmp_path / "out/report.html").read_text()

    survey = check(opened(tmp_path / "out", seed=1), truth, 30)
    total = survey.groups[0].estimate
    assert (total["plots"], total["known_plots"], total["model"]) == (30, 40, "adapted")
    assert holds(total, len(truth))
    assert survey.plots[:40].drop(columns="marks").equals(before.plots.drop(columns="marks")[:40])
    total = check(opened(tmp_path / "out"), truth).groups[0].estimate
    assert total["low"] == total["high"] == len(truth)
    total = recount(tmp_path, "third").groups[0].estimate
    assert (total["plots"], total["low"], total["high"]) == (0, len(truth), len(truth))


def test_a_review_says_nothing_of_other_imagery_and_is_still_kept(tmp_path, truth):
    check(opened(tmp_path / "out"), truth, 30)
    others = colony(tmp_path / "in", 100, seed=5)
    survey = recount(tmp_path)
    assert survey.groups[0].estimate is None
    assert len(survey.plots) == 30
    assert check(opened(tmp_path / "out"), others).groups[0].estimate["estimate"] == len(others)


def test_a_plot_that_was_checked_in_part_is_not_known_for_more_ground(tmp_path):
    truth = colony(tmp_path / "in", 200)
    recount(tmp_path, within=save_areas(tmp_path / "left.parquet", ["left"], [LEFT]))
    total = check(opened(tmp_path / "out"), truth).groups[0].estimate
    assert total["estimate"] == len(inside(shapely.box(0, 0, 700, HEIGHT), truth))
    assert recount(tmp_path).groups[0].estimate is None
    total = check(opened(tmp_path / "out"), truth).groups[0].estimate
    assert (total["estimate"], total["known_plots"] > 0) == (len(truth), True)


def test_no_plot_lies_wholly_on_masked_ground(tmp_path):
    mask = np.zeros((HEIGHT, WIDTH), bool)
    mask[:, :320] = True
    colony(tmp_path / "in", 9000, mask=mask)
    review = opened(recount(tmp_path).path)
    areas = [review.counted.ground_in(plot).area for plot in review.round.plots]
    assert min(areas) > 0
    assert sum(areas) == mask.sum()


def test_a_damaged_table_of_plots_stops_a_review_and_not_a_count(tmp_path, truth):
    (tmp_path / "out/plots.parquet").write_text("not Parquet")
    with pytest.raises(UsageError, match=r"plots\.parquet: .* Restore it"):
        opened(tmp_path / "out")
    assert "plots.parquet" in recount(tmp_path).record.notes[-1]
    assert (tmp_path / "out/plots.parquet").read_text() == "not Parquet"


def test_checked_plots_become_labels(folder):
    truth = colony(f"{folder}/in", 300)
    review = opened(recount(folder).path)
    with pytest.raises(UsageError, match="no plot has been checked"):
        checked_plots(review.result)
    check(review, truth, 4)
    review.answer(review.queue()[0], None, "tester")
    plots = checked_plots(review.result)
    assert len(plots) == 4
    for plot in plots:
        at = plot.window
        expected = inside(shapely.box(at.x, at.y, at.x + at.width, at.y + at.height), truth)
        assert plot.marks.tolist() == [[x, y, 8] for x, y in expected]
        assert Reader(plot.image).read(at)[0].shape == (at.height, at.width, 3)
    mark_used(review.result, plots[:1])
    assert list(open_survey(review.result).plots["used_for_training"]) == [True] + [False] * 4
    # While a review is open, training leaves its table alone, and the review takes the note in.
    with holding(review.result):
        table = storage.read(f"{review.result}/plots.parquet")
        mark_used(review.result, plots[1:3])
        assert storage.read(f"{review.result}/plots.parquet") == table
    assert list(check(review, truth, 1).plots["used_for_training"]) == [True] * 3 + [False] * 3


def test_images_that_have_moved_or_changed_are_named(tmp_path, truth):
    check(opened(tmp_path / "out"), truth, 1)
    shutil.move(tmp_path / "in", tmp_path / "moved")
    with pytest.raises(UsageError, match=r"colony\.tif: this image is gone.*--images"):
        checked_plots(tmp_path / "out")
    (plot,) = checked_plots(tmp_path / "out", str(tmp_path / "moved"))
    assert storage.parent(plot.image.source) == str(tmp_path / "moved")
    colony(tmp_path / "in", 10)
    with pytest.raises(UsageError, match="has changed since it was counted"):
        checked_plots(tmp_path / "out")
