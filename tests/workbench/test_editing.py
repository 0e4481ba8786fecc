"""Edits on the map: what the page is shown is what the result's files come to hold."""

import json
import shutil
import signal
from urllib.error import HTTPError

import numpy as np
import pytest
import rasterio

from birdsurvey import open_survey, storage
from birdsurvey.results.folder import ResultFolder
from tests.doubles import UTM, count_dots, dotted, places
from tests.review.reviewing import call
from tests.workbench.using import Client, corners, workbench


def refusal(action, *arguments, **more):
    with pytest.raises(HTTPError, match="409") as refused:
        action(*arguments, **more)
    return refused.value.read().decode()


def test_random_edits_in_a_crowd_on_two_tiles_end_as_they_were_shown(folder):
    """The birds stand as near as 4 px, so that each edit has others within its reach."""
    for index in (0, 1):
        place = {"transform": UTM["transform"] @ rasterio.Affine.translation(100 * index, 0)}
        dotted(f"{folder}/in/{index}.tif", 100, 100, 250, seed=index, **UTM | place)
    result, rng = count_dots(f"{folder}/in", f"{folder}/out").path, np.random.default_rng(0)
    with workbench(result) as (process, address):
        page = Client(address)
        assert (page.view["images"], page.view["width"]) == (2, 200)
        for _ in range(10 if storage.is_s3(folder) else 40):
            dot, (x, y) = rng.choice(page.dots()).tolist(), rng.uniform(1, (199, 99)).round(2)
            before, ring = page.dots(), corners(x, y, x + 15, y + 15)
            outside = [at for at in before if not (x < at[0] < x + 15 and y < at[1] < y + 15)]
            rest = [at for at in before if at != tuple(dot)]
            edit, expected = [
                ({"kind": "add", "at": (x, y)}, [*before, (x, y)]),
                ({"kind": "remove", "at": dot}, rest),
                ({"kind": "move", "at": dot, "to": (x, y)}, [*rest, (x, y)]),
                ({"kind": "remove", "ring": ring}, outside),
                ({"kind": "complete", "ring": ring}, before),
            ][rng.integers(5)]
            done = page.send("mark", **edit)["done"]
            assert page.dots() == sorted(expected)
            assert page.totals["count"] == len(expected)
            if done and rng.random() < 0.3:
                page.send("undo")
                assert page.dots() == before
                if rng.random() < 0.5:
                    page.send("redo")
                    assert page.dots() == sorted(expected)
        shown = page.dots()
        process.send_signal(signal.SIGHUP)
        assert process.wait(60) == 0
    assert json.loads(storage.read(f"{result}/survey.json"))["total"] == len(shown)
    birds = open_survey(result).birds
    x = birds["x"] + 100 * (birds["image"] == "1.tif")
    assert sorted(zip(x.round(2), birds["y"].round(2), strict=True)) == shown


@pytest.fixture
def photo(tmp_path):
    birds = dotted(tmp_path / "in/photo.tif")
    return count_dots(str(tmp_path / "in"), str(tmp_path / "out")).path, birds


def test_outlines_on_a_photo_outlive_a_kill_even_in_mid_count(photo, tmp_path):
    result, birds = photo
    draw = {"kind": "draw", "polygons": "areas", "ring": corners(0, 0, 300, 400)}
    with workbench(result) as (process, address):
        page = Client(address)
        page.send("outline", **draw, name="W")
        assert "already" in refusal(page.send, "outline", **draw, name="w")
        page.send("outline", kind="rename", polygons="areas", index=0, was="W", name="West")
        process.kill()
    west = sum(x < 300 for x, _ in birds)
    assert [(at["name"], at["count"]) for at in page.totals["areas"]] == [("West", west)]
    ResultFolder(result).clear(["photo.tif"])  # as a count does before it writes
    with workbench(result) as (_, address):
        assert Client(address).totals["areas"] == page.totals["areas"]
    assert open_survey(result).areas[["area_name", "count"]].to_numpy().tolist() == [["West", west]]


def test_with_the_images_gone_dots_can_still_be_changed_and_the_images_found(photo, tmp_path):
    result, birds = photo
    shutil.move(tmp_path / "in", tmp_path / "moved")
    draw = {"kind": "draw", "polygons": "exclude", "ring": corners(0, 0, 300, 400), "name": "a"}
    with workbench(result) as (_, address):
        page = Client(address)
        assert page.send("mark", kind="remove", at=birds[-1])["count"] == len(birds) - 1
        assert "not part of the count" in refusal(page.send, "mark", kind="add", at=(-5, 5))
        assert "is gone" in refusal(page.send, "outline", **draw)
        assert "is gone" in refusal(call, address + "images", {"path": str(tmp_path)})
        call(address + "images", {"path": str(tmp_path / "moved")})
        page.send("outline", **draw)
        call(address + "settle", {})
    assert places(open_survey(result)) == [at for at in birds[:-1] if at[0] > 300]


def test_a_tab_of_one_result_cannot_write_to_the_next(photo, tmp_path):
    other = shutil.copytree(photo[0], tmp_path / "other")
    with workbench(photo[0]) as (_, address):
        page = Client(address)
        page.send("mark", kind="add", at=(2, 2))
        call(address + "open", {"path": str(other)})
        with pytest.raises(HTTPError, match="410"):
            page.send("mark", kind="add", at=(9, 9))
        assert (open_survey(photo[0]).total, open_survey(other).total) == (21, 20)
