"""What the page asks of a review, as plain values. `page/check/types.d.ts` has their shapes."""

import copy
import hashlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, Field, FiniteFloat

from birdsurvey.errors import StorageError, UsageError
from birdsurvey.geometry import Window
from birdsurvey.results.estimates import SAMPLING_ERROR, in_words
from birdsurvey.results.sources import Sources
from birdsurvey.results.survey import open_survey
from birdsurvey.results.words import listed, many
from birdsurvey.review.answers import Answer
from birdsurvey.review.current import is_published
from birdsurvey.review.draw import keep_seed
from birdsurvey.review.publish import publish
from birdsurvey.review.sampling import Question
from birdsurvey.review.scopes import SURVEY, Name
from birdsurvey.review.session import Review
from birdsurvey.statistics.estimator import LEAST_PLOTS
from birdsurvey.storage.claim import Claim
from birdsurvey.workbench.checking.cards import card, window_of
from birdsurvey.workbench.checking.choices import Choice, choices, classes
from birdsurvey.workbench.checking.drafts import Drafts
from birdsurvey.workbench.checking.pictures import Pictures

AHEAD = 6
"""The plots whose pictures the page holds ready."""
Mark = tuple[FiniteFloat, FiniteFloat] | tuple[FiniteFloat, FiniteFloat, str]


class Said(BaseModel):
    """An answer, or a draft of one. `part` and `focus` are positions among the choices."""

    plot: int = Field(ge=0)
    part: int = Field(0, ge=0)
    focus: int = Field(0, ge=0)
    marks: list[Mark] | None
    round: str | None = None
    replaces: str | None = None
    """The key of the answer that the page showed. No other is ever replaced."""


