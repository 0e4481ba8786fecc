"""Putting what people marked, and the checked totals, into a result."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

import pyarrow as pa

from birdsurvey import storage
from birdsurvey.results.classes import with_classes
from birdsurvey.results.corrections import standing
from birdsurvey.results.estimates import Estimate
from birdsurvey.results.expanded import with_expansion
from birdsurvey.results.folder import ResultFolder
from birdsurvey.results.geoparquet import read_table, with_columns, write_table
from birdsurvey.results.long_tables import write_long_tables
from birdsurvey.results.record import Marked, Record
from birdsurvey.results.report import refresh_report
from birdsurvey.results.revision import revise
from birdsurvey.results.survey import Survey, open_survey
from birdsurvey.review.checked_totals import checked_totals
from birdsurvey.review.current import marks_digest
from birdsurvey.review.scopes import OUTSIDE, SURVEY, Name
from birdsurvey.review.session import Review
from birdsurvey.storage.claim import Claim, claimed


@contextmanager
def holding(result: storage.PathLike) -> Iterator[tuple[Survey, Claim]]:
    """A whole result, which no count, review or correction of anybody else's can change."""
    folder = ResultFolder(open_survey(result).path)
    with ExitStack() as stack:
        stack.callback(folder.tidy)
        claim = stack.enter_context(claimed(folder.work))
        yield open_survey(folder.path), claim


def republished(survey: Survey) -> Survey:
    """The result with all that is now marked. The caller holds it."""
    review = Review(survey.path, survey.record.model)
    return Survey(survey.path, publish(review, survey.record, review.estimates()))


def publish(review: Review, record: Record, fresh: Mapping[Name, Estimate]) -> Record:
    """Write the tables, the rasters, the report and, last, `survey.json`."""
    record = with_marks(review, record, fresh)
    refresh_report(review.result, record)
    record.write(review.result)
    return record


def with_marks(review: Review, record: Record, fresh: Mapping[Name, Estimate]) -> Record:
    """The record with its totals, which the tables and the rasters get too."""
    result, grounds, marks = review.result, review.counted.grounds, review.marks
    record = revise(result, record, grounds, marks.edits)
    record = with_classes(result, record, review.classes, marks.examples(), review.corrections)
    totals = checked_totals(review, fresh)
    _write_areas(storage.join(result, "areas.parquet"), totals)
    marked = Marked(
        plots=len(review.answers),
        corrections=sum(each.is_edit for each in standing(review.corrections)),
        answers=sum(at.changes["yes"] + at.changes["no"] for at in standing(review.corrections)),
        left_out=marks.left_out(),
        digest=marks_digest(review.answers, len(review.corrections)),
    )
    groups = [g.model_copy(update={"estimate": totals.get(Name(g.group))}) for g in record.groups]
    update = {"groups": groups, "estimate": totals.get(SURVEY), "marked": marked}
    record = record.model_copy(update=update)
    outside = {name.group or "": total for name, total in totals.items() if name.area == OUTSIDE}
    classes = {
        (*name, label): own
        for name, total in totals.items()
        for label, own in total.get("classes", {}).items()
    }
    write_long_tables(result, record, grounds, outside, classes)
    return with_expansion(result, record)


def _write_areas(path: str, totals: Mapping[Name, Estimate]) -> None:
    if storage.stat(path):
        table = read_table(path)
        rows = table.select(["group", "area_index"]).to_pylist()
        found = [totals.get(Name(row["group"], row["area_index"])) for row in rows]
        columns = {
            name: pa.array([total and total.get(name) for total in found], pa.float64())
            for name in ("estimate", "low", "high")
        }
        write_table(path, with_columns(table, **columns))
