"""One worker's part in a training run, from reading the pixels to the finished model file."""

import json
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch

from birdsurvey.labels import LabelSet
from birdsurvey.models.card import Card, Decisions
from birdsurvey.models.file import ModelFile
from birdsurvey.models.networks import Networks
from birdsurvey.training import scoring
from birdsurvey.training.crops import Crops
from birdsurvey.training.descriptor import with_descriptor
from birdsurvey.training.fitting import fitted
from birdsurvey.training.loop import Learner, Report, new_networks
from birdsurvey.training.pictures import make_pictures
from birdsurvey.training.ranges import with_ranges
from birdsurvey.training.recipe import Recipe
from birdsurvey.training.scoring import Sets

WEIGHTS, HISTORY = "learner.safetensors", "history.json"
"""The files of a checkpoint."""
FEW_BIRDS = 20


@dataclass(frozen=True)
class Assignment:
    """What is to be learnt, and from what."""

    name: str
    recipe: Recipe
    taught: Sequence[LabelSet]
    held: Sequence[LabelSet]
    start: ModelFile | None


@dataclass(frozen=True)
class Trained:
    model: ModelFile
    """The new model, or the one that training started from if that scored better."""
    history: list[Report]
    scores: dict[str, Any]
    """`before` and `after`, each by held-back set, and `kept`: which of the two the model is."""


@dataclass(frozen=True)
class WorkerContext:
    """Where a worker sits, and how it is heard."""

    device: torch.device
    cpus: int
    leads: bool
    """True for the one worker that writes checkpoints and finishes the model."""
    tell: Callable[[Report | str], None]
    save: Callable[[int, Path | None], None]
    """Called by every worker at each checkpoint, with a folder of files by the leader."""


def run(
    assignment: Assignment, context: WorkerContext, scratch: Path, checkpoint: Path | None
) -> Trained | None:
    """Train, from a checkpoint if there is one. Only the leader gets the result."""
    recipe, start, on_gpu = assignment.recipe, assignment.start, context.device.type == "cuda"
    torch.set_num_threads(1 if on_gpu else context.cpus)
    torch.set_flush_denormal(True)  # Maps of nearly nothing would otherwise slow a CPU.
    context.tell("Reading the images")
    taught = _pictures(assignment.taught, assignment, context, scratch, lures=start is not None)
    learner = Learner(
        Networks.load(start) if start else new_networks(recipe), recipe, context.device
    )
    history: list[Report] = []
    if checkpoint:
        learner.restore((checkpoint / WEIGHTS).read_bytes())
        history = [Report(**each) for each in json.loads((checkpoint / HISTORY).read_text())]
        context.tell(f"Resuming from step {learner.step}")
    # On a CPU the networks need every core, and making crops costs little beside them.
    for report in learner.learn(taught, loaders=context.cpus - 1 if on_gpu else 0):
        history.append(report)
        context.tell(report)
        if learner.at_checkpoint:
            with tempfile.TemporaryDirectory(dir=scratch) as folder:
                if context.leads:
                    Path(folder, WEIGHTS).write_bytes(learner.state())
                    Path(folder, HISTORY).write_text(json.dumps([asdict(r) for r in history]))
                context.save(learner.step, Path(folder) if context.leads else None)
    if not context.leads:
        return None
    card = (
        start.card.with_lessons(())
        if start
        else Card(architecture=recipe.architecture, decisions=_borrowed())
    )
    model = learner.networks.pack(card.model_copy(update={"name": assignment.name}))
    context.tell("Scoring")
    if start and not assignment.held and _nothing_to_learn(taught, start, context.device.type):
        return Trained(start, history, {"before": {}, "after": {}, "kept": "before"})
    if not start:
        model = with_descriptor(model, Crops(taught, recipe), context.device)
    model = with_ranges(model, taught, recipe, context.device)
    held = _pictures(assignment.held, assignment, context, scratch, lures=False)
    return _finished(Trained(model, history, {}), assignment, held, context.device.type)


def _borrowed() -> Decisions:
    """The bundled model's judge, for a new model that may have too few labels to fit its own."""
    bundled = ModelFile.load().card.decisions
    return Decisions(judge=bundled.judge, least=bundled.least)


def _pictures(
    sets: Sequence[LabelSet],
    assignment: Assignment,
    context: WorkerContext,
    scratch: Path,
    lures: bool,
) -> Sets:
    model = assignment.start or ModelFile.load()
    recipe = assignment.recipe.model_copy(update={"lures": lures and assignment.recipe.lures})
    made = {each.name: make_pictures(each.images, scratch, context.cpus) for each in sets}
    return {
        name: scoring.studied(pictures, model, context.device.type, recipe)
        for name, pictures in made.items()
        if pictures
    }


def _nothing_to_learn(taught: Sets, start: ModelFile, device: str) -> bool:
    """A few dots that the model already has right could only do harm, and none would show it."""
    birds = sum(len(picture.birds) for pictures in taught.values() for picture in pictures)
    if not 0 < birds < FEW_BIRDS:
        return False
    return scoring.shortfall(scoring.scored(taught, start, device)) == 0


def _finished(trained: Trained, assignment: Assignment, held: Sets, device: str) -> Trained:
    """The run with its decisions fitted and its scores, or with the old model if that is better."""

    model, start = trained.model, assignment.start
    # Half the change often keeps what was learnt, and forgets less.
    choices = [model, model.halfway_to(start)] if start and held else [model]
    results = [(each, scoring.scored(held, each, device)) for each in choices]
    unfitted, after = min(results, key=lambda each: scoring.shortfall(each[1]) if held else 0)
    if (model := fitted(unfitted, held, device)) is not unfitted:
        after = scoring.scored(held, model, device)
    before = scoring.scored(held, start, device) if start else {}
    if start and held and scoring.shortfall(after) > scoring.shortfall(before):
        return Trained(start, trained.history, {"before": before, "after": after, "kept": "before"})
    scores = {"before": before, "after": after, "kept": "after"}
    record = {
        "recipe": assignment.recipe.model_dump(mode="json"),
        "started_from": start and {"name": start.name, "sha256": start.sha256},
        "birds": {s.name: sum(len(each.birds) for each in s.images) for s in assignment.taught},
        "held_back": after,
    }
    return replace(trained, model=model.changed(training=record), scores=scores)
