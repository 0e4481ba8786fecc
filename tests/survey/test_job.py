"""A count from end to end, in the calling process."""

import errno
import os
import re
from pathlib import Path

import geopandas
import numpy as np
import pytest
import shapely
from PIL import Image as Picture

import birdsurvey
from birdsurvey import storage
from birdsurvey.imagery import Reader
from birdsurvey.models.file import ModelFile
from tests.doubles import UTM, count_dots, dotted, places, signatures


class Stop(Exception):
    pass


def stop_after_a_block(done, total):
    if done:
        raise Stop


def names(folder):
    return sorted(e.path.removeprefix(f"{folder}/") for e in storage.list_files(str(folder)))


def test_every_bird_is_found_once_and_only_the_result_is_left(folder):
    truth = dotted(f"{folder}/in/a b+%é.tif", 4100, 2100, birds=500, **UTM)

    survey = count_dots(f"{folder}/in", f"{folder}/out")

    assert places(survey) == places(birdsurvey.open_survey(f"{folder}/out")) == truth
    assert (survey.total, survey.status, survey.total_kind) == (500, "complete", "birds")
    assert (survey.record.work.blocks, survey.record.work.pixels) == (6, 4100 * 2100)
    assert survey.record.work.stage_seconds.keys() == {"read", "dots", "write_parts"}
    assert [re.sub(r"/.*bin", "/", name) for name in names(f"{folder}/out")] == [
        "birds.parquet",
        "candidates/",
        "cells.parquet",
        "density/a b+%é.tif.tif",
        "figures.json",
        "ground.parquet",
        "images.parquet",
        "report.html",
        "survey.json",
        "totals.parquet",
    ]


@pytest.mark.parametrize("storing", [{"tiled": False}, {"tiled": False, "blockysize": 2600}])
def test_strips_give_the_birds_of_the_tiled_file(tmp_path, storing):
    truth = dotted(tmp_path / "strips.tif", 2200, 2600, birds=300, **storing)

    assert places(count_dots(tmp_path / "strips.tif", tmp_path / "out")) == truth


def test_masked_ground_has_no_cells_and_no_area(tmp_path):
    mask = np.zeros((512, 1024), bool)
    mask[:, :256] = True
    truth = dotted(tmp_path / "a.tif", 1024, 512, birds=100, mask=mask, **UTM)

    survey = count_dots(tmp_path / "a.tif", tmp_path / "out")

    assert places(survey) == [(x, y) for x, y in truth if x < 256]
    assert set(survey.cells["x"]) == {0}
    assert survey.images["area_m2"][0] == pytest.approx(256 * 512 * 0.02**2, rel=0.005)


def test_broken_files_fail_alone_wherever_they_lie_in_a_block(tmp_path):
    truth = {
        name: dotted(tmp_path / f"in/{name}", seed=n) for n, name in enumerate(["b.tif", "d.tif"])
    }
    dotted(tmp_path / "whole.tif", compress=None)
    (tmp_path / "in/a.tif").write_bytes((tmp_path / "whole.tif").read_bytes()[:500_000])
    (tmp_path / "in/c.jpg").write_bytes(b"")
    (tmp_path / "in/e.NEF").write_bytes(b"raw")

    survey = count_dots(tmp_path / "in", tmp_path / "out")

    assert list(survey.images["status"]) == ["failed", "counted", "failed", "counted"]
    assert list(survey.images["count"].isna()) == [True, False, True, False]
    assert {name: places(survey, name) for name in truth} == truth
    assert (survey.status, survey.total) == ("partial", 40)
    assert [failure.error[:6] for failure in survey.record.failures] == ["a.tif:", "c.jpg:"]
    assert "e.NEF" in survey.record.notes[-1]


def test_a_count_with_no_readable_image_fails_and_writes_nothing(tmp_path):
    (tmp_path / "a.jpg").write_bytes(b"not a picture")

    with pytest.raises(birdsurvey.BirdsurveyError, match=r"a\.jpg"):
        count_dots(tmp_path / "a.jpg", tmp_path / "out")
    assert names(tmp_path / "out") == []


def test_a_bird_size_in_centimetres_needs_a_place(tmp_path):
    dotted(tmp_path / "placed.tif", **UTM)
    dotted(tmp_path / "plain.tif")

    survey = count_dots(tmp_path / "placed.tif", tmp_path / "out", bird_size="40 cm")

    assert survey.birds["size_px"].to_numpy() == pytest.approx(20, rel=0.005)
    with pytest.raises(birdsurvey.UsageError, match=r"plain\.tif.*such as 20px"):
        count_dots(tmp_path / "plain.tif", tmp_path / "other", bird_size="40cm")


def test_a_stopped_count_goes_on_from_its_finished_blocks(folder, tmp_path):
    truth = dotted(f"{folder}/a.tif", 8000, 600, birds=200)
    with pytest.raises(Stop):
        count_dots(f"{folder}/a.tif", f"{folder}/out", progress=stop_after_a_block)
    with pytest.raises(birdsurvey.UsageError, match="not a whole result"):
        birdsurvey.open_survey(f"{folder}/out")

    survey = count_dots(f"{folder}/a.tif", f"{folder}/out", journal=tmp_path / "journal")

    assert places(survey) == truth
    assert len(signatures(tmp_path / "journal")) == 4 - survey.record.work.resumed_blocks < 4


