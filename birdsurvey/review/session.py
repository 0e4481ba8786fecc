"""A review in progress: which plot is next, saving each answer, and the totals so far."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import shapely

from birdsurvey.decision.edits import dots, edited, xy_of
from birdsurvey.errors import UsageError
from birdsurvey.geometry import Floats, Indices
from birdsurvey.results.classes import declared
from birdsurvey.results.corrections import read_corrections
from birdsurvey.results.estimates import SAMPLING_ERROR, Estimate
from birdsurvey.results.record import Model
from birdsurvey.review import scopes
from birdsurvey.review.answers import Answer, read_answers, write_answers
from birdsurvey.review.draw import Counted, Round, boxes
from birdsurvey.review.frame import STRATA
from birdsurvey.review.marks import Marks
from birdsurvey.review.scopes import SURVEY, Name, Scope, Shapes
from birdsurvey.statistics import estimator


class Review:
    """Plots go by their position in `round.plots`. A `focus` is the scope to draw from."""

    def __init__(self, result: str, model: Model, seed: int | None = None) -> None:
        self.result, self.model = result, model
        self.counted = Counted(result)
        self.answers = read_answers(result)
        self.corrections = read_corrections(result)
        self.classes = declared(model.classes, self.corrections)
        no_birds = {each.name for each in self.classes if each.left_out}
        self.marks = Marks(self.counted.grounds, self.answers, self.corrections, no_birds)
        self._in_plot: dict[tuple[int, datetime], Floats] = {}
        self.shapes = scopes.every_scope(self.counted)
        # The probabilities of a round depend on its foci, so a count that lacks one ends it.
        used = {a.focus for a in self.answers if a.focus and a.round == self.answers[-1].round}
        self._foci = {self._identity(name): name for name in (self.shapes if used else ())}
        same = used <= set(self._foci) and Round.latest(self.counted, self.answers, model.sha256)
        self.round = same or Round(self.counted, self.answers, seed)
        own = [answer for answer in self.answers if answer.round == self.round.number]
        self.checked = dict(zip(self.round.find(self.counted, own).tolist(), own, strict=True))
        """This round's answers, by plot, in the order of their checking."""
        self._scopes: dict[Name, Scope] = {}
        self._remainders: dict[Name, Scope] = {}
        self._orders: dict[Name, Indices] = {}
        sizes = self.counted.evidence.birds["size_px"]
        self._usual_px = float(np.median(sizes)) if len(sizes) else None

    def queue(self, focus: Name = SURVEY, most: int | None = None) -> Indices:
        """The plots still to check, in the order that they must be checked in."""
        if focus not in self._orders:
            plots = self.scope(focus).plots
            self._orders[focus] = plots[np.argsort(self.round.keys[plots])]
        order = self._orders[focus][: most and most + len(self.checked)]
        return order[~np.isin(order, list(self.checked))][:most]

    def bird_px(self, plot: int) -> float | None:
        """The size of the birds in a plot, or else in the survey."""
        sizes = self.counted.birds_in(self.round.plots[plot])["size_px"]
        return float(np.median(sizes)) if len(sizes) >= 3 else self._usual_px

    def dots(self, plot: int) -> Floats:
        """The birds to show in a plot: the person's last word on it, or else the best known."""
        if (answer := self.checked.get(plot)) and answer.count is not None:
            return self._marks_of(answer)
        row = self.round.plots[plot]
        birds = self.counted.birds_in(row)
        timed = self.marks.corrected.get(self.counted.grounds[row["image"]].id, ())
        own = dots(xy_of(birds), birds["size_px"], row=np.arange(len(birds)))
        return xy_of(edited(own, [edit for _, edit in timed], self.counted.ground_in(row)))

    def answer(
        self,
        plot: int,
        marks: Sequence[Sequence[float]] | None,
        observer: str,
        focus: Name = SURVEY,
    ) -> None:
        """Store the birds of the next plot, or correct an earlier one. None is "cannot tell"."""
        earlier, ahead = self.checked.get(plot), self.queue(focus, 2)
        if earlier is None and plot not in ahead[:1]:
            raise UsageError("This plot is not the next one. Skipping plots would bias the total.")
        row, drawn = self.round.plots[plot], self.round
        ground, counted = self.counted.grounds[row["image"]], self.counted.ground_in(row)
        xy = np.reshape(marks or [], (-1, 2)).astype(float)
        if not shapely.dwithin(boxes(row), shapely.points(xy), 1).all():
            raise UsageError("A mark lies outside the plot.")
        threshold = float(drawn.keys[ahead[1]]) if len(ahead) > 1 else np.inf
        if drawn_from := self._identity(focus) if focus != SURVEY else None:
            self._foci[drawn_from] = focus
        # Machines' clocks differ, and this must come after every correction.
        later = [each.made_at + timedelta(microseconds=1) for each in self.corrections]
        answer = Answer(
            plot=earlier.plot if earlier else max((a.plot for a in self.answers), default=0) + 1,
            group=ground.group,
            image=ground.name,
            version=ground.version,
            **{name: row[name].item() for name in ("x", "y", "width", "height", "depth", "weight")},
            ground_wkb=counted.wkb,
            round=drawn.number,
            design=drawn.design,
            seed=drawn.seed,
            stratum=STRATA[row["stratum"]],
            focus=earlier.focus if earlier else drawn_from,
            threshold=earlier.threshold if earlier else threshold,
            probability=1,
            model_count=int(row["count"]),
            model_sha256=self.model.sha256,
            dots_shown=bool(drawn.dots_shown[plot]),
            count=None if marks is None else len(xy),
            marks=[{"x": x, "y": y} for x, y in xy.tolist()],
            bird_px=self.bird_px(plot),
            observer=observer,
            checked_at=max([datetime.now(UTC), *later]),
            used_for_training=False,
            image_id=ground.id,
            geometry=ground.place and ground.place.geometry_to_lonlat(counted),
        )
        self._save(self.checked | {plot: answer})

    def scope(self, name: Name) -> Scope:
        if name not in self._scopes:
            self._scopes[name] = Scope.of(
                self.counted, self.round, self.shapes[name], self._marks_of
            )
        return self._scopes[name]

    def estimate(self, name: Name) -> Estimate | None:
        """A scope's total, once enough of its plots are checked or all of it is counted whole.

        Ground that was counted whole is a known count, and the sample speaks for the rest. Where
        too few plots lie on the rest, it speaks for all.
        """
        total = self._estimate(self._remainder(name)) if self.whole_in(name) else None
        total = total or self.estimate_by_sample(name)
        return total and self.at_least_marked(name, total)

    def estimate_by_sample(self, name: Name) -> Estimate | None:
        scope = self.scope(name)
        return self._estimate(scope) if len(scope.plots) or scope.known_plots else None

    def at_least_marked(self, name: Name, total: Estimate) -> Estimate:
        """A total that is never below the birds that people vouch for."""
        if not self.marks.corrected and total["round"] == self.round.number:
            return total
        marked = sum(scopes.marks_in(self._birds(at), on) for at, on in self.shapes[name].items())
        if marked <= total["low"]:
            return total
        high = max(total["high"], marked + (total["high"] > total["low"]))
        return total | {"low": marked, "estimate": max(total["estimate"], marked), "high": high}

    def sampled_birds(self, name: Name, number: int, corrected: bool = True) -> tuple[int, float]:
        """The birds in a scope's plots up to a round, and the birds that those stand for."""
        shapes, birds, weighted = self.shapes[name], 0, 0.0
        for answer in self.answers:
            if (
                answer.round <= number
                and (at := self.counted.position.get(answer.image_id)) in shapes
            ):
                marks = self._marks_of(answer) if corrected else answer.xy
                found = 0 if answer.count is None else scopes.marks_in(marks, shapes[at])
                birds += found
                weighted += found / (answer.probability if answer.round == number else 1)
        return birds, weighted

    def whole_in(self, name: Name) -> Shapes:
        """The ground that corrections count whole, on the images where it touches a scope."""
        shapes = self.shapes[name]
        found = ((self.counted.position[image], own) for image, own in self.marks.whole.items())
        return {
            at: own
            for at, own in found
            if at in shapes and (shapes[at] is None or shapes[at].intersects(own))
        }

    def _remainder(self, name: Name) -> Scope:
        """A scope without the ground that was counted whole, whose birds are known."""
        shapes, known = dict(self.shapes[name]), 0
        for image, whole in self.whole_in(name).items():
            seen, shape = self.counted.grounds[image].seen, shapes.pop(image)
            rest = (seen if shape is None else seen & shape) - whole
            if rest.buffer(-0.5).is_empty:  # slivers that only rounding made
                known += scopes.marks_in(self._birds(image), shape)
            else:
                shapes[image] = rest
                known += scopes.marks_in(self._birds(image), shape, whole)
        if name not in self._remainders:
            self._remainders[name] = Scope.of(self.counted, self.round, shapes, self._marks_of)
        scope = self._remainders[name]
        return replace(scope, known_birds=scope.known_birds + known)

    def _birds(self, image: int) -> Floats:
        return self.marks.birds.get(self.counted.grounds[image].id, np.empty((0, 2)))

    def _marks_of(self, answer: Answer) -> Floats:
        if (key := (answer.plot, answer.checked_at)) not in self._in_plot:
            self._in_plot[key] = self.marks.in_plot(answer)
        return self._in_plot[key]

    def _estimate(self, scope: Scope) -> Estimate | None:
        sample = self._sample(scope)
        if sample.lacks(estimator.LEAST_PLOTS):
            return None
        interval = estimator.estimate(sample)
        shown = self.round.dots_shown[scope.plots[sample.checked]]
        return Estimate(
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

    def estimates(self) -> dict[Name, Estimate]:
        """The totals of all the scopes that have one."""
        answers = [*self.checked.values(), *self.round.known]
        plots = [(answer.image_id, shapely.box(*answer.window.bounds)) for answer in answers]
        names = scopes.touched(self.counted, [*plots, *self.marks.whole.items()]) & set(self.shapes)
        return {name: total for name in names if (total := self.estimate(name))}

    def plots_needed(self, precision: float, focus: Name = SURVEY) -> int | None:
        """How many more would bring the half-width to this share of the total. None: no number."""
        weights = self.round.plots["weight"][self.scope(focus).plots]
        keys = self.round.keys[self.queue(focus)]
        return estimator.plots_needed(self._sample(self.scope(focus)), weights, keys, precision)

    def _sample(self, scope: Scope) -> estimator.Sample:
        checked = self.checked
        plots = np.array(list(checked), np.int64)
        plots = plots[np.isin(plots, scope.plots)]
        found = [
            np.nan
            if checked[plot].count is None
            else scopes.marks_in(self._marks_of(checked[plot]), shape)
            for plot in plots.tolist()
            for shape in [scope.shapes[self.round.plots["image"][plot]]]
        ]
        thresholds, at = self._thresholds(scope.plots, checked), np.searchsorted(scope.plots, plots)
        everywhere = np.delete(thresholds, at).min(initial=np.inf)
        return estimator.Sample(
            scope.signs,
            scope.size,
            estimator.probabilities(self.round.plots["weight"][scope.plots], thresholds),
            at,
            np.array(found, float),
            scope.colony,
            scope.known_birds,
            extra=int((self.round.keys[plots] > everywhere).sum()),
        )

    def _thresholds(self, plots: Indices, checked: dict[int, Answer]) -> Floats:
        """A plot has been drawn for as far as the furthest of the foci that hold it."""
        reached = {answer.focus: answer.threshold for answer in checked.values()}
        thresholds = np.full(len(plots), reached.pop(None, 0.0))
        for focus, threshold in reached.items():
            inside = np.isin(plots, self.scope(self._foci[focus or ""]).plots)
            thresholds[inside] = np.maximum(thresholds[inside], threshold)
        return thresholds

    def _identity(self, name: Name) -> str:
        return scopes.identity(self.counted, self.shapes[name])

    def _save(self, checked: dict[int, Answer]) -> None:
        """Nothing counts as checked until it is stored."""
        plots = np.array(list(checked))
        thresholds = self._thresholds(plots, checked)
        chances = estimator.probabilities(self.round.plots["weight"][plots], thresholds)
        for answer, chance in zip(checked.values(), chances.tolist(), strict=True):
            answer.probability = chance
        answers = [a for a in self.answers if a.round != self.round.number] + [*checked.values()]
        write_answers(self.result, answers)
        self.answers, self.checked = answers, checked
        self.marks = self.marks.with_answers(answers)
