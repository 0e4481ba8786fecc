"""Classes in the review, the report, the pictures and the exports."""

import json
import shutil
from pathlib import Path

import geopandas
import numpy as np
import openpyxl
import pytest
import shapely
from dwca.read import DwCAReader

import birdsurvey
from birdsurvey.results.geoparquet import read_table, with_columns, write_table
from birdsurvey.review import sampling
from birdsurvey.review.answers import read_answers
from birdsurvey.review.draw import keep_seed
from birdsurvey.review.publish import publish
from birdsurvey.review.scopes import SURVEY
from tests.browsing import chromium, visiting
from tests.doubles import UTM, dotted
from tests.results.test_exports import exported
from tests.results.test_pictures import dots_in
from tests.review.reviewing import opened, recount, save_areas, serving
from tests.teaching.sites import count, examples, site
from tests.workbench.checking import Checker

ADULT = "adult <b>male</b>"
ORANGE, BLUE = (255, 140, 0), (61, 139, 255)


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    truth = site(folder / "in").replace("adult", ADULT)
    survey = count(folder / "in", folder / "out", areas=save_areas(folder / "areas.parquet"))
    survey = survey.answer(examples(truth, ADULT, "chick", "decoy", "stump"))
    for name in ("decoy", "stump"):
        survey = survey.set_class(name, left_out=True)
    return survey.set_class("chick", scientific_name="Larus fuscus"), truth


@pytest.fixture
def survey(named, tmp_path):
    return birdsurvey.open_survey(shutil.copytree(named[0].path, tmp_path / "out"))


def check_names(review, truth, plots=None):
    for plot in review.queue(most=plots).tolist():
        row = review.round.plots[plot]
        own = truth[truth["image"] == review.counted.grounds[row["image"]].name]
        own = own[shapely.intersects_xy(review.counted.ground_in(row), own["x"], own["y"])]
        review.answer(plot, own[["x", "y", "kind"]].to_numpy().tolist(), "tester")
    return review


def published(review):
    publish(review, birdsurvey.open_survey(review.result).record, review.estimates())
    return birdsurvey.open_survey(review.result)


def occurrences(survey, path, **options):
    with DwCAReader(exported(survey, path, **options)) as reader:
        rows = [row.data for event in reader for row in event.extensions]
    return [{term.rpartition("/")[2]: value for term, value in row.items()} for row in rows]


def test_a_review_corrects_names_and_each_class_gets_its_own_total(survey, named, tmp_path):
    truth = named[1][named[1]["kind"].isin([ADULT, "chick", "decoy"])].copy()
    truth.loc[truth.index[truth["kind"] == ADULT][-7:], "kind"] = "chick"
    survey = published(check_names(opened(survey.path), truth))
    totals = survey.totals.query("scope == 'survey'").fillna({"label": "all"}).set_index("label")
    true = {"all": 160, ADULT: 113, "chick": 47}
    assert [totals[column].to_dict() for column in ("count", "low", "high")] == [true] * 3
    assert totals["model_count"].to_dict() == {"all": 160, ADULT: 120, "chick": 40}
    left = survey.totals.query("area == 'left' and label == 'chick'").iloc[0]
    assert left["estimate"] == left["count"] > 0
    rows = occurrences(survey, tmp_path / "a.zip", species="Larus fuscus")
    assert [(row["individualCount"], row["occurrenceRemarks"][:15]) for row in rows] == [
        ("113", "Counted in full"),
        ("47", "Counted in full"),
    ]
    assert "checked each" not in (page := Path(survey.path, "report.html").read_text())
    assert "chick, 47 (counted in full)" in page


def test_each_class_is_in_its_interval_in_replays_of_a_result(tmp_path, monkeypatch):
    rng, xy = (
        np.random.default_rng(0),
        np.array(dotted(tmp_path / "in/a.tif", 1600, 1600, 4000, **UTM)),
    )
    survey = recount(tmp_path)
    birds = survey.birds[["image", "x", "y"]]
    # Chicks keep to one side, and the model takes a third of them for adults.
    kinds = np.where(rng.random(len(xy)) < 0.4 * (birds["x"] < 500), "chick", "adult")
    guesses = np.where(rng.random(len(xy)) < 1 / 3, "adult", kinds)
    path = survey.table_path("birds")
    write_table(path, with_columns(read_table(path), label=guesses))
    monkeypatch.setattr(sampling, "write_answers", lambda *_: None)
    truth, held = birds.assign(kind=kinds), []
    for seed in range(20):
        totals = check_names(opened(survey.path, seed), truth, 50).estimate(SURVEY)["classes"]
        true = truth["kind"].value_counts()
        held += [at["low"] <= true[name] <= at["high"] for name, at in totals.items()]
        assert totals["chick"]["high"] - totals["chick"]["low"] < 1.5 * true["chick"]
    assert (len(held), sum(held) >= 37) == (40, True)


