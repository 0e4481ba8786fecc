"""The watcher's state, as files beside the results.

A drop has one page, named `ID.TURN.VERSION.STATE`. So a listing tells which drops are finished,
and only the others have to be read. The next turn is written before the last is removed.
"""

import hashlib
import logging
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ValidationError

from birdsurvey import storage
from birdsurvey.errors import StorageError

FOLDER = ".watcher"

Finished = Literal["complete", "partial", "failed"]
OPEN = ("running", "retrying")

log = logging.getLogger(__name__)


class Attempt(BaseModel):
    """One try at one version of a drop."""

    name: str
    version: str
    job: str
    running: bool = True
    at: float
    """When it started, or, once it has failed, when the next may start."""
    tries: int = 1
    failures: int = 0
    interruptions: int = 0
    """Tries that were lost with their cluster or their watcher."""
    earlier_result: str | None = None
    """The version of the survey.json that was there before, which tells a new one from it."""


class Ticket(BaseModel):
    """All that a job is told."""

    drop: str
    shared: list[str]
    """The files at the top of the inbox that apply to every drop."""
    result: str
    outcome: str
    options: dict[str, Any]
    """The operator's settings, which no drop can change."""


class JobOutcome(BaseModel):
    """What a job leaves for the watcher. It outlives the job, and the cluster too."""

    kind: Literal["counted", "bad", "fault", "busy"]
    """`bad` is the drop's own doing. After `fault` or `busy`, another try may succeed."""
    error: str = ""

    @classmethod
    def read(cls, path: str) -> Self | None:
        try:
            return cls.model_validate_json(storage.read(path))
        except (storage.MissingError, ValidationError):
            return None


class Page(NamedTuple):
    turn: int
    version: str
    state: str


class Ledger:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._pages: dict[str, Page] = {}
        self.open: dict[str, Attempt] = {}
        """The drops that are being counted or wait for another try, by name."""

    def load(self) -> None:
        pages: dict[str, Page] = {}
        stale = []
        for entry in storage.list_files(storage.join(self._folder, "drops")):
            parts = storage.name(entry.path).split(".")
            if len(parts) == 4 and parts[1].isdecimal():
                key, page = parts[0], Page(int(parts[1]), parts[2], parts[3])
                if key in pages:
                    older, page = sorted([pages[key], page])
                    stale.append(self._path(key, older))
                pages[key] = page
        attempts = {}
        for key, page in [item for item in pages.items() if item[1].state in OPEN]:
            try:
                attempt = Attempt.model_validate_json(storage.read(self._path(key, page)))
                attempts[attempt.name] = attempt
            except ValidationError:
                log.warning("%s is damaged. Its drop starts afresh.", self._path(key, page))
                stale.append(self._path(key, pages.pop(key)))
        needed = {self.outcome_path(attempt.job) for attempt in attempts.values()}
        outcomes = storage.list_files(storage.join(self._folder, "outcomes"))
        storage.delete(stale + [entry.path for entry in outcomes if entry.path not in needed])
        self._pages, self.open = pages, attempts

    def finished(self, name: str, version: str) -> str | None:
        """How this version of a drop ended, or None if it has not."""
        page = self._pages.get(drop_id(name))
        return page.state if page and page.version == version and page.state not in OPEN else None

    def turn(self, name: str) -> int:
        """How many pages a drop has had."""
        page = self._pages.get(drop_id(name))
        return page.turn if page else 0

    def write(self, attempt: Attempt, finished: Finished | None = None) -> None:
        key, state = drop_id(attempt.name), finished or OPEN[not attempt.running]
        last = self._pages.get(key)
        page = Page(self.turn(attempt.name) + 1, attempt.version, state)
        storage.write(self._path(key, page), attempt.model_dump_json().encode())
        self._pages[key], self.open[attempt.name] = page, attempt
        if finished:
            del self.open[attempt.name]
        spent = [self._path(key, last)] if last else []
        self._tidy(spent if state == "running" else [*spent, self.outcome_path(attempt.job)])

    def keep_only(self, names: Iterable[str]) -> None:
        """Forget the drops that have left the inbox, unless their job still runs."""
        running = [name for name, attempt in self.open.items() if attempt.running]
        gone = self._pages.keys() - map(drop_id, [*names, *running])
        self._tidy([self._path(key, self._pages.pop(key)) for key in gone])
        self.open = {name: each for name, each in self.open.items() if drop_id(name) not in gone}

    def outcome_path(self, job: str) -> str:
        return storage.join(self._folder, "outcomes", f"{job}.json")

    def _path(self, key: str, page: Page) -> str:
        return storage.join(self._folder, "drops", ".".join([key, *map(str, page)]))

    def _tidy(self, paths: list[str]) -> None:
        try:
            storage.delete(paths)
        except StorageError as error:
            log.warning("Left for the next start to remove: %s", error)


def drop_id(name: str) -> str:
    """Stands for a name wherever the name itself could be too long, or mean something."""
    return hashlib.blake2b(ascii(name).encode(), digest_size=10).hexdigest()
