"""Working out `expanded`, from the birds as they are now and the design of the sample."""

import collections
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from birdsurvey import storage
from birdsurvey.decision.edits import xy_of
from birdsurvey.geometry import Floats
from birdsurvey.imagery.grouping.occasions import grouped
from birdsurvey.imagery.io.files import some
from birdsurvey.results.birds import BIRDS, DOT_COLUMNS, dots_of, read_as_counted
from birdsurvey.results.by_class import in_areas
from birdsurvey.results.classes import UNSURE, counted_names
from birdsurvey.results.geoparquet import read_table
from birdsurvey.results.record import Record
from birdsurvey.results.sample import Design, Whole
from birdsurvey.statistics.expansion import (
    LEAST_WITH_BIRDS,
    Stratum,
    expand,
    is_enough,
    units_with_birds,
)

Row = dict[str, Any]
_NEARLY_ALL = 0.9
"""With so much seen, the interval holds however the rest lies."""


@dataclass(frozen=True)
class _Part:
    """The birds of one class, or all of them, in one polygon that was seen."""

    whole: Whole
    stratum: Stratum
    dots: int
    own_check: Row | None
    """Its own checked total, which it has if it is one of `--areas` too."""


def expanded(result: str, record: Record) -> Row:
    """Call this once the tables are written, `totals.parquet` included."""
    design = Design.read(result)
    totals = read_table(storage.join(result, "totals.parquet")).to_pylist()
    totals_of = grouped(totals, lambda row: (row["scope"], row["area"], row["label"]))
    birds = _birds_by_piece(result, design, counted_names(record))
    rows = grouped(range(len(design.pieces)), lambda at: design.pieces[at].whole)
    parts: dict[str | None, dict[int, _Part]] = {label: {} for label in birds}
    for index, own in rows.items():
        whole = design.wholes[index]
        units, homes = np.unique([design.pieces[at].unit for at in own], return_inverse=True)
        seen_m2 = np.bincount(homes, [design.pieces[at].seen_m2 for at in own]) * whole.seen_once
        for label, counts in birds.items():
            in_units = np.bincount(homes, counts[own]).astype(float)
            stratum = Stratum(units, in_units, seen_m2, whole.whole_m2)
            dots, same = round(counts[own].sum()), totals_of.get(("area", whole.area, label), [])
            is_checked = len(same) == 1 and same[0]["low"] is not None and same[0]["count"] == dots
            parts[label][index] = _Part(whole, stratum, dots, same[0] if is_checked else None)

    def described(indices: Sequence[int]) -> Row:
        def numbers(label: str | None) -> Row:
            survey = totals_of.get(("survey", None, label), [None])[0]
            return _numbers([parts[label][at] for at in indices], survey)

        labels = [{"label": label, **numbers(label)} for label in birds if label is not None]
        facts = _facts([parts[None][at] for at in indices], design.unit)
        return {**numbers(None), **facts, "labels": labels}

    overall = described(list(rows))
    areas = [
        {"area": whole.area, **described([at] * (at in rows)), "whole_m2": whole.whole_m2}
        for at, whole in enumerate(design.wholes)
        if whole.area is not None
    ]
    notes = overall["notes"] + design.notes
    if unseen := [area["area"] for area in areas if area["estimate"] is None]:
        notes.append(f"Not seen at all, and so not in the total: {some(unseen, 5)}.")
    doubtful = [area["area"] for area in areas if area["units"] and not area["reliable"]]
    if doubtful and overall["reliable"]:
        notes.append(f"Too thinly sampled for their own intervals to hold: {some(doubtful, 5)}.")
    return overall | {"notes": notes, "areas": areas}


def _birds_by_piece(result: str, design: Design, classes: list[str]) -> dict[str | None, Floats]:
    """For all birds, under None, and for each class."""
    dots = dots_of(read_as_counted(storage.join(result, BIRDS), DOT_COLUMNS))
    found: dict[str | None, Floats]
    found = {label: np.zeros(len(design.pieces)) for label in (None, *classes)}
    for image, own in grouped(enumerate(design.pieces), lambda each: each[1].image).items():
        xy, labels = xy_of(dots[image]), dots[image]["label"]
        for at, within in in_areas({at: piece.pixels for at, piece in own}, xy):
            found[None][at] = len(within)
            named = collections.Counter(labels[within] if classes else ())
            named[UNSURE] += named[None]
            for label in classes:
                found[label][at] = named[label]
    return found


