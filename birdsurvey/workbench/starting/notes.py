"""What the workbench remembers between runs, where only this user can read it."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs

from birdsurvey import storage
from birdsurvey.errors import StorageError


def read_note(name: str) -> Any:
    with suppress(OSError, ValueError):
        return json.loads(_path(name).read_bytes())
    return None


def write_note(name: str, facts: Any) -> None:
    """Nothing depends on it, so a home that cannot be written is no error."""
    with suppress(OSError, StorageError):
        _path(name).parent.mkdir(0o700, parents=True, exist_ok=True)
        storage.write(_path(name).as_posix(), json.dumps(facts).encode())


def _path(name: str) -> Path:
    return platformdirs.user_state_path("birdsurvey") / "workbench" / f"{name}.json"
