"""A result in a few lines of text."""

from collections.abc import Sequence
from typing import Any

from birdsurvey.results import expanded
from birdsurvey.results.areas import area_names
from birdsurvey.results.estimates import SAMPLING_ERROR, is_in_full
from birdsurvey.results.geoparquet import read_table
from birdsurvey.results.record import GroupTotal, Record
from birdsurvey.results.survey import Survey
from birdsurvey.results.words import many, of_target
from birdsurvey.terminal import printable

_MOST_LINES = 12


def summary(survey: Survey, effort: bool = True) -> str:
    record = survey.record
    lines = _totals(record)
    if whole := expanded.in_words(record):
        lines = [*whole, "", "On the ground seen:", *lines]
    if record.classes:
        lines += ["", "Classes:", *_some(_classes(record), "totals.parquet")]
    if survey.has("series"):
        lines += ["", "Peak of each day:", *_some(_peaks(survey), "series.parquet")]
    elif survey.has("areas"):
        lines += ["", "Areas:", *_some(_areas(survey), "areas.parquet")]
    closing = marks_in_words(record)
    checked = list(filter(None, [record.estimate, *(group.estimate for group in record.groups)]))
    if not all(map(is_in_full, checked)):
        closing += [SAMPLING_ERROR, *_unchecked_areas(survey)]
    elif record.images.counted and not record.estimate:
        lead = "" if closing else "This is the model's count. "
        closing.append(f"{lead}`birdsurvey review` checks it, and gives an interval.")
    lines += ["", *closing] if closing else []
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
    lines += [
        "",
        *[_effort(record)] * effort,
        f"Report: {survey.path}/report.html",
        f"Result: {survey.path}",
    ]
    return "\n".join(map(printable, lines))


def marks_in_words(record: Record) -> list[str]:
    """What people have changed, and what of that is in no number."""
    marked, lines = record.marked, []
    taught = bool(record.taught and record.taught.lessons)
    if marked and (marked.plots or marked.corrections or marked.answers):
        made = [(marked.plots, "checked plot"), (marked.corrections, "correction")]
        made.append((marked.answers, "answer"))
        what = " and ".join(many(*each) for each in made if each[0])
        lines.append(
            f"With {what}, the count is {record.total:,}. "
            f"The {'taught ' * taught}model alone counts {record.model_count:,}."
        )
    if record.taught and record.taught.unread:
        lines.append(f"Some birds could not be looked at for their class. {record.taught.unread}")
    if marked and marked.left_out:
        lines.append(
            f"Marks from {marked.left_out:,} of those lie on images or ground outside this count. "
            "They are kept, and count again when that ground does."
        )
    return lines


def _totals(record: Record) -> list[str]:
    groups = [f"{group.group}: {_group(group)}" for group in record.groups]
    if record.total_kind == "sightings":
        return [
            f"Counts of {record.target} in {many(len(groups), 'group')}:",
            *_some(groups, "survey.json"),
            f"The groups may have seen the same {record.target}. Their sum, "
            f"{many(record.total, 'sighting')}, is not a population.",
        ]
    if not record.images.counted:
        return ["No image shows anything that can be counted."]
    total = _best(record.total, record.estimate, record.target)
    return [total, *_some(groups, "survey.json")]


def _group(group: GroupTotal) -> str:
    facts = [group.kind, many(group.images, "image")]
    if group.overlap >= 0.005:
        facts.append(f"{group.overlap:.0%} overlap, counted once")
    if group.seam_birds:
        facts.append(f"{group.seam_birds:,} within the placing error of a seam")
    total = "not counted" if group.total is None else _best(group.total, group.estimate)
    return f"{total} ({'; '.join(facts)})"


def _best(count: int, checked: Any, of: str = "") -> str:
    """The checked total leads where there is one."""
    if not checked or checked["estimate"] is None:
        return of_target(count, of).strip()
    total = of_target(checked["estimate"], of).strip()
    if is_in_full(checked):
        return f"{total}, counted in full"
    interval = "{low:,.0f} to {high:,.0f}".format_map(checked)
    return f"{total}, checked ({interval}); {count:,} dots"


def _classes(record: Record) -> list[str]:
    checked = (record.estimate or {}).get("classes") or {}
    return [
        f"{each.name}: {each.count:,}, left out of the count"
        if each.left_out
        else f"{each.name}: {_best(each.count, checked.get(each.name))}"
        for each in record.classes
    ]


def _areas(survey: Survey) -> list[str]:
    table = read_table(survey.table_path("areas"))
    names = area_names(table)
    lines = []
    columns = ["area_index", "group", "count", "coverage", "estimate", "low", "high"]
    for row in table.select(columns).to_pylist():
        where = f", in {row['group']}" if row["group"] and len(survey.groups) > 1 else ""
        count = "not seen" if row["count"] is None else _best(row["count"], row)
        part = f" ({row['coverage']:.0%} seen)" if 0 < (row["coverage"] or 0) < 0.995 else ""
        lines.append(f"{names[row['area_index']]}{where}: {count}{part}")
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
        where = [row["camera"], names.get(row["area"]), row["day"], row.get("label")]
        peak = (
            "no usable frame" if row["peak"] is None else f"{row['peak']:,} in {row['peak_image']}"
        )
        usable = f"{row['usable_frames']} of {many(row['frames'], 'frame')} usable"
        lines.append(f"{', '.join(str(each) for each in where if each)}: {peak} ({usable})")
    return lines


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
