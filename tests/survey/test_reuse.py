"""Counting again detects only what is new, and gives the birds of a new count."""

import os
import shutil

import numpy as np
import pytest
import rasterio
import shapely
from hypothesis import given
from hypothesis import strategies as st

import birdsurvey
from benchmarks.flight_simulation import Flight
from birdsurvey import storage
from birdsurvey.cluster import spread
from birdsurvey.decision.birds import tally
from birdsurvey.detection.scene import PEAK
from birdsurvey.imagery.io import identity
from birdsurvey.review.labels import checked_plots
from birdsurvey.survey.packing import packed, unpacked
from birdsurvey.synthetic import drawing
from tests.correction.editing import adds_up, exported, in_qgis, spots
from tests.doubles import UTM, Dots, count_dots, dotted, places
from tests.results.test_exports import archive
from tests.review.reviewing import check, colony, opened, save_areas

EAST = UTM | {"transform": UTM["transform"] @ rasterio.Affine.translation(9000, 0)}


def birds(survey):
    return survey.birds[["x", "y", "size_px", "score"]].sort_values(["x", "y"]).to_numpy().tolist()


def test_counting_many_photos_again_starts_no_ray(tmp_path, monkeypatch):
    for number in range(3):
        dotted(tmp_path / f"in/{number}.tif", 90, 70, 5, seed=number)
    count_dots(tmp_path / "in", tmp_path / "out")
    monkeypatch.setattr(spread, "MANY_IMAGES", 2)
    monkeypatch.setattr(spread.connection, "in_use", lambda: False)
    monkeypatch.setattr(spread.Spread, "connect", None)
    assert count_dots(tmp_path / "in", tmp_path / "out", target="terns").total == 15


def test_the_real_model_gives_the_same_birds_however_its_candidates_came_about(tmp_path):
    pixels, truth = drawing.colony(1536, 600, 400, seed=3)
    profile = {"dtype": "uint8", "tiled": True, **UTM}
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 1536, 600, 3, **profile) as new:
        new.write(pixels.transpose(2, 0, 1))
    west = save_areas(tmp_path / "w.parquet", ["a"], [shapely.box(100, 50, 510, 400)])
    middle = save_areas(tmp_path / "m.parquet", ["a"], [shapely.Point(700, 300).buffer(290)])

    def count(out, **options):
        return birdsurvey.count(tmp_path / "a.tif", tmp_path / out, device="cpu", **options)

    steps = [count("out", within=west)]
    first, steps = birds(steps[0]), [*steps, count("out", within=middle), count("out")]
    assert [step.record.work.pixels for step in steps[:1]] == [512 * 512]
    assert sum(step.record.work.pixels for step in steps) == 1536 * 600
    whole = birds(steps[-1])
    assert len(whole) == pytest.approx(len(truth), rel=0.15)
    assert whole == birds(count("new"))
    assert birds(count("out", within=west)) == first

    least = float(np.median([bird[-1] for bird in whole]))
    strict = count("out", threshold=least)
    assert (strict.record.work.pixels, strict.record.work.reused_images) == (0, 1)
    assert len(whole) * 0.3 < strict.total < len(whole) * 0.7
    assert strict.birds["score"].min() >= least - 1e-6


def test_a_survey_keeps_its_work_and_its_marks_when_moved_renamed_and_added_to(folder, tmp_path):
    truth = colony(tmp_path / "card")
    areas = save_areas(tmp_path / "areas.parquet")
    out = count_dots(tmp_path / "card", f"{folder}/out", areas=areas).path
    check(opened(out), truth, 32)
    birdsurvey.correct(out, in_qgis(exported(out, tmp_path / "a.gpkg"), add=[(10.25, 10.25)]))
    before, marked = birdsurvey.open_survey(out), spots(out)
    (event,), _ = archive(before, tmp_path / "before.zip")
    queue = list(opened(out).queue())

    storage.write(f"{folder}/disk/2024/renamed.tif", (tmp_path / "card/colony.tif").read_bytes())
    shutil.rmtree(tmp_path / "card")
    moved = count_dots(f"{folder}/disk", out, areas=areas, target="gulls", group_by="all")
    assert (moved.record.work.pixels, spots(out)) == (0, marked)
    assert moved.record.estimate == before.record.estimate is not None
    assert list(opened(out, seed=None).queue()) == queue

    more = dotted(f"{folder}/disk/colony.tif", **EAST)
    grown = count_dots(f"{folder}/disk", out, areas=areas)
    assert grown.record.work.pixels == 600 * 400
    assert (spots(out, "2024/renamed.tif"), spots(out, "colony.tif")) == (marked, more)
    assert [group.estimate for group in adds_up(out).groups] == [before.record.estimate, None]
    events, _ = archive(grown, tmp_path / "after.zip")
    assert events[0]["occurrenceID"] == event["occurrenceID"] != events[1]["occurrenceID"]
    assert len(checked_plots(out)) == 32
    # An export from before all that still means the image that then had its name.
    birdsurvey.correct(out, in_qgis(tmp_path / "a.gpkg", remove=[(10.25, 10.25)]))
    assert (len(spots(out, "2024/renamed.tif")), spots(out, "colony.tif")) == (
        len(marked) - 1,
        more,
    )


