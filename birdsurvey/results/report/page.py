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
from birdsurvey.results import words
from birdsurvey.results.estimates import best, is_in_full
from birdsurvey.results.methods import is_marked, methods
from birdsurvey.results.pictures import colours_of
from birdsurvey.results.record import Record
from birdsurvey.results.report import overlays, series
from birdsurvey.results.report.contents import MOST_ROWS, Contents, some_rows
from birdsurvey.results.report.figures import CELL_KINDS, DISAGREE, Shown
from birdsurvey.results.report.lead import lead, when
from birdsurvey.results.report.picture import Outline, Picture
from birdsurvey.results.words import many

REPORT = "report.html"
_MOST_LETTERS = 400
_MOST_CHARTS = 12
_PICTURES = re.compile(r"<!--pictures-->(.*)<!--/pictures-->", re.DOTALL)
_JPEG = re.compile(r'data-picture="(\d+)" href="data:image/jpeg;base64,([^"]*)"')
_LAYOUT = "figures.json"
_UNMARKED = (
    '<p class="warning">These pictures show the model\'s birds alone. '
    "Count again to draw them with people's marks.</p>"
)


def write_report(result: str, record: Record, shown: Shown) -> None:
    layout = asdict(shown, dict_factory=lambda facts: {k: v for k, v in facts if k != "jpeg"})
    storage.write(storage.join(result, _LAYOUT), json.dumps(layout).encode())
    _write(result, record, shown)


def refresh_report(result: str, record: Record) -> None:
    """Write the page again with the birds as they are now, and read no imagery."""
    page, layout = "", {}
    with suppress(storage.MissingError):
        page = storage.read(storage.join(result, REPORT)).decode()
    with suppress(storage.MissingError):
        layout = json.loads(storage.read(storage.join(result, _LAYOUT)))
    jpegs = {int(at): base64.b64decode(data) for at, data in _JPEG.findall(page)}
    pictures = [
        Picture(**each | {"outlines": [Outline(*own) for own in each["outlines"]]}, jpeg=jpegs[at])
        for at, each in enumerate(layout.get("pictures", ()))
        if len(jpegs) == len(layout["pictures"])
    ]
    shown = Shown(pictures, layout.get("views", 0), layout.get("covered", {}))
    # Those of birdsurvey 0.1 cannot be drawn again.
    if older := (found := _PICTURES.search(page)) and found[1].removeprefix(_UNMARKED):
        _write(result, record, shown, _UNMARKED + older)
    else:
        _write(result, record, shown)


def _write(result: str, record: Record, shown: Shown, older_pictures: str = "") -> None:
    contents, dots = Contents(result, record), overlays.Dots(result)
    html = (
        _templates()
        .get_template("report.html")
        .render(
            name=storage.name(result),
            record=record,
            contents=contents,
            lead=lead(contents, shown.covered),
            colours=colours_of(record),
            charts=[series.chart(*each) for each in contents.lines[:_MOST_CHARTS]],
            shown=shown,
            dots=dots,
            older_pictures=Markup(older_pictures),
            left_out=sorted(
                (image for image in contents.images if image["status"] != "counted"),
                key=lambda image: image["status"],
            ),
            methods=Markup.escape(methods(record, contents.images, len(contents.checked_areas))),
        )
    )
    storage.write(storage.join(result, REPORT), html.encode())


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
        "best": best,
        "marked": is_marked,
        "in_full": is_in_full,
        "some": some_rows,
        "when": when,
        "figure": words.figure,
        "ground": words.ground_in_words,
        "of_target": words.of_target,
        "day": words.day_in_words,
    }
    templates.globals |= {
        "most_rows": MOST_ROWS,
        "overlays": overlays,
        "cell_kinds": CELL_KINDS,
        "disagree": DISAGREE,
    }
    return templates
