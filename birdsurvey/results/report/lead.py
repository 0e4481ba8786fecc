"""The report's first lines: the number, what it is of, what was left out, and who checked it."""

import collections
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import time
from typing import Any

from birdsurvey import storage
from birdsurvey.results import expanded
from birdsurvey.results.estimates import SAMPLING_ERROR, best, in_words, is_in_full
from birdsurvey.results.methods import imagery_in_words, is_excluding, is_marked
from birdsurvey.results.record import Record
from birdsurvey.results.report.contents import Contents
from birdsurvey.results.seasons import Frame
from birdsurvey.results.summary import marks_in_words
from birdsurvey.results.words import (
    day_in_words,
    ground_in_words,
    listed,
    many,
    of_target,
    signed_percent,
)

_COVERED = 0.97
_MOST_NAMED = 4
_HOW_TO_CHECK = (
    "For a total with an interval, use the workbench's Check step, or run birdsurvey review."
)


@dataclass(frozen=True)
class Lead:
    title: str
    qualifier: str
    """What must be quoted with the title."""
    facts: dict[str, list[str]]
    """Sentences, under their headings."""


def lead(contents: Contents, covered: Mapping[str, float]) -> Lead:
    record = contents.record
    left_out = _left_out(contents, covered)
    if not record.images.counted:
        return Lead("No image shows anything that can be counted", "", {"Left out": left_out})
    title, total, counted = _number(contents)
    imagery = imagery_in_words(record, contents.images)
    if record.settings.get("within") or is_excluding(record):
        imagery = f"part of {imagery}"
    counted.insert(0, f"The {record.target} that are visible in {imagery}.")
    if record.total_kind == "birds" and (classes := contents.whole["classes"]):
        totals = (f"{row['label']}, {_total(row)}" for row in classes[:12])
        counted.append(f"By class: {'; '.join(totals)}.")
    qualifier, facts = (
        _qualifier(contents, total),
        {"Left out": left_out, "Checked": _checked(contents)},
    )
    if not (whole := record.expanded):
        return Lead(title, qualifier, {"Counted": counted, **facts})
    first, *rest = (line.replace("`", "") for line in expanded.in_words(record))
    if whole["estimate"] is None:
        facts = {"The whole": [first, *rest], "Counted": counted, **facts}
        return Lead(f"{title} on the ground seen", qualifier, facts)
    seen = [f"{title}.", qualifier, *counted] if record.total_kind == "birds" else counted[:1]
    facts["Checked"].insert(0, "This is of the ground seen.")
    return Lead(*_of_the_whole(record), {"The whole": rest, "Ground seen": seen, **facts})


def _of_the_whole(record: Record) -> tuple[str, str]:
    """The title and its qualifier, where the imagery is a sample of more ground."""
    whole: Any = record.expanded
    birds = of_target(whole["estimate"], record.target)
    title = f"{birds} on the whole {ground_in_words(whole['whole_m2'])}"
    checked = "" if whole["checked"] else " The count has no checked total."
    if whole["low"] == whole["high"]:
        return title, f"All of it was seen.{checked}"
    interval = "95% interval: {low:,.0f} to {high:,.0f}".format_map(whole)
    doubt = "" if whole["reliable"] else " This sample is too poor for that to be relied on."
    return f"About {title}", f"Estimated from a sample of the ground. {interval}.{doubt}{checked}"


def _number(contents: Contents) -> tuple[str, Mapping[str, Any], list[str]]:
    """The title, the total that it gives, and what else explains it."""
    record, target = contents.record, contents.record.target
    if record.total_kind == "birds":
        where = " inside the chosen ground" * bool(record.settings.get("within"))
        where = where or " outside the excluded ground" * is_excluding(record)
        unplaced = sum(at["count"] is not None and not at["placed_by"] for at in contents.images)
        added = ["The photos have no place, and are added up as if each showed other birds."]
        title = of_target(best(contents.whole) or 0, target) + where
        return title, contents.whole, added * (unplaced > 1)
    peaks = [(each.camera, each.peak) for each in contents.cameras if each.peak]
    groups = [group for group in contents.groups if group.get("count") is not None]
    highest = max(groups, key=lambda group: best(group) or 0, default={})
    camera, peak = max(peaks, key=lambda each: each[1].birds or 0, default=(None, None))
    if peak and (peak.birds or 0) >= (best(highest) or 0):
        title = f"A peak of {of_target(peak.birds or 0, target)}, {when(peak)}"
        lines = [f"The peak is the most in one frame, {peak.image}. Frames are never added up."]
        if len(peaks) > 1:
            each = (f"{name}, {frame.birds:,.0f} {when(frame)}" for name, frame in peaks[:12])
            lines.append(f"It is that of {camera}. Each camera's peak: {'; '.join(each)}.")
        return title, peak.total, lines
    lowest = min(best(group) or 0 for group in groups)
    title = f"{of_target(best(highest) or 0, target)}, the highest of {many(len(groups), 'count')}"
    line = (
        f"The counts are of occasions that may show the same {target}, so they must not be added "
        f"up. The highest is that of {highest['group']}, and the lowest is {lowest:,.0f}."
    )
    return title, highest, [line]


