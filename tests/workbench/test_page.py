"""The review's page, in real Chromium."""

import json
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import shapely
from playwright.sync_api import expect

from birdsurvey import open_survey, storage
from birdsurvey.review.answers import read_answers
from birdsurvey.review.draw import keep_seed
from birdsurvey.review.scopes import Name
from tests.browsing import chromium, visiting
from tests.doubles import UTM, dotted
from tests.review.reviewing import (
    CORNER,
    LEFT,
    check,
    colony,
    inside,
    opened,
    recount,
    save_areas,
    serving,
)
from tests.workbench.checking import Checker, counts, middle

SCRIPT = "<img src=x onerror=alert(1)>"
SMALL = shapely.Point(1100, 300).buffer(25)
SAVED = "All answers are saved."


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def counted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    truth = colony(folder / "in", name=f"{SCRIPT}.tif")
    areas = save_areas(folder / "areas.parquet", ("left", SCRIPT, "small"), (LEFT, CORNER, SMALL))
    return recount(folder, areas=areas, target=SCRIPT).path, truth


@pytest.fixture
def result(counted, tmp_path):
    """Its sample is always the same."""
    path = str(shutil.copytree(counted[0], tmp_path / "out"))
    keep_seed(path, opened(path).round)
    return path


@pytest.fixture
def checking(browser):
    @contextmanager
    def start(result, *options):
        with serving(result, *options) as (process, address), visiting(browser, address) as page:
            person = Checker(page, address)
            person.server = process
            assert person.plot
            yield person

    return start


def test_a_person_corrects_a_plot(checking, result):
    with checking(result) as person:
        card = person.card
        marks = card["marks"]
        person.sees("#task", SCRIPT)
        person.sees("#accept", f"Accept {len(marks)} ")
        assert person.pixels_of() > 10 * len(marks) > 0
        person.press("h")
        assert person.pixels_of() == 0
        person.press("h")

        outside = np.min(card["outline"][0], axis=0) - 8
        person.click(marks[0], outside)
        person.click(np.add(marks[1], 1), button="right")
        person.sees("#accept", f"Accept {len(marks) - 2} ")
        person.press("x")
        person.sees("#accept", "Accept 0 ")
        person.press("Control+z")
        offers = middle(card["shown"]) + np.random.default_rng(0).uniform(-20, 20, (50, 2))
        free = max(offers, key=lambda at: np.hypot(*(at - marks).T).min())
        person.press("+")
        person.click(free, zoom=1.5)
        person.turn()
        person.sees("#saved", SAVED)
        stored = read_answers(result)[0].xy.tolist()
        assert stored[:-1] == marks[2:]
        assert stored[-1] == pytest.approx(free, abs=0.5)

        # A double click is one answer.
        box = person.page.locator("#accept").bounding_box()
        person.page.mouse.move(*middle(box))
        for clicks in (1, 2):
            person.page.mouse.down(click_count=clicks)
            person.page.mouse.up(click_count=clicks)
            person.sees("#checked", "2 of")
        person.turn("b")
        person.sees("#task", "An earlier plot, 2 of 2.")
        assert len(counts(result)) == 2


def test_a_second_tab_catches_up_and_replaces_nothing_unseen(browser, checking, result):
    with checking(result) as first, visiting(browser, first.address) as page:
        second = Checker(page, first.address)
        assert second.plot == first.plot
        for _ in range(4):
            first.mark_one()
            first.turn()
        first.sees("#saved", SAVED)
        second.press("Enter")
        second.sees("#notice", "This tab has caught up")
        assert (second.plot, counts(result)) == (first.plot, [1] * 4)

        second.press("x")
        second.sees("#saved", "kept")
        first.mark_one()
        first.turn()
        first.sees("#saved", SAVED)
        second.press("Enter")
        second.sees("#notice", "Undo brings back your dots")
        assert counts(result) == [1] * 5
        second.press("z")
        second.turn()
        second.sees("#saved", SAVED)
        assert counts(result) == [1, 1, 1, 1, 0]


