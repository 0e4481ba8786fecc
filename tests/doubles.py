"""A quick and exact stand-in for the networks, and pictures to go with it.

A bird is one pure red pixel. `python -m tests.doubles JSON` runs `birdsurvey count` with it.
"""

import json
import os
import sys
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import rasterio

from birdsurvey import storage
from birdsurvey.detection.scene import CELL, CELL_PX, PEAK, Findings
from birdsurvey.settings import Settings
from birdsurvey.survey.worker import Network

BIRD, POISON, GROUND = (255, 0, 0), (0, 0, 255), 90
UTM = {"crs": "EPSG:32633", "transform": rasterio.Affine(0.02, 0, 500_000, 0, -0.02, 6_000_000)}


@dataclass(frozen=True)
class Dots(Network):
    journal: str | None = None
    """A folder that gets a file for each scene, saying who counted it."""
    gate: int | None = None
    """Once the journal holds this many scenes, counting waits for a file `open` beside it."""

    def load(self, gpu, threads):
        return DotCounter(self), "cpu"


class DotCounter:
    def __init__(self, network):
        self.network, self.seconds = network, {"dots": 0.0}

    def count(self, scenes):
        started = time.perf_counter()
        findings = [self._one(scene) for scene in scenes]
        self.seconds["dots"] += time.perf_counter() - started
        return findings

    def _one(self, scene):
        self._sign(scene)
        inside, extent = scene.inside, scene.extent
        top, left = inside.y - extent.y, inside.x - extent.x
        part = np.s_[top : top + inside.height, left : left + inside.width]
        counted = np.ones((inside.height, inside.width), bool)
        for mask in (scene.valid, scene.wanted):
            counted &= True if mask is None else mask[part]
        if is_colour(scene.pixels[part], POISON).any():
            os._exit(1)
        # Stretched ground may reach full red too. tests/teaching keeps notes in the other bands.
        red, green, blue = np.moveaxis(scene.pixels[part], 2, 0)
        rows, columns = np.nonzero((red == 255) & (green < 4) & (blue < 100) & counted)
        peaks = np.zeros(len(rows), PEAK)
        peaks["x"], peaks["y"] = columns + inside.x + 0.5, rows + inside.y + 0.5
        peaks["size_px"], peaks["mass"], peaks["score"] = scene.bird_px or 8, 1, 1
        for axis in "xy":
            peaks[f"cell_{axis}"] = peaks[axis] // CELL_PX * CELL_PX
        cells = []
        for cell in inside.cut(CELL_PX, CELL_PX):
            y, x = cell.y - inside.y, cell.x - inside.x
            if counted[y : y + CELL_PX, x : x + CELL_PX].any():
                birds = np.sum((peaks["cell_x"] == cell.x) & (peaks["cell_y"] == cell.y))
                cells.append((cell.x, cell.y, cell.width, cell.height, birds, birds, 8, 32))
        return Findings(np.array(cells, CELL), peaks)

    def _sign(self, scene):
        if self.network.journal is None:
            return
        journal, gate = Path(self.network.journal), self.network.gate
        who = {"pid": os.getpid(), "gpu": os.environ.get("CUDA_VISIBLE_DEVICES")}
        if "ray" in sys.modules and sys.modules["ray"].is_initialized():
            who["node"] = sys.modules["ray"].get_runtime_context().get_node_id()
        storage.write(f"{journal}/{time.time_ns()}-{os.getpid()}.json", json.dumps(who).encode())
        if gate is not None and len(signatures(journal)) > gate:
            deadline = time.monotonic() + 240
            while not journal.with_name("open").exists() and time.monotonic() < deadline:
                time.sleep(0.02)


def is_colour(pixels, colour):
    red, green, blue = (pixels[..., band] == value for band, value in enumerate(colour))
    return red & green & blue


def signatures(journal):
    """Who has begun each scene so far."""
    return [json.loads(path.read_text()) for path in sorted(Path(journal).glob("[0-9]*.json"))]


def count_dots(inputs, out, journal=None, gate=None, progress=None, **options):
    """`birdsurvey.count`, with the stand-in."""
    from birdsurvey.survey.job import Job

    job = Job(inputs if isinstance(inputs, list) else [inputs], out, Settings.parse(**options))
    job.network = Dots(**vars(job.network), journal=journal and str(journal), gate=gate)
    return job.run(progress)


def command(*arguments, journal=None, gate=None):
    """The command line that runs `birdsurvey count` with the stand-in."""
    double = json.dumps({"journal": journal and str(journal), "gate": gate})
    return [sys.executable, "-m", "tests.doubles", double, "count", *map(str, arguments)]


def dotted(path, width=600, height=400, birds=20, seed=0, poison=False, mask=None, **profile):
    """Write a tiled GeoTIFF with birds at random, and return their x and y, sorted.

    It has no place unless `profile` gives one, as `**UTM` does. Birds stand 4 px apart or more.
    """
    rng = np.random.default_rng(seed)
    across = (width + 3) // 4
    spots = rng.choice(across * ((height + 3) // 4), birds, replace=False)
    x, y = spots % across * 4, spots // across * 4
    pixels = np.full((3, height, width), GROUND, np.uint8)
    # Stripes, so that the picture does not pass for fog, and fills its range.
    stripes = np.arange(width) // 16
    pixels[1] = np.select(
        [stripes % 8 == 1, stripes % 8 == 2], [2, 252], (stripes * 37 + seed) % 200
    )
    pixels[:, y, x] = np.array(BIRD)[:, None]
    if poison:
        pixels[:, -1, -1] = POISON
    options = {"driver": "GTiff", "tiled": True, "compress": "deflate", "zlevel": 1} | profile
    with (
        storage.writing(storage.absolute(path)) as draft,
        rasterio.open(
            draft, "w", width=width, height=height, count=3, dtype="uint8", **options
        ) as f,
    ):
        f.write(pixels)
        if mask is not None:
            f.write_mask(mask)
    return sorted(zip((x + 0.5).tolist(), (y + 0.5).tolist(), strict=True))


def places(survey, image=None):
    """The x and y of a result's birds, sorted as `dotted` sorts them."""
    birds = survey.birds if image is None else survey.birds[survey.birds["image"] == image]
    return sorted(zip(birds["x"], birds["y"], strict=True))


if __name__ == "__main__":
    from birdsurvey.cli import main
    from tests import doubles

    with mock.patch(
        "birdsurvey.survey.job.Network", partial(doubles.Dots, **json.loads(sys.argv[1]))
    ):
        main(sys.argv[2:])