def _total(row: Mapping[str, Any]) -> str:
    return f"{row['count']:,}" if row["estimate"] is None else in_words(row)


def when(frame: Frame) -> str:
    if not (at := frame.taken_at):
        return f"in {frame.image}"
    return f"on {day_in_words(at)}" + f" at {at:%H:%M}" * (at.time() != time())


def _qualifier(contents: Contents, total: Mapping[str, Any]) -> str:
    if is_in_full(total):
        return "Counted in full by a person."
    if total.get("estimate") is not None:
        return "95% interval: {low:,.0f} to {high:,.0f}.".format_map(total)
    if is_marked(contents.record):
        return "An automatic count with a person's changes. It has no interval yet."
    return "An automatic count, which no person has checked."


def _left_out(contents: Contents, covered: Mapping[str, float]) -> list[str]:
    record, lines = contents.record, []
    if within := record.settings.get("within"):
        lines.append(f"All ground outside the polygons of {storage.name(within)}.")
    if is_excluding(record):
        lines.append(
            f"The ground inside the polygons of {storage.name(record.settings['exclude'])}."
        )
    if classes := [f"{each.name} ({each.count:,})" for each in record.classes if each.left_out]:
        lines.append(f"The class{'es' * (len(classes) > 1)} {listed(classes, 12)}.")
    lost = collections.defaultdict(list)
    for failure in record.failures:
        share = covered.get(failure.image)
        lost[None if share is None else share >= _COVERED].append(failure.image)
    for is_covered, names in lost.items():
        one = len(names) == 1
        outcome = {
            True: "Its neighbours cover its ground"
            if one
            else "Their neighbours cover their ground",
            False: f"Neighbouring photos cover only part of {'its' if one else 'their'} ground",
            None: f"Whatever only {'it shows' if one else 'they show'} is in no total",
        }[is_covered]
        lines.append(f"{listed(names, _MOST_NAMED)}, which could not be read. {outcome}.")
    if unusable := record.images.unusable:
        lines.append(f"{many(unusable, 'image')} with nothing to count: dark, blank or a repeat.")
    unseen = [row for row in contents.areas if row["scope"] == "area" and row["coverage"] < 0.95]
    if names := [*dict.fromkeys(contents.area_names[row["area_index"]] for row in unseen)]:
        lines.append(f"Not all of {listed(names, _MOST_NAMED)} was seen.")
    hidden = "Also anything that is hidden from the camera."
    return [*lines, hidden] if lines else ["Only what is hidden from the camera."]


def _checked(contents: Contents) -> list[str]:
    record, whole = contents.record, contents.record.estimate
    marked, lines = record.marked, []
    parts: list[tuple[str, Mapping[str, Any]]]
    parts = [(row["group"], row) for row in contents.groups if row.get("estimate") is not None]
    parts += [
        (frame.image, frame.total)
        for camera in contents.cameras
        for frame in camera.frames
        if frame.total.get("estimate") is not None
    ]
    parts += [(contents.area_names[row["area_index"]], row) for row in contents.checked_areas]
    if is_in_full(whole):
        lines.append("A person counted all of the ground in full.")
    elif whole:
        plots = many(whole["plots"] + whole["known_plots"], "plot")
        use = ", and the total is estimated from them" * (record.total_kind == "birds")
        lines.append(f"A person checked {plots}, drawn at random{use}.")
    elif parts:
        totals = listed((f"{name}: {in_words(total)}" for name, total in parts), _MOST_NAMED)
        lines.append(f"A person checked {totals}. The whole has no checked total yet.")
    elif marked and marked.plots:
        lines.append(
            f"A person checked {many(marked.plots, 'plot')}, but too few readable ones for a "
            "checked total."
        )
    elif is_marked(record):
        lines.append("A person made changes, but checked no random sample.")
    else:
        lines.append("Nothing yet, so the count's error at this site is not known.")
    changes = marks_in_words(record)
    if is_marked(record) and (whole or record.total_kind != "birds"):
        # Its first line gives the dots as the count, which would rival the title.
        changes[:1] = [f"The model alone counts {record.model_count:,}."] * (
            record.total_kind == "birds"
        )
    lines += changes
    if any(total and not is_in_full(total) for total in [whole, *(total for _, total in parts)]):
        lines.append(SAMPLING_ERROR)
    if whole and not is_in_full(whole) and whole["model_sha256"] != record.model.sha256:
        lines.append(
            f"The checked totals come from the review of an earlier count, with the model "
            f"{whole['model']}. They stand until a new review replaces them."
        )
    if whole and contents.whole["classes"] and not whole.get("classes"):
        lines.append("The classes were not checked, so their counts are of the dots.")
    if whole and whole["sway"]:
        lines.append(
            "Some plots came without the model's dots. With them, the person's counts differed by "
            "{} ({} to {}).".format(*map(signed_percent, whole["sway"]))
        )
    return lines if whole else [*lines, _HOW_TO_CHECK]
