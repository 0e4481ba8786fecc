"""The same pixels through every kind of input, and the memory: python -m benchmarks.interfaces

DATA is the folder that benchmarks/speed.py takes.
"""

import itertools
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import rasterio
import typer
from PIL import Image
from rasterio.windows import Window

from benchmarks.mosaic import write_mosaic
from birdsurvey import storage

app = typer.Typer(add_completion=False)
COUNT = [sys.executable, "-m", "birdsurvey", "count", "--overwrite"]


@app.command()
def speed(data: Path, megapixels: float = 600, s3: str | None = None) -> None:
    """Whole commands, against the mosaic's. S3 is an empty folder there, if it is to be timed."""
    with tempfile.TemporaryDirectory() as scratch:
        mosaic, out = Path(scratch, "mosaic.tif"), f"{scratch}/out"
        write_mosaic(mosaic, data, megapixels, 0.1)
        script = "import sys, birdsurvey; birdsurvey.count(*sys.argv[1:], overwrite=True).birds"
        commands = {
            "mosaic": [*COUNT, mosaic, "--out", out],
            "20 MP JPEGs": [*COUNT, _cut(mosaic, 4608), "--out", out],
            "1 MP JPEGs": [*COUNT, _cut(mosaic, 1024), "--out", out],
            "Python": [sys.executable, "-c", script, mosaic, out],
        }
        if s3:
            storage.write(f"{s3}/mosaic.tif", mosaic.read_bytes())
            commands["S3"] = [*COUNT, f"{s3}/mosaic.tif", "--out", f"{s3}/out"]
        seconds = {}
        for name, command in commands.items():
            seconds[name] = _seconds(command)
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
            write_mosaic(mosaic, data, size, 0.1)
            inputs = _cut(mosaic, 1024) if jpegs else mosaic
            command = [*COUNT, inputs, "--out", f"{scratch}/out", "--ray=local", "--workers=1"]
            print(f"{size:,.0f} MP: {_peak_bytes(command) / 1e9:.2f} GB resident", flush=True)


def _cut(mosaic: Path, side: int) -> Path:
    folder = mosaic.with_name(f"jpeg{side}")
    folder.mkdir()
    with rasterio.open(mosaic) as raster:
        for y, x in itertools.product(range(0, raster.width, side), repeat=2):
            pixels = raster.read(window=Window(x, y, side, side)).transpose(1, 2, 0)
            Image.fromarray(pixels).save(folder / f"{y}-{x}.jpg", quality=95)
    return folder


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
