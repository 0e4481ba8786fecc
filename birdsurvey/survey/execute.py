"""Getting every block counted: finding those that are done, and running the rest."""

import importlib
import logging
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field

from birdsurvey import storage
from birdsurvey.cluster.spread import Spread, cpu_count
from birdsurvey.results.record import Work
from birdsurvey.settings import Settings
from birdsurvey.survey.parts import part_path
from birdsurvey.survey.plan import Block
from birdsurvey.survey.worker import Network, Receipt, Worker

Progress = Callable[[int, int], None]
"""Called with the pixels that are done, and their total."""

FEW_PIXELS = 1e9
"""Up to here, starting Ray would add much to the time of the count."""

log = logging.getLogger(__name__)


@dataclass
class Execution:
    settings: Settings
    network: Network
    parts: str
    claim: str
    spread: Spread
    finished: list[Block] = field(default_factory=list)
    crashed: set[str] = field(default_factory=set)
    """The images that kept killing their worker. These lack some of their parts."""
    work: Work = field(default_factory=Work)

    def run(self, blocks: Sequence[Block], progress: Progress) -> None:
        """Leave a part on storage for every block, except those of images that crash workers."""
        todo = self._not_done(blocks)
        self.work.resumed_blocks = len(self.finished)
        if self.finished:
            log.info("Resuming: %d blocks are already counted.", len(self.finished))
        total, left = (sum(block.pixels for block in each) for each in (blocks, todo))
        progress(total - left, total)
        alone = not self.spread.on_ray and (self.settings.workers or 1) == 1
        if todo:
            receipts = self._here(todo) if alone and left <= FEW_PIXELS else self._on_ray(todo)
            with closing(receipts):
                for block, receipt in receipts:
                    self._note(block, receipt)
                    left -= block.pixels
                    progress(total - left, total)
        self.work.blocks = len(self.finished)

    def discard(self, names: set[str]) -> None:
        """Remove the parts that hold any of these images."""
        storage.delete(
            part_path(self.parts, block.key)
            for block in self.finished
            if any(piece.image.name in names for piece in block.pieces)
        )

    def _not_done(self, blocks: Sequence[Block]) -> list[Block]:
        stored = {entry.path for entry in storage.list_files(self.parts)}
        todo: list[Block] = []
        for block in blocks:
            (self.finished if part_path(self.parts, block.key) in stored else todo).append(block)
        return todo

    def _here(self, blocks: list[Block]) -> Generator[tuple[Block, Receipt], None, None]:
        gpu = self.settings.device != "cpu"
        worker = Worker(self.network, self.parts, gpu, cpu_count())
        self.work.workers = 1
        lanes = ThreadPoolExecutor(2)
        try:
            yield from zip(blocks, lanes.map(worker.count, blocks), strict=True)
        finally:
            worker.close()
            lanes.shutdown(cancel_futures=True)

    def _on_ray(self, blocks: list[Block]) -> Generator[tuple[Block, Receipt], None, None]:
        self.spread.connect()
        from birdsurvey.survey.dispatch import Dispatcher
        from birdsurvey.survey.fleet import Fleet

        source = blocks[0].pieces[0].image.source
        needed = [self.claim] if storage.is_s3(source) else [self.claim, source]
        dispatcher = Dispatcher(Fleet(self.settings, self.network, self.parts), blocks, needed)
        # pyarrow loads pandas for the first table. The driver has time for that while it waits.
        threading.Thread(target=importlib.import_module, args=["pandas"]).start()
        yield from dispatcher.run()
        self.crashed = dispatcher.crashed
        self.work.workers, self.work.worker_deaths = dispatcher.most_workers, dispatcher.deaths

    def _note(self, block: Block, receipt: Receipt) -> None:
        work = self.work
        self.finished.append(block)
        work.pixels += receipt.pixels
        work.retries += receipt.retries
        work.peak_gpu_bytes = max(work.peak_gpu_bytes, receipt.peak_gpu_bytes)
        work.devices = sorted({*work.devices, receipt.device} - {""})
        for stage, seconds in receipt.seconds.items():
            work.stage_seconds[stage] = round(work.stage_seconds.get(stage, 0) + seconds, 4)
