"""The worker: reads a block ahead of the counter, and writes its part. Ray wraps it as an actor.

Several blocks may be in one worker at once, so that one is read while another is counted.
"""

import collections
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

from birdsurvey import storage
from birdsurvey.detection.scene import Findings, Method, Scene
from birdsurvey.errors import BirdsurveyError, ClusterError, ImageError, StorageError
from birdsurvey.geometry import Window
from birdsurvey.imagery import Reader, UnusableError, seen
from birdsurvey.models.file import ModelFile
from birdsurvey.results.previews import preview_of
from birdsurvey.survey.parts import PieceResult, part_path, write_part
from birdsurvey.survey.plan import Block, Piece, scene_windows
from birdsurvey.survey.retry import blamed_on, reading, retried
from birdsurvey.survey.startup import uncollected

CPU_BATCH_PIXELS = 8 << 20
GPU_BATCH_PIXELS = 64 << 20


class Counts(Protocol):
    """What a worker needs of a counter."""

    @property
    def seconds(self) -> dict[str, float]: ...

    def count(self, scenes: Sequence[Scene]) -> list[Findings]: ...


@dataclass(frozen=True)
class Network:
    """What every worker counts with."""

    model: ModelFile
    method: Method
    tile_px: int
    needs_gpu: bool
    cpu_only: bool = False

    def load(self, gpu: bool, threads: int) -> tuple[Counts, str]:
        """A counter, and the name of the device that it runs on."""
        with uncollected():
            import torch

            from birdsurvey.detection.apple import on_apple_gpu
            from birdsurvey.detection.counter import Counter
            from birdsurvey.models import devices

        torch.set_num_threads(1)  # The worker's own threads fill the cores.
        may_choose = not (self.cpu_only or self.needs_gpu)
        if may_choose and (counter := on_apple_gpu(self.model, self.method, self.tile_px)):
            return counter, "Apple GPU"
        if (gpu or self.needs_gpu) and (trouble := devices.gpu_trouble()):
            if self.needs_gpu:
                raise ClusterError(f"--device cuda: {trouble}, or leave --device out.")
            counter = Counter(self.model, self.method, "cpu", self.tile_px, threads)
            return counter, f"cpu ({trouble}.)" if devices.has_nvidia_driver() else "cpu"
        if gpu:
            counter = Counter(self.model, self.method, "cuda", self.tile_px)
            return counter, torch.cuda.get_device_name()
        return Counter(self.model, self.method, "cpu", self.tile_px, threads), "cpu"


@dataclass
class Receipt:
    """All that the driver hears of a finished block."""

    device: str = ""
    pixels: int = 0
    retries: int = 0
    peak_gpu_bytes: int = 0
    seconds: dict[str, float] = field(default_factory=lambda: collections.defaultdict(float))

    def note_retry(self) -> None:
        self.retries += 1


Read = list[tuple[Scene, Any, bytes]]
"""Scenes, each with its ground that has data and its preview."""


