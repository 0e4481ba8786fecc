"""The user's own table of past counts: a CSV file or a workbook, long or with a column a year."""

import collections
import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.imagery.grouping.occasions import grouped
from birdsurvey.trends.cells import YEARS, Dates, Numbers, is_blank
from birdsurvey.trends.visits import GROUND, Site, Visit

MOST_BYTES = 50_000_000
_TITLE_ROWS = 20
_SPELLINGS = {
    "area": "area areaname colony colonyname subcolony site sitename name location siteid colonyid",
    "date": "date surveydate visitdate countdate season",
    "year": "year",
    "count": "count counts total number birds individuals adults pairs breedingpairs nests aon",
    "label": "label class species",
    "method": "method",
    "low": "low",
    "high": "high",
}
"""The likeliest of each comes first."""
_SUMS = {"total", "totals", "sum", "grand total", "subtotal"}
_NEEDS = "It needs the columns area, date and count, or area and a column for each year."

Row = tuple[str, dict[str, str]]
"""Where it is, and its cells."""


@dataclass(frozen=True)
class _Sheet:
    name: str
    rows: Iterator[Sequence[str]]
    decimal: str = "."


def read_past_counts(path: str, name: str) -> tuple[list[Visit], list[str]]:
    """The visits, and notes on how they were read."""
    visits, notes = [], []
    sites: dict[str, Site] = {}
    for sheet, rows in _tables(name, storage.read(path)):
        if sums := [where for where, row in rows if row["area"].lower().strip(":") in _SUMS]:
            notes.append(f"{sums[0]}: a row of totals is no colony, so it is left out.")
        dates = Dates(_date(row) for _, row in rows)
        numbers = Numbers((row["count"] for _, row in rows), sheet.decimal)
        for where, row in rows:
            undated = is_blank(_date(row))
            if row["area"].lower().strip(":") in _SUMS or (undated and is_blank(row["count"])):
                continue
            if undated or not row["area"]:
                missing = "date" if undated else "area"
                raise UsageError(f"{where}: the {missing} is missing. Fill it in on every row.")
            count, low, high = (
                numbers.read(where, row.get(column, "")) for column in ("count", "low", "high")
            )
            if count is None or low is None or high is None:
                low = high = None
            elif not low <= count <= high:
                raise UsageError(f"{where}: the count is not between low and high. Correct it.")
            site = sites.setdefault(row["area"], Site(name, row["area"]))
            label, method = (
                None if is_blank(text := row.get(column, "")) else text
                for column in ("label", "method")
            )
            when = dates.read(where, _date(row))
            visits.append(
                Visit(site, label, when, count, (method or GROUND).lower(), None, low, high)
            )
    if not visits:
        raise UsageError(f"{name}: it has a header, and no counts below it.")
    return visits + _sums_of_classes(visits), notes


def _date(row: dict[str, str]) -> str:
    return row.get("year", "") if is_blank(day := row.get("date", "")) else day


def _sums_of_classes(visits: Sequence[Visit]) -> list[Visit]:
    """All birds together, for the visits that have every class of their colony and no such row."""
    classes = collections.defaultdict(set)
    for visit in visits:
        classes[visit.site].add(visit.label and visit.label.casefold())
    sums = []
    for (site, *_), own in grouped(visits, lambda at: (at.site, at.when, at.method)).items():
        if all(visit.label for visit in own):
            if len(classes[site] - {None}) == 1:
                sums += [replace(visit, label=None) for visit in own]
                continue
            counts = {str(at.label).casefold(): at.count for at in own if at.count is not None}
            is_whole = len(counts) == len(own) == len(classes[site] - {None})
            total = sum(counts.values()) if is_whole else None
            sums.append(replace(own[0], label=None, count=total, low=None, high=None))
    return sums


