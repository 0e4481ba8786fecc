import shutil
from unittest import mock

import numpy as np
import pandas
import pytest

import birdsurvey
from birdsurvey import UsageError, storage
from birdsurvey.cli import main
from birdsurvey.models.file import ModelFile
from tests.correction.editing import adds_up, spots
from tests.review.reviewing import opened, save_areas
from tests.teaching.sites import NO_BIRDS, answered, count, kinds_of, site, tally

RIGHT = {"adult": 120, "chick": 40, "decoy": 20, "dark": 40}


@pytest.fixture(scope="module")
def counted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    truth = site(folder / "in")
    survey = count(folder / "in", folder / "out", areas=save_areas(folder / "areas.parquet"))
    assert tally(survey, truth) == {"adult": 120, "chick": 40, "decoy": 20, "stump": 80}
    return folder, truth


@pytest.fixture
def truth(counted):
    return counted[1]


@pytest.fixture
def survey(counted, tmp_path):
    return birdsurvey.open_survey(shutil.copytree(counted[0] / "out", tmp_path / "out"))


def test_a_few_answers_mend_false_and_missed_birds_in_every_table(survey, truth):
    taught = answered(survey, truth)
    assert tally(taught, truth) == RIGHT
    assert adds_up(taught.path).record.marked.answers == 20
    assert not taught.classes
    assert taught.birds["label"].isna().all()
    assert list(taught.areas) == list(survey.areas)


def test_asking_changes_nothing_and_nothing_is_asked_twice(survey):
    asked = survey.questions(12)
    assert asked.equals(survey.questions(12))
    assert set(asked["image"]) == {"a.tif", "b.tif"}
    skipped = survey.answer(asked.assign(answer=[None, "skip", "?"] * 4))
    assert spots(skipped.path) == sorted(map(tuple, survey.birds[["x", "y"]].to_numpy().tolist()))
    rest = skipped.questions(1000)
    assert not pandas.concat([asked, rest]).duplicated(["image", "x", "y"]).any()
    assert len(rest) == 420 - 12


def test_one_wrong_answer_changes_only_its_own_bird_and_can_be_taken_back(survey, truth):
    wrong = truth[truth["kind"] == "adult"][-1:].assign(answer="No")
    taught = answered(survey, truth).answer(wrong, observer="Ana")
    assert tally(taught, truth) == RIGHT | {"adult": 119}
    assert taught.answers.iloc[-1][["answer", "observer"]].tolist() == ["no", "Ana"]
    mended = taught.take_back(wrong)
    assert tally(adds_up(mended.path), truth) == RIGHT
    assert len(mended.answers) == 20


def test_taking_every_answer_back_gives_the_first_count(survey, truth):
    first = spots(survey.path)
    taught = answered(survey, truth).take_back()
    assert len(taught.answers) == 10
    taught = taught.take_back(taught.answers)
    assert spots(adds_up(taught.path).path) == first
    with pytest.raises(UsageError, match="no answer to take back"):
        taught.take_back()


def test_an_edit_changes_one_bird_until_the_model_is_taught(survey, truth, tmp_path, capsys):
    birds = survey.birds.query("image == 'a.tif'")
    stumps = birds.index[kinds_of(birds, truth) == "stump"]
    birds.drop(stumps[:5])[["image", "x", "y"]].to_csv(tmp_path / "edited.csv")
    assert birdsurvey.correct(survey.path, tmp_path / "edited.csv").survey.total == survey.total - 5
    with pytest.raises(SystemExit, match="0"):
        main(["learn", survey.path, "--quick"])
    assert "The taught model alone counts 180" in capsys.readouterr().out
    assert tally(adds_up(survey.path), truth) == {"adult": 120, "chick": 40, "decoy": 20}
    assert birdsurvey.undo(survey.path, 1).survey.total == survey.total


