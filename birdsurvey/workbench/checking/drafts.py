"""`drafts.json`: dots that a person has changed in plots that they have not yet accepted."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.review.sampling import Question
from birdsurvey.review.scopes import SURVEY, Name
from birdsurvey.review.session import Review

DRAFTS = "drafts.json"


class Drafts:
    """Each goes by a key that names its ground. They are in no total."""

    def __init__(self, review: Review) -> None:
        self._review, self._path = review, storage.join(review.result, DRAFTS)
        try:
            self._marks: dict[str, Any] = dict(json.loads(storage.read(self._path)))
        except storage.MissingError:
            self._marks = {}
        except (TypeError, ValueError) as error:
            raise UsageError(
                f"{self._path}: this file is not as birdsurvey writes it. Move it away."
            ) from error

    def of(self, asked: Question) -> Any:
        answer = self._review.answered.get(asked)
        return self._marks.get(self._key(asked, answer.key if answer else None))

    def unfinished(self, scopes: Iterable[Name]) -> list[Question]:
        """The questions of this round that have one."""
        review, keys = self._review, (key.split("/") for key in self._marks)
        own = [(int(at[1]), at[2]) for at in keys if at[0] == review.round.design]
        parts = {"": SURVEY}
        if any(part for _, part in own):
            parts |= {review.identity(name): name for name in scopes}
        every = {review.question(plot, parts[part]) for plot, part in own if part in parts}
        standing, checked = review.standing(), review.checked()
        live = (at for at in every if at in standing or at.plot not in checked)
        return [asked for asked in live if self.of(asked) is not None]

    def keep(self, asked: Question, replaces: str | None, marks: Sequence[Any] | None) -> None:
        """`replaces` is the key of the answer that it changes. No marks take the draft away."""
        key = self._key(asked, replaces)
        kept = {at: own for at, own in (self._marks | {key: marks}).items() if own is not None}
        if kept != self._marks:
            if kept:
                storage.write(self._path, json.dumps(kept).encode())
            else:
                storage.delete([self._path])
            self._marks = kept

    def _key(self, asked: Question, replaces: str | None) -> str:
        part = self._review.identity(asked.part) if asked.part else ""
        return f"{self._review.round.design}/{asked.plot}/{part}/{replaces or ''}"
