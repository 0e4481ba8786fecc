"""What the page asks of a review, as plain values."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from typing import Any, NamedTuple

import shapely

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.geometry import Window
from birdsurvey.results.areas import area_names
from birdsurvey.results.estimates import SAMPLING_ERROR
from birdsurvey.results.geoparquet import read_table
from birdsurvey.results.sources import Sources
from birdsurvey.results.survey import Survey, open_survey
from birdsurvey.review.current import marks_digest
from birdsurvey.review.publish import holding, publish
from birdsurvey.review.scopes import SURVEY, Name
from birdsurvey.review.session import Review
from birdsurvey.statistics.estimator import LEAST_PLOTS
from birdsurvey.storage.claim import Claim
from birdsurvey.workbench.pictures import Pictures, surroundings

AHEAD = 6
"""The plots whose pictures the page holds ready."""
_BEHIND = 20
_MOST_AREAS = 20_000


class Choice(NamedTuple):
    """A scope that the person may choose to draw from. The page names it by its position."""

    name: Name
    label: str
    model_count: int | None


class ReviewApi:
    """One thread may read pictures, and another publish, while a third does all the rest."""

    def __init__(self, result: str, claim: Claim, observer: str, moved_to: str | None) -> None:
        survey = open_survey(result)
        self.record = survey.record
        self.review = Review(result, self.record.model)
        self._claim, self._observer = claim, observer
        settings = self.record.settings
        sources = Sources(settings.get("bands"), bool(settings.get("confined")), moved_to)
        self._pictures = Pictures(sources)
        if not self.review.shapes:
            raise UsageError(f"{result}: no ground was counted, so there is nothing to check.")
        self._choices = [each for each in _choices(survey) if each.name in self.review.shapes]
        self._focus = SURVEY
        for plot in self.review.queue(most=1).tolist():
            self.picture(plot)  # imagery that has gone is better told of now than in the page

    def opening(self, focus: int) -> dict[str, Any]:
        """All that the page needs to start."""
        return {
            "title": storage.name(self.review.result),
            "target": self.record.target,
            "total_kind": self.record.total_kind,
            "choices": [choice.label for choice in self._choices],
            "caveat": SAMPLING_ERROR,
            "least_plots": LEAST_PLOTS,
            "behind": [self._plot(plot) for plot in list(self.review.checked)[-_BEHIND:]],
            "ahead": self._ahead(focus),
        }

    def answer(
        self, plot: int, marks: Sequence[Sequence[float]] | None, focus: int
    ) -> list[dict[str, Any]]:
        """Store an answer. Returns the plots that come next."""
        self._claim.confirm()
        self.review.answer(plot, marks, self._observer, self._choice(focus).name)
        return self._ahead(focus)

    def progress(self, focus: int, precision: float) -> dict[str, Any]:
        review, choice = self.review, self._choice(focus)
        plots = len(review.scope(choice.name).plots)
        return {
            "checked": plots - len(review.queue(choice.name)),
            "plots": plots,
            "model_count": choice.model_count,
            "estimate": review.estimate(choice.name),
            "more": review.plots_needed(precision, choice.name),
        }

    def picture(self, plot: int) -> bytes:
        plots = self.review.round.plots
        if plot >= len(plots):
            raise UsageError("There is no such plot. Load the page again.")

        def coming() -> Iterator[Window]:
            queue = self.review.queue(self._focus, 1000)
            return map(self._shown, queue[plots["image"][queue] == plots["image"][plot]].tolist())

        ground = self.review.counted.grounds[plots["image"][plot]]
        return self._pictures.get(ground, self._shown(plot), coming)

    def publish(self) -> None:
        """Write the totals into the result, as of the answers stored by now."""
        review = copy.copy(self.review)  # an answer replaces `checked`, and never changes it
        published = self.record.marked.digest if self.record.marked else ""
        if published != marks_digest(review.answers, len(review.corrections)):
            self._claim.confirm()
            self.record = publish(review, self.record, review.estimates())

    def _ahead(self, focus: int) -> list[dict[str, Any]]:
        self._focus = self._choice(focus).name
        return [self._plot(plot) for plot in self.review.queue(self._focus, AHEAD).tolist()]

    def _choice(self, focus: int) -> Choice:
        if focus >= len(self._choices):
            raise UsageError("There is no such group or area. Load the page again.")
        return self._choices[focus]

    def _plot(self, plot: int) -> dict[str, Any]:
        review = self.review
        row, dots_shown = review.round.plots[plot], bool(review.round.dots_shown[plot])
        answer = review.checked.get(plot)
        shown = dots_shown or (answer and answer.count is not None)
        marks = review.dots(plot).tolist() if shown else []
        rings = shapely.get_rings(shapely.get_parts(review.counted.ground_in(row)))
        return {
            "plot": plot,
            "image": review.counted.grounds[row["image"]].name,
            "shown": asdict(self._shown(plot)),
            "outline": [shapely.get_coordinates(ring).tolist() for ring in rings],
            "bird_px": review.bird_px(plot) or 12,
            "dots_shown": dots_shown,
            "marks": marks,
            "unsure": bool(answer and answer.count is None),
        }

    def _shown(self, plot: int) -> Window:
        row = self.review.round.plots[plot]
        window = Window(*(int(row[name]) for name in ("x", "y", "width", "height")))
        ground = self.review.counted.grounds[row["image"]]
        return surroundings(window, ground, self.review.bird_px(plot))


def _choices(survey: Survey) -> list[Choice]:
    several = len(survey.groups) > 1
    choices = [Choice(SURVEY, "everything", survey.record.model_count)]
    choices += [Choice(Name(g.group), g.group, g.model_count) for g in survey.groups if several]
    if survey.has("areas"):
        table = read_table(survey.table_path("areas"))
        names = area_names(table)
        counts = "model_count" if survey.record.marked else "count"
        for row in table.select(["group", "area_index", counts])[:_MOST_AREAS].to_pylist():
            group, area, count = row.values()
            if count is not None:
                label = f"{names[area]}, in {group}" if several else names[area]
                choices.append(Choice(Name(group, area), label, count))
    return choices


@contextmanager
def open_review(
    result: storage.PathLike, observer: str, moved_to: str | None
) -> Iterator[ReviewApi]:
    """Holds the result against a count or a second review, and publishes at both ends."""
    with holding(result) as (survey, claim), ExitStack() as stack:
        api = ReviewApi(survey.path, claim, observer, moved_to)
        api.publish()  # the last server may have been killed before it could
        stack.callback(api.publish)
        yield api