class Worker:
    def __init__(self, network: Network, parts: str, gpu: bool, threads: int) -> None:
        self._network, self._parts, self._threads = network, parts, threads
        self._batch_pixels = CPU_BATCH_PIXELS
        self._readers = ThreadPoolExecutor(threads, "read")
        # A read from S3 spends most of its time waiting.
        self._fetchers = ThreadPoolExecutor(3 * threads, "fetch")
        # Two threads drive the device, so that it works while one of them is between stages.
        # Loading is their first task, so reading starts meanwhile.
        self._device = ThreadPoolExecutor(2, "count")
        self._loaded = self._device.submit(self._load, gpu, threads)
        self._counter_seconds: dict[str, float] = {}
        self._clock = threading.Lock()

    def ready(self, needed: list[str]) -> None:
        """Returns once this worker runs, and sees the same files as the driver."""
        for path in needed:
            if retried(partial(storage.stat, path), path) is None:
                raise ClusterError(
                    f"{storage.parent(path)}: a node of the cluster cannot see this folder. "
                    "Put the imagery and the result on S3, or on a disk that every node mounts."
                )

    def count(self, block: Block) -> Receipt:
        """Count a block and store its part."""
        receipt = Receipt()
        firsts = self._count_pieces(block.pieces, receipt)
        results = [
            first if isinstance(first, PieceResult) else self._count_again(piece, receipt)
            for piece, first in zip(block.pieces, firsts, strict=True)
        ]
        started, path = time.perf_counter(), part_path(self._parts, block.key)
        retried(partial(write_part, path, results), path, receipt.note_retry)
        receipt.seconds["write_parts"] = time.perf_counter() - started
        return receipt

    def close(self) -> None:
        for threads in (self._readers, self._fetchers, self._device):
            threads.shutdown(wait=False, cancel_futures=True)
        if self._loaded.done() and (torch := sys.modules.get("torch")):
            torch.set_num_threads(self._threads)  # The calling program may use torch too.

    def _load(self, gpu: bool, threads: int) -> tuple[Counts, str]:
        counter, device = self._network.load(gpu, threads)
        if not device.startswith("cpu"):
            self._batch_pixels = GPU_BATCH_PIXELS
        return counter, device

    def _count_again(self, piece: Piece, receipt: Receipt) -> PieceResult:
        """The result of a piece whose first read failed: the fault may have been a passing one."""

        def attempt() -> PieceResult:
            (result,) = self._count_pieces([piece], receipt)
            if isinstance(result, BirdsurveyError):
                raise result
            return result

        try:
            result = reading(attempt, piece.image.source, receipt.note_retry)
        except UnusableError as error:
            return PieceResult.uncounted("unusable", error)
        except ImageError as error:
            return PieceResult.uncounted("failed", error)
        receipt.note_retry()
        return result

    def _count_pieces(
        self, pieces: Sequence[Piece], receipt: Receipt
    ) -> list[PieceResult | BirdsurveyError]:
        """For each piece, its PieceResult, or the error that reading it raised."""
        found: list[list[PieceResult]] = [[] for _ in pieces]
        errors: dict[int, BirdsurveyError] = {}
        batch: list[tuple[int, Scene, Any, bytes]] = []
        pixels = 0

        def flush() -> None:
            scenes = [scene for _, scene, *_ in batch]
            findings = self._device.submit(self._run, scenes, receipt).result()
            for (index, _, ground, preview), each in zip(batch, findings, strict=True):
                found[index].append(PieceResult(each, ground, preview))
            batch.clear()

        with closing(self._read_ahead(pieces, errors.__contains__)) as reads:
            for index, future in reads:
                try:
                    read, seconds = future.result()
                except (ImageError, StorageError) as error:
                    errors.setdefault(index, error)
                    continue
                receipt.seconds["read"] += seconds
                for scene, ground, preview in read:
                    batch.append((index, scene, ground, preview))
                    pixels += scene.inside.width * scene.inside.height
                    if pixels >= self._batch_pixels:
                        flush()
                        pixels = 0
        if batch:
            flush()
        results = [errors.get(index) or PieceResult.join(each) for index, each in enumerate(found)]
        receipt.pixels += sum(round(o.seen.area) for o in results if isinstance(o, PieceResult))
        return results

    def _read_ahead(
        self, pieces: Sequence[Piece], failed: Callable[[int], bool]
    ) -> Generator[tuple[int, Future[tuple[Read, float]]], None, None]:
        """Reads in order, each with its piece's index. A batch's worth is always under way."""
        ahead: collections.deque[tuple[int, Future[tuple[Read, float]], int, Reader | None]]
        ahead = collections.deque()
        pixels = 0

        def hand_over() -> Iterator[tuple[int, Future[tuple[Read, float]]]]:
            nonlocal pixels
            index, future, size, finished = ahead.popleft()
            pixels -= size
            yield index, future
            if finished:
                finished.close()

        with ExitStack() as readers:
            for index, piece in enumerate(pieces):
                reader = readers.enter_context(Reader(piece.image))
                windows = scene_windows(piece, self._network.tile_px)
                whole = piece.image.stored == "whole"
                tasks = [windows] if whole else [[window] for window in windows]
                threads = self._fetchers if storage.is_s3(piece.image.source) else self._readers
                for task in tasks:
                    if failed(index):
                        break
                    future = threads.submit(_read, reader, task, piece)
                    size = piece.pixels if whole else task[0].width * task[0].height
                    ahead.append((index, future, size, reader if task is tasks[-1] else None))
                    pixels += size
                    while pixels - ahead[0][2] >= self._batch_pixels:
                        yield from hand_over()
            while ahead:
                yield from hand_over()

    def _run(self, scenes: list[Scene], receipt: Receipt) -> list[Findings]:
        counter, receipt.device = self._loaded.result()
        findings = counter.count(scenes)
        with self._clock:
            before, self._counter_seconds = self._counter_seconds, dict(counter.seconds)
            for stage, seconds in self._counter_seconds.items():
                receipt.seconds[stage] += seconds - before.get(stage, 0)
        if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
            receipt.peak_gpu_bytes = torch.cuda.max_memory_allocated()
        return findings


def _read(reader: Reader, windows: list[Window], piece: Piece) -> tuple[Read, float]:
    started = time.perf_counter()
    with blamed_on(piece.image.name):
        scenes = [reader.scene(window, piece.bird_px) for window in windows]
    read = [
        (scene, seen(scene), preview_of(scene, piece.preview_step_px, piece.image))
        for scene in scenes
        if scene
    ]
    return read, time.perf_counter() - started
