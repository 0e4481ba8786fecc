"""`learn`: adapt a result's model to all that people marked, and count again if it is better."""

import tempfile
import threading
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa

from birdsurvey import storage
from birdsurvey.cluster.spread import cpu_count
from birdsurvey.correction.correct import stored
from birdsurvey.errors import StoppedError, TooFewMarksError
from birdsurvey.models.file import ModelFile
from birdsurvey.results.corrections import ROWS
from birdsurvey.results.record import Learnt
from birdsurvey.results.sources import Sources
from birdsurvey.results.survey import Survey
from birdsurvey.review.answers import note_trained_on, read_answers, write_answers
from birdsurvey.review.publish import holding
from birdsurvey.settings import Settings
from birdsurvey.storage.claim import lent
from birdsurvey.survey import models
from birdsurvey.survey.deciding import settled
from birdsurvey.survey.job import Job
from birdsurvey.survey.pool import Pool
from birdsurvey.survey.said import Said
from birdsurvey.teaching.marked import LEAST_BIRDS, MarkedSurvey

Progress = Callable[[str, float], None]
"""Called with the name of a stage, and the share of all the work that is done."""
STAGES = {
    "Reading the marks": (0, 0.08),
    "Learning": (0.08, 0.78),
    "Comparing the models": (0.78, 0.84),
    "Counting again": (0.84, 1),
}
_OF_ONE_RUN = ("ray", "workers", "device", "overwrite")
Stage = Callable[[str], Callable[[float], None]]


def learn(
    result: storage.PathLike,
    progress: Progress | None = None,
    stop: threading.Event | None = None,
    *,
    steps: int | None = None,
    observer: str | None = None,
    ray: str | None = None,
) -> Survey:
    """The result, counted with the better of its model and an adapted one. See `record.learnt`.

    Setting `stop` raises StoppedError, and leaves the result as it was. `steps` fixes the length
    of the training, which is otherwise as much as fits in two minutes.
    `ray` is a cluster to count again on.
    """

    def stage(name: str) -> Callable[[float], None]:
        def tick(share: float) -> None:
            if progress:
                progress(name, STAGES[name][0] * (1 - share) + STAGES[name][1] * share)
            if stop and stop.is_set():
                raise StoppedError("Stopped. The result is as it was.")

        tick(0)
        return tick

    with holding(result) as (survey, claim), lent(claim):
        record, path = survey.record, survey.path
        said, start = Said(path, record.model), models.model_of(path, record)
        marked = MarkedSurvey(path, said, Pool.of(path, record, said.grounds, start.card))
        counting = {k: v for k, v in record.settings.items() if k not in _OF_ONE_RUN}
        settings = Settings.parse(**counting, ray=ray)
        Job(record.inputs, path, settings, start)  # Finds imagery that is gone now, and not later.
        model, outcome = _better(path, marked, start, settings, steps, stage)
        if outcome.kept == "after":
            tick = stage("Counting again")
            models.keep(path, model)
            job = Job(record.inputs, path, settings, model)
            survey = job.run(lambda done, total: tick(0.95 * done / max(total, 1)))
            if plots := [each.key for each in said.plots if each.count is not None]:
                note_trained_on(path, plots)
                write_answers(path, read_answers(path))
        stored(survey, claim, pa.Table.from_pylist([{"change": "teach"}], ROWS), observer)
        survey = settled(Survey(path, survey.record.model_copy(update={"learnt": outcome})))
    if progress:
        progress("Done", 1)
    return survey


def _better(
    result: str,
    marked: MarkedSurvey,
    start: ModelFile,
    settings: Settings,
    steps: int | None,
    stage: Stage,
) -> tuple[ModelFile, Learnt]:
    tick = stage("Reading the marks")
    from birdsurvey.teaching.adapting import scored, trained
    from birdsurvey.training.pictures import make_pictures

    labels = marked.labels(Sources(settings.bands, settings.confined, None), tick)
    if not all(labels) or not any(len(each.birds) for each in labels[0]):
        raise TooFewMarksError(
            f"{result}: its marks lie so close together that none can be held back to tell "
            f"whether learning helped. Mark {LEAST_BIRDS} more, on other ground.",
            LEAST_BIRDS,
        )
    with tempfile.TemporaryDirectory(prefix="birdsurvey-") as scratch:
        taught, held = (make_pictures(each, Path(scratch), cpu_count()) for each in labels)
        model = trained(start, taught, steps, stage("Learning"))
        tick, results = stage("Comparing the models"), []
        earlier = start.changed(
            decisions=start.card.with_lessons(marked.lessons_without(labels[1])).decisions
        )
        (before,) = scored(earlier, held, settings.threshold)
        # Half the change often keeps what was learnt, and forgets less.
        for done, each in enumerate([model, model.halfway_to(start)], 1):
            tick(done / 3)
            results += scored(each, held, settings.threshold, stricter=True)
    after = min(results, key=lambda each: (each.is_lavish_beside(before), each.shortfall))
    is_better = after.shortfall < before.shortfall and not after.is_lavish_beside(before)
    outcome = Learnt(
        kept="after" if is_better else "before",
        before=before.scores,
        after=after.scores,
        message=_in_words(before.scores, after.scores, is_better),
    )
    forebears = start.card.training.get("learnt_from")
    training = {
        "learnt_from": [*(forebears if isinstance(forebears, list) else ()), start.sha256],
        "birds": {storage.name(result): sum(len(each.birds) for each in taught)},
        "held_back": after.scores,
    }
    name = f"{start.name.partition(', ')[0]}, adapted"
    return after.model.changed(name=name, training=training), outcome


def _in_words(before: dict[str, float], after: dict[str, float], is_better: bool) -> str:
    def mistakes(scores: dict[str, float]) -> str:
        found = round((scores["recall"] or 0) * scores["true"])
        return f"missed {scores['true'] - found:,} and added {scores['counted'] - found:,} false"

    facts = (
        f"Of {before['true']:,} marked birds that were held back, the earlier model "
        f"{mistakes(before)}, and the adapted one {mistakes(after)}."
    )
    if is_better:
        return f"{facts} The survey is counted again with the adapted model."
    if after["f1"] and after["f1"] > (before["f1"] or 0):
        facts += " But it counts worse, or takes many more unmarked things for birds."
    return f"{facts} It is no better, so the earlier model stays, with your marks as lessons."
