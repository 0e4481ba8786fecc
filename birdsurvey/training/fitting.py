"""Fitting a model's decisions to labels that were held back from its training."""

from itertools import product

import numpy as np
import torch
from scipy import optimize, special
from scipy.spatial import KDTree

from birdsurvey.decision.birds import tally, whole_peaks
from birdsurvey.decision.judge import evidence
from birdsurvey.detection.canvas import Canvas
from birdsurvey.detection.counter import Counter
from birdsurvey.detection.scene import CELL_PX
from birdsurvey.evaluation.measures import matched, reach_px, xy_of
from birdsurvey.geometry import Floats, Records
from birdsurvey.models.card import Card, Decisions, Judge
from birdsurvey.models.file import ModelFile
from birdsurvey.training.scoring import Found, Sets, look_over, scores, shortfall

LEAST_BIRDS = 500
"""With fewer birds held back, the decisions stay as they were."""
GRID = {"least": (0.25, 0.35, 0.5), "faintest": (0.25, 0.4), "crowding": (1.0, 1.2)}
SCOUT_LOSS = 0.005
"""The share of the birds that DAM finds which the scout may cost, on average over the sets."""


def fitted(model: ModelFile, held: Sets, device: str) -> ModelFile:
    """The model with the judge, thresholds, blend and scout that do best on the held-back sets."""
    if sum(len(picture.birds) for pictures in held.values() for picture in pictures) < LEAST_BIRDS:
        return model
    model = _with(model, scout=0, accnn_weight=0)
    found = look_over(held, model, device)
    if model.card.architecture.strong:
        model = model.changed(decisions=fit_judge(held, found, model.card))
    scout = _fit_scout(model, held, found, device)
    best = shortfall(scores(held, found, model.card))
    for weight in (0.1, 0.25, 0.5):
        blended = _with(model, accnn_weight=weight)
        if (score := shortfall(scores(held, look_over(held, blended, device), model.card))) >= best:
            break
        model, best = blended, score
    return _with(model, scout=scout)


def fit_judge(held: Sets, found: Found, card: Card) -> Decisions:
    """Logistic regression, drawn towards the judge that the model has, and then its thresholds."""
    rows, truths, weights = [], [], []
    for name, pictures in held.items():
        peaks = [whole_peaks(findings) for findings in found[name]]
        rows.append(np.vstack([evidence(each) for each in peaks]))
        truths += [
            _real(each, picture.birds) for each, picture in zip(peaks, pictures, strict=True)
        ]
        # No one image, and no one set, may outvote the others by its size.
        mass = np.array([np.minimum(each["mass"], 1).sum() + 1 for each in peaks])
        share = mass**-0.3 * min(mass.sum(), 300) / (mass**0.7).sum()
        weights.append(np.repeat(share, [len(each) for each in peaks]))
    x, y, weight = np.vstack(rows), np.concatenate(truths), np.concatenate(weights)
    start = np.array(list(card.decisions.judge.model_dump().values()))

    def cost(beta: Floats) -> float:
        misfit = -special.log_expit(np.where(y, 1, -1) * (x @ beta))
        return float(weight @ misfit + 3 * ((beta - start) ** 2).sum())

    beta = optimize.minimize(cost, start).x.round(3).tolist()
    judge = Judge(**dict(zip(Judge.model_fields, beta, strict=True)))
    choices = [
        card.decisions.model_copy(update={"judge": judge} | dict(zip(GRID, values, strict=True)))
        for values in product(*GRID.values())
    ]
    return min(
        choices,
        key=lambda each: shortfall(
            scores(held, found, card.model_copy(update={"decisions": each}))
        ),
    )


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


def _fit_scout(model: ModelFile, held: Sets, found: Found, device: str) -> float:
    """The highest threshold that loses no more than SCOUT_LOSS."""
    counter, thresholds = Counter(model, device=device), np.arange(0, 0.51, 0.025)
    lost = []
    for name, pictures in held.items():
        chances = []
        for picture, findings in zip(pictures, found[name], strict=True):
            xy = xy_of(tally(findings, model.card).birds)
            if len(xy := xy[matched(picture.birds, xy)]):
                with torch.inference_mode():
                    canvas = Canvas([picture.scene], counter.device)
                    _, cell = KDTree(xy_of(canvas.cells) + CELL_PX / 2).query(xy)
                    chances.append(counter.scouted(canvas)[cell])
        if chances:
            lost.append((np.concatenate(chances)[:, None] < thresholds).mean(0))
    return round(float(thresholds[np.mean(lost, 0) <= SCOUT_LOSS].max()), 3) if lost else 0.0


def _with(model: ModelFile, **changes: float) -> ModelFile:
    return model.changed(decisions=model.card.decisions.model_copy(update=changes))
