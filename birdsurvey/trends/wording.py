"""A trend in words: the sentence to quote, what to know beside it, and the method."""

import collections
from collections.abc import Sequence
from dataclasses import dataclass

from birdsurvey.imagery.io.files import some
from birdsurvey.results.words import listed, many
from birdsurvey.trends.options import Options
from birdsurvey.trends.rates import Rate
from birdsurvey.trends.seasons import season_name

FLAGS = {
    "ground and imagery": "The method changed, from ground counts to imagery.",
    "other methods": "The past counts were made by different methods.",
    "other model": "The imagery was counted with different models, thresholds or lessons. "
    "Count every year with one model, or check each with a review.",
    "other resolution": "The resolution of the imagery changed by over a quarter.",
    "step allowed for": "The step is allowed for: counts are compared only with those "
    "of the same method.",
    "lone count": "A count that is the only one of its method is left out, and comes in with a "
    "second year by that method. If you know that the methods agree, say so in the workbench, or "
    "add --same-method.",
    "step not allowed for": "There are too few counts by each method to allow for the change of "
    "method, so what looks like a change in birds may be only that.",
    "taken as one method": "The counts are compared as they are, as --same-method asks.",
    "partly checked": "Some years are checked totals and others are the model's counts. The "
    "interval allows for the model having erred in those as it did in the checked ones.",
    "too few plots": "A result was reviewed, but too few plots lay in the colony to give it "
    "a checked total, so the dots are used. Review again, and choose the colony.",
    "partly seen": "A visit on which the colony was only partly seen is left out, as if missed.",
    "scaled up": "A visit that saw over 90% of the colony, but not all, is scaled up by area.",
    "never all seen": "The colony was only partly seen on every visit, so the counts are of a "
    "part, and perhaps not the same part. For a sample, count with --sample-of.",
    "other ground": "The ground that was counted differs in size between visits, which can pass "
    "for a change in birds. Count each year with the same --areas.",
    "images failed": "Some images of a result failed, so its count may be too low.",
    "thin sample": "An estimate for the whole rests on a sample that is too thin to trust.",
    "partly named": "On a visit, over a tenth of the birds had no sure class, so the count of a "
    "class may be too low.",
    "uneven effort": "Some seasons had many more visits than others, and a peak rises with the "
    "visits. Try --season mean.",
    "not steady": "The counts stay above or below the line for years on end, so one rate does not "
    "tell their story. The interval is widened for that.",
    "none left": "There were no birds at the last count.",
}
_CAVEATS = {
    "step not allowed for": "the method changed, which may explain it",
    "taken as one method": "counts by different methods were taken as alike",
    "step allowed for": "a change of method was allowed for",
    "other ground": "the ground counted was not the same each time",
    "never all seen": "not all of the ground was seen",
    "images failed": "some images could not be counted",
    "partly named": "not every bird had a class",
}
_MEANS = {
    "steep decline": "a steep decline",
    "decline": "a decline",
    "steep increase": "a steep increase",
    "increase": "an increase",
    "stable": "which is stable",
    "uncertain": "which is too uncertain to call a rise or a fall",
    "method changed": "which cannot be called a trend",
}
_SEASON_RULES = {
    "peak": "the highest count",
    "mean": "the mean",
    "median": "the median",
    "first": "the first count",
    "last": "the last count",
}
_MOST_NAMED = 8


def percent(change: float | None, signed: bool = True) -> str:
    if change is None:
        return "–"
    if change > 100:
        return "over +10,000%"
    size = 100 * abs(change)
    digits = f"{size:,.0f}" if 9.95 <= size < 99.5 or size >= 100 else f"{size:.1f}"
    sign = "" if not signed or digits == "0.0" else "−" if change < 0 else "+"
    return f"{sign}{digits}%"


def interval(rate: Rate) -> str:
    return "" if rate.low is None else f"{percent(rate.low)} to {percent(rate.high)}"


