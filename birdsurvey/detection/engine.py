"""How a device is kept busy: its number type, its batches, its threads and its streams."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import TypeVar

import torch
from torch import Tensor

from birdsurvey.detection.scene import QUAD_PX
from birdsurvey.geometry import Indices
from birdsurvey.models.card import Card
from birdsurvey.models.devices import make_repeatable
from birdsurvey.models.networks import counting_type

Batch = TypeVar("Batch")


class Engine:
    """One device, for any number of calling threads."""

    def __init__(self, card: Card, device: str, tile_px: int, threads: int = 1) -> None:
        self.device = torch.device(device)
        make_repeatable(self.device)
        self.dtype = counting_type(card, self.device)
        # A CPU is fastest while a batch fits its cache, and a GPU when it is kept full.
        self.batch_px = round(tile_px**2 * {"cpu": 0.3, "mps": 5, "cuda": 20}[self.device.type])
        self._one_at_a_time = threading.Lock()
        self._own = threading.local()
        self._threads = ThreadPoolExecutor(threads, "batch") if threads > 1 else None

    def batches(self, windows: Indices, window_px: float) -> Iterator[Indices]:
        """Each new shape costs a plan, so every batch holds a power of four. None is padded."""
        while len(windows):
            fit = max(1, min(len(windows), int(self.batch_px / window_px)))
            size = 4 ** ((fit.bit_length() - 1) // 2)
            yield windows[:size]
            windows = windows[size:]

    def map(self, run: Callable[[Batch], Tensor], batches: Iterable[Batch]) -> Iterator[Tensor]:
        """Cores that take a batch each do a fifth more than cores that share every layer."""
        if self._threads is None:
            return map(run, batches)
        return self._threads.map(torch.inference_mode()(run), batches)

    @contextmanager
    def working(self) -> Iterator[None]:
        """Each thread has its own stream, so that one copies or waits while another computes."""
        with ExitStack() as stack:
            stack.enter_context(torch.inference_mode())
            if self.device.type == "mps":  # It has one stream, which two threads corrupt.
                stack.enter_context(self._one_at_a_time)
            elif self.device.type == "cuda":
                if not hasattr(self._own, "stream"):
                    torch.cuda.synchronize()  # The weights arrived on the default stream.
                    self._own.stream = torch.cuda.Stream()
                stack.enter_context(torch.cuda.stream(self._own.stream))
            yield

    def shrink(self) -> bool:
        """Halve the batch. False if it was as small as it can be."""
        if self.batch_px <= QUAD_PX**2:
            return False
        self.batch_px = max(self.batch_px // 2, QUAD_PX**2)
        return True
