"""How soon the review's next plot is on the screen, in Chromium.

    python -m benchmarks.audit_page RESULT [SECONDS_PER_PLOT]

It accepts 100 plots as they come, in a copy of the result.
"""

import shutil
import subprocess
import sys
import tempfile
import time

import numpy as np
from playwright.sync_api import sync_playwright

PLOTS = 100
_PRESS_AND_TIME = """() => new Promise((resolve) => {
    const canvas = document.querySelector("canvas"), before = canvas.dataset.plot;
    const start = performance.now();
    const look = () => canvas.dataset.plot === before
        ? requestAnimationFrame(look) : resolve(performance.now() - start);
    document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "Enter", bubbles: true}));
    requestAnimationFrame(look);
})"""


def main(result: str, seconds_per_plot: float) -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        shutil.copytree(result, folder, dirs_exist_ok=True)
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        started = time.perf_counter()
        command = [sys.executable, "-m", "birdsurvey", "review", folder, "--no-browser"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                page.goto(next(iter(server.stdout or ())).strip().replace("#check", "check/"))
                page.wait_for_selector("canvas[data-plot]")
                print(f"First plot: {time.perf_counter() - started:.1f} s after the command")
                times = []
                for _ in range(PLOTS):
                    time.sleep(seconds_per_plot)
                    times.append(page.evaluate(_PRESS_AND_TIME))
            finally:
                server.terminate()
    median, slow, worst = np.percentile(times, [50, 95, 100])
    print(f"Next plot: median {median:.0f} ms, 95th percentile {slow:.0f}, worst {worst:.0f}")


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]) if sys.argv[2:] else 0.5)
