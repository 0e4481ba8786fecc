"""Points that were edited elsewhere: what is made of them, and what they never do."""

import itertools
import json
import shutil

import geopandas
import numpy as np
import pandas
import pytest
import rasterio
import shapely

import birdsurvey
from birdsurvey import UsageError, storage
from birdsurvey.cli import main
from birdsurvey.decision.edits import xy_of
from birdsurvey.results.summary import summary
from birdsurvey.review.sampling import Question
from tests.correction.editing import adds_up, exported, in_qgis, on_map, save_points, spots
from tests.doubles import UTM, DotCounter, count_dots, dotted
from tests.imagery.fixtures import ground, save_photo, with_birds
from tests.review.reviewing import (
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

NEW = [(10.25, 10.25), (1450.25, 1050.25)]


@pytest.fixture
def model(tmp_path):
    """The model's birds on a mosaic, which is counted into `out`."""
    birds = dotted(tmp_path / "in/colony.tif", WIDTH, HEIGHT, 300, **UTM)
    recount(tmp_path, areas=save_areas(tmp_path / "areas.parquet"))
    return birds


@pytest.fixture
def out(tmp_path, model):
    return tmp_path / "out"


def said(done):
    return done.correction and done.correction.in_words()


def test_an_export_edited_in_qgis_reaches_every_number_once(out, model, tmp_path):
    gone, moved, named = model[:3], model[50], model[60]
    edits = {"remove": gone, "add": NEW, "move": {moved: (900.25, 5.25)}, "name": {named: "=chick"}}
    file = in_qgis(exported(out, tmp_path / "a.gpkg"), **edits)

    done = birdsurvey.correct(out, file, observer="Ada")

    assert said(done) == "2 added, 3 removed, 1 moved, 1 named"
    assert spots(out) == sorted({*model, *NEW, (900.25, 5.25)} - {*gone, moved})
    survey = adds_up(out)
    assert (survey.total, survey.record.model_count) == (299, 300)
    assert survey.birds["source"].value_counts().to_dict() == {"model": 295, "person": 4}
    assert survey.birds.dropna(subset="label")[["x", "y", "label"]].values.tolist() == [
        [*named, "=chick"]
    ]
    before = {at.path: at.version for at in storage.list_files(str(out))}
    assert said(birdsurvey.correct(out, file)) is None
    assert {at.path: at.version for at in storage.list_files(str(out))} == before
    for suffix in ("gpkg", "csv", "geojson", "pnt"):
        assert said(birdsurvey.correct(out, exported(out, tmp_path / f"b.{suffix}"))) is None


def test_corrections_are_listed_and_taken_back_in_any_order(out, model, tmp_path, capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main(["correct", str(out), *map(str, arguments)])
        assert ended.value.code == 0
        return capsys.readouterr().out

    first = in_qgis(exported(out, tmp_path / "a.gpkg"), remove=model[:1])
    assert "Correction 1: 0 added, 1 removed" in run(first, "--observer", "Ada")
    run(in_qgis(exported(out, tmp_path / "b.gpkg"), add=NEW))
    run("--undo", 1)
    assert spots(out) == sorted(model + NEW)
    assert "already taken back" in run("--undo", 1)
    lines = run("--list").splitlines()
    assert ["Ada" in lines[0], *("(taken back)" in line for line in lines)] == [1, 1, 0, 0]
    run("--undo", 2)
    assert (spots(out), set(adds_up(out).birds["source"])) == (model, {"model"})
    run("--undo", 3)
    assert spots(out) == model[1:]


def test_a_file_is_edited_further_and_two_people_each_edit_a_copy(out, model, tmp_path):
    mine = exported(out, tmp_path / "mine.gpkg")
    theirs = shutil.copy(mine, tmp_path / "theirs.gpkg")
    birdsurvey.correct(out, in_qgis(mine, add=NEW, remove=model[:2]))
    birdsurvey.correct(out, in_qgis(theirs, remove=model[-1:]))
    later = shutil.copy(mine, tmp_path / "mine, second try.gpkg")

    done = birdsurvey.correct(out, in_qgis(later, remove=NEW[:1]))

    assert said(done) == "0 added, 1 removed, 0 moved, 0 named"
    assert "1 bird that a person had marked" in done.notes[0]
    assert spots(out) == sorted(model[2:-1] + NEW[1:])


@pytest.mark.parametrize("has_edition", [True, False])
def test_an_older_export_does_not_undo_a_review(out, model, tmp_path, has_edition):
    file = exported(out, tmp_path / "a.gpkg")
    if not has_edition:
        shutil.rmtree(out / "editions")
    truth = np.array([*model[::2], *np.add(model[:100], (1.25, 2.25))])
    check(opened(out), truth, 5)
    reviewed = spots(out)

    done = birdsurvey.correct(out, in_qgis(file, add=NEW))

    assert said(done) == "2 added, 0 removed, 0 moved, 0 named"
    assert spots(out) == sorted(reviewed + NEW) != sorted(model + NEW)


@pytest.mark.parametrize("suffix", ["gpkg", "csv", "pnt", "labels.csv"])
def test_part_of_a_mosaic_needs_within_and_then_leaves_the_rest(out, model, tmp_path, suffix):
    kept = [xy for xy in model[1:] if xy[0] < 700]
    part = tmp_path / f"part.{suffix}"
    if suffix == "labels.csv":
        save_points(part, kept)
    elif suffix == "pnt":
        content = json.loads(exported(out, tmp_path / "all.pnt").read_text())
        content["points"]["colony.tif"]["birds"] = [{"x": x, "y": y} for x, y in kept]
        part.write_text(json.dumps(content))
    else:
        read = geopandas.read_file if suffix == "gpkg" else pandas.read_csv
        layer = {"layer": "birds"} if suffix == "gpkg" else {}
        birds = read(exported(out, tmp_path / f"all.{suffix}"), **layer)
        birds = birds[[xy in kept for xy in zip(birds["x"], birds["y"], strict=True)]]
        (birds.to_file if suffix == "gpkg" else birds.to_csv)(part)

    for options in ({}, {"complete": True}):
        with pytest.raises(UsageError, match=r"only part of the ground\. Give --within"):
            birdsurvey.correct(out, part, **options)
    assert said(birdsurvey.correct(out, part, keep=True)) is None
    birdsurvey.correct(out, part, within=save_areas(tmp_path / "left.parquet", ["a"], [LEFT]))
    assert spots(out) == model[1:]
    birdsurvey.correct(out, part, whole=True)
    assert spots(out) == kept


def test_a_file_of_missed_birds_alone_removes_none(out, model, tmp_path):
    geopandas.GeoSeries(on_map(NEW), crs=4326).to_crs(3857).to_file(tmp_path / "missed.shp")
    with pytest.raises(UsageError, match="--keep"):
        birdsurvey.correct(out, tmp_path / "missed.shp")
    birdsurvey.correct(out, tmp_path / "missed.shp", keep=True)
    assert spots(out) == sorted(model + NEW)


def test_ground_counted_whole_is_a_known_count_until_it_is_taken_back(out, model, tmp_path):
    truth = inside(LEFT, np.array(model[5:] + NEW))
    left = save_areas(tmp_path / "left.parquet", ["a"], [LEFT])
    file = save_points(tmp_path / "a.csv", truth)

    birdsurvey.correct(out, file, within=left, complete=True)

    assert said(birdsurvey.correct(out, file, within=left, complete=True)) is None
    survey = adds_up(out)
    row = survey.totals.set_index("area").loc["left"]
    assert {*row[["count", "estimate", "low", "high"]]} == {len(truth)}
    assert (row["counted_in_full"], survey.record.estimate) == (True, None)
    assert f"left: {len(truth)}, counted in full" in summary(survey)
    assert f"{len(truth)}<small> (counted in full)" in (out / "report.html").read_text()
    everywhere = np.array(model[5:] + NEW)
    assert check(opened(out), everywhere).record.estimate["low"] == len(everywhere)
    (out / "plots.parquet").unlink()
    assert birdsurvey.undo(out, 1).survey.totals["estimate"].isna().all()
    assert spots(out) == model


def test_an_edit_in_a_checked_plot_changes_the_checked_total(out, model, tmp_path):
    assert check(opened(out), np.array(model)).record.estimate["estimate"] == 300
    birdsurvey.correct(out, in_qgis(exported(out, tmp_path / "a.gpkg"), remove=model[:4], add=NEW))
    survey = adds_up(out)
    assert survey.total == survey.record.estimate["low"] == survey.record.estimate["high"] == 298
    assert "298 birds, counted in full" in summary(survey)


def test_a_checked_total_of_an_earlier_round_follows_corrections_in_its_plots(tmp_path):
    truth, out = colony(tmp_path / "in"), tmp_path / "out"
    recount(tmp_path)
    before = check(opened(out), truth, 35).record.estimate
    plot = recount(tmp_path, "other").plots.query("count > 3 and probability < 0.9").iloc[0]
    gone = [(mark["x"], mark["y"]) for mark in plot["marks"][:3]]
    done = birdsurvey.correct(out, in_qgis(exported(out, tmp_path / "a.gpkg"), remove=gone))
    after = done.survey.record.estimate
    assert after["round"] == before["round"]
    assert after["estimate"] == pytest.approx(before["estimate"] - 3 / plot["probability"], abs=0.2)
    assert (after["low"] < before["low"] - 3, after["high"]) == (True, before["high"] - 3)
    assert recount(tmp_path, "other").record.estimate == after
    assert birdsurvey.undo(out, 1).survey.record.estimate == before


def test_a_review_shows_the_corrected_birds_and_keeps_its_sample(out, model, tmp_path):
    before = opened(out)
    check(before, np.array(model), 3)
    birdsurvey.correct(out, in_qgis(exported(out, tmp_path / "a.gpkg"), remove=model[::9], add=NEW))
    review = opened(out, seed=None)
    assert list(review.queue()) == list(before.queue())
    review.round.dots_shown[:] = True
    shown = np.concatenate(
        [xy_of(review.dots(Question(at))) for at in range(len(review.round.plots))]
    )
    assert sorted(map(tuple, shown.round(2).tolist())) == spots(out)


def test_marks_hold_under_a_model_that_places_birds_otherwise(out, model, tmp_path, monkeypatch):
    false, neighbour = model[0], tuple(np.add(model[9], (3.75, 0)))
    file = in_qgis(exported(out, tmp_path / "a.gpkg"), remove=[false], add=[*NEW, neighbour])
    birdsurvey.correct(out, file)
    assert adds_up(out).total == 302

    def better(self, scene, one=DotCounter._one):
        found = one(self, scene)
        peaks = np.concatenate([found.peaks, found.peaks[:1]])
        peaks[["x", "y", "cell_x", "cell_y"]][-1] = (*NEW[0], 0, 0)
        peaks["y"] += 1
        return type(found)(found.cells, peaks)

    monkeypatch.setattr(DotCounter, "_one", better)
    survey = recount(tmp_path, "better", areas=tmp_path / "areas.parquet")
    assert (adds_up(out).total, survey.record.model_count) == (302, 301)
    assert {*NEW, neighbour} < set(spots(out))
    assert np.hypot(*np.subtract(spots(out), false).T).min() > 2
    assert said(birdsurvey.correct(out, file)) is None


def test_a_spreadsheet_may_change_either_pair_of_columns_and_round_degrees(out, model, tmp_path):
    rows = pandas.read_csv(exported(out, tmp_path / "a.csv")).sort_values(["x", "y"])
    rows.loc[rows.index[0], ["x", "y"]] = NEW[0]
    rows.loc[rows.index[1], ["longitude", "latitude"]] = on_map(NEW[1])[0].coords[0]
    rows.to_csv(tmp_path / "a.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig")
    assert (
        said(birdsurvey.correct(out, tmp_path / "a.csv")) == "0 added, 0 removed, 2 moved, 0 named"
    )
    assert spots(out) == sorted(model[2:] + NEW)

    pandas.read_csv(exported(out, tmp_path / "b.csv")).round(5).to_csv(tmp_path / "b.csv")
    assert said(birdsurvey.correct(out, tmp_path / "b.csv")) is None


def test_labels_of_some_frames_change_those_and_their_series(tmp_path):
    view, truth = ground(640, 480), {}
    for hour, birds in ((9, 5), (10, 9), (11, 4)):
        frame, truth[hour] = with_birds(view, birds, hour)
        save_photo(tmp_path / f"in/20240601_{hour:02}0000.png", frame)
    out = recount(tmp_path).path
    shutil.rmtree(tmp_path / "in")
    content = json.loads(exported(out, tmp_path / "a.pnt").read_text())
    content["points"] = {name: content["points"][name] for name in ["20240601_100000.png"]}
    (classes,) = content["points"].values()
    classes["birds"], classes["chick"] = classes["birds"][:6], classes["birds"][6:7]
    (tmp_path / "a.pnt").write_text(json.dumps(content))
    boxes = [(x, y) for x, y in spots(out, "20240601_110000.png")] + [(320, 240)]
    lines = [f"0 {x / 640} {y / 480} 0.01 0.01\n" for x, y in boxes]
    storage.write(f"{tmp_path}/yolo/20240601_110000.txt", "".join(lines).encode())

    assert (
        said(birdsurvey.correct(out, tmp_path / "a.pnt")) == "0 added, 2 removed, 0 moved, 1 named"
    )
    assert (
        said(birdsurvey.correct(out, tmp_path / "yolo")) == "1 added, 0 removed, 0 moved, 0 named"
    )

    survey = adds_up(out)
    assert list(survey.images["count"]) == [5, 7, 5]
    assert survey.series[["peak", "model_peak"]].values.tolist() == [[7, 9], [1, 0], [6, 9]]
    again = json.loads(exported(out, tmp_path / "b.pnt").read_text())
    assert again["points"]["20240601_100000.png"] == classes


def test_a_new_point_on_ground_of_two_visits_needs_its_visit(tmp_path):
    for seed, day in enumerate(["2024-06-01", "2024-07-01"]):
        dotted(tmp_path / f"in/{day}.tif", WIDTH, HEIGHT, seed=seed, **UTM)
    out = recount(tmp_path).path
    file = in_qgis(exported(out, tmp_path / "a.gpkg"), add=NEW)
    with pytest.raises(UsageError, match=r"row 41: .*2024-06-01\.tif or 2024-07-01\.tif.*--group"):
        birdsurvey.correct(out, file)
    birdsurvey.correct(out, file, group="2024-07-01.tif")
    assert list(adds_up(out).images["count"]) == [20, 22]


def test_marks_follow_their_ground_to_a_tile_that_takes_it_over(out, model, tmp_path):
    birdsurvey.correct(out, in_qgis(exported(out, tmp_path / "a.gpkg"), remove=model[-3:], add=NEW))
    with rasterio.open(tmp_path / "in/colony.tif") as whole:
        moved = whole.transform @ rasterio.Affine.translation(1000, 0)
        profile = whole.profile | {"width": 500, "transform": moved}
        with rasterio.open(tmp_path / "in/a tile.tif", "w", **profile) as tile:
            tile.write(whole.read()[..., 1000:])

    survey = count_dots(tmp_path / "in", out)

    assert (NEW[1][0] - 1000, NEW[1][1]) in spots(out, "a tile.tif")
    assert (adds_up(out).total, survey.record.marked.left_out) == (299, 0)


def test_marks_on_ground_that_is_left_out_are_kept_and_said_to_be(out, model, tmp_path):
    birdsurvey.correct(out, in_qgis(exported(out, tmp_path / "a.gpkg"), add=NEW[1:]))
    left = save_areas(tmp_path / "left.parquet", ["a"], [LEFT])
    survey = count_dots(tmp_path / "in", out, within=left)
    assert survey.total == survey.record.model_count
    assert "outside this count. They are kept" in summary(survey)
    assert count_dots(tmp_path / "in", out).total == 301


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,x,y\nother.tif,5,5", r"row 2: .*other\.tif"),
        ("image,x,y\ncolony.tif,5,5000", r"row 2: .*outside colony\.tif"),
        ("longitude,latitude\n54.1,15", "lie on no counted ground"),
        ("longitude,latitude\n", "holds no points"),
        ("longitude,latitude\n15,", "row 2: give both longitude and latitude"),
        ("when,where\n1,2", "no header row"),
        ("edition,x,y\n,5,", "row 2: give an image with both x and y"),
    ],
)
def test_a_wrong_file_is_named_and_changes_nothing(out, tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(UsageError, match=rf"a\.csv.*{message}"):
        birdsurvey.correct(out, tmp_path / "a.csv")
    assert not (out / "corrections").exists()


def test_degrees_under_the_names_of_pixels_are_refused(out, model, tmp_path):
    file = save_points(tmp_path / "a.csv", shapely.get_coordinates(on_map(model)))
    with pytest.raises(UsageError, match="longitude and latitude"):
        birdsurvey.correct(out, file, keep=True)


def test_a_tools_one_numbered_class_names_no_bird(out, model, tmp_path):
    file = save_points(tmp_path / "a.csv", model)
    pandas.read_csv(file).assign(label="1").to_csv(file, index=False)
    assert birdsurvey.correct(out, file).correction is None


def test_polygons_in_place_of_points_are_refused(out, tmp_path):
    geopandas.GeoSeries([shapely.box(0, 0, 1, 1)], crs=4326).to_file(tmp_path / "a.geojson")
    with pytest.raises(UsageError, match=r"not a point.*--within"):
        birdsurvey.correct(out, tmp_path / "a.geojson")


class Killed(BaseException):
    pass


def test_a_kill_at_any_write_loses_no_mark_and_leaves_no_half(folder, tmp_path, monkeypatch):
    model = dotted(f"{folder}/in/colony.tif", birds=30, **UTM)
    out, writing, write = recount(folder).path, storage.writing, storage.write

    def dies_at(step, action):
        steps = itertools.count()

        def fatal(real):
            def call(path, *data):
                if ".birdsurvey/" not in path and next(steps) >= step:
                    raise Killed
                return real(path, *data)

            return call

        with monkeypatch.context() as patch:
            patch.setattr(storage, "writing", fatal(writing))
            patch.setattr(storage, "write", fatal(write))
            try:
                action()
            except Killed:
                return True
        return False

    for step in itertools.count():
        file = save_points(tmp_path / f"{step}.csv", model[step:])
        died = dies_at(step, lambda file=file: birdsurvey.correct(out, file))
        assert spots(adds_up(out).path) == model[step:]
        if step and not died:
            break
    assert step > 7
    for late in range(1, 30, 3):
        dies_at(late, lambda late=late: count_dots(f"{folder}/in", out, target=f"birds {late}"))
    assert spots(adds_up(count_dots(f"{folder}/in", out).path).path) == model[step:]
