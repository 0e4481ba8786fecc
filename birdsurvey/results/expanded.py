"""`expanded` in a result's record, and the words that must go with it."""

from collections.abc import Mapping
from typing import Any

from birdsurvey.results.record import Record
from birdsurvey.results.words import ground_in_words

_MOST_NAMED = 12


def with_expansion(result: str, record: Record) -> Record:
    """The record with the birds on the whole ground. Call this once the tables are written."""
    if not record.settings.get("sample_of"):
        return record
    from birdsurvey.results.expansion import expanded

    return record.model_copy(update={"expanded": expanded(result, record)})


def in_words(record: Record) -> list[str]:
    """The headline, and then what must be said with it. Nothing without `--sample-of`."""
    if not (whole := record.expanded):
        return []
    if whole["estimate"] is None:
        return ["None of the ground of --sample-of was seen, so it has no total.", *whole["notes"]]
    lines = [
        f"{_total(whole, f' {record.target}')} on the whole {ground_in_words(whole['whole_m2'])}.",
        f"It rests on {whole['count']:,} counted on the ground seen, which is "
        f"{ground_in_words(whole['seen_m2'])}, or {_share(whole)} of the whole, "
        f"in {_units(whole)}.",
        "The interval covers the error of sampling the ground, and that of counting."
        if whole["checked"]
        else "The interval covers only the error of sampling the ground. Check some plots with "
        "`birdsurvey review`, and it will cover the model's counting error too.",
        *whole["notes"],
    ]
    lines += [f"{at['label']}: {_total(at)} on the whole." for at in whole["labels"][:_MOST_NAMED]]
    seen = [area for area in whole["areas"] if area["estimate"] is not None]
    if len(whole["areas"]) > 1:
        lines += [
            f"{area['area']}: {_total(area)} on all of it, from {area['count']:,} on the "
            f"{_share(area)} seen."
            for area in seen[:_MOST_NAMED]
        ]
    if len(seen) > _MOST_NAMED:
        lines.append(f"{len(seen) - _MOST_NAMED:,} more polygons are in survey.json.")
    return lines


def methods_of(record: Record) -> str:
    """A sentence or two for a report's methods."""
    if not (whole := record.expanded) or whole["estimate"] is None:
        return ""
    by_polygon = ", polygon by polygon" * (len(whole["areas"]) > 1)
    errors = "sampling and counting error" if whole["checked"] else "sampling error alone"
    return (
        f"The imagery covered {_share(whole)} of {ground_in_words(whole['whole_m2'])}, in "
        f"{_units(whole)}. Its count was expanded to the whole by a ratio estimator (Jolly's "
        f"second method){by_polygon}. The 95% interval allows for skew, and covers {errors}."
    )


def _total(row: Mapping[str, Any], of: str = "") -> str:
    if row["low"] == row["high"]:
        return f"{row['estimate']:,.0f}{of}"
    return (
        f"About {row['estimate']:,.0f}{of} (95% interval: {row['low']:,.0f} to {row['high']:,.0f})"
    )


def _share(row: Mapping[str, Any]) -> str:
    return f"{row['coverage']:.0%}" if row["coverage"] >= 0.1 else f"{100 * row['coverage']:.2g}%"


def _units(row: Mapping[str, Any]) -> str:
    plural = "" if row["units"] == 1 else "es" if row["unit"] == "patch" else "s"
    return f"{row['units']:,} {row['unit']}{plural}"
