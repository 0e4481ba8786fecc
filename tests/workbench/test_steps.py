"""The workbench's six steps, in real Chromium."""

import io
import shutil

import numpy as np
import openpyxl
import PIL.Image
import pytest
import rasterio
from playwright.sync_api import expect

import birdsurvey
from birdsurvey import open_survey
from birdsurvey.synthetic.drawing import colony
from tests.browsing import chromium, visiting
from tests.doubles import UTM, count_dots, dotted, places
from tests.imagery.fixtures import save_raster, utm
from tests.review.reviewing import save_areas
from tests.workbench.using import (
    choose,
    click,
    corners,
    drag,
    drawn,
    go,
    on_screen,
    outline,
    shows,
    workbench,
)

SCRIPT = "<img src=x onerror=alert(1)>"
DOT = (255, 43, 214)
SPOTS = [(x + 0.5, y + 0.5) for x in range(50, 600, 100) for y in range(50, 400, 100)]


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def result(tmp_path):
    """24 birds, 100 px apart."""
    dotted(path := tmp_path / "in/colony.tif", birds=0, **UTM)
    with rasterio.open(path, "r+") as raster:
        pixels = raster.read()
        pixels[:, *np.transpose(SPOTS).astype(int)[::-1]] = [[255], [0], [0]]
        raster.write(pixels)
    return count_dots(str(path), str(tmp_path / "out")).path


@pytest.fixture(scope="module")
def drawn_colony(tmp_path_factory):
    """The folder of a picture that the bundled model can count, and of its result."""
    folder = tmp_path_factory.mktemp("drawn")
    save_raster(folder / "card/mosaic.tif", colony(448, 448, 80)[0], **utm())
    birdsurvey.count(folder / "card", folder / "result")
    return folder


def colours_at(page, points):
    rgb = np.array(PIL.Image.open(io.BytesIO(page.screenshot())).convert("RGB"))
    return [tuple(rgb[round(y), round(x)]) for x, y in (on_screen(page, at) for at in points)]


def saved(page):
    expect(page.locator("#saved")).to_have_text("Everything is saved")


def test_start_counts_a_folder_and_can_be_stopped(browser, drawn_colony, tmp_path):
    with workbench(cwd=tmp_path) as (process, address), visiting(browser, address) as page:
        expect(page.locator("#steps a[href='#look']")).to_be_disabled()
        page.click("#choose-images")
        choose(page, drawn_colony / "card")
        expect(page.locator("#groups")).to_contain_text("A mosaic")
        page.click("#options summary")
        page.fill("[name=target]", SCRIPT)
        page.fill("[name=sample_of]", "lots")
        page.fill("[name=bird_size]", "big")
        page.click("#count")
        expect(page.locator("#count-message")).to_contain_text("with its unit")
        page.fill("[name=bird_size]", "")
        page.fill("[name=sample_of]", "4ha")
        page.click("#count")
        page.click("#count-progress button")
        expect(page.locator("#count-message")).to_contain_text("Stopped")
        assert not (tmp_path / "card-count/survey.json").exists()
        page.click("#count")
        shows(page, open_survey(drawn_colony / "result").total)
        expect(page.locator("#headline")).to_contain_text(SCRIPT)
        assert open_survey(tmp_path / "card-count").record.expanded["whole_m2"] == 40_000
        go(page, "start")
        expect(page.locator("#recent")).to_contain_text("card-count")
        page.click("#quit")
        expect(page.locator("#ended")).to_contain_text("Everything is saved")
        assert process.wait(60) == 0


def test_start_offers_the_tutorials_colony(browser, tmp_path):
    with workbench(cwd=tmp_path) as (_, address), visiting(browser, address) as page:
        page.click("#demo")
        expect(page.locator("#groups")).to_contain_text("A mosaic")
        expect(page.locator("[name=date]")).to_be_visible()
        expect(page.locator("[name=date]")).to_have_value("2024-06-15")
        assert page.input_value("[name=areas]") == f"{tmp_path}/birdsurvey-demo/areas.geojson"
        page.goto(address + "#trend")
        page.reload()
        page.click("#add-counts")
        expect(page.locator("#picker-entries")).to_contain_text("past.csv")