def test_a_flight_is_not_placed_again_for_a_polygon_and_regroups_as_a_new_count(
    tmp_path, monkeypatch
):
    pixels, _ = drawing.colony(448, 448, 80)
    Flight(corner=(15, 54.14810), size=(320, 240), overlap=0.6).fly(pixels, f"{tmp_path}/in")
    left = save_areas(tmp_path / "left.parquet", ["a"], [shapely.box(0, 0, 200, 448)])

    def count(out, **options):
        return birdsurvey.count(tmp_path / "in", tmp_path / out, device="cpu", **options)

    whole = count("in/out")
    assert [group.kind for group in whole.groups] == ["flight"]
    with monkeypatch.context() as patch:
        patch.setattr("birdsurvey.survey.arranging.place", pytest.fail)
        part = count("in/out", within=left)
    assert (part.record.work.pixels, part.record.set_aside) == (0, {})
    assert 0 < part.total < whole.total
    assert birds(part) == birds(count("new", within=left))
    assert birds(count("in/out", group_by="image")) == birds(count("apart", group_by="image"))


def test_a_touch_detects_nothing_and_overwrite_detects_the_same_count_again(tmp_path):
    dotted(tmp_path / "a.tif")
    count_dots(tmp_path / "a.tif", tmp_path / "out")
    os.utime(tmp_path / "a.tif", (1, 1))
    assert count_dots(tmp_path / "a.tif", tmp_path / "out").record.work.pixels == 0
    assert count_dots(tmp_path / "a.tif", tmp_path / "out", overwrite=True).record.work.pixels > 0


