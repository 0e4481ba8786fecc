"""The review's page, in real Chromium."""

import io

import numpy as np
import PIL.Image
import pytest
from playwright.sync_api import expect

from birdsurvey import open_survey
from tests.browsing import chromium, visiting
from tests.review.reviewing import call, check, colony, opened, recount, save_areas, serving

SCRIPT = "<img src=x onerror=alert(1)>"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def result(tmp_path):
    """One plot is checked already, which fixes the order of the rest."""
    truth = colony(tmp_path / "in", name=f"{SCRIPT}.tif")
    areas = save_areas(tmp_path / "areas.parquet", ("left", SCRIPT))
    return check(opened(recount(tmp_path, areas=areas, target=SCRIPT).path), truth, 1).path


def shown(page):
    return page.wait_for_selector('canvas[data-plot]:not([data-plot=""])').get_attribute(
        "data-plot"
    )


def press(page, key):
    """Press a key that leads to another plot, and wait for it."""
    before = shown(page)
    page.keyboard.press(key)
    expect(page.locator("canvas")).not_to_have_attribute("data-plot", before)


def click(page, plot, point, zoom=1):
    """Click a pixel of the image, worked out from the layout alone."""
    box, at = page.locator("canvas").bounding_box(), plot["shown"]
    scale = zoom * min(box["width"] / at["width"], box["height"] / at["height"])
    offset = np.subtract(point, middle(at)) * scale
    page.mouse.click(*(offset + middle(box)).tolist())


def middle(box):
    return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])


def dot_pixels(page):
    rgb = np.array(PIL.Image.open(io.BytesIO(page.locator("canvas").screenshot())).convert("RGB"))
    return int((np.abs(rgb - np.array([255, 43, 214])).max(2) < 20).sum())


def test_a_person_corrects_a_plot(browser, result):
    with serving(result) as (_, address), visiting(browser, address) as page:
        plot = call(address + "queue")["ahead"][0]
        assert shown(page) == str(plot["plot"])
        expect(page.locator("#task")).to_contain_text(SCRIPT)
        marks, button = plot["marks"], page.locator("#accept")
        expect(button).to_contain_text(f"Accept {len(marks)} ")

        assert dot_pixels(page) > 20 * len(marks) > 0
        page.keyboard.press("h")
        assert dot_pixels(page) == 0
        page.keyboard.press("h")

        click(page, plot, marks[0])
        click(page, plot, np.min(plot["outline"][0], axis=0) - 8)  # outside: nothing is added
        expect(button).to_contain_text(f"Accept {len(marks) - 1} ")
        page.keyboard.press("x")
        expect(button).to_contain_text("Accept 0 ")
        page.keyboard.press("Control+z")
        offers = middle(plot["shown"]) + np.random.default_rng(0).uniform(-20, 20, (50, 2))
        free = max(offers, key=lambda at: np.hypot(*(at - marks).T).min())
        page.keyboard.press("+")
        click(page, plot, free, zoom=1.5)
        press(page, "Enter")
        expect(page.locator("#saved")).to_contain_text("are saved")
        stored = [[mark["x"], mark["y"]] for mark in open_survey(result).plots["marks"][1]]
        assert stored[:-1] == marks[1:]
        assert stored[-1] == pytest.approx(free, abs=0.5)

        press(page, "b")
        press(page, "c")
        expect(page.locator("#saved")).to_contain_text("are saved")
        assert open_survey(result).plots["count"].isna().tolist() == [False, True]


def test_a_whole_review_ends_with_a_total_in_the_result(browser, result):
    with serving(result) as (process, address), visiting(browser, address) as page:
        expect(page.locator("#more")).to_have_text("At least 49 more plots to go.")
        without_dots = 0
        for _ in range(31):
            if "No dots" in page.inner_text("#task"):
                without_dots += 1
                assert dot_pixels(page) == 0
            press(page, "Enter")
        expect(page.locator("#checked")).to_contain_text("32 of")
        expect(page.locator("#caveat")).to_contain_text("hidden from the camera")
        page.fill("#precision", "100")
        page.keyboard.press("Tab")
        expect(page.locator("#more")).to_have_text("About 18 more plots to go.")
        interval = page.inner_text("#interval")

        page.reload()
        expect(page.locator("#interval")).to_have_text(interval)
        page.select_option("#focus", label=SCRIPT)
        expect(page.locator("#checked")).not_to_contain_text("32 of")
        page.click("#finish")
        assert process.wait(60) == 0
    survey = open_survey(result)
    assert "{low:,.0f} to {high:,.0f}".format(**survey.groups[0].estimate) in interval
    assert (~survey.plots["dots_shown"][1:]).sum() == without_dots > 0


def test_an_answer_that_was_not_saved_stays_on_the_screen(browser, result):
    with serving(result) as (process, address), visiting(browser, address) as page:
        first = shown(page)
        page.keyboard.press("x")
        process.kill()
        process.wait()
        page.keyboard.press("Enter")
        expect(page.locator("#error")).to_contain_text("not saved")
        expect(page.locator("canvas")).to_have_attribute("data-plot", first)
        expect(page.locator("#accept")).to_contain_text("Accept 0 ")
