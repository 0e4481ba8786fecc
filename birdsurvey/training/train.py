"""Training a model, from the user's paths to the files that it leaves."""

import contextlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.labels import LabelSet, read_sets
from birdsurvey.labels.reviewed import reviewed
from birdsurvey.models.file import ModelFile
from birdsurvey.review.labels import checked_plots, is_result, mark_used
from birdsurvey.survey.plan import digest
from birdsurvey.training.classes import with_classes
from birdsurvey.training.holdout import hold_back
from birdsurvey.training.job import Listener, run_name, train_on_ray
from birdsurvey.training.label_check import check_labels
from birdsurvey.training.outputs import write_outputs
from birdsurvey.training.recipe import load_recipe
from birdsurvey.training.run import Assignment, Trained


@dataclass(frozen=True)
class Options:
    """The options of `birdsurvey train`."""

    start: str | None = None
    config: str | None = None
    classes: Sequence[str] = ()
    checkpoints: str | None = None
    resume: bool = False
    overwrite: bool = False
    ray: str | None = None
    workers: int | None = None
    device: str = "auto"
    trust_labels: bool = False


class Training:
    """Building one checks the options and the labels, before Ray starts."""

    def __init__(
        self, data: Sequence[storage.PathLike], out: storage.PathLike, options: Options
    ) -> None:
        self.out, self.options = storage.absolute(out), options
        if not self.out.endswith(".safetensors"):
            raise UsageError(f"{self.out}: give --out a file name that ends in .safetensors.")
        if storage.stat(self.out) and not options.overwrite:
            raise UsageError(f"{self.out}: it exists. Give another name, or add --overwrite.")
        start = ModelFile.load(options.start) if options.start else None
        recipe = load_recipe(options.config, adapting=start is not None)
        paths = list(dict.fromkeys(map(storage.absolute, data)))
        self._plots = {path: checked_plots(path) for path in paths if is_result(path)}
        sets = read_sets([path for path in paths if path not in self._plots], options.classes)
        stem = self.out.removesuffix(".safetensors")
        if not options.trust_labels:
            check_labels(sets, start or ModelFile.load(), f"{stem}.labels.png")
        sets = _named_apart([*sets, *(reviewed(*each) for each in self._plots.items())])
        if unknown := set(recipe.mixture.weights) - {each.name for each in sets}:
            raise UsageError(
                f"{options.config}: it weighs {min(unknown)}, which is not among DATA."
            )
        self._sets = sets
        taught, held = hold_back(sets, recipe)
        if not taught or not (start or any(len(i.birds) for s in taught for i in s.images)):
            raise UsageError(f"{', '.join(paths[:3])}: there are no birds to learn from.")
        self.assignment = Assignment(storage.name(stem), recipe, taught, held, start)
        checkpoints = storage.absolute(options.checkpoints or f"{stem}.checkpoints")
        name = run_name(checkpoints, _fingerprint(self.assignment), options.resume)
        self._folder = storage.join(checkpoints, name)
        # Finds an output that cannot be written now, and not after hours.
        storage.write(storage.join(self._folder, "recipe.json"), recipe.model_dump_json().encode())

    def run(self, listen: Listener = lambda _: None) -> Trained:
        """Train, write the model, and remove the checkpoints unless the user chose their place."""
        options = self.options
        trained = train_on_ray(
            self.assignment, self._folder, options.ray, options.workers, listen, options.device
        )
        trained = replace(trained, model=with_classes(trained.model, self._sets))
        write_outputs(trained, self.out)
        for result, plots in self._plots.items() if trained.scores["kept"] == "after" else ():
            mark_used(result, plots)
        if not options.checkpoints:
            storage.delete_folder(self._folder)
            with contextlib.suppress(OSError):
                Path(storage.parent(self._folder)).rmdir()
        return trained


def _named_apart(sets: Sequence[LabelSet]) -> list[LabelSet]:
    seen: dict[str, int] = defaultdict(int)
    named = []
    for each in sets:
        seen[each.name] += 1
        named.append(
            replace(each, name=f"{each.name} {seen[each.name]}") if seen[each.name] > 1 else each
        )
    return named


def _fingerprint(assignment: Assignment) -> str:
    labels = [
        (
            each.image.source,
            each.image.version,
            np.nan_to_num(each.birds).tolist(),
            str(each.ground),
        )
        for labels in assignment.taught
        for each in labels.images
    ]
    return digest(
        [assignment.recipe.model_dump_json(), assignment.start and assignment.start.sha256, labels]
    )[:12]
