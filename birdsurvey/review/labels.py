"""A review's plots as labels to train on."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from birdsurvey import storage
from birdsurvey.decision.edits import xy_of
from birdsurvey.errors import UsageError
from birdsurvey.geometry import Floats, Window
from birdsurvey.imagery import Image
from birdsurvey.results.corrections import read_corrections
from birdsurvey.results.ground import read_ground
from birdsurvey.results.record import RECORD
from birdsurvey.results.sources import Sources
from birdsurvey.results.survey import open_survey
from birdsurvey.review.answers import note_trained_on, read_answers, write_answers
from birdsurvey.review.marks import Marks
from birdsurvey.review.publish import holding
from birdsurvey.storage.claim import BusyError


@dataclass(frozen=True)
class CheckedPlot:
    """Every bird on this ground is marked. Those around it are not."""

    id: int
    image: Image
    window: Window
    marks: Floats
    """x, y and size, in the image's pixels. The size is the model's, or NaN if it saw no birds."""
    ground: Any
    """The part of the window that was checked, or None for all of it."""
    answer: str
    """The key of its answer."""


def is_result(path: storage.PathLike) -> bool:
    return storage.stat(storage.join(storage.absolute(path), RECORD)) is not None


def checked_plots(result: storage.PathLike, moved_to: str | None = None) -> list[CheckedPlot]:
    """The plots of every round that the person could read, on the images as they are counted."""
    survey = open_survey(result)
    sources = Sources.of(survey.record, moved_to)
    answers = read_answers(survey.path)
    every = Marks(read_ground(survey.path), answers, read_corrections(survey.path))
    images: dict[str, Image] = {}
    plots = []
    for answer in answers:
        if answer.count is not None and (ground := every.grounds.get(answer.image_id)):
            if ground.name not in images:
                images[ground.name] = sources.image(ground)
            xy = xy_of(every.in_plot(answer))
            marks = np.column_stack([xy, np.full(len(xy), answer.bird_px or np.nan)])
            checked = shapely.from_wkb(answer.ground_wkb)
            part = None if checked.area >= answer.width * answer.height else checked
            image = images[ground.name]
            plots.append(CheckedPlot(answer.plot, image, answer.window, marks, part, answer.key))
    if not plots:
        raise UsageError(
            f"{survey.path}: no plot has been checked, so there is nothing to learn from. "
            "Run `birdsurvey review` on it first."
        )
    return plots


def mark_used(result: storage.PathLike, plots: Sequence[CheckedPlot]) -> None:
    """Record that a model has learnt from these plots."""
    note_trained_on(storage.absolute(result), [plot.answer for plot in plots])
    # A review that is under way puts the note into the table with its next answer.
    with suppress(BusyError), holding(result) as (survey, _):
        write_answers(survey.path, read_answers(survey.path))