def _tables(name: str, data: bytes) -> list[tuple[_Sheet, list[Row]]]:
    """Each sheet that has a header. A CSV file is tried with each delimiter."""
    is_workbook, found = data.startswith(b"PK"), []
    try:
        for sheet in _workbook(name, data) if is_workbook else _delimited(name, data):
            if (rows := _rows(sheet)) is not None:
                found.append((sheet, rows))
                if not is_workbook:
                    break
    except (csv.Error, zipfile.BadZipFile, KeyError, ValueError, OSError, SyntaxError) as error:
        raise UsageError(
            f"{name}: it cannot be read ({error}). Save it as an .xlsx workbook or as CSV UTF-8."
        ) from error
    if not found:
        raise UsageError(f"{name}: no header row was found. {_NEEDS}")
    return found


def _delimited(name: str, data: bytes) -> Iterator[_Sheet]:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(
            f"{name}: this is not UTF-8 text. Save it as CSV UTF-8, or as an .xlsx workbook."
        ) from None
    for delimiter in ",;\t|":
        lines = csv.reader(io.StringIO(text, None), delimiter=delimiter, skipinitialspace=True)
        yield _Sheet(name, lines, "," if delimiter == ";" else ".")


def _workbook(name: str, data: bytes) -> Iterator[_Sheet]:
    import openpyxl

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > 10 * MOST_BYTES:
            raise UsageError(f"{name}: the workbook is too large. Save its counts alone, as CSV.")
    with warnings.catch_warnings(action="ignore"):  # of styles and drop-down lists
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    for sheet in book.worksheets:
        sheet.reset_dimensions()
        rows = (list(map(_text, row)) for row in sheet.iter_rows(values_only=True))
        yield _Sheet(f"{name}, sheet {sheet.title}", rows)


def _text(value: Any) -> str:
    if isinstance(value, float):  # A fraction gets more decimals than a thousands mark has digits.
        return str(int(value)) if value.is_integer() else f"{value:.6f}"
    return "" if value is None else str(value)


def _rows(sheet: _Sheet) -> list[Row] | None:
    """One for each count. None if the sheet has no header."""
    lines = ((at, list(map(_tidy, cells))) for at, cells in enumerate(sheet.rows, 1))
    for _, header in islice(lines, _TITLE_ROWS):
        columns, years = _columns(header), [at for at, cell in enumerate(header) if _is_year(cell)]
        is_long = "count" in columns and bool({"date", "year"} & set(columns))
        if "area" in columns and (is_long or years):
            break
    else:
        return None
    keys = list(map(_key, header))
    if twice := [header[at] for at in columns.values() if keys.count(keys[at]) > 1]:
        raise UsageError(f"{sheet.name}: two columns are called {twice[0]}. Remove one.")
    rows = []
    for number, cells in lines:
        where = f"{sheet.name}, row {number}"
        if cells == header or not any(cells) or (cells[0].startswith("#") and not any(cells[1:])):
            continue
        if any(cells[len(header) :]):
            raise UsageError(
                f"{where}: there are more values than columns. If a name or a count has a comma "
                "in it, put it in quotes."
            )
        cells += [""] * (len(header) - len(cells))
        row = {column: cells[at] for column, at in columns.items()}
        if is_long:
            rows.append((where, row))
        elif any(cells[at] for at in years):
            rows += [(where, row | {"date": header[at], "count": cells[at]}) for at in years]
    return rows


def _tidy(cell: str) -> str:
    return " ".join(re.sub("[\0\u200b]", "", cell).split())


def _key(cell: str) -> str:
    return re.sub(r"\(.*?\)|[\W_]", "", cell.lower())


def _columns(header: Sequence[str]) -> dict[str, int]:
    # "Area (ha)" is a size, and no name.
    keys = ["" if re.search(r"\((ha|k?m[2²]|acres)\)", at.lower()) else _key(at) for at in header]
    found = {
        column: [keys.index(name) for name in names.split() if name in keys]
        for column, names in _SPELLINGS.items()
    }
    return {column: places[0] for column, places in found.items() if places}


def _is_year(cell: str) -> bool:
    found = re.fullmatch(r"(\d{4})([/_–-][\d :/-]+)?", cell)
    return bool(found and int(found[1]) in YEARS)
