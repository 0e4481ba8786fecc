"""Which of people's marks a result's model has been told to learn from."""

import collections
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property

import numpy as np

from birdsurvey.geometry import Floats
from birdsurvey.models.card import Lesson
from birdsurvey.results.classes import declared
from birdsurvey.results.corrections import Correction, read_corrections, standing
from birdsurvey.results.ground import Ground, read_ground
from birdsurvey.results.record import Model
from birdsurvey.review.answers import read_answers
from birdsurvey.review.marks import Marks
from birdsurvey.survey.plan import digest
from birdsurvey.survey.pool import Pool


class Said:
    """An edit or a plot is a lesson from the next time that the model is taught, and not before.

    So an edit changes only its own bird, and a review's plots are not redrawn while it goes on.
    """

    def __init__(self, result: str, model: Model) -> None:
        self._result = result
        self.plots, self.corrections = read_answers(result), read_corrections(result)
        self.standing = standing(self.corrections)
        self.classes = declared(model.classes, self.corrections)
        self.left_out = {each.name for each in self.classes if each.left_out}
        self.taught_at = max((c.made_at for c in self.standing if c.changes["teach"]), default=None)
        naming = [c.made_at for c in self.standing if c.changes["teach"] or _names_a_bird(c)]
        self.named_at = max(naming, default=None)
        self._has_classes = bool(model.classes)

    @cached_property
    def grounds(self) -> list[Ground]:
        return read_ground(self._result)

    def marks(self, until: datetime | None, corrections: Sequence[Correction] = ()) -> Marks:
        """Those of any class up to a time, or with these corrections of any time."""
        plots = [each for each in self.plots if until and each.checked_at <= until]
        return Marks(self.grounds, plots, corrections or self._until(until))

    @cached_property
    def all_marks(self) -> Marks:
        return Marks(self.grounds, self.plots, self.corrections)

    @cached_property
    def asked(self) -> dict[str, Floats]:
        """By the id of the image, the places of the questions that were answered or skipped."""
        return _places(self.standing)

    @cached_property
    def questioned(self) -> dict[str, Floats]:
        """The same without the rounds of names alone, whose birds the person picked out."""
        return _places([each for each in self.standing if each.answers["label"].null_count])

    def lessons(self, pool: Pool) -> tuple[Lesson, ...]:
        """Those of the marks that the model has been told to learn from, and its own."""
        edits = self.marks(self.taught_at).edits
        return pool.lessons(pool.verdicts(edits, self.questioned), list(edits))

    @property
    def digest(self) -> str:
        """Changes with anything that could change the model's birds or their names."""
        if not (self.named_at or self._has_classes):
            return ""
        plots = [at.key for at in self.plots if self.named_at and at.checked_at <= self.named_at]
        # Where there are classes, even a bird that was only added must be given one.
        has_names = self._has_classes or any(map(_names_a_bird, self.standing))
        told = self.standing if has_names else self._until(self.named_at)
        return digest([plots, [(each.number, len(each.rows)) for each in told]])[:16]

    def _until(self, time: datetime | None) -> Sequence[Correction]:
        return [each for each in self.standing if time and each.made_at <= time]


def _places(corrections: Sequence[Correction]) -> dict[str, Floats]:
    places = collections.defaultdict(list)
    for each in corrections:
        for row in each.answers.select(["image_id", "x", "y"]).to_pylist():
            places[row["image_id"]].append((row["x"], row["y"]))
    return {image: np.array(own) for image, own in places.items()}


def _names_a_bird(correction: Correction) -> bool:
    rows = correction.rows.select(["change", "label"]).drop_null()
    return not {"add", "move", "name", "confirm", "yes", "class"}.isdisjoint(
        rows["change"].unique().to_pylist()
    )
