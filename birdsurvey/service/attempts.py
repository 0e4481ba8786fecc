"""Starting a drop's job, and acting on how it ends.

Each step is written to the ledger before its job starts, or after its result is whole. A watcher
that dies in between does the step again, and a job that runs again counts nothing again.
"""

import json
import logging
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from birdsurvey import storage
from birdsurvey.errors import StorageError, UsageError
from birdsurvey.results.record import RECORD, Record
from birdsurvey.service.backlog import Backlog, Waiting
from birdsurvey.service.inbox import Inbox
from birdsurvey.service.ledger import Attempt, Finished, JobOutcome, Ledger, Ticket, drop_id
from birdsurvey.service.metrics import Metrics
from birdsurvey.service.policy import Policy
from birdsurvey.service.runners import Runner
from birdsurvey.survey.retry import retried

ERROR = "error.json"
MOST_INTERRUPTIONS = 20
"""Past this, the drop itself is likely to be what brings the cluster or the watcher down."""
_MOST_KEY_BYTES = 1024

_THEIRS = "Put this right in the inbox, and the drop is counted again by itself."
_OPTIONS = " An option such as --bird-size goes in survey.yaml, as `bird-size: 45cm`."
_OURS = (
    "Tell whoever runs the service, and give them the job's name. "
    "To try again, copy any file of the drop again, or its READY."
)

log = logging.getLogger(__name__)


@dataclass
class Attempts:
    inbox: Inbox
    out: str
    policy: Policy
    runner: Runner
    ledger: Ledger
    backlog: Backlog
    metrics: Metrics
    confirm: Callable[[], None]
    """Raises if another watcher has taken over."""

    def running(self) -> list[Attempt]:
        return [attempt for attempt in self.ledger.open.values() if attempt.running]

    def start(self, waiting: Waiting) -> None:
        name = waiting.drop.name
        job = f"drop-{drop_id(name)[:8]}-{secrets.token_hex(4)}"
        attempt = Attempt(name=name, version=waiting.version, job=job, at=time.time())
        # An earlier try, even at an earlier version, may have left a result that is not tallied.
        if last := self.ledger.open.get(name):
            attempt.earlier_result = last.earlier_result
            if last.version == waiting.version:
                attempt.tries = last.tries + 1
                attempt.failures, attempt.interruptions = last.failures, last.interruptions
        else:
            attempt.earlier_result = self._result_version(name)
        self.confirm()
        self.ledger.write(attempt)
        ticket = Ticket(
            drop=storage.join(self.inbox.path, name),
            shared=[entry.path for entry in self.inbox.shared],
            result=storage.join(self.out, name),
            outcome=self.ledger.outcome_path(job),
            options=self.policy.options,
        )
        self.runner.start(job, ticket)
        log.info("%r: counting, as job %s.", name, job)

    def follow(self, attempt: Attempt) -> None:
        """Act on a job, if it has ended."""
        state = self.runner.state(attempt.job)
        overdue = time.time() - attempt.at > self.policy.job_hours * 3600
        if state == "running":
            if overdue:
                self.runner.stop(attempt.job)
            return
        outcome = JobOutcome.read(self.ledger.outcome_path(attempt.job))
        waiting = self.backlog.look(attempt.name)
        self.confirm()
        if outcome and outcome.kind == "counted":
            self._succeed(attempt)
        elif waiting is None or waiting.version != attempt.version:
            log.info("%r: it changed or left while it was being counted.", attempt.name)
            self.ledger.write(attempt.model_copy(update={"running": False, "at": 0}))
        elif outcome and outcome.kind == "bad":
            self._fail(attempt, "drop", outcome.error)
        elif outcome:
            self._retry(attempt, outcome.kind, outcome.error)
        elif state == "unknown":
            self._retry(attempt, "interrupted", "Its job was lost in a restart.")
        elif overdue:
            self._retry(attempt, "timeout", f"It took more than {self.policy.job_hours:g} hours.")
        elif state == "cancelled":
            self._fail(attempt, "cancelled", "Whoever runs the service cancelled this count.")
        else:
            self._retry(attempt, "crash", "Its job crashed. The job's log may say why.")

    def _succeed(self, attempt: Attempt) -> None:
        result = storage.join(self.out, attempt.name)
        try:
            record = Record.read(result)
        except UsageError:
            record = None
        if record is None:
            self._retry(attempt, "fault", f"{result}: its result is gone.")
            return
        is_new = self._result_version(attempt.name) != attempt.earlier_result
        storage.delete([storage.join(result, ERROR)])
        self._finish(attempt, record.status)
        self.metrics.finished.labels(record.status if is_new else "unchanged").inc()
        if is_new:
            self.metrics.add(record)
        what = f"{record.total:,} {record.total_kind}" if is_new else "as it was"
        log.info("%r: %s, %s.", attempt.name, record.status, what)

    def _retry(self, attempt: Attempt, cause: str, error: str) -> None:
        after = attempt.model_copy(update={"running": False})
        after.interruptions += cause == "interrupted"
        after.failures += cause not in ("interrupted", "busy")
        if after.failures >= self.policy.attempts or after.interruptions >= MOST_INTERRUPTIONS:
            log.warning("%r: %r", attempt.name, error)
            # The cause may name the operator's files and hosts, so it stays in the log.
            words = f"The service failed {after.tries} times. The drop may well be sound."
            self._fail(after, "service", words)
            return
        pause = 0 if cause == "interrupted" else self.policy.pause_after(after.tries)
        after.at = time.time() + pause
        self.ledger.write(after)
        self.metrics.retries.labels(cause).inc()
        log.warning("%r: trying again in %g s. %r", attempt.name, pause, error)

    def _fail(self, attempt: Attempt, cause: str, error: str) -> None:
        report = {
            "drop": attempt.name,
            "error": error,
            "what_to_do": _THEIRS + _OPTIONS * (" --" in error) if cause == "drop" else _OURS,
            "cause": cause,
            "job": attempt.job,
            "tries": attempt.tries,
            "at": datetime.now(UTC).isoformat(timespec="seconds"),
        }
        if self._result_version(attempt.name):
            report["note"] = "The result beside this file is not of the drop as it is now."
        path = storage.join(self.out, attempt.name, ERROR)
        text = json.dumps(report, indent=2, ensure_ascii=False).encode(errors="replace")
        try:
            retried(partial(storage.write, path, text), path)
        except StorageError as unwritten:
            # As for a name that is too long. If all of storage is down, the next line raises.
            log.error("%r", str(unwritten))
        self._finish(attempt, "failed")
        self.metrics.finished.labels("failed").inc()
        self.metrics.failures.labels(cause).inc()
        log.warning("%r: failed. %r", attempt.name, error)

    def _finish(self, attempt: Attempt, state: Finished) -> None:
        self.ledger.write(attempt, state)
        self.backlog.finish(attempt.name)

    def _result_version(self, name: str) -> str | None:
        path = storage.join(self.out, name, RECORD)
        if len(path.encode(errors="replace")) > _MOST_KEY_BYTES:
            return None
        entry = storage.stat(path)
        return entry.version if entry else None
