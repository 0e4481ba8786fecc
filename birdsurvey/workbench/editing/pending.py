"""Options of a count that a person has changed, kept until the result is counted with them."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from birdsurvey import storage
from birdsurvey.results.record import Record

FOLDER = "polygons"
_FILES = ("areas", "within", "exclude", "model", "sample_of")


class Pending:
    """`options` are those of the next count. They are stored before any page is told of them."""

    def __init__(self, result: str, record: Record, moved_to: str | None) -> None:
        self._result, self._record = result, record
        self.inputs = [moved_to] if moved_to else record.inputs
        self.counted = record.settings | {
            name: self._found(path) for name in _FILES if (path := record.settings.get(name))
        }
        stored = read_pending(result)
        # A count from the command line since then has the last word.
        self.options = self.counted
        if stored and stored["fingerprint"] == record.fingerprint:
            self.options = stored["options"]

    def __bool__(self) -> bool:
        return any(map(self.changes, self.options))

    def changes(self, name: str) -> bool:
        return bool(self.options.get(name) != self.counted.get(name))

    def change(self, changes: Mapping[str, Any]) -> None:
        options = self.options | dict(changes)
        if all(value == self.counted.get(name) for name, value in options.items()):
            clear_pending(self._result)
            self.options = options
            return
        facts = {"inputs": self.inputs, "options": options, "fingerprint": self._record.fingerprint}
        storage.write(_path(self._result), json.dumps(facts, indent=2).encode())
        self.options = options

    def _found(self, path: str) -> str:
        """A file may have been named from another working folder, or have moved with the result."""
        homes = [storage.parent(self._result), *map(storage.parent, self.inputs), *self.inputs]
        guesses = [path, storage.join(self._result, FOLDER, storage.name(path))]
        guesses += [storage.join(home, path) for home in homes if not storage.is_s3(path)]
        return next((storage.absolute(at) for at in guesses if storage.stat(at)), path)


def read_pending(result: str) -> dict[str, Any] | None:
    with suppress(storage.MissingError):
        return dict(json.loads(storage.read(_path(result))))
    return None


def clear_pending(result: str) -> None:
    storage.delete([_path(result)])


def _path(result: str) -> str:
    return storage.join(result, FOLDER, "pending.json")
