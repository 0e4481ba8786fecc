"""A trend, from its inputs to its folder."""

import collections
import json
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.imagery.grouping.occasions import grouped
from birdsurvey.results.classes import UNSURE
from birdsurvey.results.geoparquet import read_table, write_table
from birdsurvey.teaching.current import open_survey
from birdsurvey.trends import seasons, tables
from birdsurvey.trends.cells import Dates
from birdsurvey.trends.colonies import Colony, match, plain
from birdsurvey.trends.from_results import Result
from birdsurvey.trends.options import Options
from birdsurvey.trends.page import page
from birdsurvey.trends.past_counts import MOST_BYTES, read_past_counts
from birdsurvey.trends.rates import Rate, rate_of
from birdsurvey.trends.series import series_of
from birdsurvey.trends.visits import Visit
from birdsurvey.trends.wording import Wording, cautions, interval, notes_on, percent

if TYPE_CHECKING:
    from pandas import DataFrame

RECORD, PAGE = "trend.json", "trend.html"
Progress = Callable[[int, int], None]
_MOST_LINES = 12


@dataclass(frozen=True)
class Trend:
    """The folder of a trend."""

    path: str
    sentence: str
    """The trend of all the colonies together, to be quoted."""
    notes: list[str]
    inputs: list[str]
    lines: list[str]
    """A line for each of the first colonies."""

    @property
    def page(self) -> str:
        return storage.join(self.path, PAGE)

    @cached_property
    def trends(self) -> "DataFrame":
        return read_table(storage.join(self.path, "trends.parquet")).to_pandas()

    @cached_property
    def visits(self) -> "DataFrame":
        return read_table(storage.join(self.path, "visits.parquet")).to_pandas()

    def summary(self) -> list[str]:
        parts = [[self.sentence], self.lines, self.notes, [f"Charts and map: {self.page}"]]
        return [line for part in parts if part for line in ("", *part)][1:]


