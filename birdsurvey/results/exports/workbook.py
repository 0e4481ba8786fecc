"""An Excel workbook, with a sheet for each table."""

import math
from collections.abc import Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa

from birdsurvey.errors import StorageError
from birdsurvey.results.exports.layers import layer
from birdsurvey.results.exports.tabular import without_geometry
from birdsurvey.results.methods import methods_of
from birdsurvey.results.survey import Survey

MOST_ROWS = 1_048_575
"""Below a sheet's heading. A longer table goes on in the next sheet."""
_EXACT = 10**15
"""A spreadsheet rounds any whole number that is longer."""


def write_workbook(path: Path, survey: Survey, names: Sequence[str]) -> list[str]:
    """Returns what the user should know."""
    import xlsxwriter

    options = {"constant_memory": True, "remove_timezone": True, "use_zip64": True}
    sizes = []
    try:
        with xlsxwriter.Workbook(path, options) as book:
            for name in names:
                table = without_geometry(layer(survey, name))
                sizes.append(f"{name}: {len(table):,}")
                for page in range(math.ceil(len(table) / MOST_ROWS) or 1):
                    title = f"{name} {page + 1}" if page else name
                    _add_sheet(book, title, table.slice(page * MOST_ROWS, MOST_ROWS))
            sheet = book.add_worksheet("methods")
            sheet.set_column(0, 0, 100)
            sheet.set_row(0, 250)
            sheet.write_string(
                0, 0, methods_of(survey), book.add_format({"text_wrap": True, "valign": "top"})
            )
    except xlsxwriter.exceptions.FileCreateError as error:
        raise StorageError(f"The workbook could not be written ({error}).") from error
    return [f"Rows of {'; '.join(sizes)}."]


def _add_sheet(book: Any, title: str, table: pa.Table) -> None:
    sheet, bold = book.add_worksheet(title), book.add_format({"bold": True})
    forms = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss"}
    dates = {kind: book.add_format({"num_format": form}) for kind, form in forms.items()}
    sheet.freeze_panes(1, 0)
    for at, name in enumerate(table.column_names):
        widths = (len(str(value)) for value in [name, *table[name][:50].to_pylist()])
        sheet.set_column(at, at, min(max(widths), 30) + 2)
        sheet.write_string(0, at, name, bold)
    rows = (
        row
        for batch in table.to_batches(10_000)
        for row in zip(*(column.to_pylist() for column in batch.columns), strict=True)
    )
    # Each type has its own call, so that no text is ever taken for a formula or a link.
    for number, row in enumerate(rows, 1):
        for at, value in enumerate(row):
            if (kind := type(value)) in (int, float) and abs(value) < _EXACT:
                sheet.write_number(number, at, value)
            elif kind is bool:
                sheet.write_boolean(number, at, value)
            elif isinstance(value, date):
                sheet.write_datetime(number, at, value, dates.get(kind, dates[datetime]))
            elif value is not None and value == value:
                sheet.write_string(number, at, str(value))
