"""What the first release wrote, made here by its own code, opens whole and can be built on."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas
import pytest

import birdsurvey
from birdsurvey.results.summary import summary
from birdsurvey.review.labels import checked_plots
from birdsurvey.review.scopes import SURVEY
from tests.correction.editing import adds_up, exported, in_qgis, spots
from tests.doubles import UTM, Dots, count_dots, dotted
from tests.results.test_exports import archive
from tests.review.reviewing import call, check, opened
from tests.servers import program
from tests.service.conftest import Service
from tests.workbench.using import Client, workbench

RELEASE = "5d96845"
ROOT = Path(__file__).parents[1]
WRITE = """
import shutil, sys
import numpy as np, rasterio, shapely
from birdsurvey.results.exports.options import Options
from birdsurvey.results.exports.write import export
from birdsurvey.survey import job
from tests.doubles import Dots, dotted
from tests.review.reviewing import *
from tests.service.conftest import Service

to = sys.argv[1]
shutil.copy("birdsurvey/models/bundled.safetensors", model := f"{to}/old.safetensors")
for name, profile in (("packed", {}), ("plain", {"compress": None})):
    np.save(f"{to}/truth.npy", truth := colony(f"{to}/{name}/in", **profile))
    areas = save_areas(f"{to}/areas.parquet", model_count=[1, 2])
    within = save_areas(f"{to}/within.parquet", ["a"], [shapely.Point(750, 550).buffer(800)])
    survey = recount(f"{to}/{name}", areas=areas, within=within, model=model)
    export(survey, f"{to}/{name}/birds.gpkg", Options())
    survey = check(opened(survey.path), truth, 70)
    export(survey, f"{to}/{name}/gbif.zip", Options(species="Larus fuscus"))

degrees = {"crs": "EPSG:4326", "transform": rasterio.Affine(4e-7, 0, 15, 0, -4e-7, 60)}
dotted(f"{to}/long/in/a.tif", birds=0, **degrees)
recount(f"{to}/long")
shutil.copytree(f"{to}/long/out", f"{to}/long/unreviewed")
check(opened(f"{to}/long/out"), np.array([(100, 300)]))