@pytest.mark.parametrize("change", ["image", "model", "method", "bird_size", "view", "tile_size"])
def test_no_block_is_reused_after_a_change(tmp_path, change):
    truth = dotted(tmp_path / "a.tif", 8000, 600, birds=200)
    with pytest.raises(Stop):
        count_dots(tmp_path / "a.tif", tmp_path / "out", progress=stop_after_a_block)
    (tmp_path / "model").write_bytes(ModelFile.load().changed(name="another").data)
    options = {
        "model": tmp_path / "model",
        "method": "dam",
        "bird_size": "9px",
        "view": "oblique",
        "tile_size": 512,
    }
    if change == "image":
        truth = dotted(tmp_path / "a.tif", 8000, 600, birds=200, seed=1)

    changed = {change: options[change]} if change in options else {}
    survey = count_dots(tmp_path / "a.tif", tmp_path / "out", **changed)

    assert (survey.record.work.resumed_blocks, places(survey)) == (0, truth)


def test_an_image_that_changes_during_the_count_is_not_half_counted(tmp_path):
    dotted(tmp_path / "a.tif", 8000, 600)

    def replace(done, total):
        if done == total:
            dotted(tmp_path / "a.tif", 8000, 600, seed=1)

    with pytest.raises(birdsurvey.BirdsurveyError, match="changed while"):
        count_dots(tmp_path / "a.tif", tmp_path / "out", progress=replace)
    assert names(tmp_path / "out") == []


def test_an_error_that_nobody_foresaw_in_one_file_fails_only_that_image(tmp_path, monkeypatch):
    dotted(tmp_path / "in/a.tif")
    truth = dotted(tmp_path / "in/b.tif", seed=1)
    scene = Reader.scene

    def too_large(reader, *arguments):
        if reader.image.name == "a.tif":
            raise MemoryError("no room")
        return scene(reader, *arguments)

    monkeypatch.setattr(Reader, "scene", too_large)
    survey = count_dots(tmp_path / "in", tmp_path / "out")

    assert places(survey) == truth
    assert "a.tif: it cannot be read (MemoryError: no room)" in survey.record.failures[0].error


def test_a_name_that_is_not_text_is_refused_before_the_work(tmp_path):
    (tmp_path / os.fsdecode(b"m\xf6we.jpg")).touch()

    with pytest.raises(birdsurvey.UsageError, match=r"m\?we.jpg.*Rename"):
        count_dots(tmp_path, tmp_path / "out")


@pytest.mark.parametrize("kind", [".part", ".bin", ".tif", ".parquet", ".json"])
def test_a_full_disk_is_a_clear_error_and_the_count_then_finishes(tmp_path, monkeypatch, kind):
    truth = dotted(tmp_path / "a.tif", 4500, 1000)
    sync = os.fsync

    def full(descriptor):
        if Path(f"/dev/fd/{descriptor}").resolve().suffix == kind:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        sync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(birdsurvey.StorageError, match="No space left on device"):
            count_dots(tmp_path / "a.tif", tmp_path / "out")
    assert not [name for name in names(tmp_path / "out") if "draft" in name or "survey.j" in name]

    survey = count_dots(tmp_path / "a.tif", tmp_path / "out")
    assert places(survey) == truth
    work = survey.record.work
    assert (work.resumed_blocks, work.pixels > 0) == (3 * (kind == ".bin"), kind == ".part")


def test_only_the_ground_within_and_not_excluded_is_read_and_counted(tmp_path):
    truth = dotted(tmp_path / "a.tif", 8000, 600, birds=400, **UTM)
    for name, right in (("within", 1500), ("exclude", 500)):
        shape = shapely.box(499_990, 5_999_900, 500_000 + right * 0.02, 6_000_010)
        geopandas.GeoSeries([shape], crs=UTM["crs"]).to_file(tmp_path / f"{name}.gpkg")

    survey = count_dots(
        tmp_path / "a.tif",
        tmp_path / "out",
        within=tmp_path / "within.gpkg",
        exclude=tmp_path / "exclude.gpkg",
    )

    assert places(survey) == [(x, y) for x, y in truth if 500 < x < 1500]
    assert survey.record.work.blocks == 1


def test_the_same_file_twice_counts_once_and_a_night_photo_is_not_zero(tmp_path):
    for name in ("a.tif", "copy of a.tif"):
        dotted(tmp_path / "in" / name, **UTM)
    Picture.new("RGB", (640, 480)).save(tmp_path / "in/night.jpg")

    survey = count_dots(tmp_path / "in", tmp_path / "out")

    assert (survey.total, survey.status) == (20, "complete")
    assert list(survey.images["status"]) == ["counted", "counted", "unusable"]
    assert list(survey.images["count"].fillna(-1)) == [20, 0, -1]


def test_trying_a_failed_image_again_counts_no_other_again(folder):
    truth = dotted(f"{folder}/in/a.tif", 2100, 2100)
    storage.write(f"{folder}/in/b.tif", b"")
    assert count_dots(f"{folder}/in", f"{folder}/out").status == "partial"
    more = dotted(f"{folder}/in/b.tif")

    survey = count_dots(f"{folder}/in", f"{folder}/out")

    assert (survey.record.work.reused_images, survey.record.work.pixels) == (1, 600 * 400)
    assert (survey.status, places(survey)) == ("complete", sorted(truth + more))
    assert list(storage.list_files(f"{folder}/out/.birdsurvey")) == []
