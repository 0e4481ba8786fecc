import shutil

import pandas
import pytest

import birdsurvey
from birdsurvey import UsageError
from birdsurvey.results.geoparquet import read_table
from tests.review.reviewing import opened, save_areas
from tests.teaching.sites import count, examples, kinds_of, site

NAMES = ("adult", "chick", "decoy", "stump")
COUNTS = {"adult": 120, "chick": 40, "decoy": 20, "stump": 80}


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    truth = site(folder / "in")
    areas = save_areas(folder / "areas.parquet", count_adult=[7, 8])
    plain = count(folder / "in", folder / "plain", areas=areas)
    birdsurvey.answer(shutil.copytree(plain.path, folder / "out"), examples(truth, *NAMES))
    return folder, truth


@pytest.fixture
def truth(named):
    return named[1]


@pytest.fixture
def survey(named, tmp_path):
    return birdsurvey.open_survey(shutil.copytree(named[0] / "out", tmp_path / "out"))


@pytest.fixture
def plain(named, tmp_path):
    return birdsurvey.open_survey(shutil.copytree(named[0] / "plain", tmp_path / "plain"))


def counts(survey):
    return {each.name: each.count for each in survey.classes}


def test_the_rest_are_named_from_a_few_and_each_class_gets_its_totals(survey, truth):
    birds, totals = survey.birds, survey.totals
    assert birds["label"].tolist() == kinds_of(birds, truth).tolist()
    assert counts(survey) == COUNTS
    assert {each.examples for each in survey.classes} == {5}
    scope = ["scope", "group", "area_index"]
    every, own = totals[totals["label"].isna()], totals.dropna(subset="label")
    sums = [each.groupby(scope, dropna=False)["count"].sum() for each in (every, own)]
    assert sums[0].equals(sums[1])
    left = survey.areas.iloc[0]
    inside = birds[birds.within(left.geometry)]["label"].value_counts()
    assert own.query("area == 'left'").set_index("label")["count"].to_dict() == inside.to_dict()
    # The user's own column keeps its name and its value.
    assert left[["count_adult", "count_adult_class", "count_chick"]].tolist() == [
        7,
        inside["adult"],
        inside["chick"],
    ]
    assert own.query("area == 'corner'")["count"].isna().all()


def test_taking_the_names_back_leaves_a_survey_with_no_classes(survey, plain):
    bare = survey.take_back()
    assert not bare.classes
    assert bare.totals.equals(plain.totals)
    assert bare.areas.equals(plain.areas)
    assert bare.birds.equals(plain.birds)


def test_names_in_a_correction_name_the_rest_and_its_added_birds(plain, truth, tmp_path):
    rows = plain.birds.query("image == 'a.tif'")[["image", "x", "y"]]
    rows = rows.merge(examples(truth, *NAMES)[["image", "x", "y", "answer"]], how="left")
    rows.loc[rows["answer"].eq("adult").idxmax(), "answer"] = "adult "
    rows.loc[rows["answer"].eq("chick")[::-1].idxmax(), "answer"] = "CHICK"
    missed = truth.query("kind == 'speck' and image == 'a.tif'")[:1].drop(columns="kind")
    pandas.concat([rows, missed]).rename(columns={"answer": "label"}).to_csv(tmp_path / "n.csv")
    survey = birdsurvey.correct(plain.path, tmp_path / "n.csv").survey
    assert survey.total == plain.total + 1
    assert survey.birds["label"].notna().all()
    assert all(0 <= counts(survey)[name] - COUNTS[name] <= 1 for name in NAMES)
    assert birdsurvey.correct(plain.path, tmp_path / "n.csv").correction is None


def test_one_class_names_no_others_and_they_count_as_unsure(plain, truth):
    survey = plain.answer(examples(truth, "chick"))
    assert survey.birds["label"].count() == 5
    assert counts(survey) == {"chick": 5, "unsure": survey.total - 5}


def test_a_class_that_is_left_out_is_in_no_count_and_can_come_back(survey, truth):
    without = survey.set_class("Decoy", left_out=True)
    assert without.total == without.record.model_count == survey.total - 20
    assert "decoy" not in {*kinds_of(without.birds, truth), *without.totals["label"]}
    assert "count_decoy" not in without.areas
    assert set(read_table(f"{survey.path}/left_out.parquet")["label"].to_pylist()) == {"decoy"}
    assert counts(without) == COUNTS
    assert sum(map(len, opened(survey.path).marks.said.values())) == 15
    # What a person calls a bird counts, whatever it looks like.
    vouched = without.answer(truth[truth["kind"] == "decoy"][-1:].assign(answer="bird"))
    assert (vouched.total, counts(vouched)["unsure"]) == (without.total + 1, 1)
    assert counts(vouched.set_class("decoy", left_out=False)) == COUNTS


def test_decoys_alone_are_told_from_plain_birds(plain, truth):
    birds = examples(truth, "adult", "chick", "stump").assign(answer="bird")
    survey = plain.set_class("decoy", left_out=True)
    survey = survey.answer(pandas.concat([birds, examples(truth, "decoy")]))
    assert counts(survey) == {"decoy": 20}
    assert survey.total == plain.total - 20
    assert survey.totals["label"].isna().all()


def test_the_model_file_carries_the_classes_to_another_survey(survey, tmp_path):
    survey = survey.set_class("decoy", left_out=True).set_class("adult", None, " Larus  canus")
    later = site(tmp_path / "later", ["cam_20250601_1200.tif"], seed=1, placed=False)
    counted = count(
        tmp_path / "later", tmp_path / "count", model=f"{survey.path}/model.safetensors"
    )
    assert counted.birds["label"].tolist() == kinds_of(counted.birds, later).tolist()
    assert counted.total == 120
    assert [(c.scientific_name, c.left_out) for c in counted.classes[:3]] == [
        ("Larus canus", False),
        (None, False),
        (None, True),
    ]


def test_a_series_has_each_class(tmp_path):
    names = [f"cam_2025060{day}_1{hour}0000.tif" for day in (1, 2) for hour in (0, 2)]
    truth = site(tmp_path / "in", names, placed=False)
    survey = count(tmp_path / "in", tmp_path / "out")
    assert "label" not in survey.series
    series = survey.answer(examples(truth, *NAMES)).series
    assert series[series["label"].isna()]["peak"].tolist() == [130, 130]
    assert series.query("label == 'chick'")["peak"].tolist() == [20, 20]


def test_names_are_kept_when_the_imagery_is_away(named, plain, survey, truth):
    images = named[0] / "in"
    images.rename(away := named[0] / "away")
    try:
        assert survey.set_class("decoy", left_out=True).total == survey.total - 20
        blind = plain.answer(examples(truth, *NAMES))
    finally:
        away.rename(images)
    assert "this image is gone" in blind.record.taught.unread
    assert counts(blind)["chick"] == 5
    assert counts(blind.settled()) == COUNTS


@pytest.mark.parametrize("name", ["no", "Bird", "unsure", " "])
def test_an_answer_is_no_class(plain, name):
    with pytest.raises(UsageError, match="cannot be a class"):
        plain.set_class(name)