def test_changed_dots_outlive_going_back_a_reload_another_focus_and_a_kill(checking, result):
    with checking(result) as person:
        person.turn(times=2)
        person.turn("b")
        person.mark_one()
        person.turn("b")
        assert counts(result)[1] == 1
        person.turn(times=2)
        person.mark_one()
        person.sees("#saved", "Changes to one plot are kept, but not yet accepted.")
        person.page.reload()
        person.sees("#accept", "Accept 1 ")
        person.choose("small")
        person.choose("everything")
        person.sees("#accept", "Accept 1 ")
    with checking(result) as person:
        person.sees("#accept", "Accept 1 ")
        person.turn("b", 2)
        person.mark_one()
        person.page.click("#finish")
        person.sees("#notice", "that you have not accepted")
        assert counts(result) == [1, 1]
        person.page.click("#finish")
        person.sees("#task", "There is no checked total for everything")
        person.sees("#task", "A total needs 28 more plots")
        assert person.server.wait(60) == 0


def test_any_earlier_plot_can_be_reached_and_a_look_changes_nothing(checking, result, counted):
    review = opened(result)
    review.answer(review.queue()[0], None, "A. First")
    check(review, counted[1], 35)
    before = Path(result, "plots.parquet").read_bytes()
    with checking(result, "--observer", "B. Second") as person:
        person.leaving(lambda: person.page.select_option("#go", index=0))
        person.sees("header.earlier", "An earlier plot, 1 of 36. A. First could not tell here")
        person.turn(times=3)
        person.sees("#task", "4 of 36. tester checked it")
        person.turn("b", 3)
        assert Path(result, "plots.parquet").read_bytes() == before
        person.press("c")
        person.turn()
    assert counts(result)[0] is not None


def test_a_whole_review_ends_with_a_total_in_the_result(checking, result):
    with checking(result) as person:
        person.sees("#more", "That takes at least 50 more plots.")
        without_dots = 0
        for _ in range(32):
            if "No dots" in person.page.inner_text("#task"):
                without_dots += 1
                assert without_dots > 1 or person.pixels_of() == 0
            person.turn()
        person.sees("#checked", "32 of")
        person.sees("#caveat", "hidden from the camera")
        for wrong in ("0", "-5"):
            person.page.fill("#precision", wrong)
            person.press("Enter")
            expect(person.page.locator("#precision")).to_have_value("10")
            person.sees("#notice", "from 0.1% to 100%")
        person.page.fill("#precision", "100")
        person.press("Enter")
        person.sees("#more", "That takes about 18 more plots.")

        # Keys reach the plot, wherever the focus was left.
        for control in ("#precision", "#focus", "#go"):
            person.page.focus(control)
            person.turn("b")
        person.page.focus("#focus")
        person.turn("Enter")
        interval = person.page.inner_text("#interval")

        (report := Path(result, "report.html")).unlink()
        report.mkdir()
        person.mark_one()
        person.page.click("#finish")
        person.sees("#error", "the report was not written")
        report.rmdir()
        person.page.click("#finish")
        person.sees("#task", "report.html has the totals for everything")
        assert person.server.wait(60) == 0
        assert person.page.inner_text("#interval") != interval
        interval = person.page.inner_text("#interval")
    survey = open_survey(result)
    assert "{low:,.0f} to {high:,.0f}".format(**survey.record.estimate) in interval
    assert (~survey.plots["dots_shown"]).sum() == without_dots > 0


