"""Fitting a model's decisions to labels that were held back from its training."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, product
from typing import Any

import numpy as np
from scipy import optimize, special
from scipy.spatial import KDTree

from birdsurvey.decision.birds import tallies, whole_peaks
from birdsurvey.decision.exemplars import exemplars
from birdsurvey.decision.ground import cell_keys
from birdsurvey.decision.judge import evidence
from birdsurvey.detection.counter import Counter
from birdsurvey.detection.scene import CELL_PX, Findings, Scene
from birdsurvey.evaluation.measures import matched, reach_px, xy_of
from birdsurvey.geometry import Floats, Records
from birdsurvey.models.card import Card, Judge
from birdsurvey.models.file import ModelFile
from birdsurvey.training.scoring import Found, Sets, look_over, scores, shortfall
from birdsurvey.training.scout_fitting import fit_scouts
from birdsurvey.training.trials import Trial, whole

LEAST_BIRDS = 500
"""With fewer birds held back, the decisions stay as they were."""
THRESHOLDS = (0.1, 0.7)
HAZES = (0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4)
CROWDED, ACCNN_WEIGHTS = (0.05, 0.12), (0, 0.3, 0.6)
FAMILIAR = list(Judge.model_fields).index("familiar")
FLOCK = 20


@dataclass(frozen=True)
class Counted:
    """A trial, and what the networks found in each of its scenes."""

    trial: Trial
    findings: Sequence[Findings]

    def weights(self) -> Floats:
        """For each scene, what one of its peaks weighs. No image or trial rules by its size."""
        mass = np.array([np.minimum(each.peaks["mass"], 1).sum() + 1 for each in self.findings])
        mass += [len(birds) * (1 / self.trial.share - 1) for birds in self.trial.birds]
        say = self.trial.times * min(mass.sum(), self.trial.say)
        return np.asarray(mass**-0.3 * say / (mass**0.7).sum())


def fitted(
    model: ModelFile,
    held: Sets,
    device: str,
    trials: Iterable[Trial] = (),
    missed_bird: float = 1,
    accnn_weights: Sequence[float] = ACCNN_WEIGHTS,
) -> ModelFile:
    """The model with the decisions that do best on the held-back sets, and on any more trials."""
    if sum(len(picture.birds) for pictures in held.values() for picture in pictures) < LEAST_BIRDS:
        return model
    model = _with(model, scout=0, spot=0, far_scout=0, accnn_weight=0, faintest=0, crowding=1)
    counter, found = Counter(model, device=device), look_over(held, model, device)
    counted = [Counted(*each) for each in zip(whole(held), found.values(), strict=True)]
    counted += [Counted(trial, counter.count(trial.scenes)) for trial in trials]
    if model.card.architecture.strong:
        model = _with(model, judge=fit_judge(counted, model.card))
        model = _with(model, least=fit_threshold(counted, model.card, missed_bird))
        model = _with(model, judge=fit_familiar(counted[: len(held)], model.card))
    scouts = fit_scouts(counter, _found_birds(counted, model.card))
    return _with(
        _fit_crowds(_fit_accnn(model, held, device), held, found, device, accnn_weights), **scouts
    )


def fit_judge(counted: Sequence[Counted], card: Card) -> Judge:
    """Logistic regression, drawn towards the judge that the model has.

    The survivors of a thinned colony weigh what all its birds did, or the judge would learn that
    few birds are unlikely ones.
    """
    rows, truths, weights = [], [], []
    for each in counted:
        peaks = [whole_peaks(findings) for findings in each.findings]
        surest = exemplars(np.concatenate(peaks))
        for own, birds, weight in zip(peaks, each.trial.birds, each.weights(), strict=True):
            rows.append(evidence(own, surest))
            truths.append(_real(own, birds))
            weights.append(weight / np.where(truths[-1], each.trial.share, 1))
    x, y, weight = np.vstack(rows), np.concatenate(truths), np.concatenate(weights)
    known = card.decisions.judge
    start = np.array(list((known if isinstance(known, Judge) else Judge()).model_dump().values()))
    start[FAMILIAR] = x[:, FAMILIAR] = 0  # It is fitted last.

    def cost(beta: Floats) -> tuple[float, Floats]:
        misfit = -special.log_expit(np.where(y, 1, -1) * (x @ beta))
        slope = (weight * (special.expit(x @ beta) - y)) @ x + 2 * (beta - start)
        return float(weight @ misfit + ((beta - start) ** 2).sum()), slope

    beta = optimize.minimize(cost, start, jac=True).x.round(3).tolist()
    return Judge(**dict(zip(Judge.model_fields, beta, strict=True)))


def fit_threshold(counted: Sequence[Counted], card: Card, missed_bird: float = 1) -> float:
    """The least score at which false birds make up for missed ones, each of this weight."""
    return _root(lambda least: _excess(counted, card, least, missed_bird), *THRESHOLDS)


def fit_familiar(counted: Sequence[Counted], card: Card) -> Judge:
    """The threshold allows for a new site's missed birds. At a familiar one, that is taken back."""
    judge = card.decisions.judge
    assert isinstance(judge, Judge)
    peaks = (np.concatenate([whole_peaks(f) for f in each.findings]) for each in counted)
    familiar = [
        each
        for each, found in zip(counted, peaks, strict=True)
        if (evidence(exemplars(found))[:, FAMILIAR] > 0.5).any()
    ]

    def stricter(by: float) -> Judge:
        return judge.model_copy(update={"familiar": -by})

    def excess(by: float) -> float:
        decisions = card.decisions.model_copy(update={"judge": stricter(by)})
        return _excess(familiar, card.model_copy(update={"decisions": decisions}), decisions.least)

    return stricter(_root(excess, 0, 3)) if familiar else judge


