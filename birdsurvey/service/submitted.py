"""Adding the jobs of `birdsurvey submit` to the watcher's metrics, each once.

A job ends before Prometheus could be sure to scrape it, so the watcher speaks for it.
"""

import collections
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

from birdsurvey import storage
from birdsurvey.errors import BirdsurveyError
from birdsurvey.results.record import Record
from birdsurvey.service.jobs_api import Listed
from birdsurvey.service.metrics import Metrics

REST_SECONDS_PER_JOB = 0.01
"""Ray lists every job that it has ever run, so a long history is asked for less often."""
_CLOCK_SECONDS = 1

log = logging.getLogger(__name__)


class Submitted:
    """`path` keeps the ids of the jobs that were added, for the next watcher."""

    def __init__(
        self, jobs: Callable[[], list[Listed]], path: str, metrics: Metrics, every_s: float
    ) -> None:
        self.oldest_count_s = 0.0
        self._jobs, self._path, self._metrics, self._every_s = jobs, path, metrics, every_s
        self._next_look = 0.0

    @cached_property
    def _added(self) -> set[str]:
        with suppress(storage.MissingError):
            return set(storage.read(self._path).decode(errors="replace").splitlines())
        return set()

    def follow(self) -> None:
        """Add the jobs that have ended since the last look, if another is due."""
        if time.monotonic() < self._next_look:
            return
        every = self._jobs()
        self._next_look = time.monotonic() + self._every_s + REST_SECONDS_PER_JOB * len(every)
        jobs = [job for job in every if job.arguments]
        self._metrics.show_submitted(collections.Counter(job.status.state for job in jobs))
        counting = (job for job in jobs if job.arguments[0] == "count" and not job.status.ended)
        self.oldest_count_s = max((job.status.seconds for job in counting), default=0)
        ended = {job.status.job: job for job in jobs if job.status.ended}
        if new := [job for name, job in ended.items() if name not in self._added]:
            storage.write(self._path, "\n".join(ended).encode())
            self._added = set(ended)
            for job in new:
                self._metrics.submitted.labels(self._add(job)).inc()

    def _add(self, job: Listed) -> str:
        """Add the figures of the result that a job wrote, and return its outcome."""
        status, arguments = job.status, job.arguments
        out = next((at.removeprefix("--out=") for at in arguments if at.startswith("--out=")), "")
        if arguments[0] != "count" or not out or status.state not in ("complete", "partial"):
            return status.state
        try:
            record = Record.read(out)
        except BirdsurveyError as error:
            log.warning("%r", str(error))
            record = None
        if record is None:
            log.warning(
                "%r: its result cannot be read from here, so it adds no figures.", status.job
            )
            return status.state
        after_s = record.finished_at.timestamp() - job.started
        if after_s < 0:
            return "unchanged"
        if after_s <= status.seconds + _CLOCK_SECONDS:  # Otherwise a later job has replaced it.
            self._metrics.add(record)
        return status.state