def test_a_chosen_colony_is_all_that_is_asked_and_gets_its_total(checking, result, counted):
    with checking(result) as person:
        person.choose("small")
        person.page.reload()
        card = person.card
        assert person.page.input_value("#focus") == "3"
        assert SMALL.buffer(0.01).covers(shapely.Polygon(card["outline"][0]))
        assert max(card["shown"]["width"], card["shown"]["height"]) <= 100
        assert person.pixels_of((255, 212, 0)) > 100
        plots = len(opened(result).queue(Name(f"{SCRIPT}.tif", 2)))
        person.turn("c", plots)
        person.sees("#interval", "Too many of its plots were “cannot tell”")
        assert person.page.inner_text("#estimate") == ""

        person.page.select_option("#go", index=0)
        for _ in range(plots):
            ground = shapely.Polygon(person.card["outline"][0])
            person.press("x")
            person.click(*inside(ground, counted[1]))
            person.turn()
        true = len(inside(SMALL, counted[1]))
        expect(person.page.locator("#estimate")).to_have_text(str(true))

        person.page.select_option("#focus", label=SCRIPT)
        person.turn(times=len(opened(result).queue(Name(f"{SCRIPT}.tif", 1))))
        person.page.select_option("#focus", label="everything")
        person.sees("#interval", "A total needs 30 more plots.")
        person.page.click("#finish")
        person.sees("#task", f"small, {true} (counted in full)")
        assert person.server.wait(60) == 0
    assert f"small: {true} (counted in full)" in Path(result, "report.html").read_text()

    Path(result, "plots.parquet").unlink()
    with checking(result) as person:
        person.sees("#checked", "0 of")
    assert open_survey(result).areas["estimate"].isna().all()
    assert "counted in full" not in Path(result, "report.html").read_text()


def test_a_click_on_each_of_a_crowd_of_small_birds_gives_a_dot_each(checking, tmp_path):
    dotted(tmp_path / "in/tile.tif", 448, 448, 5, **UTM)
    with checking(recount(tmp_path, bird_size="6px").path) as person:
        person.press("x")
        assert person.card["shown"]["width"] == 448
        person.click(*[(200 + 3 * (at % 6), 200 + 3 * (at // 6)) for at in range(26)])
        person.sees("#accept", "Accept 26 ")


def test_a_restart_before_the_first_answer_shows_the_same_sample(checking, result):
    Path(result, "draw.json").unlink()
    queues = []
    for _ in range(2):
        with checking(result) as person:
            queues.append([person.plot, *opened(result, None).queue()])
            second = [sys.executable, "-m", "birdsurvey", "review", result, "--no-browser"]
            if len(queues) == 1:
                refusal = subprocess.run(second, capture_output=True, text=True).stderr
    assert queues[0] == queues[1]
    assert "being written by" in refusal and "--out" not in refusal


def test_a_hung_server_is_not_waited_for_and_a_hang_up_publishes(checking, result):
    with checking(result) as person:
        first = person.plot
        person.mark_one()
        person.sees("#saved", "kept")
        person.page.evaluate(
            "() => { window.wait = AbortSignal.timeout; "
            "AbortSignal.timeout = () => wait.call(AbortSignal, 300) }"
        )
        person.server.send_signal(signal.SIGSTOP)
        person.press("Enter")
        person.sees("#error", "This plot was not saved. The server has not answered")
        assert (person.page.inner_text("#saved"), person.plot) == ("Not saved.", first)
        person.sees("#accept", "Accept 1 ")
        person.server.send_signal(signal.SIGCONT)
        person.page.evaluate("() => { AbortSignal.timeout = window.wait }")
        person.turn()
        person.sees("#saved", SAVED)
        person.server.send_signal(signal.SIGHUP)
        person.server.wait(60)
        person.press("Enter")
        person.sees("#error", "The server does not answer")
    assert counts(result) == [1]
    assert json.loads(Path(result, "survey.json").read_text())["marked"]["plots"] == 1


def test_a_result_on_s3_takes_answers_as_fast_as_they_come(checking, bucket):
    colony(f"{bucket}/in", 300)
    result = recount(bucket).path
    with checking(result) as person:
        for _ in range(5):
            person.mark_one()
            person.turn()
        person.page.click("#finish")
        person.sees("#task", "Finished, with 5 plots saved.")
        assert person.server.wait(60) == 0
    assert counts(result) == [1] * 5
    assert b"A person checked 5 plots" in storage.read(f"{result}/report.html")
    assert storage.stat(f"{result}/drafts.json") is None