def test_new_names_for_the_models_birds_start_a_new_round(survey, named):
    check_names(opened(survey.path), named[1], 2)
    assert opened(survey.path).round.number == 1
    birds = read_table(path := survey.table_path("model_birds"))
    write_table(path, with_columns(birds, label=birds["label"].to_pylist()[::-1]))
    assert opened(survey.path).round.number == 2


def test_a_person_renames_birds_in_the_page_and_the_report_shows_the_classes(survey):
    review = next(
        at
        for at in (opened(survey.path, n) for n in range(9))
        if at.round.dots_shown[at.queue()[0]]
    )
    keep_seed(survey.path, review.round)
    with chromium() as browser:
        with serving(survey.path) as (server, address), visiting(browser, address) as page:
            person = Checker(page, address)
            marks = person.card["marks"]
            adults = [mark for mark in marks if mark[2] == ADULT]
            assert person.pixels_of(ORANGE) > 5 * len(adults) > 10
            person.sees("#classes", "decoy (not counted)")
            person.press("2")
            person.click(adults[0])
            page.click("#classes button:has-text('decoy')")
            person.click(adults[1])
            person.sees("#accept", f"Accept {len(marks) - 1} ")
            person.press("5")  # with the pointer on that dot
            person.turn()
            page.click("#finish")
            assert server.wait(60) == 0
        (answer,) = read_answers(survey.path)
        names = dict(zip(map(tuple, answer.xy.tolist()), answer.labels, strict=True))
        assert [names[tuple(mark[:2])] for mark in adults[:3]] == ["chick", "unsure", ADULT]

        with visiting(browser, Path(survey.path, "report.html").as_uri()) as page:
            assert f"By class: {ADULT}, 118; chick, 41; unsure, 1." in page.inner_text("#counted")
            assert "The classes decoy (20) and stump (80)." in page.inner_text("#left-out")
            assert page.locator("#classes td.total").all_inner_texts() == ["118", "41", "1"]
            assert "chick: " in page.inner_text("#areas")
            colours = page.locator("#close-ups .dots").evaluate_all(
                "all => all.map(at => at.style.stroke)"
            )
            assert {f"rgb{ORANGE}", f"rgb{BLUE}"} <= set(colours)
            methods = page.inner_text("#methods")
    for fact in (
        "by their appearance",
        "We left decoy (20) and stump (80) out",
    ):
        assert fact in methods
    assert "observer's verdicts" not in methods  # A name alone is no lesson.


def test_every_export_has_the_classes(survey, tmp_path):
    picture = survey.plot(longest_px=None)
    # The key has a dot of each colour too.
    assert [len(dots_in(picture, colour, 1)) for colour in (ORANGE, BLUE)] == [121, 41]
    counts = {ADULT: 120, "chick": 40}
    for suffix in ("gpkg", "csv", "geojson", "kml"):
        layer = "birds" if suffix in ("gpkg", "kml") else None
        birds = geopandas.read_file(exported(survey, tmp_path / f"a.{suffix}"), layer=layer)
        assert birds["label"].value_counts().to_dict() == counts
    heads, *rows = openpyxl.load_workbook(exported(survey, tmp_path / "a.xlsx"))["totals"].values
    assert [row[heads.index("count")] for row in rows[:3]] == [160, 120, 40]
    points = json.loads(exported(survey, tmp_path / "a.pnt").read_text())["points"]
    assert sum(len(own["chick"]) for own in points.values()) == 40


def test_darwin_core_has_an_occurrence_and_a_species_for_each_class(survey, tmp_path):
    with pytest.raises(birdsurvey.UsageError, match="needs the species of adult"):
        exported(survey, tmp_path / "a.zip")
    with pytest.raises(birdsurvey.UsageError, match="no class hen"):
        exported(survey, tmp_path / "a.zip", species="hen=Gallus gallus")
    rows = occurrences(survey, tmp_path / "a.zip", species=f" {ADULT.upper()} = Larus marinus;")
    terms = ("scientificName", "individualCount", "sex", "lifeStage")
    assert [[row[term] for term in terms] for row in rows] == [
        ["Larus marinus", "120", "male", "adult"],
        ["Larus fuscus", "40", "", "juvenile"],
    ]
    assert rows[0]["occurrenceID"] != rows[1]["occurrenceID"]
