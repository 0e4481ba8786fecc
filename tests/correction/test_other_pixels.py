"""Marks on files whose pixels are not the ones that are counted: copies, and long pixels."""

import json

import numpy as np
import pandas
import PIL.Image
import pytest
import rasterio

import birdsurvey
from birdsurvey import UsageError
from birdsurvey.evaluation.evaluate import tallies_of
from birdsurvey.labels import read_sets
from birdsurvey.labels.reviewed import reviewed
from birdsurvey.review.labels import checked_plots
from birdsurvey.settings import Settings
from tests.correction.editing import exported, save_points, spots
from tests.doubles import BIRD, Dots, count_dots, dotted
from tests.imagery.fixtures import ground, save_photo
from tests.review.reviewing import check, opened, recount

DEGREES = {"crs": "EPSG:4326", "transform": rasterio.Affine(4e-7, 0, 15, 0, -4e-7, 60)}


def save_copies(folder, *names):
    """The first has half the size of the others."""
    picture = ground(640, 480)
    small = np.array(PIL.Image.fromarray(picture).reduce(2))
    return [save_photo(folder / name, picture if at else small) for at, name in enumerate(names)]


def test_marks_pass_to_a_better_copy_of_their_photo(tmp_path):
    picture = ground(640, 480)
    save_photo(tmp_path / "in/small.png", np.array(PIL.Image.fromarray(picture).reduce(2)))
    out = recount(tmp_path).path
    birdsurvey.correct(out, save_points(tmp_path / "a.csv", [(100, 50)], "small.png"))
    save_photo(tmp_path / "in/original.png", picture)
    assert count_dots(tmp_path / "in", out).record.marked.left_out == 0
    assert spots(out) == spots(out, "original.png") == [(200, 100)]


def test_dotdotgoose_has_the_files_own_pixels_where_those_are_not_square(tmp_path):
    dotted(tmp_path / "in/a.tif", birds=0, **DEGREES)
    out = recount(tmp_path).path
    birdsurvey.correct(out, save_points(tmp_path / "a.csv", [(100, 300)], "a.tif"))
    (point,) = birdsurvey.open_survey(out).birds.geometry
    assert point.coords[0] == pytest.approx(DEGREES["transform"] @ (100, 300), abs=1e-8, rel=0)
    points = json.loads(exported(out, tmp_path / "a.pnt").read_text())["points"]
    assert (points["a.tif"]["birds"], spots(out)) == ([{"x": 100, "y": 300}], [(100, 300)])


@pytest.mark.parametrize("name", ["small/a.png", "D:/survey/small/a.png"])
def test_points_on_a_copy_go_to_the_picture_that_is_counted(tmp_path, name):
    save_copies(tmp_path / "in", "small/a.png", "card/a.png")
    out = recount(tmp_path).path
    birdsurvey.correct(out, save_points(tmp_path / "a.csv", [(100, 50)], name))
    assert spots(out) == spots(out, "card/a.png") == [(200, 100)]
    assert not birdsurvey.correct(
        out, save_points(tmp_path / "b.csv", [(200, 100)], "a.png")
    ).correction

    (tmp_path / "both.csv").write_text("image,x,y\nsmall/a.png,9,9\ncard/a.png,50,50\n")
    with pytest.raises(UsageError, match="copies of one picture"):
        birdsurvey.correct(out, tmp_path / "both.csv")


def test_an_export_can_be_given_back_after_a_better_copy_came(tmp_path):
    save_copies(tmp_path, "in/small.png", "original.png")
    out = recount(tmp_path).path
    birdsurvey.correct(out, save_points(tmp_path / "a.csv", [(100, 50), (120, 90)], "small.png"))
    rows = pandas.read_csv(exported(out, tmp_path / "birds.csv"))
    (tmp_path / "original.png").rename(tmp_path / "in/original.png")
    count_dots(tmp_path / "in", out)
    rows.replace({"x": {100: 110}}).to_csv(tmp_path / "birds.csv", index=False)
    birdsurvey.correct(out, tmp_path / "birds.csv")
    assert spots(out) == [(220, 100), (240, 180)]


def test_deleting_a_spare_copy_leaves_the_same_survey(tmp_path):
    save_copies(tmp_path / "in", "small.png", "original.png")
    out = recount(tmp_path).path
    (tmp_path / "in/small.png").unlink()
    assert count_dots(tmp_path / "in", out).record.work.reused_images == 1


def test_birds_on_long_pixels_have_the_files_own_x_and_y(tmp_path):
    dotted(tmp_path / "in/a.tif", birds=0, **DEGREES)
    truth = np.array([(50, 128), (300, 390)])
    out = recount(tmp_path).path
    check(opened(out), truth * (1, 2))
    survey = count_dots(tmp_path / "in", out, target="terns")
    assert spots(out) == [(50, 128), (300, 390)]
    assert survey.images[["width", "height"]].to_numpy().tolist() == [[600, 400]]
    places = np.column_stack(DEGREES["transform"] @ (survey.birds["x"], survey.birds["y"]))
    assert survey.birds.get_coordinates().to_numpy() == pytest.approx(places, abs=1e-8, rel=0)
    assert sum(len(plot.marks) for plot in checked_plots(out)) == 2

    survey.birds[["image", "x", "y"]].to_csv(tmp_path / "from_r.csv")
    for file in ("from_r.csv", *(exported(out, tmp_path / f"a.{to}") for to in ("csv", "gpkg"))):
        assert birdsurvey.correct(out, tmp_path / file).correction is None
    pandas.read_csv(tmp_path / "a.csv").replace({"y": {390: 380}}).to_csv(tmp_path / "a.csv")
    assert "1 moved" in birdsurvey.correct(out, tmp_path / "a.csv").correction.in_words()
    assert spots(out) == [(50, 128), (300, 380)]


def test_labels_and_reviews_of_long_pixels_are_scored_in_their_own(tmp_path, monkeypatch):
    path = tmp_path / "in/a.tif"
    dotted(path, birds=0, **DEGREES)
    with rasterio.open(path, "r+") as file:  # Tall enough to keep its colour when resampled.
        file.write(
            np.tile(np.uint8(BIRD)[:, None, None], (1, 5, 1)), window=((298, 303), (100, 101))
        )
    check(opened(out := recount(tmp_path).path), np.array([(100, 600)]))
    save_points(tmp_path / "in/labels.csv", [(100, 300)], "a.tif")
    monkeypatch.setattr("birdsurvey.survey.job.Network", Dots)
    (by_file,) = read_sets([str(tmp_path / "in")], ())
    for labels in (by_file, reviewed(out, checked_plots(out))):
        (tally,) = tallies_of(labels.images[:1], Settings.parse(), None)
        marked = np.vstack([each.birds for each in labels.images])
        assert tally.birds["y"].mean() == pytest.approx(marked[0, 1], abs=2)