def trend(
    inputs: storage.PathLike | Iterable[storage.PathLike],
    out: storage.PathLike,
    *,
    dates: Mapping[Any, Any] | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Trend:
    """The yearly change of each colony and of all together, written to the folder `out`.

    The inputs are results and tables of past counts. `dates` gives a day or a year to any result,
    by its path. The options are those of `birdsurvey trend`, with underscores. `progress` is called
    with the inputs read and their number.
    """
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    return run(paths, out, Options.parse(**options), dates or {}, progress)


def open_trend(folder: storage.PathLike) -> Trend:
    path = storage.absolute(folder)
    try:
        facts = json.loads(storage.read(storage.join(path, RECORD)))
    except storage.MissingError:
        raise UsageError(f"{path}: there is no {RECORD} here, so this is no trend.") from None
    return Trend(path, facts["sentence"], facts["notes"], facts["inputs"], facts["lines"])


def run(
    inputs: Sequence[storage.PathLike],
    out: storage.PathLike,
    options: Options,
    dates: Mapping[Any, Any],
    progress: Progress | None = None,
) -> Trend:
    folder, paths = storage.absolute(out), list(dict.fromkeys(map(storage.absolute, inputs)))
    if storage.stat(folder):
        raise UsageError(f"{folder}: this is a file. Give --out a folder.")
    visits, target, notes = _read(paths, dates, progress)
    colonies, unmatched = _matched(visits)
    start = options.season_start or seasons.first_month(visit.when for visit in visits)
    for visit in visits:
        visit.season = seasons.season_of(visit.when, start)
    visits.sort(key=lambda at: (at.label or "", _natural(at.area), at.season, at.when.day))
    rates, words = _rates(visits, options), Wording(target, start)

    overall, each = rates[0], [rate for rate in rates if rate.area is not None]
    notes = [*unmatched, *notes_on(each), *notes]
    notes += [f"All together: {said[0].lower()}{said[1:]}" for said in _own_cautions(overall, each)]
    notes += seasons.note_on(start, (visit.when for visit in visits))
    names = grouped(each, lambda rate: rate.label)
    sentences = [
        words.sentence(at, [] if at.area else [str(one.area) for one in names[at.label]])
        for at in rates
    ]
    made = Trend(folder, sentences[0], notes, paths, _lines(each))
    storage.delete([storage.join(folder, RECORD)])
    write_table(storage.join(folder, "visits.parquet"), tables.visit_table(visits))
    write_table(storage.join(folder, "trends.parquet"), tables.trend_table(rates, sentences))
    html = page(rates, sentences, visits, colonies, words, notes, options)
    storage.write(made.page, html.encode())
    facts = {name: getattr(made, name) for name in ("sentence", "notes", "inputs", "lines")}
    facts |= {"options": options.model_dump() | {"season_start": start}}
    facts |= {"dates": {storage.absolute(path): str(day) for path, day in dates.items()}}
    storage.write(storage.join(folder, RECORD), json.dumps(facts, indent=2).encode())
    return made


def _read(
    paths: Sequence[str], dates: Mapping[Any, Any], progress: Progress | None
) -> tuple[list[Visit], str, list[str]]:
    """The visits, what was counted, and notes."""
    given = {
        storage.absolute(path): Dates([]).read(f"--date {path}", str(day))
        for path, day in dates.items()
    }
    visits, notes, targets = [], [], dict[str, None]()
    for done, (path, name) in enumerate(zip(paths, _short_names(paths), strict=True), 1):
        if (file := storage.stat(path)) is None:
            if not storage.is_s3(path) and not os.path.lexists(path):
                raise UsageError(f"{path}: there is no such result or file. Check the path.")
            result = Result(survey := open_survey(path), name, given.pop(path, None))
            own, said = result.visits(), result.notes
            targets[survey.record.target] = None
        elif file.size > MOST_BYTES:
            raise UsageError(
                f"{path}: a table of past counts may have {MOST_BYTES:,} bytes, and this has "
                f"{file.size:,}. If it is imagery, count it first, and give its result."
            )
        else:
            own, said = read_past_counts(path, name)
        visits += own
        notes += said
        if progress:
            progress(done, len(paths))
    if given:
        raise UsageError(f"--date {min(given)}: this is not one of the results. Check the path.")
    if not visits:
        raise UsageError("There is no count in these inputs. Give results, or past counts.")
    if len(targets) > 1:
        notes.append(
            f"The results count different things ({', '.join(targets)}), which are taken as one."
        )
    return visits, next(iter(targets)) if len(targets) == 1 else "birds", notes


def _short_names(paths: Sequence[str]) -> list[str]:
    """The last parts of each path: as few as tell it from the others."""
    names = list(map(storage.name, paths))
    for parts in range(2, max((path.count("/") for path in paths), default=0) + 2):
        uses = collections.Counter(names)
        names = [
            name if uses[name] == 1 else "/".join(path.split("/")[-parts:])
            for name, path in zip(names, paths, strict=True)
        ]
    return names


def _matched(visits: list[Visit]) -> tuple[list[Colony], list[str]]:
    """Give each visit the name of its colony, and each class one spelling."""
    colonies, notes = match(visits)
    names = {site: colony.name for colony in colonies for site in colony.sites}
    labels = {plain(at.label): at.label for at in sorted(visits, key=_last_word) if at.label}
    for visit in visits:
        visit.area, visit.label = names[visit.site], visit.label and labels[plain(visit.label)]
    # A table of one species says nothing by class, and birds of no sure class have no trend.
    one_species = len(labels) == 1 and not any(at.label for at in visits if at.imagery)
    one_species &= sum(at.label is None for at in visits if not at.imagery) == sum(
        at.label is not None for at in visits
    )
    visits[:] = [at for at in visits if not (at.label and (one_species or at.label == UNSURE))]
    return colonies, notes


def _last_word(visit: Visit) -> tuple[bool, Any]:
    return visit.imagery, visit.when.day


def _rates(visits: Sequence[Visit], options: Options) -> list[Rate]:
    """For each class, all the colonies together and then each one. All birds come first."""
    rates = []
    for label, own in grouped(visits, lambda visit: visit.label).items():
        by_area = grouped(own, lambda visit: visit.area)
        series = {area: series_of(each, options) for area, each in by_area.items()}
        rates.append(rate_of(None, label, list(series.values()), options.same_method))
        for area, each in series.items():
            rates.append(rate := rate_of(area, label, [each], options.same_method))
            for visit in (visit for point in rate.points for visit in point.visits):
                visit.used = True
    return rates


def _own_cautions(overall: Rate, each: Sequence[Rate]) -> list[str]:
    """What holds of all the colonies together, and was not said of any one."""
    said = {caution for rate in each for caution in cautions(rate)}
    return [at for at in cautions(overall) if at not in said or at.startswith("Ignoring")]


def _lines(rates: Sequence[Rate]) -> list[str]:
    lines = []
    for rate in rates[:_MOST_LINES] if len(rates) > 1 else ():
        change = "" if rate.change is None else f"{percent(rate.change)} a year"
        change += f" ({interval(rate)})" * (rate.low is not None) + ", " * bool(change)
        lines.append(f"  {rate.area}{f', {rate.label}' * bool(rate.label)}: {change}{rate.verdict}")
    if len(rates) > _MOST_LINES:
        lines.append(f"  and {len(rates) - _MOST_LINES:,} more, in trends.parquet")
    return lines


def _natural(name: str) -> str:
    """So that colony 2 comes before colony 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), plain(name))
