"""What can be undone and redone. Undoing a correction stores another, so nothing is erased."""

import collections
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from birdsurvey.results.corrections import (
    CHANGES,
    ROWS,
    Correction,
    add_correction,
    read_corrections,
    standing,
)
from birdsurvey.results.words import many
from birdsurvey.review.answers import read_answers
from birdsurvey.storage.claim import Claim
from birdsurvey.workbench.looking.birds import Change

SOURCE = "workbench"
"""Stands in the column `file` of a correction that was made on the map."""


@dataclass(frozen=True)
class Marked:
    """A correction, with what it did to the birds where that is still known."""

    words: str
    number: int
    changes: list[Change] | None = None


@dataclass(frozen=True)
class Reset:
    """A change of the count's options."""

    words: str
    before: Mapping[str, Any]
    after: Mapping[str, Any]


Step = Marked | Reset


class History:
    def __init__(self, result: str, claim: Claim, observer: str) -> None:
        self._result, self._observer = result, observer
        self.claim = claim
        self.corrections = read_corrections(result)
        self._times = [answer.checked_at for answer in read_answers(result)]
        self.done: list[Step] = [
            Marked(in_words(each), each.number) for each in standing(self.corrections)
        ]
        self.undone: list[Step] = []

    def store(self, rows: pa.Table, **facts: Any) -> Correction:
        self.claim.confirm()
        after = [*self._times, *(each.made_at for each in self.corrections[-1:])]
        correction = add_correction(self._result, rows, self._observer, after, file=SOURCE, **facts)
        self.corrections.append(correction)
        return correction

    def store_undoing(self, number: int) -> Correction:
        return self.store(pa.Table.from_pylist([{"change": "undo"}], ROWS), undoes=number)

    def add(self, step: Step) -> None:
        self.done.append(step)
        self.undone.clear()

    def whole_ground(self) -> dict[str, dict[int, Any]]:
        """By image, and then by correction, the ground that was counted in full."""
        found: dict[str, dict[int, Any]] = collections.defaultdict(dict)
        for each in standing(self.corrections):
            for image, edit in each.edits.items():
                if edit.ground is not None:
                    found[image][each.number] = edit.ground
        return found


def in_words(correction: Correction) -> str:
    if correction.file != SOURCE:
        return correction.in_words()
    made = correction.changes
    if made["ground"]:
        return f"counted ground in full, with {many(made['confirm'], 'dot')}"
    if made["add"] and made["remove"]:
        return "moved 1 dot"
    return ", ".join(f"{word} {many(made[at], 'dot')}" for at, word in CHANGES.items() if made[at])
