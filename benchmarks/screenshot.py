"""Makes docs/workbench.jpg: the workbench at work on the demo's drawn colony.

python -m benchmarks.screenshot
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

PICTURE = Path(__file__).parents[1] / "docs/workbench.jpg"
BIRDSURVEY = [sys.executable, "-m", "birdsurvey"]
CORNERS = [(330, 330), (470, 215), (590, 290), (575, 520), (400, 575), (330, 330)]


def pose(page: Page) -> None:
    ready = '#map[data-view][aria-busy="false"][data-shows="dots"]'
    page.wait_for_selector(ready)
    page.keyboard.press("+")
    page.wait_for_timeout(1000)
    page.wait_for_selector(ready)
    page.keyboard.press("c")
    for corner in CORNERS:
        page.mouse.click(*corner)
    page.fill("dialog[open] input", "the knoll")
    page.keyboard.press("Enter")
    page.wait_for_selector("#areas :text('the knoll')")
    page.keyboard.press("a")
    page.wait_for_selector("#toast", state="hidden")
    page.wait_for_selector("#saved:text('Everything is saved')")
    page.wait_for_selector(ready)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        subprocess.run([*BIRDSURVEY, "demo", folder], check=True)
        result = shutil.move(f"{folder}/result", f"{folder}/demo colony")
        command = [*BIRDSURVEY, "open", result, "--no-browser"]
        own = os.environ | dict.fromkeys(["XDG_CACHE_HOME", "XDG_STATE_HOME"], folder)
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=own) as server:
            try:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1366, "height": 768})
                page.set_default_timeout(120_000)
                page.goto(server.stdout.readline().replace("#look", "#correct"))
                pose(page)
                page.screenshot(path=PICTURE, quality=85)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