def test_look_shows_dots_density_and_each_picture(browser, tmp_path):
    birds = dotted(tmp_path / "in/a.tif", 6000, 400, 300, seed=1)
    dotted(tmp_path / "in/b.tif", 6000, 400, 7, seed=2)
    result = count_dots(str(tmp_path / "in"), str(tmp_path / "out"), group_by="image").path
    with workbench(result) as (_, address), visiting(browser, address) as page:
        shows(page, 300)
        expect(page.locator("#headline")).to_contain_text("307 sightings")
        expect(page.locator("#map")).to_have_attribute("data-shows", "density")
        page.evaluate(
            "async ([x, y]) => void (await import('./map/map.js')).map.setView([y, x], 3)", birds[9]
        )
        expect(page.locator("#map")).to_have_attribute("data-shows", "dots")
        drawn(page)
        assert colours_at(page, birds[9:10]) == [DOT]
        page.keyboard.press("h")
        expect(page.locator("#hide")).to_contain_text("Show dots")
        ((red, _, blue),) = colours_at(page, birds[9:10])
        assert red > 180 and blue < 70, "the bird itself is under its dot"
        page.keyboard.press("PageDown")
        shows(page, 7)
        expect(page.locator("#map"), "a few are dots from afar").to_have_attribute(
            "data-shows", "dots"
        )
        page.reload()
        shows(page, 7)


def test_correct_changes_dots_and_takes_that_back(browser, result):
    with workbench(result) as (_, address), visiting(browser, address) as page:
        go(page, "correct")
        click(page, (100, 100))
        shows(page, 25)
        click(page, SPOTS[0], button="right")
        shows(page, 24)
        page.keyboard.press("m")
        drag(page, SPOTS[1], (70, 190))
        page.keyboard.press("n")
        page.fill("dialog input[name=name]", SCRIPT)
        page.keyboard.press("Enter")
        expect(page.locator("#label")).to_contain_text(SCRIPT)
        click(page, SPOTS[2])
        expect(page.locator("#classes")).to_contain_text(f"{SCRIPT}1")
        page.keyboard.press("l")
        drag(page, *corners(420, 20, 580, 180))
        shows(page, 20)
        page.keyboard.press("Control+z")
        shows(page, 24)
        page.click("#redo")
        shows(page, 20)
        saved(page)

        page.reload()
        shows(page, 20)
        page.click("#undo")
        shows(page, 24)
        saved(page)
    birds = open_survey(result).birds
    assert np.allclose(
        places(open_survey(result)), sorted([*SPOTS[2:], (100, 100), (70, 190)]), atol=1.5
    )
    assert birds[birds["label"] == SCRIPT][["x", "y"]].to_numpy().tolist() == [list(SPOTS[2])]


def test_a_class_keeps_its_colour_and_its_key_in_every_step(browser, result):
    def swatch(within):
        return within.locator(".swatch").first.evaluate("(own) => own.style.background")

    with workbench(result) as (_, address), visiting(browser, address) as page:
        go(page, "correct")
        male, colours = page.locator("#classes > div:has(:text-is('male'))"), []
        for name, spot in (("male", SPOTS[0]), ("female", SPOTS[1])):
            page.click("#new-class")
            page.fill("dialog input[name=name]", name)
            page.keyboard.press("Enter")
            expect(page.locator("#label")).to_contain_text(name)
            click(page, spot)
            expect(page.locator("#classes")).to_contain_text(f"{name}1")
            colours.append(swatch(male))
        saved(page)
        expect(page.locator("#label")).to_contain_text("male · key 1female · key 2")
        go(page, "check")
        buttons = page.frame_locator("#check iframe").locator("#classes")
        expect(buttons).to_contain_text("male 1female 2")
        assert colours == [swatch(buttons)] * 2


