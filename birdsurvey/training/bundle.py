"""Making the bundled model again: checking its data, training each stage, fitting its decisions."""

import hashlib
import logging
import subprocess
import tempfile
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import yaml

from birdsurvey.errors import UsageError
from birdsurvey.imagery import describe, find_images
from birdsurvey.labels import Labelled, LabelSet, read_sets
from birdsurvey.models.card import Decisions
from birdsurvey.models.file import ModelFile
from birdsurvey.models.networks import Networks
from birdsurvey.training import scoring, trials
from birdsurvey.training.colour import recoloured
from birdsurvey.training.crops import Crops
from birdsurvey.training.descriptor import with_descriptor
from birdsurvey.training.distilling import Distiller
from birdsurvey.training.fitting import fitted
from birdsurvey.training.holdout import hold_back
from birdsurvey.training.loop import Learner
from birdsurvey.training.narrowing import narrowed
from birdsurvey.training.pictures import make_pictures
from birdsurvey.training.ranges import with_ranges
from birdsurvey.training.recipe import Recipe, overlaid
from birdsurvey.training.scoring import Sets

SOURCES = ("train/*/*.jpg", "train/*/labels.csv", "flight/*.JPG", "cutouts/*.webp")
"""All that the model learns from. The val and unseen imagery is never opened."""
HELD_PORTRAITS = 8
"""One portrait in this many is held back."""
DRAWS, MADE_UP = 6, 200
"""Trials: the pieces of each held-back set at each zoom, and the made-up pictures."""
CUT_ON = 8
"""Narrower networks are cut to fit this many batches."""
BARE_TIMES = 3
"""Real surveys are mostly bird-free ground, so a trial of that stands for this many."""

log = logging.getLogger(__name__)


class Stage(Recipe):
    distil: bool = False
    """The scout alone learns, and only the birds that DAM finds."""


@dataclass(frozen=True)
class Share:
    """Labelled pictures and portraits: those to learn from, or those held back."""

    sets: Sets
    portraits: list[bytes]


def manifest(data: Path) -> str:
    """A line for each folder of the data: a checksum of its files, and how many there are."""
    folders: dict[str, list[str]] = {}
    for file in sorted(file for pattern in SOURCES for file in data.glob(pattern)):
        line = f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n"
        folders.setdefault(file.parent.relative_to(data).as_posix(), []).append(line)
    return "".join(
        f"{hashlib.sha256(''.join(lines).encode()).hexdigest()}  {len(lines):4}  {folder}\n"
        for folder, lines in folders.items()
    )


