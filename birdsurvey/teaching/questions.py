"""The questions that a result has for a person."""

import numpy as np
from numpy.typing import NDArray
from pandas import DataFrame

from birdsurvey import storage
from birdsurvey.decision.birds import overshadowed
from birdsurvey.decision.differences import SAME_PX
from birdsurvey.decision.edits import dots, matched, reach_px, xy_of
from birdsurvey.decision.ground import inside
from birdsurvey.decision.lessons import SLIP, Teacher, chance_of, odds_of, records_of
from birdsurvey.decision.questions import SHORTLIST, chosen, shortlist
from birdsurvey.errors import UsageError
from birdsurvey.geometry import Indices, Records
from birdsurvey.results.birds import DOT_COLUMNS, dots_of, model_birds_path, read_as_counted
from birdsurvey.results.survey import open_survey
from birdsurvey.survey.models import model_of
from birdsurvey.survey.pool import Judged, Pool
from birdsurvey.survey.said import Said

MOST_QUESTIONS = 1000
_SAMPLE = 200_000
"""Of more candidates than this, a random share is looked through."""
_COLUMNS = ["image", "image_id", "x", "y", "size_px", "score", "label"]


def questions(result: storage.PathLike, count: int = 10) -> DataFrame:
    """The candidates whose answers would change the counts most, the best first.

    There are fewer where the survey has no more to ask.
    """
    if not isinstance(count, int | np.integer) or not 0 <= count <= MOST_QUESTIONS:
        raise UsageError(f"{count!r} questions: ask for a whole number up to {MOST_QUESTIONS:,}.")
    survey = open_survey(result)
    said, card = Said(survey.path, survey.record.model), model_of(survey.path, survey.record).card
    pool, least = Pool.of(survey.path, survey.record, said.grounds, card), card.decisions.least
    edits = said.all_marks.edits
    verdicts = pool.verdicts(edits, said.questioned)
    rng = np.random.default_rng(sum(map(len, said.asked.values())))
    share = _SAMPLE / max(sum(len(image.peaks) for image in pool.images), 1)
    own = [
        _unasked(at, said, verdicts.get(at.ground.id), rng.random(len(at.peaks)) < share)
        for at in pool.images
    ]
    if not any(map(len, own)):
        return DataFrame(columns=_COLUMNS)
    owner, index = np.repeat(np.arange(len(own)), list(map(len, own))), np.concatenate(own)
    peaks = np.concatenate([at.peaks[some] for at, some in zip(pool.images, own, strict=True)])
    chance = np.concatenate([at.chance[some] for at, some in zip(pool.images, own, strict=True)])
    odds, usual_px = (
        odds_of(chance, least),
        2 ** np.average(np.log2(peaks["size_px"]), weights=chance + 1e-9),
    )
    teacher = Teacher(records_of(pool.lessons(verdicts, list(edits))), usual_px)

    drawn, doubt = shortlist(teacher, peaks, odds, max(SHORTLIST, 2 * count), rng)
    alone = np.ones(len(drawn), bool)
    for at in np.unique(owner[drawn]):
        image, weak = pool.images[at], np.flatnonzero((owner[drawn] == at) & (odds[drawn] < 0))
        alone[weak] = ~overshadowed(image.peaks, image.chance, index[drawn[weak]])
    drawn, doubt = drawn[alone], doubt[alone]
    asked = drawn[chosen(teacher, peaks[drawn], odds[drawn], doubt, count)]

    named = {}
    if survey.classes:
        named = dots_of(read_as_counted(model_birds_path(survey.path), DOT_COLUMNS))
    rows, scores = [], chance_of(teacher.odds(peaks[asked], odds[asked]), least)
    for at, score in zip(asked, scores.tolist(), strict=True):
        ground, xy = pool.images[owner[at]].ground, xy_of(peaks[[at]])
        birds = named.get(ground.name, dots())
        (same,) = matched(xy, xy_of(birds), SAME_PX)
        label = birds["label"][same] if same >= 0 else None
        size_px = float(peaks["size_px"][at])
        rows.append((ground.name, ground.id, *(xy[0] * ground.to_stored), size_px, score, label))
    return DataFrame(rows, columns=_COLUMNS)


def _unasked(
    image: Judged, said: Said, verdicts: Records | None, among: NDArray[np.bool_]
) -> Indices:
    """Those of some candidates that no person has spoken of."""
    if verdicts is not None:
        among[verdicts["peak"][verdicts["doubt"] <= SLIP]] = False
    left = np.flatnonzero(among)
    if (asked := said.asked.get(image.ground.id)) is not None:
        left = left[matched(xy_of(image.peaks[left]), asked, SAME_PX) < 0]
    if (marked := said.all_marks.said.get(image.ground.id)) is not None:
        same = matched(xy_of(marked), xy_of(image.peaks[left]), reach_px(marked) / 2)
        left = np.delete(left, same[same >= 0])
    for edit in said.all_marks.edits.get(image.ground.id, ()):
        if edit.ground is not None:
            left = left[~inside(edit.ground, xy_of(image.peaks[left]))]
    return left