def _excess(counted: Sequence[Counted], card: Card, least: float, missed_bird: float = 1) -> float:
    """The false birds, less the missed ones."""
    total = 0.0
    for each in counted:
        results = tallies(each.findings, card, least)
        for result, birds, weight in zip(results, each.trial.birds, each.weights(), strict=True):
            hits = matched(birds, xy_of(result.birds)).sum()
            missed = (len(birds) - hits) / each.trial.share
            total += weight * (len(result.birds) - hits - missed_bird * missed)
    return total


def _root(falling: Callable[[float], float], low: float, high: float) -> float:
    for _ in range(6):
        middle = (low + high) / 2
        low, high = (middle, high) if falling(middle) > 0 else (low, middle)
    return round(float(low + high) / 2, 2)


def _real(peaks: Records, true: Floats) -> Floats:
    """1 for the peaks that are birds. The heaviest peaks choose their bird first."""
    real, taken = np.zeros(len(peaks)), np.zeros(len(true) + 1, bool)
    if len(true):
        distances, nearest = KDTree(true[:, :2]).query(xy_of(peaks), k=[1, 2, 3])
        within = distances <= np.append(reach_px(true), 0)[nearest]
        for peak in np.argsort(-peaks["mass"]):
            if len(free := nearest[peak][within[peak] & ~taken[nearest[peak]]]):
                real[peak] = taken[free[0]] = True
    return real


def _found_birds(counted: Sequence[Counted], card: Card) -> Iterator[tuple[Scene, Records, float]]:
    for each in counted:
        results, trial = tallies(each.findings, card), each.trial
        for result, scene, true, weight in zip(
            results, trial.scenes, trial.birds, each.weights(), strict=True
        ):
            yield scene, result.birds[matched(true, xy_of(result.birds))], weight / trial.share


def _fit_crowds(
    model: ModelFile, held: Sets, found: Found, device: str, weights: Sequence[float]
) -> ModelFile:
    """A-CCNN gets the say in crowds that scores best."""
    crowds = {}
    for name, pictures in held.items():
        cover = [each.cells["count_dam"] * each.cells["bird_px"] ** 2 for each in found[name]]
        crowded = [(each >= min(CROWDED) * CELL_PX**2).any() for each in cover]
        if chosen := [p for p, yes in zip(pictures, crowded, strict=True) if yes and len(p.birds)]:
            crowds[name] = chosen
    if not crowds:
        return model
    choices = [_with(model, crowded=c, accnn_weight=w) for c, w in product(CROWDED, weights)]
    return min(
        choices, key=lambda m: shortfall(scores(crowds, look_over(crowds, m, device), m.card))
    )


def _fit_accnn(model: ModelFile, held: Sets, device: str) -> ModelFile:
    """The gains that make each CCNN right on cells with a flock, and then what it leaves out."""
    sets = {name: each for name, each in held.items() if any(len(p.birds) for p in each)}
    found = look_over(sets, _with(model, accnn_gains=(1, 1, 1)), device, "accnn")
    patches_px = np.resize(model.card.architecture.patches_px, 3)
    sums = np.full((2, 3), float(FLOCK * 10))  # A level with few birds stays near a gain of 1.
    for picture, findings in zip(chain(*sets.values()), chain(*found.values()), strict=True):
        cells, homes = findings.cells, cell_keys(*picture.birds[:, :2].T)
        true = (cell_keys(cells["x"], cells["y"])[:, None] == homes).sum(1)
        flocks = (true >= FLOCK)[:, None] & (cells["patch_px"][:, None] == patches_px)
        sums += np.stack([true, cells["count_accnn"]]) @ flocks
    model = _with(model, accnn_gains=tuple((sums[0] / sums[1]).round(3).tolist()))
    found = look_over(sets, model, device, "accnn")

    def error(choice: ModelFile) -> float:
        """A set that it cannot count at all has no more say than one that it counts as empty."""
        return sum(
            min(each["count_error"], 1) for each in scores(sets, found, choice.card).values()
        )

    return min((_with(model, haze=haze) for haze in HAZES), key=error)


def _with(model: ModelFile, **changes: Any) -> ModelFile:
    return model.changed(decisions=model.card.decisions.model_copy(update=changes))
