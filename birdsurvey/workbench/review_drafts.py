"""`drafts.json`: dots that a person has changed in plots that they have not yet accepted."""

import json
from collections.abc import Sequence
from typing import Any

from birdsurvey import storage
from birdsurvey.errors import UsageError

DRAFTS = "drafts.json"


class Drafts:
    """Each goes by a key that names its ground. They are in no total."""

    def __init__(self, result: str) -> None:
        self._path = storage.join(result, DRAFTS)
        try:
            self.marks: dict[str, Any] = dict(json.loads(storage.read(self._path)))
        except storage.MissingError:
            self.marks = {}
        except (TypeError, ValueError) as error:
            raise UsageError(
                f"{self._path}: this file is not as birdsurvey writes it. Move it away."
            ) from error

    def keep(self, key: str, marks: Sequence[Any] | None) -> None:
        """None takes the draft away."""
        kept = {at: own for at, own in (self.marks | {key: marks}).items() if own is not None}
        if kept != self.marks:
            if kept:
                storage.write(self._path, json.dumps(kept).encode())
            else:
                storage.delete([self._path])
            self.marks = kept