def bundle(data: Path, recipe_file: Path, work: Path, threads: int) -> ModelFile:
    """The finished model. Each stage is kept in `work`, so that a stopped run goes on."""
    plan, listed = yaml.safe_load(recipe_file.read_text()), recipe_file.with_suffix(".manifest")
    if differing := set(manifest(data).splitlines()) ^ set(listed.read_text().splitlines()):
        raise UsageError(
            f"{data / min(line.split()[-1] for line in differing)}: its files are not those that "
            f"{listed.name} lists. docs/model-card.md says where the data comes from."
        )
    stages = [Stage.model_validate(overlaid(plan["every_stage"], s)) for s in plan["stages"]]
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    work.mkdir(parents=True, exist_ok=True)
    model = _start(plan["start"], recipe_file.parent)
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        taught, held = _shares(data, stages[0], Path(scratch), threads)
        for number, recipe in enumerate(stages, 1):
            key = hashlib.sha256((model.sha256 + recipe.model_dump_json()).encode()).hexdigest()
            if not (file := work / f"{number}-{key[:12]}.safetensors").exists():
                log.info("Stage %d of %d", number, len(stages))
                late = [
                    name for name, first in plan.get("first_stage", {}).items() if number < first
                ]
                share = replace(
                    taught, sets={k: v for k, v in taught.sets.items() if k not in late}
                )
                file.write_bytes(_trained(model, recipe, share, device, threads, file).data)
            model = ModelFile.load(file)
        log.info("Fitting the decisions")
        last = [each for each in stages if "dam" in each.networks][-1]
        model = with_descriptor(model, Crops(taught.sets, last, portraits=taught.portraits), device)
        model = with_ranges(model.changed(ranges={}), taught.sets, stages[0], device)
        more = chain(
            trials.varied(held.sets, DRAWS),
            trials.bare(held.sets, DRAWS // 3, BARE_TIMES),
            trials.made_up(held.sets, held.portraits, MADE_UP),
        )
        model = fitted(
            model, held.sets, device.type, more, plan["missed_bird"], plan["accnn_weights"]
        )
    record = {"recipe": plan, "manifest": listed.read_text().splitlines()}
    return model.changed(name=plan["name"], training=record)


def _start(start: dict[str, str], checkout: Path) -> ModelFile:
    """The model that training starts from, with no decisions of its own."""
    name = f"{start['commit']}:birdsurvey/models/bundled.safetensors"
    data = subprocess.run(["git", "show", name], cwd=checkout, capture_output=True).stdout
    if hashlib.sha256(data).hexdigest() != start["sha256"]:
        raise UsageError(f"{name}: it is not in this clone. Run `git fetch --unshallow`.")
    return ModelFile.parse(data, name).changed(decisions=Decisions(), training={})


def _shares(data: Path, recipe: Recipe, scratch: Path, threads: int) -> tuple[Share, Share]:
    sets = [every_class(folder) for folder in sorted(data.glob("train/*/"))]
    if (park := data / "flight").exists():
        photos = [describe(file, None) for file in find_images([park]).files]
        sets.append(LabelSet(park.name, [Labelled(each, np.empty((0, 3))) for each in photos]))
    taught, held = (
        {each.name: make_pictures(each.images, scratch, threads) for each in part}
        for part in hold_back(sets, recipe)
    )
    portraits = [file.read_bytes() for file in sorted(data.glob(SOURCES[-1]))]
    rest = [each for index, each in enumerate(portraits) if index % HELD_PORTRAITS]
    return Share(taught, rest), Share(held, portraits[::HELD_PORTRAITS])


def every_class(folder: Path) -> LabelSet:
    """A folder of images and its labels.csv, in which every class is a bird."""
    classes = pd.read_csv(folder / "labels.csv").get("label", pd.Series()).dropna().unique()
    return read_sets([str(folder)], list(classes))[0]


def _trained(
    model: ModelFile,
    recipe: Stage,
    taught: Share,
    device: torch.device,
    threads: int,
    file: Path,
) -> ModelFile:
    sets = {
        name: scoring.studied(pictures, model, device.type, recipe)
        for name, pictures in taught.sets.items()
    }
    networks = Networks.load(model).to(device)
    changes = recipe.architecture.model_dump(exclude_unset=True)
    architecture = model.card.architecture.model_copy(update=changes)
    if architecture != model.card.architecture:
        crops = Crops(sets, recipe, portraits=taught.portraits)
        torch.manual_seed(recipe.seed)
        shown = [
            recoloured(crops[n].pixels.to(device), recipe.mixture.colour) for n in range(CUT_ON)
        ]
        networks = narrowed(networks, architecture, shown)
    card = model.card.model_copy(update={"architecture": architecture, "ranges": {}})
    learner = (
        Distiller(networks, recipe, device, model)
        if recipe.distil
        else Learner(networks, recipe, device)
    )
    checkpoint = file.with_suffix(".part")
    if checkpoint.exists():
        learner.restore(checkpoint.read_bytes())
    for report in learner.learn(sets, threads * (device.type == "cuda"), taught.portraits):
        if learner.at_checkpoint:
            losses = ", ".join(f"{name} {value:.2f}" for name, value in report.losses.items())
            log.info("Step %d of %d: %s", report.step, recipe.steps, losses)
            file.with_suffix(".new").write_bytes(learner.state())
            file.with_suffix(".new").replace(checkpoint)
    return with_ranges(learner.networks.pack(card), sets, recipe, device)
