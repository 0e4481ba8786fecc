"""Which drops wait to be counted, and when to look at the inbox again."""

import collections
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from birdsurvey import storage
from birdsurvey.service import names
from birdsurvey.service.inbox import Drop, Inbox
from birdsurvey.service.ledger import Ledger
from birdsurvey.service.policy import Policy

SETTLE_SECONDS = 20
"""The wait where a drop says that it is whole, and there is reason to doubt it."""
REST_SECONDS_PER_KEY = 0.003
"""S3 lists 1,000 keys a request, so however large the inbox, it gets one request in 3 s."""


@dataclass(slots=True)
class Waiting:
    drop: Drop
    version: str
    ready_at: float
    """When it is, or was, taken as whole. Clocks differ, so only this watcher's is used."""
    not_before: float = 0.0
    """Set while a large file is still on its way into it."""


class Backlog:
    def __init__(self, inbox: Inbox, ledger: Ledger, policy: Policy) -> None:
        self.waiting: dict[str, Waiting] = {}
        """The drops whose present version has not been finished, in the order that they came."""
        self._finished: dict[str, str] = {}
        self._tally: collections.Counter[str] = collections.Counter()
        self._inbox, self._ledger, self._policy = inbox, ledger, policy
        self._touched: set[str] = set()
        self._sweep_wanted = True
        self._swept = self._next_sweep = self._next_look = 0.0

    def is_idle(self) -> bool:
        return not (self.waiting or self._touched or self._sweep_wanted)

    def hear(self, paths: Iterable[str | None]) -> None:
        """Note what has changed. None is for something unknown."""
        for path in paths:
            if path is None:
                self._sweep_wanted = True
            elif place := self._inbox.locate(path):
                if place[1] or names.is_drop(place[0]):
                    self._touched.add(place[0])
                else:  # it may be a sidecar, or apply to every drop
                    self._sweep_wanted = True

    def refresh(self, has_events: bool) -> bool:
        """List whatever is due to be listed, and say whether there was any."""
        policy, now, keys = self._policy, time.monotonic(), self._inbox.keys_listed
        every = policy.catch_up_seconds if has_events else policy.poll_seconds
        if now >= self._next_sweep and (self._sweep_wanted or now >= self._swept + every):
            self._sweep()
            self._swept, self._next_sweep = time.monotonic(), self._rested(keys)
        elif self._touched and now >= self._next_look:
            for name in list(self._touched):
                self.look(name)
            self._next_look = self._rested(keys)
        else:
            return False
        return True

    def look(self, name: str) -> Waiting | None:
        """Look at one drop again. None unless it waits."""
        # The job will tell whoever dropped it that the file may not be read.
        with suppress(storage.RefusedError):
            self._file(name, self._inbox.look(name))
        self._touched.discard(name)
        return self.waiting.get(name)

    def finish(self, name: str) -> None:
        """Take note of what the ledger now says about a drop."""
        if name in self.waiting:
            self._file(name, self.waiting[name].drop)

    def due(self) -> Iterator[Waiting]:
        """The drops that are whole and may start, each confirmed by a fresh look."""
        now = time.monotonic()
        for name in [n for n, w in self.waiting.items() if max(w.ready_at, w.not_before) <= now]:
            waiting, attempt = self.waiting[name], self._ledger.open.get(name)
            is_same = attempt and attempt.version == waiting.version
            if attempt and (attempt.running or (is_same and time.time() < attempt.at)):
                continue
            # Set first, so that a drop that raises here lets the next round pass it by.
            waiting.not_before = now + self._policy.poll_seconds
            # In this order, since an upload that ends between the two must show in one of them.
            if waiting.drop.is_folder and self._inbox.is_uploading(name):
                continue
            if (fresh := self.look(name)) and fresh.ready_at <= time.monotonic():
                fresh.not_before = 0
                yield fresh

    def states(self) -> tuple[dict[str, int], float]:
        """How many drops are in each state, and for how long the oldest has been ready."""
        now, counts, oldest = time.monotonic(), self._tally.copy(), 0.0
        for name, waiting in self.waiting.items():
            attempt = self._ledger.open.get(name)
            if attempt and (attempt.running or attempt.version == waiting.version):
                state = "running" if attempt.running else "retrying"
            else:
                state = "uploading" if waiting.ready_at > now or waiting.not_before else "queued"
            counts[state] += 1
            if state in ("queued", "retrying"):
                oldest = max(oldest, now - waiting.ready_at)
        return counts, oldest

    def _sweep(self) -> None:
        drops = self._inbox.sweep()
        for name in (self.waiting.keys() | self._finished.keys()) - drops.keys():
            self._file(name, None)
        for drop in sorted(drops.values(), key=lambda drop: drop.newest):
            self._file(drop.name, drop)
        self._ledger.keep_only(drops)
        self._sweep_wanted = False
        self._touched.clear()

    def _file(self, name: str, drop: Drop | None) -> None:
        if state := self._finished.pop(name, None):
            self._tally[state] -= 1
        version = self._inbox.version(drop) if drop else ""
        if state := self._ledger.finished(name, version):
            self._finished[name] = state
            self._tally[state] += 1
        before = self.waiting.get(name)
        if drop is None or state:
            self.waiting.pop(name, None)
        elif before and before.drop.contents == drop.contents:
            before.version = version
        else:
            attempt = self._ledger.open.get(name)
            wait = 0 if attempt and attempt.version == version else self._wait_for(drop)
            self.waiting[name] = Waiting(drop, version, time.monotonic() + wait)

    def _wait_for(self, drop: Drop) -> float:
        quiet = self._policy.quiet_seconds
        if drop.is_folder and drop.marked is None:
            return quiet
        # `aws s3 sync` sends READY among the other files, and a disk shows half-copied ones.
        if drop.marked is not None:
            doubtful = drop.newest > drop.marked
        else:
            doubtful = not storage.is_s3(self._inbox.path)
        return min(quiet, SETTLE_SECONDS) if doubtful else 0

    def _rested(self, keys_before: int) -> float:
        return time.monotonic() + (self._inbox.keys_listed - keys_before) * REST_SECONDS_PER_KEY
