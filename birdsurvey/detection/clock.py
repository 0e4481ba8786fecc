"""Where a device's time goes, when several threads use it at once."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager


class StageClock:
    """Stages that overlap share the time, so that `seconds` add up to how long any was running."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self._running: list[str] = []
        self._since = 0.0
        self._lock = threading.Lock()

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        with self._lock:
            self._share_out()
            self._running.append(stage)
        try:
            yield
        finally:
            with self._lock:
                self._share_out()
                self._running.remove(stage)

    def _share_out(self) -> None:
        before, self._since = self._since, time.perf_counter()
        for stage in self._running:
            self.seconds[stage] += (self._since - before) / len(self._running)
