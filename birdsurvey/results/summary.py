"""A result in a few lines of text."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from birdsurvey.results.estimates import SAMPLING_ERROR, in_words
from birdsurvey.results.geoparquet import read_table
from birdsurvey.results.record import GroupTotal, Record
from birdsurvey.results.survey import Survey
from birdsurvey.terminal import printable

_MOST_LINES = 12


def summary(survey: Survey) -> str:
    record = survey.record
    lines = _totals(record)
    if survey.has("series"):
        lines += ["", "Peak of each day:", *_some(_peaks(survey), "series.parquet")]
    elif survey.has("areas"):
        lines += ["", "Areas:", *_some(_areas(survey), "areas.parquet")]
    if record.estimate or any(group.estimate for group in record.groups):
        lines += ["", SAMPLING_ERROR, *_unchecked_areas(survey)]
    elif record.images.counted:
        lines += [
            "",
            "This is the model's count. `birdsurvey review` checks it, and gives an interval.",
        ]
    if record.notes:
        lines += ["", *record.notes]
    if record.failures:
        errors = [failure.error for failure in record.failures]
        lines += ["", "Failed, and missing from the totals:", *_some(errors, "survey.json")]
        if any(group.kind == "flight" for group in record.groups):
            lines += [
                "In a flight, the photos around one that failed count what they show of its ground."
            ]
    lines += [f"It ran on the {at}" for at in record.work.devices if at.startswith("cpu (")]
    lines += ["", _effort(record), f"Report: {survey.path}/report.html", f"Result: {survey.path}"]
    return "\n".join(map(printable, lines))


def _totals(record: Record) -> list[str]:
    groups = [
        f"{group.group}: {_group(group)}{_checked(group.estimate)}" for group in record.groups
    ]
    if record.total_kind == "sightings":
        return [
            f"Counts of {record.target} in {many(len(groups), 'group')}:",
            *_some(groups, "survey.json"),
            f"The groups may have seen the same {record.target}. Their sum, "
            f"{many(record.total, 'sighting')}, is not a population.",
        ]
    if not record.images.counted:
        return ["No image shows anything that can be counted."]
    total = f"{record.total:,} {record.target}{_checked(record.estimate)}"
    return [total, *_some(groups, "survey.json")]


def _group(group: GroupTotal) -> str:
    facts = [group.kind, many(group.images, "image")]
    if group.overlap >= 0.005:
        facts.append(f"{group.overlap:.0%} overlap, counted once")
    if group.seam_birds:
        facts.append(f"{group.seam_birds:,} within the placing error of a seam")
    return f"{'not counted' if group.total is None else f'{group.total:,}'} ({'; '.join(facts)})"


def _checked(total: Any) -> str:
    return f"; checked: {in_words(total)}" if total and total["estimate"] is not None else ""


def _areas(survey: Survey) -> list[str]:
    table = read_table(survey.table_path("areas"))
    names = area_names(table)
    lines = []
    columns = ["area_index", "group", "count", "coverage", "estimate", "low", "high"]
    for row in table.select(columns).to_pylist():
        where = f", in {row['group']}" if row["group"] and len(survey.groups) > 1 else ""
        count = "not seen" if row["count"] is None else f"{row['count']:,}"
        part = f" ({row['coverage']:.0%} seen)" if 0 < (row["coverage"] or 0) < 0.995 else ""
        lines.append(f"{names[row['area_index']]}{where}: {count}{part}{_checked(row)}")
    return lines


def _unchecked_areas(survey: Survey) -> list[str]:
    if not survey.has("areas"):
        return []
    table = read_table(survey.table_path("areas"), ["count", "estimate"])
    if table["estimate"].null_count == table["count"].null_count:
        return []
    return [
        "For an area with no checked total, review again and choose it under 'Draw plots from'."
    ]


def _peaks(survey: Survey) -> list[str]:
    names = area_names(read_table(survey.table_path("areas"))) if survey.has("areas") else {}
    lines = []
    for row in read_table(survey.table_path("series")).to_pylist():
        where = [row["camera"], names.get(row["area"]), row["day"]]
        peak = (
            "no usable frame" if row["peak"] is None else f"{row['peak']:,} in {row['peak_image']}"
        )
        usable = f"{row['usable_frames']} of {many(row['frames'], 'frame')} usable"
        lines.append(f"{', '.join(str(each) for each in where if each)}: {peak} ({usable})")
    return lines


def area_names(table: pa.Table) -> dict[int, Any]:
    """Each polygon goes by the user's `name`, or else their first column, or else its number."""
    theirs = table.column_names[: table.column_names.index("group")]
    indices = table["area_index"].to_pylist()
    column = next((name for name in theirs if name.lower() == "name"), theirs[0] if theirs else "")
    values = table[column].to_pylist() if column else [None] * len(indices)
    names = {index: f"area {index + 1}" for index in indices}
    for index, value in zip(indices, values, strict=True):
        if value is not None:
            names[index] = value if isinstance(value, str) else f"{column} {value}"
    return names


def _effort(record: Record) -> str:
    images = [f"{many(record.images.counted, 'image')} counted"]
    images += [
        f"{n:,} {what}" for what in ("unusable", "failed") if (n := getattr(record.images, what))
    ]
    return (
        f"{', '.join(images)}. {record.pixels / 1e6:,.1f} MP in {record.timings['total']:,.1f} s."
    )


def _some(lines: Sequence[str], rest_in: str) -> list[str]:
    shown = [f"  {line}" for line in lines[:_MOST_LINES]]
    if len(lines) > _MOST_LINES:
        shown.append(f"  and {len(lines) - _MOST_LINES:,} more, in {rest_in}")
    return shown


def many(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