@pytest.mark.parametrize("complete", [False, True])
def test_a_bird_that_was_only_nudged_is_a_lesson_that_it_is_one(survey, truth, tmp_path, complete):
    birds = truth[~truth["kind"].isin(NO_BIRDS)].query("image == 'a.tif'")
    birds.assign(x=birds["x"] + 3).to_csv(tmp_path / "dots.csv")
    corrected = birdsurvey.correct(survey.path, tmp_path / "dots.csv", complete=complete).survey
    taught = corrected.answer().birds.query("image == 'b.tif'")
    assert kinds_of(taught, truth).value_counts().to_dict() == {k: n // 2 for k, n in RIGHT.items()}


def test_naming_birds_does_not_teach_that_faint_things_are_birds(survey, truth):
    named = survey.answer(truth[truth["kind"] == "adult"][:30].assign(answer="adult"))
    assert (named.total, named.record.taught.lessons) == (survey.total, 0)


def test_checked_plots_are_lessons_but_not_while_they_are_checked(survey, truth):
    review = opened(survey.path)
    birds = truth[~truth["kind"].isin(NO_BIRDS)]
    for plot in review.queue(most=8).tolist():
        row = review.round.plots[plot]
        own = birds[birds["image"] == review.counted.grounds[row["image"]].name]
        own = own[own["x"].between(row["x"], row["x"] + row["width"])]
        own = own[own["y"].between(row["y"], row["y"] + row["height"])]
        review.answer(plot, own[["x", "y"]].to_numpy().tolist(), "tester")
    checked = survey.settled()
    assert checked.record.model_count == survey.total
    assert tally(checked.answer(), truth) == RIGHT


def test_lessons_outlive_a_recount_and_another_model(counted, survey, truth, tmp_path):
    taught = spots(answered(survey, truth).path)
    assert spots(count(counted[0] / "in", survey.path, target="gulls").path) == taught
    other = tmp_path / "other.safetensors"
    other.write_bytes(ModelFile.load().changed(name="other").data)
    again = count(counted[0] / "in", survey.path, model=other, overwrite=True)
    assert spots(adds_up(again.path).path) == taught


def test_next_year_needs_no_teaching(survey, truth, tmp_path):
    model = answered(survey, truth).save_model(tmp_path / "site.safetensors")
    later = site(tmp_path / "later", seed=1)
    counted = count(tmp_path / "later", tmp_path / "later-count", model=model)
    assert tally(counted, later) == RIGHT
    with pytest.raises(UsageError, match="exists"):
        survey.save_model(model)
    # Teaching it further keeps last year's lessons.
    one = later[later["kind"] == "adult"][:1].assign(answer="bird")
    assert tally(counted.answer(one), later) == RIGHT


@pytest.mark.parametrize("exported", [False, True])
def test_answers_that_were_stored_before_a_kill_are_in_the_next_opening(survey, truth, exported):
    asked = truth.groupby("kind").head(4)
    asked = asked.assign(answer=~asked["kind"].isin(NO_BIRDS))
    killed = mock.patch("birdsurvey.results.model_tables._write_or_remove", side_effect=SystemExit)
    with killed, pytest.raises(SystemExit):
        survey.answer(asked)
    if exported:
        with pytest.raises(SystemExit):
            main(["export", survey.path, "--to", f"{survey.path}.csv"])
        assert len(pandas.read_csv(f"{survey.path}.csv")) == sum(RIGHT.values())
    assert tally(adds_up(survey.path), truth) == RIGHT


def test_teaching_on_s3(bucket, counted, truth):
    taught = answered(count(counted[0] / "in", f"{bucket}/out"), truth)
    assert tally(adds_up(taught.path), truth) == RIGHT
    assert ModelFile.load(f"{bucket}/out/model.safetensors").card.decisions.lessons


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: rows.drop(columns="answer"), "no column `answer`"),
        (lambda rows: rows.assign(image="c.tif"), "c.tif: no image of this name"),
        (lambda rows: rows.assign(x=[1, "left"]), "Row 1: x and y must be numbers"),
        (lambda rows: rows.assign(y=[np.nan, 1]), "Row 0: x and y must be numbers"),
        (lambda rows: rows.assign(x=[1, 5000]), "Row 1: that place is not on the counted ground"),
        (lambda rows: rows.assign(answer="gull" * 100), "may have 200 letters"),
    ],
)
def test_a_faulty_table_is_refused_whole(survey, change, cause):
    with pytest.raises(UsageError, match=cause):
        survey.answer(change(survey.questions(2).assign(answer="bird")))
    assert birdsurvey.answers(survey.path).empty


def test_a_result_with_no_candidates_says_how_to_get_them(survey):
    storage.delete_folder(f"{survey.path}/candidates")
    with pytest.raises(UsageError, match="Count it again with --overwrite"):
        survey.questions()