class ReviewApi:
    """One thread may read pictures, and another publish, while a third does all the rest."""

    def __init__(self, result: str, claim: Claim, observer: str, sources: Sources) -> None:
        survey = open_survey(result)
        self.record = survey.record
        self.review = review = Review(result, self.record.model)
        self._claim, self._observer = claim, observer
        self._pictures = Pictures(sources)
        if not review.shapes:
            raise UsageError(f"{result}: no ground was counted, so there is nothing to check.")
        self._choices = [at for at in choices(survey) if at.name in review.shapes]
        self._position = {choice.name: at for at, choice in enumerate(self._choices)}
        self._classes, self._drafts = classes(self.record), Drafts(review)
        self._focus = SURVEY
        for plot in review.queue(most=1).tolist():
            self.picture(plot)  # imagery that has gone is better told of now than in the page
        if not review.answered:
            keep_seed(result, review.round)
        facts = review.round.design, review.round.seed, [at[:2] for at in self._choices]
        self._round = hashlib.sha256(repr(facts).encode()).hexdigest()[:16]

    def opening(self, focus: int) -> dict[str, Any]:
        """All that the page needs to start."""
        return {
            "target": self.record.target,
            "total_kind": self.record.total_kind,
            "choices": [choice.label for choice in self._choices],
            "classes": self._classes,
            "caveat": SAMPLING_ERROR,
            "round": self._round,
            "drafted": list(map(self._address, self._drafts.unfinished(self._position))),
            **self._queue(focus),
        }

    def card(self, plot: int, part: int) -> dict[str, Any]:
        return self._card(self._question(plot, part))

    def answer(self, said: Said) -> dict[str, Any]:
        """Store an answer, unless it would replace one that the page has not seen."""
        asked, review = self._checked(said), self.review
        earlier = review.answered.get(asked)
        marks = None if said.marks is None else [list[Any](mark) for mark in said.marks]
        # The same again, as when a save that timed out is repeated, changes nothing.
        is_same = earlier is not None and marks == _as_given(earlier)
        conflict = earlier is not None and earlier.key != said.replaces and not is_same
        if not (is_same or conflict):
            self._claim.confirm()
            focus = asked.part or (SURVEY if earlier else self._choice(said.focus).name)
            review.answer(asked.plot, marks, self._observer, focus)
        if not conflict:
            with suppress(StorageError):  # One that is left over no longer has this key.
                self._drafts.keep(asked, said.replaces, None)
        return {"card": self._card(asked), "conflict": conflict, **self._queue(said.focus)}

    def draft(self, said: Said) -> None:
        asked = self._checked(said)
        if (earlier := self.review.answered.get(asked)) and earlier.key != said.replaces:
            raise UsageError("This plot has been answered in another tab. Accept, to see that.")
        self._drafts.keep(asked, said.replaces, said.marks)

    def progress(self, focus: int, precision: float) -> dict[str, Any]:
        review, choice = self.review, self._choice(focus)
        plots, total = len(review.scope(choice.name).plots), review.estimate(choice.name)
        return {
            "checked": plots - len(review.queue(choice.name)),
            "plots": plots,
            "model_count": choice.model_count,
            "estimate": total,
            "why_none": "" if total else self._why_no_total(choice.name),
            "more": review.plots_needed(precision, choice.name),
        }

    def outcome(self, focus: int) -> str:
        """What the report holds, once it is published."""
        totals, choice = self.review.estimates(), self._choice(focus)
        named = [
            f"{at.label}, {in_words(totals[at.name])}" for at in self._choices if at.name in totals
        ]
        lines = [f"Finished, with {many(len(self.review.answers), 'plot')} saved."]
        if choice.name not in totals:
            lines.append(f"There is no checked total for {choice.label} from this sample.")
            lines.append(self._why_no_total(choice.name))
        if named:
            lines.append(f"The result's report.html has the totals for {listed(named, 3)}.")
        return " ".join(lines)

    def picture(self, plot: int, part: int = 0) -> bytes:
        asked, review = self._question(plot, part), self.review
        images = review.round.plots["image"]

        def coming() -> Iterator[Window]:
            focus = self._focus
            queue = review.queue(focus, 1000)
            same = queue[images[queue] == images[plot]].tolist()
            return (window_of(review, review.question(each, focus)) for each in same)

        return self._pictures.get(
            review.counted.grounds[images[plot]], window_of(review, asked), coming
        )

    def publish(self) -> None:
        """Write the totals into the result, as of the answers stored by now."""
        review = copy.copy(self.review)  # an answer replaces `answered`, and never changes it
        if not is_published(review.result, self.record, review.answers, len(review.corrections)):
            self._claim.confirm()
            self.record = publish(review, self.record, review.estimates())

    def _why_no_total(self, name: Name) -> str:
        sample = self.review.sample(name)
        if not (lacking := sample.lacks(LEAST_PLOTS)):
            return "Too many of its plots were “cannot tell” to give a total."
        aside = " Those drawn for one part alone say little of the rest." * bool(sample.extra)
        return f"A total needs {many(lacking, 'more plot')}.{aside}"

    def _checked(self, said: Said) -> Question:
        """What an answer is to. A plot that has been answered whole is asked about no more."""
        if said.round not in (None, self._round):
            raise UsageError("The count has changed since this page was loaded. Load it again.")
        known = {each["name"] for each in self._classes}
        if strange := {name for mark in said.marks or () for name in mark[2:]} - known:
            raise UsageError(f"There is no class {min(strange)}. Load the page again.")
        asked, whole = self._question(said.plot, said.part), Question(said.plot)
        if whole in self.review.answered and not (asked.part and asked in self.review.standing()):
            return whole
        return asked if said.part else self._question(said.plot, said.focus)

    def _queue(self, focus: int) -> dict[str, Any]:
        review, self._focus = self.review, self._choice(focus).name
        checked = [
            self._address(at) | {"count": own.count} for at, own in review.standing().items()
        ]
        ahead = (
            review.question(at, self._focus) for at in review.queue(self._focus, AHEAD).tolist()
        )
        return {"checked": checked, "ahead": list(map(self._card, ahead))}

    def _choice(self, focus: int) -> Choice:
        if focus >= len(self._choices):
            raise UsageError("There is no such group or area. Load the page again.")
        return self._choices[focus]

    def _question(self, plot: int, part: int) -> Question:
        if plot >= len(self.review.round.plots):
            raise UsageError("There is no such plot. Load the page again.")
        return self.review.question(plot, self._choice(part).name)

    def _address(self, asked: Question) -> dict[str, Any]:
        return {"plot": asked.plot, "part": self._position.get(asked.part or SURVEY, 0)}

    def _card(self, asked: Question) -> dict[str, Any]:
        shown = card(self.review, asked, self._focus)
        return self._address(asked) | shown | {"draft": self._drafts.of(asked)}


def _as_given(answer: Answer) -> list[list[Any]] | None:
    marks = [[at for at in mark.values() if at is not None] for mark in answer.marks]
    return None if answer.count is None else marks
