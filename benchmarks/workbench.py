"""How soon the workbench shows a result, a pan and an edit, in Chromium.

    python -m benchmarks.huge_result /tmp/huge
    python -m benchmarks.workbench /tmp/huge/result

It works on a copy of the result, with no tiles from an earlier run. Each time ends at the frame
after which the screen is right. Beside it stands the CPU time of the server and of the browser,
which a busy machine changes less.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
import psutil
from playwright.sync_api import Page, sync_playwright

TURNS, LOOK_SECONDS = 20, 3
_HELPERS = """async () => {
  window.leaflet = (await import("./map/map.js")).map;
  const map = document.getElementById("map");
  window.drawn = () => Boolean(map.dataset.shows && map.dataset.view);
  window.sharp = () => drawn() && map.ariaBusy !== "true";
  window.timed = (act, ...ends) => new Promise((resolve) => {
    const start = performance.now(), times = [];
    const look = () => {
      while (ends[times.length]?.()) times.push(performance.now() - start);
      times.length < ends.length ? requestAnimationFrame(look) : resolve(times);
    };
    act();
    requestAnimationFrame(() => setTimeout(look));
  });
}"""
_GO = "([x, y, z]) => timed(() => leaflet.setView([y, x], z, {animate: false}), drawn, sharp)"
_PAN = """(way) => timed(
  () => leaflet.panBy([way * leaflet.getSize().x / 2, 0], {animate: false}), drawn, sharp)"""
_CLICK = """([type, x, y]) => {
  const total = () => document.getElementById("total").textContent, before = total();
  const event = new MouseEvent(type, {clientX: x, clientY: y, bubbles: true, cancelable: true});
  return timed(() => document.getElementById("map").dispatchEvent(event), () => total() !== before);
}"""
_FREE_SPOT = """async () => {
  const {dotAt} = await import("./map/dots.js");
  const box = leaflet.getContainer().getBoundingClientRect();
  for (;;) {
    const at = [box.width, box.height].map((px) => Math.round(px * (0.1 + 0.8 * Math.random())));
    const {lng, lat} = leaflet.containerPointToLatLng(at);
    if (!dotAt([lng, lat])) return [box.x + at[0], box.y + at[1]];
  }
}"""


def cpu_seconds(server: psutil.Process) -> np.ndarray:
    spent = np.zeros(2)
    for each in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if each == server or "chrom" in each.name():
                spent[int(each != server)] += sum(each.cpu_times()[:2])
    return spent


@contextmanager
def measured(name: str, server: psutil.Process) -> Iterator[list[list[float]]]:
    times: list[list[float]] = []
    before = cpu_seconds(server)
    yield times
    own, browser = 1000 * (cpu_seconds(server) - before) / len(times)
    kinds = ["dots and backdrop ", "sharp "] if len(times[0]) > 1 else [""]
    spans = [
        f"{kind}{np.median(each):,.0f} ms (worst {each.max():,.0f})"
        for kind, each in zip(kinds, np.transpose(times), strict=True)
    ]
    print(f"{name}: {', '.join(spans)}; CPU: server {own:,.0f} ms, browser {browser:,.0f} ms")


def edit(page: Page) -> list[list[float]]:
    """Adds a dot, and removes it."""
    spot = page.evaluate(_FREE_SPOT)
    times = []
    for kind in ("click", "contextmenu"):
        times.append(page.evaluate(_CLICK, [kind, *spot]))
        time.sleep(0.3)
    return times


def use(page: Page, server: psutil.Process) -> None:
    page.evaluate(_HELPERS)
    middle = page.evaluate("[leaflet.getCenter().lng, leaflet.getCenter().lat]")
    with measured("Pan, whole picture", server) as times:
        times += [page.evaluate(_PAN, (-1) ** turn) for turn in range(TURNS)]
    for zoom in (-4, -2, 0):
        page.evaluate(_GO, [middle[0] / 4, middle[1] * (1 + zoom / 8), zoom])
        with measured(f"Pan onto new ground at 1:{2**-zoom}", server) as times:
            times += [page.evaluate(_PAN, 1) for _ in range(TURNS if zoom > -4 else 3)]
    page.evaluate(_GO, [middle[0] / 4, middle[1] * 1.5, -4])
    with measured(f"The same at 1:16, after {LOOK_SECONDS} s of looking", server) as times:
        for _ in range(3):
            time.sleep(LOOK_SECONDS)
            times.append(page.evaluate(_PAN, 1))
    page.evaluate(_GO, [*middle, 0])
    page.click("#steps a[href='#correct']")
    page.evaluate("timed(() => {}, sharp)")
    time.sleep(1)
    with measured("Edit, stored and in the totals", server) as times:
        times += [each for _ in range(TURNS) for each in edit(page)]
    page.evaluate("() => { fetch('settle', {method: 'POST'}).then(() => window.settled = true); }")
    with measured("The same, while the tables are being written", server) as times:
        while not times or not page.evaluate("window.settled"):
            times += edit(page)


def main(result: str) -> None:
    print(f"Load average: {psutil.getloadavg()[0]:.1f}")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        shutil.copytree(result, copy := f"{folder}/result")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        command = [sys.executable, "-m", "birdsurvey", "open", copy, "--no-browser"]
        own = dict.fromkeys(["XDG_CACHE_HOME", "XDG_STATE_HOME"], folder)
        started = time.perf_counter()
        with psutil.Popen(command, stdout=subprocess.PIPE, env=os.environ | own) as server:
            try:
                with measured("First view, from the command", server) as times:
                    address, listening = server.stdout.readline().decode(), time.perf_counter()
                    page.goto(address)
                    page.wait_for_selector("#map[data-view]:not([data-shows='']) ~ #scale")
                    page.wait_for_selector("#total")
                    times.append([1000 * (time.perf_counter() - started)])
                print(f"  of which the command's start: {1000 * (listening - started):,.0f} ms")
                use(page, server)
            finally:
                server.kill()


if __name__ == "__main__":
    main(sys.argv[1])
