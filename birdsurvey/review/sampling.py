"""A review's sample: which plot is next, what it shows, and saving each answer.

Where an area is chosen, only its own ground is asked about. An answer for that part of a plot
serves the area alone, and the plot is still there to be drawn whole.
"""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
import shapely

from birdsurvey.decision.edits import PERSON, xy_of
from birdsurvey.errors import UsageError
from birdsurvey.geometry import Floats, Indices, Records
from birdsurvey.imagery.place import polygonal
from birdsurvey.results.classes import declared
from birdsurvey.results.corrections import read_corrections
from birdsurvey.results.record import Model
from birdsurvey.review import scopes
from birdsurvey.review.answers import Answer, read_answers, write_answers
from birdsurvey.review.draw import Counted, Round, boxes, kept_seed
from birdsurvey.review.frame import STRATA
from birdsurvey.review.marks import Marks
from birdsurvey.review.scopes import SURVEY, Name, Scope
from birdsurvey.statistics import estimator

_ONLY = "only "
"""Before the focus of an answer that was asked about that ground alone. Version 0.1.0 had none."""
_SLIVER_PX2 = 1


class Question(NamedTuple):
    """A plot, by its position in `round.plots`, and the area whose part of it is meant, if any."""

    plot: int
    part: Name | None = None


