"""`birdsurvey evaluate`."""

import json
from typing import Annotated

import typer

from birdsurvey.cli.options import AsJson, setting
from birdsurvey.cli.scores import score_table
from birdsurvey.cli.train import Classes, Data, class_names
from birdsurvey.settings import Settings


def evaluate(
    data: Data,
    model: Annotated[str | None, setting("model")] = None,
    method: Annotated[str, setting("method")] = "both",
    bird_size: Annotated[str | None, setting("bird_size")] = None,
    view: Annotated[str, setting("view")] = "auto",
    classes: Classes = None,
    audit: Annotated[
        int | None,
        typer.Option(metavar="PLOTS", min=30, help="Also replay reviews of this many plots."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Count labelled images, and print how far the counts are from the labels."""
    from birdsurvey.evaluation import evaluate as evaluation
    from birdsurvey.labels.reviewed import read_labels
    from birdsurvey.terminal import pixel_progress

    settings = Settings.parse(model=model, method=method, bird_size=bird_size, view=view)
    sets = []
    for labels in read_labels(data, class_names(classes)):
        with pixel_progress() as progress:
            sets.append(evaluation.evaluate(labels, settings, audit, progress))
    print(
        json.dumps({"sets": sets}, indent=2)
        if as_json
        else score_table([(s["name"], s) for s in sets])
    )