job.Network = Dots
dotted(f"{to}/inbox/a.tif", birds=5)
service = Service(to, None)
service.start(options={"model": model})
service.settle()
"""


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    source, folder = tmp_path_factory.mktemp("release"), tmp_path_factory.mktemp("written")
    packed = subprocess.run([program("git"), "archive", RELEASE], cwd=ROOT, capture_output=True)
    if packed.returncode:
        pytest.skip(f"this copy of the project has no commit {RELEASE}")
    subprocess.run([program("tar"), "x"], cwd=source, input=packed.stdout, check=True)
    variables = os.environ | {"PYTHONPATH": str(source)}
    subprocess.run([sys.executable, "-c", WRITE, folder], cwd=source, env=variables, check=True)
    return folder


@pytest.fixture
def out(written, tmp_path):
    return shutil.copytree(written / "packed/out", tmp_path / "out")


def options(written):
    files = {"areas": "areas.parquet", "within": "within.parquet", "model": "old.safetensors"}
    return {name: written / file for name, file in files.items()}


def event_id(path):
    with zipfile.ZipFile(path) as files, files.open("event.txt") as events:
        return pandas.read_csv(events, sep="\t")["eventID"].item()


def test_reading_and_exporting_change_no_number(out, written, tmp_path):
    before = json.loads((out / "survey.json").read_text())
    survey = birdsurvey.open_survey(out)
    assert survey.total == survey.record.model_count == len(survey.birds) == before["total"]
    assert (survey.record.estimate, len(survey.plots)) == (before["estimate"], 70)
    assert f"{before['estimate']['low']:,.0f} to " in summary(survey)
    for suffix in ("gpkg", "csv", "pnt"):
        exported(out, tmp_path / f"a.{suffix}")
    (event,), _ = archive(survey, tmp_path / "a.zip")
    assert event["eventID"] == event_id(written / "packed/gbif.zip")
    assert len(checked_plots(out)) == 70
    assert json.loads((out / "survey.json").read_text()) == before


def test_the_workbench_shows_it_and_takes_an_edit(out):
    before = json.loads((out / "survey.json").read_text())
    with workbench(out) as (_, address):
        page, total = Client(address), before["total"]
        assert len(page.dots()) == page.totals["count"] > page.totals["modelCount"] == total
        assert page.totals["checked"]["estimate"] == before["estimate"]["estimate"]
        page.send("mark", kind="add", at=(702, 502))
        call(address + "settle", {})
    survey = birdsurvey.open_survey(out)
    assert (survey.record.model_count, len(survey.plots)) == (total, 70)
    assert ((survey.birds["x"] == 702) & (survey.birds["y"] == 502)).sum() == 1


def test_a_trend_reads_it_and_changes_nothing(out, written, tmp_path):
    before, plain = (out / "survey.json").read_text(), written / "long/unreviewed"
    visits = birdsurvey.trend([out, plain], tmp_path / "t", dates={out: 2023, plain: 2024}).visits
    areas, by_name = birdsurvey.open_survey(out).areas.set_index("name"), visits.set_index("area")
    assert by_name["estimate"]["left"] == areas["estimate"]["left"] > by_name["count"]["left"]
    assert by_name["count"]["whole survey"] == 0
    assert (out / "survey.json").read_text() == before


def test_its_review_goes_on_in_the_same_round(out, written):
    before = birdsurvey.open_survey(out).record
    review = opened(out, seed=None)
    assert review.estimate(SURVEY) == before.estimate
    survey = check(review, np.load(written / "truth.npy"), 5)
    assert (survey.record.estimate["plots"], set(survey.plots["round"])) == (75, {1})
    assert adds_up(out).record.model_count == before.total != survey.total
    assert list(survey.areas["model_count_input"]) == [1, 2]


@pytest.mark.parametrize("kind", ["packed", "plain"])
def test_its_marks_and_totals_outlive_a_copy_of_the_imagery(written, tmp_path, kind):
    out = shutil.copytree(written / kind / "out", tmp_path / "out")
    file = in_qgis(shutil.copy(written / kind / "birds.gpkg", tmp_path), add=[(750.25, 550.25)])
    assert birdsurvey.correct(out, file).correction.in_words().startswith("1 added, 0 removed")
    before, marked = adds_up(out), spots(out)
    estimates = list(before.areas["estimate"].fillna(-1))
    plot = before.plots.iloc[0]
    assert {(round(at["x"], 2), round(at["y"], 2)) for at in plot["marks"]} <= set(marked)

    shutil.copyfile(written / kind / "in/colony.tif", tmp_path / "renamed.tif")
    survey = count_dots(tmp_path / "renamed.tif", out, **options(written))

    # That release traced the edge of --within in whole pixels.
    assert len(set(spots(out)) ^ set(marked)) <= 2
    assert (survey.record.estimate, survey.record.marked.left_out) == (before.record.estimate, 0)
    assert list(adds_up(out).areas["estimate"].fillna(-1)) == estimates
    (event,), _ = archive(survey, tmp_path / "a.zip")
    assert event["eventID"] == event_id(written / kind / "gbif.zip")
    assert len(opened(out).round.known) == 70


def test_its_marks_do_not_pass_to_another_picture_of_the_same_size(written, tmp_path):
    out = shutil.copytree(written / "plain/out", tmp_path / "out")
    dotted(tmp_path / "colony.tif", 1500, 1100, 2400, seed=9, compress=None, **UTM)
    survey = count_dots(tmp_path / "colony.tif", out, overwrite=True, **options(written))
    assert (survey.record.estimate, survey.record.marked.left_out) == (None, 70)


def test_its_marks_on_long_pixels_stay_in_place_even_through_a_killed_count(written, tmp_path):
    out = shutil.copytree(written / "long/out", tmp_path / "out")
    assert spots(count_dots(written / "long/in", out, overwrite=True).path) == [(100, 300)]
    for name in ("survey.json", "images.parquet"):
        (out / name).unlink()
    assert spots(count_dots(written / "long/in", out, overwrite=True).path) == [(100, 300)]


def test_an_export_of_its_long_pixels_is_read_after_they_were_made_square(written, tmp_path):
    out = shutil.copytree(written / "long/unreviewed", tmp_path / "out")
    rows = pandas.read_csv(exported(out, tmp_path / "a.csv"))
    edition = min((out / "editions").iterdir()).stem
    count_dots(written / "long/in", out, overwrite=True)
    new = {"image": "a.tif", "longitude": 15.00004, "latitude": 59.99988, "edition": edition}
    pandas.DataFrame([new], columns=rows.columns).to_csv(tmp_path / "a.csv")
    birdsurvey.correct(out, tmp_path / "a.csv")
    assert spots(out) == [(100, 300)]


def test_its_watcher_is_taken_over_with_nothing_counted_again(written, monkeypatch):
    monkeypatch.setattr("birdsurvey.survey.job.Network", Dots)
    service, model = Service(str(written), None), str(written / "old.safetensors")
    before = service.survey("a.tif")
    dotted(written / "inbox/b.tif", birds=3)
    service.start(options={"model": model})
    service.settle()
    assert (len(service.jobs.tickets), service.survey("b.tif")["total"]) == (1, 3)
    assert service.survey("a.tif") == before
