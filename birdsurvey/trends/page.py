"""`trend.html`: one page, with no script, that opens offline."""

import collections
from collections.abc import Sequence
from datetime import date
from importlib.metadata import version

import jinja2

from birdsurvey.imagery.grouping.occasions import grouped
from birdsurvey.results.words import listed
from birdsurvey.trends import charts, wording
from birdsurvey.trends import map as maps
from birdsurvey.trends.colonies import Colony
from birdsurvey.trends.options import Options
from birdsurvey.trends.rates import Rate
from birdsurvey.trends.visits import Visit

MOST_CHARTS = 2000
_MOST_VISITS = 60
_TONES = {"decline": "loss", "increase": "gain", "stable": "level"}


def page(
    rates: Sequence[Rate],
    sentences: Sequence[str],
    visits: Sequence[Visit],
    colonies: Sequence[Colony],
    words: wording.Wording,
    notes: Sequence[str],
    options: Options,
) -> str:
    """Each rate comes with its sentence, and each class's overall rate before its colonies'."""
    visits_of = grouped(visits, lambda visit: (visit.area, visit.label))
    outlines = {colony.name: colony.outline for colony in colonies}
    number = {id(rate): at for at, rate in enumerate(rates)}
    sections = []
    for overall, *each in grouped(rates, lambda rate: rate.label).values():
        shown = [rate for rate in each if number[id(rate)] <= MOST_CHARTS]
        cards = [(rate, visits_of[str(rate.area), rate.label]) for rate in shown]
        sections.append(
            {
                "overall": overall,
                "index": charts.index_chart(overall, words.season) if len(each) > 1 else None,
                "map": maps.map_of(each, outlines),
                "tally": collections.Counter(rate.verdict for rate in each).most_common(),
                "rates": shown,
                "more": len(each) - len(shown),
                "cards": [(*card, charts.colony_chart(*card, words.season)) for card in cards],
            }
        )
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("birdsurvey.trends", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "n": lambda birds: "–" if birds is None else f"{birds:,.0f}",
        "percent": wording.percent,
        "interval": wording.interval,
        "cautions": wording.cautions,
        "tone": _tone,
        "listed": listed,
        "period": words.period,
        "day": lambda visit: charts.day_of(visit, words.season),
        "sentence": lambda rate: sentences[number[id(rate)]],
        "anchor": lambda rate: f"colony-{number[id(rate)]}",
    }
    made_with = version("birdsurvey")
    return templates.get_template("trend.html").render(
        sections=sections,
        target=words.target,
        notes=notes,
        flags=wording.FLAGS,
        methods=wording.methods([rate for rate in rates if rate.area], options, made_with),
        sources=list(dict.fromkeys(visit.site.source for visit in visits)),
        version=made_with,
        today=date.today(),
        chart_size=(charts.WIDTH, charts.HEIGHT),
        map_size=(maps.WIDTH, maps.HEIGHT),
        most_visits=_MOST_VISITS,
    )


def _tone(rate: Rate) -> str:
    """How its mark is drawn. A change that is not clear is hollow."""
    if tone := _TONES.get(rate.verdict.removeprefix("steep ")):
        return tone
    return "none" if not rate.change else "loss unsure" if rate.change < 0 else "gain unsure"
