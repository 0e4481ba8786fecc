"""One job at a time in a result folder, on any disk or on S3.

A claim is a file that its job keeps rewriting, under a name that no other job ever has. A newcomer
writes its own and then looks for others, so of two that race, at least one sees the other and
steps back. Both may, and then each tries again after a pause of random length.
"""

import json
import os
import secrets
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Self

import psutil

from birdsurvey import storage
from birdsurvey.errors import BirdsurveyError, StorageError

BEAT_SECONDS = 3.0
DEAD_SECONDS = 30.0
_PREFIX = "claim-"
_TRIES = 20
_PAUSE_SECONDS = 0.1
_LIVE: set[str] = set()
"""This process's claims. One that it failed to remove must not shut it out."""


class BusyError(BirdsurveyError):
    """Another job is writing the same result."""


class Claim:
    """Holds `folder` for the length of a `with` block, or raises BusyError."""

    def __init__(self, folder: str) -> None:
        self.path = ""
        self.taken_over = False
        """Whether the last job here was killed."""
        self._folder = folder
        self._dead: set[str] = set()
        self._over = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)
        started = psutil.Process().create_time()
        self._id = uuid.uuid4().hex
        self._owner = {"host": socket.gethostname(), "pid": os.getpid(), "started": started}

    def __enter__(self) -> Self:
        _LIVE.add(self._id)
        try:
            self._take()
        except BaseException:
            self._give_up()
            raise
        self._heart.start()
        with suppress(StorageError):
            storage.delete(self._dead)
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        self._heart.join(BEAT_SECONDS)
        self._give_up()

    def confirm(self) -> None:
        """Raise BusyError if this job was taken for dead, as after a laptop's sleep."""
        for _ in range(_TRIES):
            if (claims := self._claims()) == {self.path}:
                return
            if self.path not in claims:
                break
            time.sleep(_PAUSE_SECONDS)  # The loser of a race may not have stepped back yet.
        raise self._busy("another job, which took over from this one")

    def _take(self) -> None:
        for _ in range(_TRIES):
            for path in self._claims():
                with suppress(storage.MissingError):
                    if owner := _living_owner(path):
                        raise self._busy(owner)
                    self._dead.add(path)
            self.path = storage.join(self._folder, f"{_PREFIX}{secrets.randbits(63)}")
            storage.write(self.path, self._text())
            if self._claims() == {self.path}:
                self.taken_over = bool(self._dead)
                return
            storage.delete([self.path])
            time.sleep(_PAUSE_SECONDS * secrets.randbelow(100) / 100)
        raise self._busy("another job")

    def _give_up(self) -> None:
        _LIVE.discard(self._id)
        with suppress(StorageError):
            storage.delete([self.path] if self.path else [])

    def _beat(self) -> None:
        while not self._over.wait(BEAT_SECONDS):
            with suppress(StorageError):
                if self._claims() == {self.path} and not self._over.is_set():
                    storage.write(self.path, self._text())

    def _claims(self) -> set[str]:
        """All but those that this job found dead."""
        paths = {entry.path for entry in storage.list_folder(self._folder)[0]}
        return {path for path in paths if storage.name(path).startswith(_PREFIX)} - self._dead

    def _text(self) -> bytes:
        return json.dumps(self._owner | {"id": self._id, "beat": uuid.uuid4().hex}).encode()

    def _busy(self, owner: str) -> BusyError:
        return BusyError(
            f"{storage.parent(self._folder)}: this result is being written by {owner}. "
            "Wait for it to end, or stop it."
        )


def _living_owner(path: str) -> str | None:
    """Who holds a claim, unless it is dead. Machines' clocks are never compared."""
    deadline = time.monotonic() + DEAD_SECONDS
    first = storage.read(path)
    with suppress(ValueError):
        owner = json.loads(first)
        if owner["host"] == socket.gethostname():
            ours = owner["pid"] == os.getpid()
            alive = owner.get("id") in _LIVE if ours else _runs(owner["pid"], owner["started"])
            return f"process {owner['pid']}" if alive else None
    while time.monotonic() < deadline:
        time.sleep(BEAT_SECONDS / 4)
        if (latest := storage.read(path)) != first:
            return f"a job on {json.loads(latest)['host']}"
    return None


def _runs(pid: int, started: float) -> bool:
    try:
        process = psutil.Process(pid)
        return abs(process.create_time() - started) < 2 and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


_LENT: ContextVar[Claim | None] = ContextVar("lent", default=None)


@contextmanager
def lent(claim: Claim) -> Iterator[None]:
    """In this block and on this thread, what needs the claim's folder uses this claim."""
    token = _LENT.set(claim)
    try:
        yield
    finally:
        _LENT.reset(token)


@contextmanager
def claimed(folder: str) -> Iterator[Claim]:
    """The claim that was lent for a folder, or else a new one."""
    if (claim := _LENT.get()) and storage.parent(claim.path) == folder:
        yield claim
    else:
        with Claim(folder) as claim:
            yield claim
