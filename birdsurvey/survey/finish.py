"""The last files of a count: what a review needs, and the report."""

from collections.abc import Mapping, Sequence
from typing import Any

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.geometry import Records
from birdsurvey.imagery import Image, Polygons
from birdsurvey.results.ground import write_ground
from birdsurvey.results.record import Record
from birdsurvey.results.report import Figures, write_report


def finish(
    result: str,
    record: Record,
    images: Sequence[Image],
    seen: Mapping[str, Any],
    samples: Mapping[str, Records],
    areas: Polygons | None,
) -> Record:
    """Call this once the tables are written. Returns the record, with an earlier review's figures.

    `seen` has an entry for each counted image, and `samples` for those that have any.
    """
    shapes = write_ground(result, images, seen, areas)
    if storage.stat(storage.join(result, "plots.parquet")):
        record = _with_review(result, record)
    write_report(result, record, Figures(result, images, seen, samples, shapes))
    return record


def _with_review(result: str, record: Record) -> Record:
    from birdsurvey.review.publish import with_estimates
    from birdsurvey.review.session import Review

    try:
        review = Review(result, record.model)
    except UsageError as error:
        return record.model_copy(update={"notes": [*record.notes, str(error)]})
    return with_estimates(review, record, review.estimates())
