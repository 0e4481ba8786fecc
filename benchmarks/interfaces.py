"""The same pixels through every kind of input, and the memory: python -m benchmarks.interfaces

DATA is the folder that benchmarks/speed.py takes.
"""

import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import rasterio
import typer
from PIL import Image
from rasterio.windows import Window

from benchmarks.mosaic import write_mosaic
from birdsurvey import storage

app = typer.Typer(add_completion=False)
COUNT = [sys.executable, "-m", "birdsurvey", "count", "--overwrite"]
EVERY_COPY = "--group-by=image"
"""The mosaic's ground repeats, so small photos of it would be set aside as copies."""


@app.command()
def speed(data: Path, megapixels: float = 600, s3: str | None = None) -> None:
    """Whole commands, against the mosaic's. S3 is an empty folder there, if it is to be timed."""
    with tempfile.TemporaryDirectory() as scratch:
        mosaic, out = Path(scratch, "mosaic.tif"), f"{scratch}/out"
        megapixels, _ = write_mosaic(mosaic, data, megapixels, 0.1)
        script = "import sys, birdsurvey; birdsurvey.count(*sys.argv[1:], overwrite=True).birds"
        commands = {
            "mosaic": [*COUNT, mosaic, "--out", out],
            "20 MP JPEGs": [*COUNT, _cut(mosaic, 4608), "--out", out],
            "1 MP JPEGs": [*COUNT, _cut(mosaic, 1024), "--out", out, EVERY_COPY],
            "Python": [sys.executable, "-c", script, mosaic, out],
        }
        if s3:
            storage.write(f"{s3}/mosaic.tif", mosaic.read_bytes())
            commands["S3"] = [*COUNT, f"{s3}/mosaic.tif", "--out", f"{s3}/out"]
        # Otherwise the first command, which the others are held against, would start cold.
        _seconds([sys.executable, "-c", "import birdsurvey.survey.job, torch"])
        seconds = {}
        for name, command in commands.items():
            seconds[name] = _seconds(command)
            _check_all_detected(f"{s3}/out" if name == "S3" else out, megapixels)
            print(f"{name}: {seconds[name]:.1f} s, {seconds[name] / seconds['mosaic']:.2f} times")


@app.command()
def photo(path: Path, runs: int = 3) -> None:
    """The whole command on one small photo, against `import torch`."""
    with tempfile.TemporaryDirectory() as out:
        commands = [sys.executable, "-c", "import torch"], [*COUNT, path, "--out", out]
        times = [[_seconds(command) for command in commands] for _ in range(runs)]
    torch, ours = map(statistics.median, zip(*times, strict=True))
    print(f"import torch: {torch:.2f} s; count: {ours:.2f} s, {ours / torch:.2f} times")


@app.command()
def memory(data: Path, megapixels: list[float], jpegs: bool = False) -> None:
    """The peak memory of all processes, with one worker on embedded Ray."""
    for size in megapixels:
        with tempfile.TemporaryDirectory() as scratch:
            mosaic = Path(scratch, "mosaic.tif")
            size, _ = write_mosaic(mosaic, data, size, 0.1)
            inputs = [_cut(mosaic, 1024), EVERY_COPY] if jpegs else [mosaic]
            command = [*COUNT, *inputs, "--out", f"{scratch}/out", "--ray=local", "--workers=1"]
            peak = _peak_bytes(command)
            _check_all_detected(f"{scratch}/out", size)
            print(f"{size:,.0f} MP: {peak / 1e9:.2f} GB resident", flush=True)


def _cut(mosaic: Path, side: int) -> Path:
    folder = mosaic.with_name(f"jpeg{side}")
    folder.mkdir()
    with rasterio.open(mosaic) as raster:
        for y, x in itertools.product(range(0, raster.width, side), repeat=2):
            pixels = raster.read(window=Window(x, y, side, side)).transpose(1, 2, 0)
            # Photos with the very same pixels would be detected only once.
            pixels[:8, :8] = np.random.default_rng([y, x]).integers(256, size=(8, 8, 3))
            Image.fromarray(pixels).save(folder / f"{y}-{x}.jpg", quality=95)
    return folder


def _check_all_detected(result: str, megapixels: float) -> None:
    detected = json.loads(storage.read(f"{result}/survey.json"))["work"]["pixels"] / 1e6
    if detected < 0.999 * megapixels:
        sys.exit(
            f"Only {detected:.1f} of {megapixels:.1f} MP were detected, so this is no measure."
        )


def _seconds(command: list) -> float:
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - started


def _peak_bytes(command: list) -> int:
    """The sum of resident sets, which counts a shared library once for each process."""
    peak = 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as driver:
        while driver.poll() is None:
            with suppress(psutil.NoSuchProcess):
                every = [driver, *driver.children(recursive=True)]
                peak = max(peak, sum(process.memory_info().rss for process in every))
            time.sleep(0.1)
    if driver.returncode:
        raise subprocess.CalledProcessError(driver.returncode, command)
    return peak


if __name__ == "__main__":
    app()
