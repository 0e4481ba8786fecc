"""From a review's answers to the totals of the survey, its groups, its areas and its classes."""

from dataclasses import replace
from typing import Any

import numpy as np
import shapely

from birdsurvey.decision.edits import dots
from birdsurvey.geometry import Records
from birdsurvey.results.estimates import SAMPLING_ERROR, Estimate
from birdsurvey.results.record import Model
from birdsurvey.review import scopes
from birdsurvey.review.frame import colony_size
from birdsurvey.review.sampling import Sampling
from birdsurvey.review.scopes import SURVEY, Name, Names, Scope, Shapes, names_in
from birdsurvey.statistics import estimator
from birdsurvey.statistics.class_totals import class_totals


class Review(Sampling):
    def __init__(self, result: str, model: Model, seed: int | None = None) -> None:
        super().__init__(result, model, seed)
        self._remainders: dict[Name, Scope] = {}

    def estimates(self) -> dict[Name, Estimate]:
        """The totals of all the scopes that have one."""
        answers = [*self.answered.values(), *self.round.known]
        plots = [(answer.image_id, shapely.box(*answer.window.bounds)) for answer in answers]
        names = scopes.touched(self.counted, [*plots, *self.marks.whole.items()]) & set(self.shapes)
        return {name: total for name in names if (total := self.estimate(name))}

    def estimate(self, name: Name) -> Estimate | None:
        """A scope's total, once enough of its plots are checked or all of it is counted whole.

        Ground that was counted whole is a known count, and the sample speaks for the rest. Where
        too few plots lie on the rest, it speaks for all.
        """
        total = self._estimate(name, self._remainder(name)) if self.whole_in(name) else None
        total = total or self.estimate_by_sample(name)
        return total and self.at_least_marked(name, total)

    def estimate_by_sample(self, name: Name) -> Estimate | None:
        scope = self.scope(name)
        return self._estimate(name, scope) if len(scope.plots) or scope.known_plots else None

    def sample(self, name: Name) -> estimator.Sample:
        return self._sample(name, self.scope(name))[0]

    def plots_needed(self, precision: float, focus: Name = SURVEY) -> int | None:
        """How many more would bring the half-width to this share of the total. None: no number."""
        weights = self.round.plots["weight"][self.scope(focus).plots]
        keys = self.round.keys[self.queue(focus)]
        return estimator.plots_needed(self.sample(focus), weights, keys, precision)

    def at_least_marked(self, name: Name, total: Estimate) -> Estimate:
        """A total that is never below the birds that people vouch for."""
        in_sample = total["round"] == self.round.number and not any(at.part for at in self.answered)
        if in_sample and not self.marks.corrected:
            return total
        marked = sum(
            (names_in(self._said(at), on) for at, on in self.shapes[name].items()), Names()
        )
        raised: Estimate = _at_least(total, marked.total())
        if classes := total.get("classes"):
            raised["classes"] = {at: _at_least(own, marked[at]) for at, own in classes.items()}
        return raised

    def sampled_birds(self, name: Name, number: int, corrected: bool = True) -> tuple[int, float]:
        """The birds in a scope's plots up to a round, and the birds that those stand for."""
        found = [(own.total(), chance) for own, chance in self._sampled(name, number, corrected)]
        return sum(birds for birds, _ in found), sum(birds / chance for birds, chance in found)

    def sampled_names(self, name: Name, number: int) -> dict[str, int]:
        """The same birds, by the names that people gave them."""
        names = sum((own for own, _ in self._sampled(name, number, True)), Names())
        return {label: birds for label, birds in names.items() if label}

    def whole_in(self, name: Name) -> Shapes:
        """The ground that corrections count whole, on the images where it touches a scope."""
        shapes = self.shapes[name]
        found = ((self.counted.position[image], own) for image, own in self.marks.whole.items())
        return {
            at: own
            for at, own in found
            if at in shapes and (shapes[at] is None or shapes[at].intersects(own))
        }

    def _sampled(self, name: Name, number: int, corrected: bool) -> list[tuple[Names, float]]:
        """For each plot, its last answer that covers the scope: the birds, and its chance."""
        shapes, found = self.shapes[name], {}
        for answer in self.answers:
            at = self.counted.position.get(answer.image_id)
            if answer.round <= number and answer.count is not None and at in shapes:
                if self.is_for_other_ground(answer, name):
                    continue
                marks = self.marks_of(answer) if corrected else dots(answer.xy)
                chance = answer.probability if answer.round == number else 1
                found[answer.round, at, answer.window] = names_in(marks, shapes[at]), chance
        return list(found.values())

    def _remainder(self, name: Name) -> Scope:
        """A scope without the ground that was counted whole, whose birds are known."""
        shapes, known = dict(self.shapes[name]), Names()
        for image, whole in self.whole_in(name).items():
            seen, shape = self.counted.grounds[image].seen, shapes.pop(image)
            rest = (seen if shape is None else seen & shape) - whole
            if rest.buffer(-0.5).is_empty:  # slivers that only rounding made
                known += names_in(self._said(image), shape)
            else:
                shapes[image] = rest
                known += names_in(self._said(image), shape, whole)
        if name not in self._remainders:
            self._remainders[name] = Scope.of(self.counted, self.round, shapes, self.marks_of)
        scope = self._remainders[name]
        return replace(scope, known_birds=scope.known_birds + known)

    def _said(self, image: int) -> Records:
        return self.marks.said.get(self.counted.grounds[image].id, dots())

    def _estimate(self, name: Name, scope: Scope) -> Estimate | None:
        sample, found = self._sample(name, scope)
        if sample.lacks(estimator.LEAST_PLOTS) or sample.is_unreadable:
            return None
        interval = estimator.estimate(sample)
        shown = self.round.dots_shown[scope.plots[sample.checked]]
        total = Estimate(
            estimate=round(interval.estimate, 1),
            low=interval.low,
            high=interval.high,
            plots=len(sample.checked),
            cannot_tell=int(np.isnan(sample.found).sum()),
            known_plots=scope.known_plots,
            round=self.round.number,
            model=self.model.name,
            model_sha256=self.model.sha256,
            sway=estimator.sway(sample.found, sample.predicted[sample.checked], shown),
            interval=SAMPLING_ERROR,
        )
        if classes := self._by_class(scope, sample, found):
            total["classes"] = classes
        return total

    def _by_class(
        self, scope: Scope, sample: estimator.Sample, found: list[Names]
    ) -> dict[str, dict[str, float]]:
        ours = self.counted.names
        theirs = {label for each in [*found, scope.known_birds] for label in each if label}
        if not (names := [*ours, *sorted(theirs - set(ours))]):
            return {}
        named = np.pad(scope.named, [(0, 0), (0, len(names) - len(ours))])
        rows = np.array([[own[at] for at in names] for own in [*found, scope.known_birds]], float)
        plots = self.round.plots[scope.plots]
        colonies = np.array([colony_size(plots, each) for each in named.T])
        totals = zip(
            names, class_totals(sample, named, rows[:-1], rows[-1], colonies), strict=False
        )
        return {
            name: {"estimate": round(own.estimate, 1), "low": own.low, "high": own.high}
            for name, own in totals
        }

    def _sample(self, name: Name, scope: Scope) -> tuple[estimator.Sample, list[Names]]:
        """With the person's birds in each of its checked plots."""
        checked = self.checked(name)
        plots = np.array(list(checked), np.int64)
        plots = plots[np.isin(plots, scope.plots)]
        answers = [checked[plot] for plot in plots.tolist()]
        found = [
            names_in(self.marks_of(answer), scope.shapes[image])
            if answer.count is not None
            else Names()
            for answer, image in zip(answers, self.round.plots["image"][plots], strict=True)
        ]
        counts = [
            np.nan if at.count is None else own.total()
            for at, own in zip(answers, found, strict=True)
        ]
        thresholds = self.thresholds(scope.plots, name, list(self.answered.values()))
        at = np.searchsorted(scope.plots, plots)
        everywhere = np.delete(thresholds, at).min(initial=np.inf)
        sample = estimator.Sample(
            scope.signs,
            scope.size,
            estimator.probabilities(self.round.plots["weight"][scope.plots], thresholds),
            at,
            np.array(counts, float),
            scope.colony,
            scope.known_birds.total(),
            extra=int((self.round.keys[plots] > everywhere).sum()),
        )
        return sample, found


def _at_least(total: Any, marked: int) -> Any:
    if marked <= total["low"]:
        return dict(total)
    high = max(total["high"], marked + (total["high"] > total["low"]))
    return total | {"low": marked, "estimate": max(total["estimate"], marked), "high": high}
