"""Filling in the page. People's marks change its words, figures and dots, but not its pixels."""

import base64
import functools
import json
import re
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import jinja2
from markupsafe import Markup

from birdsurvey import storage
from birdsurvey.results.areas import area_names
from birdsurvey.results.birds import BIRDS, read_birds
from birdsurvey.results.estimates import SAMPLING_ERROR, in_words, is_in_full
from birdsurvey.results.geoparquet import read_table
from birdsurvey.results.methods import methods
from birdsurvey.results.record import Record
from birdsurvey.results.report import series
from birdsurvey.results.report.figures import KINDS, CloseUp, Shown
from birdsurvey.results.report.overview import Overview
from birdsurvey.results.summary import many, marks_in_words

REPORT = "report.html"
MOST_ROWS = 300
_MOST_LETTERS = 400
_PICTURES = re.compile(r"<!--pictures-->(.*)<!--/pictures-->", re.DOTALL)
_JPEG = re.compile(r'href="data:image/jpeg;base64,([^"]*)"')
_LAYOUT = "figures.json"
_UNMARKED = (
    '<p class="warning">These pictures show the model\'s birds alone. '
    "Count again to draw them with people's marks.</p>"
)
_IMAGE_COLUMNS = ["image", "status", "error", "count", "gsd_m", "taken_at", "camera"]
_AREA_COLUMNS = ["area_index", "group", "count", "coverage", "birds_per_m2", "aligned"]


def write_report(result: str, record: Record, shown: Shown) -> None:
    layout = asdict(shown, dict_factory=lambda facts: {k: v for k, v in facts if k != "jpeg"})
    storage.write(storage.join(result, _LAYOUT), json.dumps(layout).encode())
    _write(result, record, _pictures(result, shown))


def refresh_report(result: str, record: Record) -> None:
    """Write the page again with the birds as they are now, and read no imagery."""
    found = None
    with suppress(storage.MissingError):
        found = _PICTURES.search(storage.read(storage.join(result, REPORT)).decode())
    pictures = found[1] if found else ""
    try:
        layout = json.loads(storage.read(storage.join(result, _LAYOUT)))
    except storage.MissingError:
        layout = None
    jpegs = [base64.b64decode(each) for each in _JPEG.findall(pictures)]
    if layout and len(jpegs) == len(layout["overviews"]) + len(layout["close_ups"]):
        overviews = [Overview(**each, jpeg=jpegs.pop(0)) for each in layout["overviews"]]
        close_ups = [CloseUp(**each, jpeg=jpegs.pop(0)) for each in layout["close_ups"]]
        pictures = _pictures(result, Shown(overviews, close_ups, layout["views"]))
    elif pictures and not pictures.startswith(_UNMARKED):
        pictures = _UNMARKED + pictures
    _write(result, record, pictures)


def _pictures(result: str, shown: Shown) -> str:
    birds = read_birds(storage.join(result, BIRDS))
    return (
        _templates().get_template("pictures.html").render(figures=shown, birds=birds, kinds=KINDS)
    )


def _write(result: str, record: Record, pictures: str) -> None:
    images = read_table(storage.join(result, "images.parquet"), _IMAGE_COLUMNS).to_pylist()
    areas, days, names = [], [], {}
    if storage.stat(path := storage.join(result, "areas.parquet")):
        table = read_table(path)
        names = area_names(table)
        areas = table.select([*_AREA_COLUMNS, "model_count", "estimate", "low", "high"]).to_pylist()
    if storage.stat(path := storage.join(result, "series.parquet")):
        days = read_table(path).to_pylist()
    checked = [record.estimate, *(group.estimate for group in record.groups)]
    checked += [area for area in areas if area["estimate"] is not None]
    page = _templates().get_template("report.html")
    html = page.render(
        name=storage.name(result),
        record=record,
        reviewed=any(checked),
        sampled=any(total and not is_in_full(total) for total in checked),
        marks=marks_in_words(record),
        # Where a table is cut short, its checked rows must not be what is cut.
        groups=_checked_first(record.groups, lambda group: group.estimate),
        areas=_checked_first(areas, lambda area: area["estimate"]),
        area_names=names,
        days=days,
        charts=series.charts(images, days, names),
        left_out=sorted(
            (image for image in images if image["status"] != "counted"),
            key=lambda image: image["status"],
        ),
        methods=Markup.escape(methods(record, images)),
        pictures=Markup(pictures),
    )
    storage.write(storage.join(result, REPORT), html.encode())


def _checked_first(rows: list[Any], estimate: Any) -> list[Any]:
    return sorted(rows, key=lambda row: estimate(row) is None) if len(rows) > MOST_ROWS else rows


def _shortened(value: Any) -> Any:
    """Users' text is cut short, so that the page has a bound on its size."""
    if value is None:
        return ""
    long = type(value) is str and len(value) > _MOST_LETTERS
    return value[:_MOST_LETTERS] + "…" if long else value


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("birdsurvey.results.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shortened,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "base64": lambda data: Markup(base64.b64encode(data).decode()),
        "n": lambda number: "–" if number is None else f"{number:,.0f}",
        "many": many,
        "percent": lambda share: 100 * share,
        "checked": in_words,
        "in_full": is_in_full,
    }
    templates.globals |= {
        "most_rows": MOST_ROWS,
        "sampling_error": SAMPLING_ERROR,
        "chart_size": (series.WIDTH, series.HEIGHT),
    }
    return templates