def test_a_huge_plain_file_that_was_painted_between_its_samples_is_detected_again(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(identity, "WHOLE_BYTES", 1000)
    monkeypatch.setattr(identity, "_SAMPLES", 2)
    dotted(tmp_path / "a.tif", compress=None)
    first = count_dots(tmp_path / "a.tif", tmp_path / "out").images["image_id"][0]
    with rasterio.open(tmp_path / "a.tif", "r+") as file:
        file.write(np.uint8([255, 0, 0])[:, None, None], window=((301, 302), (301, 302)))
    survey = count_dots(tmp_path / "a.tif", tmp_path / "out")
    assert (survey.images["image_id"][0], survey.total) == (first, 21)


def test_damaged_candidates_are_detected_again_and_stale_ones_go(tmp_path):
    truth = dotted(tmp_path / "a.tif")
    count_dots(tmp_path / "a.tif", tmp_path / "out")
    (file,) = (tmp_path / "out/candidates").iterdir()
    file.write_bytes(file.read_bytes()[:-5])
    assert places(count_dots(tmp_path / "a.tif", tmp_path / "out", target="gulls")) == truth
    count_dots(tmp_path / "a.tif", tmp_path / "out", method="dam", overwrite=True)
    assert [at == file for at in (tmp_path / "out/candidates").iterdir()] == [False]


def test_with_no_out_a_survey_finds_its_own_folder_and_takes_no_other(tmp_path, monkeypatch):
    monkeypatch.setattr("birdsurvey.survey.job.Network", Dots)
    monkeypatch.chdir(tmp_path)
    storage.write("DCIM-count/notes.txt", b"mine")
    dotted("DCIM/a.tif")
    assert birdsurvey.count("DCIM/").path == birdsurvey.count("DCIM").path
    dotted("DCIM/a.tif", birds=7)
    assert birdsurvey.count("DCIM").path == str(tmp_path / "DCIM-count-3")
    assert birdsurvey.open_survey("DCIM-count-2").total == 20
    assert birdsurvey.count("DCIM/a.tif").path == str(tmp_path / "a-count")


def test_with_no_out_a_count_that_leaves_marks_behind_says_so(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("birdsurvey.survey.job.Network", Dots)
    monkeypatch.chdir(tmp_path)
    dotted("DCIM/a.tif")
    storage.write("missed.csv", b"image,x,y\na.tif,10.2,10.2\n")
    birdsurvey.correct(birdsurvey.count("DCIM").path, "missed.csv", keep=True)
    assert birdsurvey.count("DCIM", bird_size="9px").total == 20
    assert "without its marks. To count with them, add --overwrite --out DCIM-count" in caplog.text


def test_the_users_bird_size_overrides_what_the_pixel_size_allows(tmp_path, monkeypatch):
    dotted(tmp_path / "a.tif", **UTM)
    given = []

    def noted(*arguments):
        given.append(arguments[3])
        return tally(*arguments)

    monkeypatch.setattr("birdsurvey.survey.joining.tally", noted)
    gsd_m = count_dots(tmp_path / "a.tif", tmp_path / "a").images["gsd_m"].item()
    count_dots(tmp_path / "a.tif", tmp_path / "b", bird_size="9px")
    assert given == [gsd_m, None]


def test_area_name_chooses_what_the_totals_call_a_polygon(tmp_path):
    dotted(tmp_path / "a.tif", 1500, 1100, **UTM)
    areas = save_areas(tmp_path / "areas.parquet", Code=[7, None])

    def names(**options):
        totals = count_dots(tmp_path / "a.tif", tmp_path / "out", areas=areas, **options).totals
        assert list(totals["scope"]) == ["survey", "group", "area", "area", "outside any area"]
        assert totals["seen_m2"][2:].sum() == pytest.approx(totals["seen_m2"][0], rel=1e-4)
        assert totals["birds_per_ha"][0] == pytest.approx(20 / 0.066, rel=0.005)
        return list(totals["area"].dropna())

    assert (names(), names(area_name="code")) == (["left", "corner"], ["7", "area 2"])
    with pytest.raises(birdsurvey.UsageError, match=r"no such column\. It has: name, Code"):
        names(area_name="site")


@given(st.integers(0, 2**32), st.integers(0, 40))
def test_packing_keeps_each_peak_in_its_pixel_and_its_values_to_about_a_hundredth(seed, count):
    rng, peaks = np.random.default_rng(seed), np.zeros(count, PEAK)
    for name in PEAK.names:
        whole = PEAK[name].base.kind != "f"
        values = rng.integers(-7, 8, peaks[name].shape) if whole else rng.lognormal(0, 2, count)
        peaks[name] = values
    for axis in "xy":
        peaks[f"cell_{axis}"] = rng.permutation(count) * 256 * 4000
        peaks[axis] = peaks[f"cell_{axis}"] + rng.uniform(-20, 276, count)
    peaks = peaks[np.argsort(peaks["cell_y"])]

    back = unpacked(packed(rng.permutation(peaks)), PEAK)

    for name in PEAK.names:
        in_pixels = name in ("x", "y", "spread_x", "spread_y")
        assert np.allclose(back[name], peaks[name], 0 if in_pixels else 0.016, 0.25 * in_pixels)
    assert (np.floor(back["x"]) == np.floor(peaks["x"])).all()


def test_the_reports_picture_does_not_outgrow_a_small_mosaic(tmp_path):
    rough = np.random.default_rng(0).integers(60, 160, (3, 600, 600), np.uint8)
    profile = {"dtype": "uint8", "tiled": True, "compress": "jpeg", "photometric": "ycbcr", **UTM}
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 2400, 2400, 3, **profile) as new:
        new.write(rough.repeat(4, 1).repeat(4, 2))
    count_dots(tmp_path / "a.tif", tmp_path / "out")
    (kept,) = (tmp_path / "out/candidates").iterdir()
    assert 0.01 < kept.stat().st_size / (tmp_path / "a.tif").stat().st_size < 0.1


def test_candidates_take_under_a_tenth_of_a_dense_colonys_photos(shared, tmp_path):
    photos = sorted((shared / "val/penguins").glob("*.jpg"))[::6]
    survey = birdsurvey.count(photos, tmp_path, group_by="image", device="cpu")
    kept = sum(file.stat().st_size for file in (tmp_path / "candidates").iterdir())
    assert survey.total > 100 * len(photos)
    assert kept < sum(photo.stat().st_size for photo in photos) / 10
