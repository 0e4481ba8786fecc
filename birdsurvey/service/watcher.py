"""The watcher's loop: hear of changes, follow the jobs, and start the drops that are whole.

Of several watchers on one inbox, the one that holds the claim works, and the others stand by.
"""

import itertools
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from birdsurvey import storage
from birdsurvey.errors import StorageError, UsageError
from birdsurvey.service.attempts import Attempts
from birdsurvey.service.backlog import Backlog
from birdsurvey.service.events import Events, QueueError
from birdsurvey.service.inbox import Inbox
from birdsurvey.service.jobs_api import Listed, UnreachableError
from birdsurvey.service.ledger import FOLDER, Ledger, drop_id
from birdsurvey.service.metrics import Metrics
from birdsurvey.service.policy import Policy
from birdsurvey.service.runners import Runner
from birdsurvey.service.submitted import Submitted
from birdsurvey.storage.claim import BusyError, Claim

STUCK_SECONDS = 1800
_ROUND_SECONDS = 0.5
_CHECK_SECONDS = 15
_IDLE_WAIT_SECONDS = 10

log = logging.getLogger(__name__)


class Watcher:
    def __init__(
        self,
        inbox: str,
        out: str,
        policy: Policy,
        runner: Runner,
        events: Events | None = None,
        cluster_jobs: Callable[[], list[Listed]] = list,
    ) -> None:
        """`cluster_jobs` lists all that the cluster runs, so that the metrics cover those too."""
        inbox, out = storage.absolute(inbox), storage.absolute(out)
        if storage.join(inbox, "").startswith(storage.join(out, "")):
            raise UsageError(
                f"--out {out}: results there would land in the inbox, among the drops. "
                "Choose a folder of their own."
            )
        if events and not storage.is_s3(inbox):
            raise UsageError(f"--queue carries a bucket's events, and {inbox} is not on S3.")
        self.metrics = Metrics()
        self._inbox, self._out, self._policy = Inbox(inbox, out), out, policy
        self._runner, self._events, self._cluster_jobs = runner, events, cluster_jobs
        self._state = storage.join(out, FOLDER, drop_id(inbox))
        self._faults: dict[str, str] = dict.fromkeys(("storage", "ray"), "")
        self._beat, self._next_check, self._keys_shown = time.monotonic(), 0.0, 0
        self.metrics.up.labels("queue").set(1)

    def is_alive(self) -> bool:
        return time.monotonic() - self._beat < STUCK_SECONDS

    def unreachable(self) -> list[str]:
        """What the watcher cannot work without, and has no answer from."""
        return [name for name in ("storage", "ray") if name in self._faults]

    def run(self) -> NoReturn:
        """Watch until interrupted. Only a wrong path, credentials or token at the start raise."""
        self._check_set_up()
        standing_by = False
        while True:
            self._beat = time.monotonic()
            try:
                with self._guard(), Claim(storage.join(self._state, "leader")) as claim:
                    standing_by = False
                    self._lead(claim.confirm)
            except BusyError:
                if not standing_by:
                    log.info("Another watcher is at work on this inbox. Standing by.")
                standing_by = True
                self._answered("storage")
            self._check_runner()
            time.sleep(self._policy.poll_seconds)

    def take_over(self, confirm: Callable[[], None]) -> Attempts:
        """Pick up from the state in the bucket."""
        inbox, policy, ledger = self._inbox, self._policy, Ledger(self._state)
        ledger.load()
        added = storage.join(self._state, "submitted")
        self._submitted = Submitted(self._cluster_jobs, added, self.metrics, policy.poll_seconds)
        backlog = Backlog(inbox, ledger, policy)
        backlog.refresh(has_events=False)
        return Attempts(
            inbox, self._out, policy, self._runner, ledger, backlog, self.metrics, confirm
        )

    def round(self, attempts: Attempts) -> None:
        self._check_runner()
        with self._guard():
            if attempts.backlog.refresh(bool(self._events) and "queue" not in self._faults):
                self._answered("storage")
        for attempt in attempts.running():
            with self._guard():
                attempts.follow(attempt)
        # No try is spent while the cluster is known to be down.
        if "ray" not in self._faults:
            with self._guard():
                room = max(0, self._policy.max_jobs - len(attempts.running()))
                for waiting in itertools.islice(attempts.backlog.due(), room):
                    with self._guard():
                        attempts.start(waiting)
                    if "ray" in self._faults:
                        break
            with self._guard():
                self._submitted.follow()
        self._show(attempts)

    def _lead(self, confirm: Callable[[], None]) -> NoReturn:
        try:
            attempts = self.take_over(confirm)
            self._answered("storage")
            self.metrics.active.set(1)
            log.info("Watching %s. Results go to %s.", self._inbox.path, self._out)
            next_confirm = 0.0
            while True:
                self._beat = time.monotonic()
                if self._beat >= next_confirm:
                    next_confirm = self._beat + _CHECK_SECONDS
                    with self._guard():
                        confirm()
                        self._answered("storage")
                self.round(attempts)
                self._listen(attempts)
        finally:
            self._runner.close()
            self.metrics.active.set(0)
            self.metrics.job_age.set(0)
            self.metrics.show_drops({}, 0)
            self.metrics.show_submitted({})

    def _listen(self, attempts: Attempts) -> None:
        """Wait for the next round, on the queue if there is one."""
        if self._events:
            with self._guard():
                wait_s = _IDLE_WAIT_SECONDS if attempts.backlog.is_idle() else 1
                attempts.backlog.hear(self._events.receive(wait_s))
                self._answered("queue")
        if self._faults:
            time.sleep(self._policy.poll_seconds)
        elif not self._events:
            time.sleep(min(_ROUND_SECONDS, self._policy.poll_seconds))

    def _check_set_up(self) -> None:
        """A mistake stops the watcher at once. What is only down, it waits for."""
        try:
            self._inbox.check()
            if storage.is_s3(self._state):
                next(storage.list_files(self._state), None)
        except (storage.MissingError, storage.RefusedError) as error:
            raise UsageError(str(error)) from error
        except StorageError as error:
            log.error("%s", error)
        with suppress(UnreachableError):
            self._runner.check()

    def _check_runner(self) -> None:
        if "ray" in self._faults or time.monotonic() >= self._next_check:
            self._next_check = time.monotonic() + _CHECK_SECONDS
            with self._guard():
                self._runner.check()
                self._answered("ray")

    def _show(self, attempts: Attempts) -> None:
        metrics, now = self.metrics, time.time()
        metrics.show_drops(*attempts.backlog.states())
        metrics.keys_listed.inc(self._inbox.keys_listed - self._keys_shown)
        self._keys_shown = self._inbox.keys_listed
        ages = [now - each.at for each in attempts.running()]
        metrics.job_age.set(max([*ages, self._submitted.oldest_count_s]))

    @contextmanager
    def _guard(self) -> Iterator[None]:
        """Notes a failure of storage, Ray or the queue, which a later round will try again."""
        try:
            yield
        except (StorageError, QueueError, UnreachableError, UsageError) as error:
            name = "storage" if isinstance(error, StorageError) else "ray"
            name = "queue" if isinstance(error, QueueError) else name
            if self._faults.get(name) != str(error):
                log.error("%r", str(error))
            self._faults[name] = str(error)
            self.metrics.up.labels(name).set(0)
            self.metrics.errors.labels(name).inc()

    def _answered(self, name: str) -> None:
        if self._faults.pop(name, None):
            log.info("There is an answer from %s again.", name)
        self.metrics.up.labels(name).set(1)