@dataclass(frozen=True)
class Wording:
    target: str
    first_month: int

    def season(self, year: int) -> str:
        return season_name(year, self.first_month)

    def period(self, rate: Rate) -> str:
        return " to ".join(map(self.season, dict.fromkeys(rate.span))) if rate.points else ""

    def sentence(self, rate: Rate, colonies: Sequence[str] = ()) -> str:
        """`colonies` are all that the row for all of them could rest on."""
        birds = f"{rate.label} {self.target}" if rate.label else self.target
        where = f"At {rate.area or colonies[0]}"
        if rate.area is None and len(colonies) > 1:
            part = f"{rate.colonies:,} of " * (0 < rate.colonies < len(colonies))
            where = f"Across {part}{len(colonies):,} colonies"
        where = where.replace("At whole survey", "In the whole survey")
        if rate.change is None:
            last = self.season(rate.span[1]) if rate.points else ""
            said = {
                "not counted": f"there is no count of {birds} that can be used",
                "no birds": f"no {birds} were found on any visit",
                "one visit": f"no count of {birds} has one from another year to be compared with",
                "newly occupied": f"there were no {birds} before {last}, so there is no rate yet",
            }
            return f"{where}, {said[rate.verdict]}."
        way = "fell" if rate.change < 0 else "rose"
        if rate.verdict in ("stable", "uncertain", "method changed"):
            moved = f"changed by {percent(rate.change)} a year"
        elif rate.change == -1:
            moved = "fell to none"
        else:
            moved = f"{way} by {percent(rate.change, signed=False)} a year"
        lead = f"{where}, counts of {birds} {moved} from {self.period(rate)}"
        if rate.low is None:
            text = f"{lead}. With only two visits to compare, that is a change, and not a trend."
        else:
            text = f"{lead} (95% interval: {interval(rate)}), {_MEANS[rate.verdict]}."
        caveats = self._caveats(rate)
        return f"{text} {'; '.join(caveats).capitalize()}." if caveats else text

    def _caveats(self, rate: Rate) -> list[str]:
        flags, said = set(rate.flags), []
        if rate.lone:
            seasons = listed(map(self.season, sorted({point.season for point in rate.lone})), 3)
            counts = "count" if len(rate.lone) == 1 else "counts"
            said.append(f"this leaves out the {counts} made by another method in {seasons}")
            if len({point.method for point, _ in rate.fitted}) == 1:
                flags.discard("step allowed for")
        said += [words for flag, words in _CAVEATS.items() if flag in flags]
        if not all(visit.checked for visit in rate.bearing):
            said.append("not every count was checked by a person")
        return said


def cautions(rate: Rate) -> list[str]:
    said = [words for flag, words in FLAGS.items() if flag in rate.flags]
    if rate.unadjusted is not None:
        said.append(f"Ignoring the method would give {percent(rate.unadjusted)} a year.")
    return said


def notes_on(rates: Sequence[Rate]) -> list[str]:
    """Each flag once, with the colonies that have it."""
    everyone, said = {rate.area for rate in rates}, collections.defaultdict(list)
    for flag, words in FLAGS.items():
        if areas := tuple(dict.fromkeys(str(at.area) for at in rates if flag in at.flags)):
            said[areas].append(words)
    return [
        ("Every colony" if len(areas) == len(everyone) > 1 else some(areas, _MOST_NAMED))
        + f": {words[0][0].lower()}{' '.join(words)[1:]}"
        for areas, words in said.items()
    ]


def methods(rates: Sequence[Rate], options: Options, version: str) -> str:
    """A paragraph for a paper. The rates are those of single colonies."""
    flags = {flag for rate in rates for flag in rate.flags}
    visits = [visit for rate in rates for visit in rate.bearing]
    colonies = len({rate.area for rate in rates})
    sentences = [
        f"We estimated yearly change at {many(colonies, 'site')} with birdsurvey {version}, by a "
        "log-linear (quasi-Poisson) model with an effect for each site, as in TRIM (Trends and "
        "Indices for Monitoring data).",
        "Missed visits were left out, and a season with several visits was given "
        f"{_SEASON_RULES[options.season]}.",
        "The 95% intervals come from the scatter of the yearly counts about the trend, with "
        "Student's t, and are no narrower than the counts' own errors allow.",
    ]
    if any(visit.imagery and visit.checked for visit in visits):
        sentences.append("Where an observer had checked imagery, the checked total was used.")
    if any(not visit.checked for visit in visits):
        sentences.append("Unchecked counts from imagery were taken to err alike in every year.")
    if any(visit.expanded for visit in visits):
        sentences.append("Samples of a site were expanded to the whole of it.")
    if "step allowed for" in flags:
        sentences.append("Where the method changed, each method had its own effect at each site.")
    if "lone count" in flags:
        sentences.append("A count that was a site's only one by its method was left out.")
    if flags & {"step not allowed for", "taken as one method"}:
        sentences.append("At some sites, a change of method was not allowed for.")
    if "partly seen" in flags:
        sentences.append("Visits that saw under 90% of a site's usual ground were left out.")
    return " ".join(sentences)