def test_correct_draws_ground_and_loads_it(browser, result, tmp_path):
    with workbench(result) as (_, address), visiting(browser, address) as page:
        go(page, "correct")
        outline(page, "c", 20, 20, 180, 180)
        page.click("dialog button:has-text('Save')")
        expect(page.locator("#areas")).to_contain_text("outside them20")
        page.click("#load-areas")
        choose(page, save_areas(tmp_path / "areas.parquet"))
        expect(page.locator("#areas")).to_contain_text("left24")
        expect(page.locator("#areas")).not_to_contain_text("outside")
        outline(page, "c", 20, 20, 280, 180)
        page.fill("dialog input[name=name]", SCRIPT)
        page.keyboard.press("Enter")
        expect(page.locator("#areas")).to_contain_text(f"{SCRIPT}6")
        outline(page, "o", 220, 20, 380, 380)
        shows(page, 16)
        expect(page.locator("#areas")).to_contain_text(f"{SCRIPT}4")
        outline(page, "f", 10, 10, 290, 190)
        page.click("dialog button:has-text('Yes')")
        expect(page.locator("#areas")).to_contain_text("in full")
        saved(page)
        survey = open_survey(result)
        own = survey.totals.set_index("area").loc[SCRIPT]
        assert (survey.total, own["count"], own["counted_in_full"]) == (16, 4, True)
        page.click("#left-out button.icon")
        shows(page, 24)


def test_correct_tries_a_threshold_before_it_is_used(browser, drawn_colony, tmp_path):
    before = open_survey(shutil.copytree(drawn_colony / "result", tmp_path / "result"))
    threshold = round(min(float(before.birds["score"].median()), 0.95), 2)
    with workbench(before.path) as (_, address), visiting(browser, address) as page:
        go(page, "correct")
        page.click("#threshold-part summary")
        page.fill("#threshold", "0.05")
        expect(page.locator("#saved")).to_contain_text("not saved")
        page.fill("#threshold", str(threshold))
        expect(page.locator("#headline")).to_contain_text(f"threshold of {threshold:.2f}")
        tried = int(page.inner_text("#total"))
        assert open_survey(before.path).record.settings["threshold"] is None
        page.click("#keep-threshold")
        saved(page)
        shows(page, tried)
    after = open_survey(before.path)
    assert (after.total, after.record.settings["threshold"]) == (tried, threshold)


def test_teach_takes_answers_from_the_keyboard(browser, drawn_colony, tmp_path):
    before = open_survey(shutil.copytree(drawn_colony / "result", tmp_path / "result"))
    asked = before.questions(12)
    with workbench(before.path) as (_, address), visiting(browser, address + "#teach") as page:
        page.wait_for_selector("#teach[aria-busy=false] .question")
        page.wait_for_function("() => [...document.images].every((each) => each.naturalWidth)")
        for key in ("n", "n", "Backspace", "c", "y"):
            page.keyboard.press(key)
        expect(page.locator("#saved")).to_have_text("3 answers not yet used")
        page.reload()
        page.wait_for_selector("#teach[aria-busy=false] .question.skip")
        page.keyboard.press("Enter")
        expect(page.locator("#teach-total")).to_contain_text("your last 3 answers")
        after = open_survey(before.path)
        expect(page.locator("#teach-total")).to_contain_text(f"{before.total} → {after.total}")
        given = after.answers
        assert given["answer"].tolist() == ["no", "skip", "bird"]
        assert np.allclose(given[["x", "y"]], asked[["x", "y"]][:3])
        page.click("#add-class")
        page.fill("dialog input[name=name]", "chick")
        page.keyboard.press("Enter")
        expect(page.locator("#choices")).to_contain_text("chick 1")
        page.click("#learn")
        expect(page.locator("#learnt")).to_contain_text("Not yet")
        page.click("#take-back")
        expect(page.locator("#teach-total")).to_contain_text(f"→ {before.total}")
    assert open_survey(before.path).answers.empty


