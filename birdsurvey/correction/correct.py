"""Correcting a result, and taking a correction back."""

import getpass
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from birdsurvey import storage
from birdsurvey.correction.comparing import Comparison
from birdsurvey.correction.files import PointFile
from birdsurvey.correction.options import Options
from birdsurvey.errors import UsageError
from birdsurvey.results.corrections import (
    ROWS,
    Correction,
    add_correction,
    read_corrections,
    taken_back,
)
from birdsurvey.results.survey import Survey
from birdsurvey.review.answers import read_answers
from birdsurvey.review.current import is_current
from birdsurvey.review.publish import holding
from birdsurvey.storage.claim import Claim
from birdsurvey.survey.deciding import settled


@dataclass(frozen=True)
class Corrected:
    survey: Survey
    correction: Correction | None
    """None where nothing changed."""
    notes: Sequence[str] = ()


def correct(result: storage.PathLike, file: storage.PathLike, **options: Any) -> Corrected:
    """Take in points that were edited elsewhere. The options are those of `birdsurvey correct`."""
    chosen = Options.parse(**options)
    if chosen.keep and (chosen.complete or chosen.whole):
        raise UsageError("--keep removes no bird, so it cannot go with --complete or --whole.")
    with holding(result) as (survey, claim):
        points = PointFile.read(storage.absolute(file))
        survey = _current(survey)
        found = Comparison(survey, points, chosen, read_corrections(survey.path))
        if found.rows is None:
            return Corrected(survey, None, found.notes)
        facts = {"file": points.path, "edition": found.edition}
        correction = stored(survey, claim, found.rows, chosen.observer, **facts)
        return Corrected(settled(survey), correction, found.notes)


def undo(result: storage.PathLike, number: int, observer: str | None = None) -> Corrected:
    """Take a correction back. That is itself a correction, and so can be taken back too."""
    with holding(result) as (survey, claim):
        earlier = read_corrections(survey.path)
        if number not in {each.number for each in earlier}:
            raise UsageError(f"--undo {number}: there is no such correction. See --list.")
        survey = _current(survey)
        if number in taken_back(earlier):
            return Corrected(survey, None, [f"Correction {number} was already taken back."])
        rows = pa.Table.from_pylist([{"change": "undo"}], ROWS)
        correction = stored(survey, claim, rows, observer, undoes=number)
        return Corrected(settled(survey), correction)


def _current(survey: Survey) -> Survey:
    """In today's format, and with whatever a killed writer left unpublished."""
    current = survey.record.marked and is_current(survey.path, survey.record)
    return survey if current else settled(survey)


def stored(
    survey: Survey, claim: Claim, rows: pa.Table, observer: str | None, **facts: Any
) -> Correction:
    times = [answer.checked_at for answer in read_answers(survey.path)]
    times += [each.made_at for each in read_corrections(survey.path)]
    claim.confirm()
    return add_correction(survey.path, rows, observer or getpass.getuser(), times, **facts)