class Sampling:
    """A result's round, with its answers. A `focus` is the scope to draw from."""

    def __init__(self, result: str, model: Model, seed: int | None = None) -> None:
        self.result, self.model = result, model
        self.counted = Counted(result)
        self.answers = read_answers(result)
        self.corrections = read_corrections(result)
        self.classes = declared(model.classes, self.corrections)
        no_birds = {each.name for each in self.classes if each.left_out}
        self.marks = Marks(self.counted.grounds, self.answers, self.corrections, no_birds)
        self._in_plot: dict[tuple[int, datetime], Records] = {}
        self.shapes = scopes.every_scope(self.counted)
        self._identities: dict[Name, str] = {}
        # The probabilities of a round depend on its foci, so a count that lacks one ends it.
        last = [answer for answer in self.answers if answer.round == self.answers[-1].round]
        used = {answer.focus.removeprefix(_ONLY) for answer in last if answer.focus}
        self._foci = {self.identity(name): name for name in (self.shapes if used else ())}
        same = used <= set(self._foci) and Round.latest(self.counted, self.answers, model.sha256)
        if seed is None and not same:
            seed = kept_seed(result, self.answers)
        self.round = same or Round(self.counted, self.answers, seed)
        self._scopes: dict[Name, Scope] = {}
        self._orders: dict[Name, Indices] = {}
        self._cut: dict[Name, set[int]] = {}
        own = last if same else []
        self.answered = {
            self.question(plot, self._only(answer.focus)): answer
            for plot, answer in zip(self.round.find(self.counted, own).tolist(), own, strict=True)
        }
        """This round's answers, in the order of their checking."""
        sizes = self.counted.evidence.birds["size_px"]
        self._usual_px = float(np.median(sizes)) if len(sizes) else None

    def scope(self, name: Name) -> Scope:
        if name not in self._scopes:
            self._scopes[name] = Scope.of(
                self.counted, self.round, self.shapes[name], self.marks_of
            )
        return self._scopes[name]

    def identity(self, name: Name) -> str:
        if name not in self._identities:
            self._identities[name] = scopes.identity(self.counted, self.shapes[name])
        return self._identities[name]

    def question(self, plot: int, focus: Name = SURVEY) -> Question:
        """What is asked of a plot that is drawn for a focus."""
        if plot not in self._cut_by(focus):
            return Question(plot)
        return Question(plot, self._foci.setdefault(self.identity(focus), focus))

    def checked(self, name: Name = SURVEY) -> dict[int, Answer]:
        """By plot, the answers that speak for a scope."""
        found = {plot: answer for (plot, part), answer in self.answered.items() if part is None}
        for (plot, part), answer in self.answered.items():
            is_own = part and self.identity(part) == self.identity(name)
            if is_own and (plot not in found or found[plot].count is None):
                found[plot] = answer
        return found

    def standing(self) -> dict[Question, Answer]:
        """The answers, but for those for part of a plot that has since been counted whole."""
        whole = {plot for plot, answer in self.checked().items() if answer.count is not None}
        return {at: own for at, own in self.answered.items() if not (at.part and at.plot in whole)}

    def queue(self, focus: Name = SURVEY, most: int | None = None) -> Indices:
        """The plots still to check, in the order that they must be checked in."""
        if focus not in self._orders:
            plots = self.scope(focus).plots
            self._orders[focus] = plots[np.argsort(self.round.keys[plots])]
        checked = list(self.checked(focus))
        order = self._orders[focus][: most and most + len(checked)]
        return order[~np.isin(order, checked)][:most]

    def ground(self, asked: Question) -> Any:
        """The ground whose birds are to be marked."""
        row = self.round.plots[asked.plot]
        whole = self.counted.ground_in(row)
        return polygonal(whole & self.shapes[asked.part][row["image"]]) if asked.part else whole

    def bird_px(self, plot: int) -> float | None:
        """The size of the birds in a plot, or else in the survey."""
        sizes = self.counted.birds_in(self.round.plots[plot])["size_px"]
        return float(np.median(sizes)) if len(sizes) >= 3 else self._usual_px

    def dots(self, asked: Question) -> Records:
        """The birds to show: the person's last word, or else the best known.

        A plot that comes without the model's dots still has those of people, which it will replace.
        """
        if (answer := self.answered.get(asked)) and answer.count is not None:
            return self.marks.in_plot(answer, left_out_too=True)
        row = self.round.plots[asked.plot]
        image = self.counted.grounds[row["image"]].id
        birds = self.marks.best(image, self.counted.dots_in(row), self.ground(asked))
        if asked.part:
            birds = birds[
                shapely.intersects_xy(self.shapes[asked.part][row["image"]], xy_of(birds))
            ]
        return birds if self.round.dots_shown[asked.plot] else birds[birds["row"] == PERSON]

    def marks_of(self, answer: Answer) -> Records:
        if (key := (answer.plot, answer.checked_at)) not in self._in_plot:
            self._in_plot[key] = self.marks.in_plot(answer)
        return self._in_plot[key]

    def answer(
        self,
        plot: int,
        marks: Sequence[Sequence[Any]] | None,
        observer: str,
        focus: Name = SURVEY,
    ) -> None:
        """Store the birds of the next plot, or correct an earlier one. None is "cannot tell".

        A mark is x, y and perhaps a name.
        """
        asked = self.question(plot, focus)
        earlier, ahead = self.answered.get(asked), self.queue(focus, 2)
        if earlier is None and plot not in ahead[:1]:
            raise UsageError("This plot is not the next one. Skipping plots would bias the total.")
        row, drawn = self.round.plots[plot], self.round
        ground, counted = self.counted.grounds[row["image"]], self.ground(asked)
        birds = [dict(zip(("x", "y", "label"), mark, strict=False)) for mark in marks or ()]
        places = shapely.points(np.reshape([(at["x"], at["y"]) for at in birds], (-1, 2)))
        shape = self.shapes[focus][row["image"]] if asked.part else boxes(row)
        if not (shapely.dwithin(boxes(row), places, 1) & shapely.dwithin(shape, places, 1)).all():
            raise UsageError("A mark lies outside the plot.")
        threshold = float(drawn.keys[ahead[1]]) if len(ahead) > 1 else np.inf
        drawn_from = None
        if focus != SURVEY:
            self._foci.setdefault(self.identity(focus), focus)
            drawn_from = _ONLY * (focus.area is not None) + self.identity(focus)
        # Machines' clocks differ, and this must come after all that it may replace.
        times = [each.made_at for each in self.corrections] + [a.checked_at for a in self.answers]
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
            model_count=self._model_count(asked),
            model_sha256=self.model.sha256,
            dots_shown=bool(drawn.dots_shown[plot]),
            count=None if marks is None else len(birds),
            marks=birds,
            bird_px=self.bird_px(plot),
            observer=observer,
            checked_at=max([datetime.now(UTC), *(at + timedelta(microseconds=1) for at in times)]),
            used_for_training=False,
            image_id=ground.id,
            geometry=ground.place and ground.place.geometry_to_lonlat(counted),
        )
        self._save(self.answered | {asked: answer})

    def thresholds(self, plots: Indices, name: Name, answers: Sequence[Answer]) -> Floats:
        """A plot has been drawn for a scope as far as the furthest of the foci that serve it."""
        reached = {answer.focus: answer.threshold for answer in answers}
        thresholds = np.full(len(plots), reached.pop(None, 0.0))
        for focus, threshold in reached.items():
            drawn_from = self._foci[(focus or "").removeprefix(_ONLY)]
            inside = np.isin(plots, self.scope(drawn_from).plots)
            if self.identity(drawn_from) != self.identity(name):
                inside &= ~np.isin(plots, list(self._cut_by(self._only(focus))))
            thresholds[inside] = np.maximum(thresholds[inside], threshold)
        return thresholds

    def is_for_other_ground(self, answer: Answer, name: Name) -> bool:
        """Whether an answer, of any round, is for another scope's part of its plot alone."""
        if not (answer.focus or "").startswith(_ONLY) or answer.focus == _ONLY + self.identity(
            name
        ):
            return False
        seen = self.counted.grounds[self.counted.position[answer.image_id]].seen
        whole = shapely.clip_by_rect(seen, *answer.window.bounds)
        return bool(whole.area - shapely.from_wkb(answer.ground_wkb).area > _SLIVER_PX2)

    def _only(self, focus: str | None) -> Name:
        """The scope to which an answer's question was cut."""
        is_cut = focus and focus.startswith(_ONLY)
        return self._foci[focus.removeprefix(_ONLY)] if focus and is_cut else SURVEY

    def _cut_by(self, name: Name) -> set[int]:
        """The plots of an area that have counted ground outside it too."""
        if name not in self._cut:
            cut = set()
            plots = np.empty(0, int) if name.area is None else self.scope(name).plots
            for plot, row in zip(plots, self.round.plots[plots], strict=True):
                shape = self.shapes[name][row["image"]]
                if (
                    not shape.covers(boxes(row))
                    and (self.counted.ground_in(row) - shape).area > _SLIVER_PX2
                ):
                    cut.add(int(plot))
            self._cut[name] = cut
        return self._cut[name]

    def _model_count(self, asked: Question) -> int:
        if asked.part is None:
            return int(self.round.plots["count"][asked.plot])
        scope = self.scope(asked.part)
        return int(scope.signs[np.searchsorted(scope.plots, asked.plot), 0])

    def _save(self, answered: dict[Question, Answer]) -> None:
        """Nothing counts as checked until it is stored."""
        for part in {asked.part for asked in answered}:
            own = {asked.plot: answer for asked, answer in answered.items() if asked.part == part}
            plots = np.array(list(own))
            thresholds = self.thresholds(plots, part or SURVEY, list(answered.values()))
            chances = estimator.probabilities(self.round.plots["weight"][plots], thresholds)
            for answer, chance in zip(own.values(), chances.tolist(), strict=True):
                answer.probability = chance
        answers = [a for a in self.answers if a.round != self.round.number] + [*answered.values()]
        write_answers(self.result, answers)
        self.answers, self.answered = answers, answered
        self.marks = self.marks.with_answers(answers)
