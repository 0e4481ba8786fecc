"""What one driver can do: python -m benchmarks.scale --help"""

import asyncio
import io
import itertools
import resource
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import ray
import typer
from PIL import Image as Picture

from birdsurvey import storage
from birdsurvey.cluster import connection
from birdsurvey.cluster.spread import Spread
from birdsurvey.imagery import Image, ImageFile
from birdsurvey.imagery.image import Encoding
from birdsurvey.imagery.io.colours import Colours
from birdsurvey.settings import Settings
from birdsurvey.survey.dispatch import Dispatcher
from birdsurvey.survey.earlier import Earlier
from birdsurvey.survey.job import Job
from birdsurvey.survey.plan import Block, Need, plan_blocks, quads_of
from birdsurvey.survey.worker import Receipt

app = typer.Typer(add_completion=False)
DEPTH = 3


class Sleepers:
    """Several GPUs that only sleep. A process for each would not fit in a small machine."""

    def __init__(self, gpus: int, pixels_per_second: float) -> None:
        self._rate, self._free_at = pixels_per_second, [0.0] * gpus

    async def ready(self, gpu: int, needed: list[str]) -> None:
        pass

    async def count(self, gpu: int, block: Block) -> Receipt:
        now = time.monotonic()
        self._free_at[gpu] = max(now, self._free_at[gpu]) + block.pixels / self._rate
        await asyncio.sleep(self._free_at[gpu] - now)
        return Receipt(pixels=block.pixels)


class SleepingFleet:
    gpu, depth = True, DEPTH

    def __init__(self, gpus: int, processes: int, pixels_per_second: float) -> None:
        sleepers = ray.remote(num_cpus=0)(Sleepers)
        actors = [sleepers.remote(gpus, pixels_per_second) for _ in range(processes)]
        # Unpickling a first block imports birdsurvey, which is no part of the driver's work.
        ray.get([actor.count.remote(0, Block(())) for actor in actors])
        self._gpus, self._seats = gpus, enumerate(itertools.cycle(actors))

    def wanted(self, pixels: int) -> int:
        return self._gpus

    def capacity(self) -> int:
        return self._gpus

    def hire(self) -> SimpleNamespace:
        gpu, actor = next(self._seats)
        return SimpleNamespace(
            ready=SimpleNamespace(remote=partial(actor.ready.remote, gpu)),
            count=SimpleNamespace(remote=partial(actor.count.remote, gpu)),
        )

    def dismiss(self, actor: object) -> None:
        pass


@app.command()
def feed(
    gpus: int = 256, rate_mp_s: float = 700, terapixels: float = 10, processes: int = 8
) -> None:
    """How busy one driver keeps GPUs that sleep for as long as a block would take."""
    tiles = Encoding("GTiff", Colours((1, 2, 3)), (256, 256), False, False)
    files = [
        ImageFile(f"{n}", f"s3://season/{n}.tif", 1, "1") for n in range(round(terapixels * 58))
    ]
    images = [Image(file, 1 << 17, 1 << 17, tiles) for file in files]
    needs = [Need(image, image.name, quads_of(image)) for image in images]
    blocks = plan_blocks(needs, len(images) << 34)
    with connection.connected("local", log_to_driver=False):
        dispatcher = Dispatcher(SleepingFleet(gpus, processes, rate_mp_s * 1e6), blocks, [])
        started, cpu = time.perf_counter(), time.process_time()
        pixels = sum(receipt.pixels for _, receipt in dispatcher.run())
        seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
    print(f"{len(blocks):,} blocks, {pixels / 1e12:.1f} terapixels, {seconds:.1f} s")
    print(f"{gpus} GPUs were busy {pixels / 1e6 / rate_mp_s / gpus / seconds:.0%} of the time")
    print(f"the driver used {cpu / seconds:.0%} of a core")


@app.command()
def plan(folder: str, images: int = 100_000) -> None:
    """The time to plan a count of small JPEGs. They are first put in FOLDER, unless it has them."""

    def put(path: str) -> None:
        Picture.effect_noise((64, 64), 50).save(photo := io.BytesIO(), "JPEG")
        storage.write(path, photo.getvalue())

    paths = {f"{folder}/{n // 1000:03}/{n:06}.jpg" for n in range(images)}
    paths -= {entry.path for entry in storage.list_files(folder)}
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(put, paths))
    started, cpu = time.perf_counter(), time.process_time()
    with Spread(None) as spread:
        layout, _ = Job([folder], f"{folder}-result", Settings()).plan(spread)
        ids, _ = Earlier(f"{folder}-result").identify(layout.images, spread)
    seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
    print(f"{len(ids):,} images")
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    print(f"{seconds:.0f} s; the driver took {cpu:.0f} s of CPU and {peak_mb:.0f} MB")


if __name__ == "__main__":
    app()
