"""Times the whole `birdsurvey count` command beside its peers, and prints the ratios.

    uv run benchmarks/speed.py DATA --deepforest PYTHON --yolo PYTHON --megapixels 600 --share 0.1

DATA is a folder with the sets of docs/model-card.md. docs/speed.md says how to install the peers.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import rasterio
from mosaic import BIRDS, GROUND, write_mosaic
from rasterio.windows import Window


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--deepforest", "--peer", help="a Python that has DeepForest 2.1.0")
    parser.add_argument("--yolo", help="a Python that has ultralytics and openvino")
    parser.add_argument("--ground", default=GROUND, help="bird-free photos, such as flight")
    parser.add_argument("--megapixels", type=float, default=200)
    parser.add_argument("--share", type=float, default=0.1, help="of cells that hold birds")
    parser.add_argument("--sets", nargs="+", default=BIRDS, help="where the birds come from")
    parser.add_argument("--avx2", action="store_true", help="as if the CPU had no AVX-512 or bf16")
    options, others = parser.parse_known_args()
    if options.avx2:
        os.environ.update(
            ONEDNN_MAX_CPU_ISA="AVX2", ATEN_CPU_CAPABILITY="avx2", MKL_ENABLE_INSTRUCTIONS="AVX2"
        )
    with tempfile.TemporaryDirectory() as folder:
        mosaic = Path(folder, "mosaic.tif")
        megapixels, share = write_mosaic(
            mosaic, options.data, options.megapixels, options.share, options.sets, options.ground
        )
        print(f"{megapixels:,.0f} MP, none masked, with birds in {share:.1%} of the cells")
        start = time.perf_counter()
        command = ["-m", "birdsurvey", "count", mosaic, "--out", Path(folder, "result"), "--json"]
        record = json.loads(_output(sys.executable, *command, *others))
        rate = megapixels / (seconds := time.perf_counter() - start)
        print(f"birdsurvey: {seconds:.1f} s, {rate:,.2f} MP/s, {record['total']:,} birds")
        print(" ", record["timings"], record["work"], flush=True)
        peak_gb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
        print(f"The largest process that it waited for held {peak_gb:.1f} GB")
        decoding = decoding_rate(mosaic)
        print(f"Decoding alone: {decoding:,.0f} MP/s; birdsurvey has {rate / decoding:.0%} of that")
        for name in ("yolo", "deepforest"):
            if python := getattr(options, name):
                script = Path(__file__).with_name(f"{name}_peer.py")
                peer = float(_output(python, script, mosaic).split()[-1])
                print(f"{name}: {peer:.3f} MP/s; birdsurvey is {rate / peer:.2f} times as fast")


def decoding_rate(mosaic: Path) -> float:
    """Megapixels a second with a rasterio thread on every core, over up to 100 MP for each."""
    cores, own = os.cpu_count() or 1, threading.local()
    with rasterio.open(mosaic) as raster:
        corners = range(0, raster.width - 1023, 1024)
    windows = [Window(x, y, 1024, 1024) for y in corners for x in corners][: 100 * cores]

    def read(window: Window) -> None:
        own.raster = getattr(own, "raster", None) or rasterio.open(mosaic)
        own.raster.read(window=window)

    start = time.perf_counter()
    with rasterio.Env(GDAL_CACHEMAX=256 << 20), ThreadPoolExecutor(cores) as pool:
        list(pool.map(read, windows))
    return len(windows) * 1024**2 / 1e6 / (time.perf_counter() - start)


def _output(*command: object) -> str:
    return subprocess.run(
        list(map(str, command)), stdout=subprocess.PIPE, text=True, check=True
    ).stdout


if __name__ == "__main__":
    main()
