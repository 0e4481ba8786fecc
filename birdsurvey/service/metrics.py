"""The watcher's Prometheus metrics. No label takes its value from a drop."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from birdsurvey.results.record import Record

Metric = TypeVar("Metric", Counter, Gauge)

STATES = ("uploading", "queued", "running", "retrying", "complete", "partial", "failed")
DEPENDENCIES = ("storage", "ray", "queue")
_UNDER_WAY = ("pending", "running")
_PHASES = ("plan", "count", "write", "report")
_ON_DEVICE = ("scout", "dam", "peaks", "accnn")
_STAGES = ("read", *_ON_DEVICE, "write_parts", "other")
_JOB_SECONDS = (5, 15, 60, 180, 600, 1800, 3600, 3 * 3600, 12 * 3600)


class Metrics:
    """A job's figures are added when it ends, from its survey.json, and stay after it."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        new = self._new
        self.active = new(Gauge, "watcher_active", "1 for the watcher at work, 0 for a standby.")
        self.up = new(Gauge, "dependency_up", "Whether it last answered.", dependency=DEPENDENCIES)
        self.errors = new(Counter, "watcher_errors", "Failed requests.", dependency=DEPENDENCIES)
        self.keys_listed = new(Counter, "inbox_keys_listed", "Keys read from inbox listings.")
        self._drops = new(Gauge, "drops", "Drops now in the inbox.", state=STATES)
        self._backlog = new(Gauge, "backlog_drops", "Drops that are whole and wait for a job.")
        self._age = new(Gauge, "backlog_age_seconds", "How long the oldest of them has waited.")
        self.job_age = new(Gauge, "job_age_seconds", "How long the oldest running job has run.")
        self.finished = new(
            Counter,
            "drops_finished",
            "Versions of drops that are done with.",
            outcome=("complete", "partial", "unchanged", "failed"),
        )
        self._under_way = new(Gauge, "submitted_jobs", "Jobs from submit.", state=_UNDER_WAY)
        self.submitted = new(
            Counter,
            "submitted_finished",
            "Jobs from submit that have ended.",
            outcome=("complete", "partial", "unchanged", "failed", "cancelled"),
        )
        self.retries = new(
            Counter,
            "retries",
            "Jobs that were given another try.",
            cause=("fault", "crash", "timeout", "interrupted", "busy"),
        )
        self.failures = new(
            Counter,
            "failures",
            "Drops given an error.json.",
            cause=("drop", "service", "cancelled"),
        )
        self._birds = new(Counter, "birds", "Rows written to birds.parquet: work, no population.")
        self._pixels = new(Counter, "pixels", "Pixels of ground that were counted.")
        self._images = new(Counter, "images", "Images.", status=("counted", "unusable", "failed"))
        self._phases = new(Counter, "phase_seconds", "Jobs' time on the clock.", phase=_PHASES)
        self._stages = new(Counter, "stage_seconds", "Time summed over workers.", stage=_STAGES)
        self._io_retries = new(Counter, "io_retries", "Reads and writes that workers tried again.")
        self._deaths = new(Counter, "worker_deaths", "Workers that died during a job.")
        self._gpu_seconds = new(Counter, "gpu_busy_seconds", "Time that GPUs spent on counting.")
        self._gpu_bytes = new(Gauge, "gpu_peak_memory_bytes", "One GPU's peak in the last GPU job.")
        self._seconds = Histogram(
            "birdsurvey_job_seconds",
            "The time of each job that wrote a result.",
            buckets=_JOB_SECONDS,
            registry=self.registry,
        )

    def show_drops(self, states: Mapping[str, int], oldest_s: float) -> None:
        for state in STATES:
            self._drops.labels(state).set(states.get(state, 0))
        self._backlog.set(states.get("queued", 0) + states.get("retrying", 0))
        self._age.set(oldest_s)

    def show_submitted(self, states: Mapping[Any, int]) -> None:
        for state in _UNDER_WAY:
            self._under_way.labels(state).set(states.get(state, 0))

    def add(self, record: Record) -> None:
        """Add the figures of a new result."""
        work = record.work
        self._birds.inc(record.total)
        self._pixels.inc(record.pixels)
        for status in ("counted", "unusable", "failed"):
            self._images.labels(status).inc(getattr(record.images, status))
        for phase in _PHASES:
            self._phases.labels(phase).inc(record.timings.get(phase, 0))
        for stage, seconds in work.stage_seconds.items():
            self._stages.labels(stage if stage in _STAGES else "other").inc(seconds)
        self._seconds.observe(record.timings["total"])
        self._io_retries.inc(work.retries)
        self._deaths.inc(work.worker_deaths)
        if work.peak_gpu_bytes:
            self._gpu_bytes.set(work.peak_gpu_bytes)
            self._gpu_seconds.inc(sum(work.stage_seconds.get(stage, 0) for stage in _ON_DEVICE))

    def _new(self, kind: type[Metric], name: str, about: str, **label: Sequence[str]) -> Metric:
        metric = kind(f"birdsurvey_{name}", about, list(label), registry=self.registry)
        # A series that first appears above zero would hide its first step from increase().
        for value in next(iter(label.values()), ()):
            metric.labels(value)
        return metric
