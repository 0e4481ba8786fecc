"""`birdsurvey train`."""

import sys
import time
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from birdsurvey.cli.options import option
from birdsurvey.cli.scores import score_table
from birdsurvey.terminal import printable

if TYPE_CHECKING:
    from birdsurvey.training.loop import Report

Data = Annotated[
    list[str], typer.Argument(metavar="DATA...", help="Folders of labelled images, or label files.")
]
Classes = Annotated[
    list[str] | None, typer.Option(metavar="A,B", help="The classes of label that are birds.")
]
LINE_SECONDS = 10


def train(
    data: Data,
    out: Annotated[str, option("MODEL", "The .safetensors file to write.", "--out")],
    start: Annotated[
        str | None, option("MODEL|bundled", "Adapt this model, and not a new one.", "--from")
    ] = None,
    config: Annotated[str | None, option("FILE", "A recipe, in YAML.")] = None,
    classes: Classes = None,
    checkpoints: Annotated[
        str | None, option("FOLDER", "Where to keep checkpoints. Default: by MODEL, until done.")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with a stopped run.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace MODEL.")] = False,
    ray: Annotated[str | None, option("local|ADDRESS", "A Ray cluster. Default: embedded.")] = None,
    workers: Annotated[int | None, option("N", "Default: one per GPU, or one.", min=1)] = None,
    device: Annotated[
        Literal["auto", "cpu", "cuda"], typer.Option(help="What the networks train on.")
    ] = "auto",
    trust_labels: Annotated[
        bool, typer.Option("--trust-labels", help="Train even if the labels miss the birds.")
    ] = False,
) -> None:
    """Train a model on labelled images or a reviewed result, or adapt one to a new site."""
    from birdsurvey.training.train import Options, Training

    options = Options(
        start,
        config,
        class_names(classes),
        checkpoints,
        resume,
        overwrite,
        ray,
        workers,
        device,
        trust_labels,
    )
    training = Training(data, out, options)
    trained = training.run(_Narrator(training.assignment.recipe.steps))
    scores = trained.scores
    if scores["after"]:
        print("On the labels that were held back:")
        rows = [
            (f"{name}, {when}" if start else name, scores[when][name])
            for name in scores["after"]
            for when in ("before", "after")
            if scores[when]
        ]
        print(score_table(rows))
    elif scores["kept"] == "after":
        print("No labels were held back, so the model is not scored. Check it with `evaluate`.")
    if scores["kept"] == "before":
        cause = "Training scored worse" if scores["after"] else "Every dot was right already"
        print(f"{cause}, so the model is the one it started from. Add more labels.")
    else:
        print("To use it, count again with --model, and with --overwrite or another --out.")
    if trained.model.card.examples:
        names = ", ".join(each.name for each in trained.model.card.classes)
        print(printable(f"It also tells these classes apart: {names}."))
    print(f"Model: {training.out}")


def class_names(classes: list[str] | None) -> list[str]:
    return [name for each in classes or () for name in each.split(",")]


class _Narrator:
    """Progress on standard error, in lines that suit both a terminal and a job's log."""

    def __init__(self, steps: int) -> None:
        self.steps, self.printed = steps, 0.0
        self.first: tuple[float, int] | None = None

    def __call__(self, news: "Report | str") -> None:
        now = time.monotonic()
        if isinstance(news, str):
            self.first = None
            print(news, file=sys.stderr, flush=True)
        elif now - self.printed > LINE_SECONDS or news.step == self.steps:
            began, first_step = self.first = self.first or (now, news.step)
            line = f"Step {news.step:,} of {self.steps:,}, loss {sum(news.losses.values()):.2f}"
            if first_step < news.step < self.steps:
                left = (self.steps - news.step) * (now - began) // (news.step - first_step)
                line += f", {timedelta(seconds=left)} left"
            print(line, file=sys.stderr, flush=True)
            self.printed = now
