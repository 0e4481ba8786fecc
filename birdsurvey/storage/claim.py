"""One job at a time in a result folder, on any disk or on S3.

A claim is a numbered file that its job keeps rewriting. The highest number holds the folder.
Taking over from a dead job means creating the next number, which only one newcomer can do.
"""

import json
import os
import socket
import threading
import time
import uuid
from contextlib import ExitStack, suppress
from typing import Self

import psutil

from birdsurvey import storage
from birdsurvey.errors import BirdsurveyError, StorageError

BEAT_SECONDS = 3.0
DEAD_SECONDS = 30.0
_PREFIX = "claim-"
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
        self._over = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)
        started = psutil.Process().create_time()
        self._id = uuid.uuid4().hex
        self._owner = {"host": socket.gethostname(), "pid": os.getpid(), "started": started}

    def __enter__(self) -> Self:
        numbers = self._numbers()
        number = max(numbers, default=0)
        if number and (owner := _living_owner(self._path(number))):
            raise self._busy(owner)
        self.path = self._path(number + 1)
        with ExitStack() as on_failure:
            _LIVE.add(self._id)
            on_failure.callback(_LIVE.discard, self._id)
            if not storage.create(self.path, self._text()):
                raise self._busy("another job")
            on_failure.pop_all()
        self.taken_over = bool(number)
        self._heart.start()
        with suppress(StorageError):
            storage.delete([self._path(each) for each in numbers])
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        _LIVE.discard(self._id)
        self._heart.join(BEAT_SECONDS)
        with suppress(StorageError):
            storage.delete([self.path])

    def confirm(self) -> None:
        """Raise BusyError if this job was taken for dead, as after a laptop's sleep."""
        if not self._is_held():
            raise self._busy("another job, which took over from this one")

    def _is_held(self) -> bool:
        return self._path(max(self._numbers(), default=0)) == self.path

    def _beat(self) -> None:
        while not self._over.wait(BEAT_SECONDS):
            with suppress(StorageError):
                if self._is_held() and not self._over.is_set():
                    storage.write(self.path, self._text())

    def _numbers(self) -> list[int]:
        names = [storage.name(entry.path) for entry in storage.list_folder(self._folder)[0]]
        return [int(name.removeprefix(_PREFIX)) for name in names if name.startswith(_PREFIX)]

    def _path(self, number: int) -> str:
        return storage.join(self._folder, f"{_PREFIX}{number}")

    def _text(self) -> bytes:
        return json.dumps(self._owner | {"id": self._id, "beat": uuid.uuid4().hex}).encode()

    def _busy(self, owner: str) -> BusyError:
        return BusyError(
            f"{storage.parent(self._folder)}: this result is being written by {owner}. "
            "Wait for it to end, or choose another --out."
        )


def _living_owner(path: str) -> str | None:
    """Who holds a claim, unless it is dead. Machines' clocks are never compared."""
    deadline = time.monotonic() + DEAD_SECONDS
    with suppress(storage.MissingError):
        first = storage.read(path)
        with suppress(ValueError):  # it is empty for a moment after it is created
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
