"""A person at the review's page, in real Chromium."""

import io

import numpy as np
import PIL.Image
from playwright.sync_api import expect

from birdsurvey.review.answers import read_answers
from tests.review.reviewing import call

expect.set_options(timeout=60_000)


class Checker:
    def __init__(self, page, address):
        self.page, self.address = page, address

    @property
    def plot(self):
        """The id of the plot on the screen."""
        canvas = self.page.wait_for_selector('canvas[data-plot]:not([data-plot=""])')
        return canvas.get_attribute("data-plot")

    @property
    def card(self):
        plot, _, part = self.plot.partition(".")
        return call(f"{self.address}plots/{plot}?part={part or 0}")

    def sees(self, selector, text):
        expect(self.page.locator(selector)).to_contain_text(text)

    def press(self, key):
        self.page.keyboard.press(key)

    def turn(self, key="Enter", times=1):
        """Press a key that leads to another plot, and wait for that."""
        for _ in range(times):
            self.leaving(lambda: self.press(key))

    def leaving(self, action):
        before = self.plot
        action()
        # Not `expect`, which looks only ten times a second.
        there = "before => document.querySelector('canvas').dataset.plot !== before"
        self.page.locator("canvas").evaluate(
            f"async (_, before) => {{ while (!({there})(before)) "
            "await new Promise(done => setTimeout(done, 5)) }",
            before,
        )

    def choose(self, label):
        self.leaving(lambda: self.page.select_option("#focus", label=label))

    def click(self, *points, zoom=1, **options):
        """Click pixels of the image, worked out from the layout alone."""
        box, shown = self.page.locator("canvas").bounding_box(), self.card["shown"]
        scale = zoom * min(box["width"] / shown["width"], box["height"] / shown["height"])
        for point in points:
            offset = np.subtract(point[:2], middle(shown)) * scale
            self.page.mouse.click(*(offset + middle(box)).tolist(), **options)

    def mark_one(self):
        """Leave the plot with one dot."""
        self.press("x")
        self.click(np.mean(self.card["outline"][0][:-1], 0))

    def pixels_of(self, colour=(255, 43, 214)):
        picture = PIL.Image.open(io.BytesIO(self.page.locator("canvas").screenshot()))
        return int((np.abs(np.array(picture.convert("RGB")) - np.array(colour)).max(2) < 20).sum())


def middle(box):
    return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])


def counts(result):
    return [answer.count for answer in read_answers(result)]
