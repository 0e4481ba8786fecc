"""`birdsurvey open` as a process, and a person at its page."""

import subprocess
import sys
from contextlib import contextmanager

import numpy as np
from playwright.sync_api import expect

from tests.review.reviewing import call

_ON_SCREEN = """async ([x, y]) => {
  const { map } = await import("./map/map.js");
  const box = map.getContainer().getBoundingClientRect();
  const at = map.latLngToContainerPoint([y, x]);
  return [box.x + at.x, box.y + at.y];
}"""

expect.set_options(timeout=60_000)


@contextmanager
def workbench(*arguments, **options):
    """Its process, and the address that it printed, without the step."""
    command = [sys.executable, "-m", "birdsurvey", "open", *map(str, arguments), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process, process.stdout.readline().partition("#")[0]
        finally:
            process.kill()


class Client:
    """Edits the first view as the page would, with no browser."""

    def __init__(self, address):
        self.address = address
        self.view = call(address + "views")["views"][0]
        self.totals = call(f"{address}totals?view={self.view['key']}")

    def send(self, route, **edit):
        known = {"view": self.view["key"], "revision": self.totals["revision"]}
        self.totals = call(self.address + route, known | edit)
        return self.totals

    def dots(self):
        window = "left=0&top=0&width={width}&height={height}&view={key}".format_map(self.view)
        found = call(f"{self.address}dots?{window}&scale=1")["dots"]
        return sorted(zip(found["x"], found["y"], strict=True))


def drawn(page):
    """Wait for the map to show all that it should."""
    page.wait_for_selector('#map[data-view][aria-busy="false"]:not([data-shows=""])')


def go(page, step):
    page.click(f"#steps a[href='#{step}']")
    if step in ("look", "correct"):
        expect(page.locator("#tools")).to_be_visible(visible=step == "correct")
        page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done, 50)))")
        drawn(page)


def on_screen(page, point):
    return page.evaluate(_ON_SCREEN, np.asarray(point, float).tolist())


def click(page, point, **how):
    page.mouse.click(*on_screen(page, point), **how)


def drag(page, *points):
    page.mouse.move(*on_screen(page, points[0]))
    page.mouse.down()
    for point in points[1:]:
        page.mouse.move(*on_screen(page, point), steps=2)
    page.mouse.up()


def corners(left, top, right, bottom):
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def outline(page, key, *bounds):
    page.keyboard.press(key)
    for corner in [*corners(*bounds), bounds[:2]]:
        click(page, corner)


def shows(page, total):
    expect(page.locator("#total")).to_have_text(f"{total:,}")


def choose(page, path):
    """Type a path into the open picker, and take it."""
    page.fill("#picker-path", str(path))
    page.keyboard.press("Enter")
    if not path.is_file():
        page.click(f"#picker-choose:has-text('{path.name}')")