def _numbers(parts: Sequence[_Part], survey: Row | None) -> Row:
    """`survey` is the row of totals.parquet for all the ground seen."""
    if not parts:
        return dict.fromkeys(("estimate", "low", "high", "count")) | {"checked": False}
    checks = [part.own_check for part in parts if part.own_check]
    birds = [part.own_check["estimate"] if part.own_check else part.dots for part in parts]
    errors = [(at["estimate"] - at["low"], at["high"] - at["estimate"]) for at in checks]
    rest = [at for at, part in enumerate(parts) if not part.own_check]
    if rest and survey and survey["estimate"] is not None:
        shares = [_share(parts[at], survey) for at in rest]
        for at, share in zip(rest, shares, strict=True):
            birds[at] = share * survey["estimate"]
        errors.append(_counting_error(survey, min(sum(shares), 1)))
        rest = []
    once = [part.whole.seen_once for part in parts]
    strata = [at.stratum.holding(n * by) for at, n, by in zip(parts, birds, once, strict=True)]
    total = expand(strata, *(math.hypot(*way) * max(once) for way in zip(*errors, strict=True)))
    return {
        "estimate": round(total.estimate, 1),
        "low": total.low,
        "high": total.high,
        "count": sum(part.dots for part in parts),
        "checked": not rest,
    }


def _share(part: _Part, survey: Mapping[str, Any]) -> float:
    if survey["count"]:
        return float(part.dots / survey["count"])
    return float(part.stratum.seen_m2.sum() / (survey["seen_m2"] or part.stratum.seen_m2.sum()))


def _counting_error(survey: Mapping[str, Any], share: float) -> tuple[float, float]:
    """How many fewer and how many more birds may be on ground with this share of the dots.

    What the review corrected may have lain mostly on that ground, or mostly off it.
    """
    uneven = (survey["estimate"] - survey["count"]) * math.sqrt(share * (1 - share))
    fewer, more = (abs(survey[end] - survey["estimate"]) * share**0.5 for end in ("low", "high"))
    return math.hypot(fewer, uneven), math.hypot(more, uneven)


def _facts(parts: Sequence[_Part], unit: str) -> Row:
    strata = [part.stratum for part in parts]
    seen_m2 = float(sum(each.seen_m2.sum() for each in strata))
    whole_m2 = sum(each.whole_m2 for each in strata)
    units = {unit for each in strata for unit in each.units.tolist()}
    with_birds = units_with_birds(strata)
    sampled = [part for part in parts if part.stratum.coverage < _NEARLY_ALL]
    unseen_m2 = [part.whole.whole_m2 * (1 - part.stratum.coverage) for part in sampled]
    bunched = sum(m2 for m2, part in zip(unseen_m2, sampled, strict=True) if not part.whole.spread)
    notes = []
    if bunched > sum(unseen_m2) / 4:
        notes.append(
            "The imagery is not spread over the whole, so it is no fair sample. The estimate and "
            "its interval hold only if birds are as dense on the ground that was not seen."
        )
    elif sampled and not is_enough(strata):
        notes.append(
            f"Too few units hold birds for the interval to be trusted: {with_birds} of "
            f"{len(units):,}, where it needs {LEAST_WITH_BIRDS}. A flock that the sample missed "
            "could put the true number far higher."
        )
    if seen_m2 > 1.05 * whole_m2:
        notes.append("More ground was seen than the whole has. Check --sample-of.")
    reliable = bool(parts) and not notes
    if any(part.whole.seen_once < 1 for part in parts):
        notes.append("Some ground was seen more than once, so the sightings are averaged.")
    return {
        "seen_m2": seen_m2,
        "whole_m2": whole_m2,
        "coverage": min(seen_m2 / whole_m2, 1) if parts else 0,
        "unit": unit,
        "units": len(units),
        "units_with_birds": with_birds,
        "reliable": reliable,
        "notes": notes,
    }