def test_check_and_report_hold_the_edits(browser, result, tmp_path):
    (past := tmp_path / "past.csv").write_text("area,date,count\nall,2020,50\nall,2021,40\n")
    with workbench(result, cwd=tmp_path) as (_, address), visiting(browser, address) as page:
        go(page, "correct")
        click(page, (100, 100))
        go(page, "check")
        review = page.frame_locator("#check iframe")
        review.locator('canvas[data-plot]:not([data-plot=""])').wait_for()
        page.keyboard.press("c")
        expect(review.locator("#saved")).to_contain_text("are saved")
        review.locator("#finish").click()
        expect(page.frame_locator("#report iframe").locator("h1")).to_contain_text("25 birds")
        assert len(open_survey(result).plots) == 1
        with page.expect_download() as download:
            page.click("#formats button:has-text('.xlsx')")
        download.value.save_as(tmp_path / download.value.suggested_filename)
        assert openpyxl.load_workbook(tmp_path / "out.xlsx")["birds"].max_row == 1 + 25

        page.click("#report-next a[href='#trend']")
        page.click("#add-counts")
        choose(page, past)
        page.click("#make-trend")
        page.fill("dialog input[name=date]", "2022")
        page.keyboard.press("Enter")
        expect(page.frame_locator("#trend iframe").locator("body")).to_contain_text("2022")
        assert (tmp_path / "trend/trends.parquet").exists()

        other = shutil.copytree(result, tmp_path / "other", ignore=shutil.ignore_patterns(".*"))
        go(page, "start")
        page.click("#choose-result")
        choose(page, other)
        expect(page.locator("#result-name")).to_have_text("other")
        page.evaluate("location.hash = 'trend'")
        expect(page.locator("#trend-inputs")).to_have_text("other✕")


def test_two_tabs_follow_each_other_and_overwrite_nothing_unseen(browser, result):
    with (
        workbench(result) as (_, address),
        visiting(browser, address) as one,
        visiting(browser, address) as other,
    ):
        go(one, "correct")
        go(other, "correct")
        click(one, (100, 100))
        shows(other, 25)
        saved(other)
        stale = other.evaluate("async () => (await fetch('state')).json()")
        other.route("**/state", lambda route: route.fulfill(json=stale))
        other.route("**/totals?*", lambda route: route.abort())
        click(one, (110, 130))
        shows(one, 26)
        other.keyboard.press("l")
        drag(other, *corners(20, 20, 180, 180))
        expect(other.locator("#toast")).to_contain_text("another tab")
        other.unroute_all()
        shows(other, 26)
        drag(other, *corners(20, 20, 180, 180))
        shows(one, 20)


def test_a_server_that_is_killed_in_mid_edit_loses_nothing(browser, result):
    with workbench(result) as (process, address), visiting(browser, address) as page:
        go(page, "correct")
        click(page, (100, 100))
        shows(page, 25)

        def killed_before_it_answers(route):
            route.fetch()
            process.kill()
            process.wait()
            route.abort()

        held = []
        page.route("**/mark", lambda route: held.append(route), times=1)
        click(page, (200, 100))
        click(page, (300, 100))
        expect(page.locator("#saved")).to_have_text("Saving…")
        killed_before_it_answers(held[0])
        expect(page.locator("#saved")).to_have_text("2 changes not saved")
        expect(page.locator("#banners")).to_contain_text("Start it again")
        assert open_survey(result).total == 26

        with workbench(result) as (_, again):
            expect(page.locator("#banners")).to_contain_text("started again")
            page.goto(again)
            page.click("#banners button:has-text('Save now')")
            shows(page, 27)
            saved(page)
    assert open_survey(result).total == 27
