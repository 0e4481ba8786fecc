"""The last files of a count: people's marks, the long tables and the report."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.geometry import Records
from birdsurvey.imagery import Image, Polygons
from birdsurvey.results.corrections import correction_paths
from birdsurvey.results.expanded import with_expansion
from birdsurvey.results.ground import write_ground
from birdsurvey.results.long_tables import write_long_tables
from birdsurvey.results.record import Record
from birdsurvey.results.report import Figures, write_report
from birdsurvey.results.survey import Survey
from birdsurvey.review.current import is_current


def finish(
    result: str,
    record: Record,
    images: Sequence[Image],
    seen: Mapping[str, Any],
    samples: Mapping[str, Records],
    areas: Polygons | None,
) -> Record:
    """Call this once the model's tables are written. Returns the record, with people's marks.

    `seen` has an entry for each counted image, and `samples` for those that have any.
    """
    shapes = write_ground(result, images, seen, areas)
    if has_marks(result) or record.model.classes:
        record = _with_marks(result, record)
    else:
        write_long_tables(result, record)
        record = with_expansion(result, record)
    write_report(result, record, Figures(result, images, seen, samples, shapes).shown)
    return record


def up_to_date(survey: Survey) -> Survey:
    """A result that needs no count, with any marks that a killed writer left out of it."""
    with suppress(UsageError):
        if has_marks(survey.path) and not is_current(survey.path, survey.record):
            from birdsurvey.survey.deciding import settled

            return settled(survey)
    return survey


def has_marks(result: str) -> bool:
    return bool(storage.stat(storage.join(result, "plots.parquet")) or correction_paths(result))


def _with_marks(result: str, record: Record) -> Record:
    from birdsurvey.review.publish import with_marks
    from birdsurvey.review.session import Review
    from birdsurvey.survey.deciding import decided

    try:
        record = decided(result, record)
        review = Review(result, record.model)
    except UsageError as error:
        write_long_tables(result, record)
        record = with_expansion(result, record)
        note = f"People's marks are missing from these numbers. {error}"
        return record.model_copy(update={"notes": [*record.notes, note]})
    return with_marks(review, record, review.estimates())
