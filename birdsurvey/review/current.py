"""Opening a result with every mark in its numbers, even if its last writer was killed."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.results import survey
from birdsurvey.results.corrections import correction_paths
from birdsurvey.results.estimates import ESTIMATES
from birdsurvey.results.record import Record
from birdsurvey.results.survey import Survey
from birdsurvey.review.answers import Answer, read_answers
from birdsurvey.storage.claim import BusyError


def marks_digest(answers: Sequence[Answer], corrections: int) -> str:
    """Changes with each answer and each correction. Empty where there is none."""
    facts = [(answer.plot, answer.checked_at.timestamp()) for answer in answers], corrections
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16] if any(facts) else ""


def is_current(result: str, record: Record) -> bool:
    """Whether the tables hold all that is marked."""
    return is_published(result, record, read_answers(result), len(correction_paths(result)))


def is_published(result: str, record: Record, answers: Sequence[Answer], corrections: int) -> bool:
    digest = marks_digest(answers, corrections)
    if record.marked:
        return record.marked.digest == digest
    # In a result of birdsurvey 0.1, only this file tells of totals whose plots have gone.
    return not digest and storage.stat(storage.join(result, ESTIMATES)) is None


def open_survey(result: storage.PathLike) -> Survey:
    """The result in a folder, local or on S3."""
    opened = survey.open_survey(result)
    # A review that is under way publishes by itself. Reading never changes a result of 0.1.
    with suppress(BusyError, storage.RefusedError, UsageError):
        if opened.record.marked and not is_current(opened.path, opened.record):
            from birdsurvey.review.publish import holding, republished

            with holding(opened.path) as (held, _):
                return republished(held)
    return opened
