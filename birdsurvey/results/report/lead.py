"""The report's first lines: the number, what it is of, what was left out, and who checked it."""

import collections
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import time
from typing import Any

from birdsurvey import storage
from birdsurvey.results.estimates import SAMPLING_ERROR, best, in_words, is_in_full
from birdsurvey.results.methods import imagery_in_words, is_excluding
from birdsurvey.results.report.contents import Contents
from birdsurvey.results.seasons import Frame
from birdsurvey.results.summary import many, marks_in_words
from birdsurvey.results.words import day_in_words, listed, of_target, signed_percent

_COVERED = 0.97
_MOST_NAMED = 4
_HOW_TO_CHECK = (
    "For a total with an interval, use the workbench's Check step, or birdsurvey review."
)


@dataclass(frozen=True)
class Lead:
    title: str
    qualifier: str
    """What must be quoted with the title."""
    counted: list[str]
    left_out: list[str]
    checked: list[str]


def lead(contents: Contents, covered: Mapping[str, float]) -> Lead:
    record = contents.record
    left_out = _left_out(contents, covered)
    if not record.images.counted:
        return Lead("No image shows anything that can be counted", "", [], left_out, [])
    title, total, counted = _number(contents)
    imagery = imagery_in_words(record, contents.images)
    if record.settings.get("within") or is_excluding(record):
        imagery = f"part of {imagery}"
    counted.insert(0, f"The {record.target} that are visible in {imagery}.")
    return Lead(title, _qualifier(contents, total), counted, left_out, _checked(contents))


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


def when(frame: Frame) -> str:
    if not (at := frame.taken_at):
        return f"in {frame.image}"
    return f"on {day_in_words(at)}" + f" at {at:%H:%M}" * (at.time() != time())


def _qualifier(contents: Contents, total: Mapping[str, Any]) -> str:
    if is_in_full(total):
        return "Counted in full by a person."
    if total.get("estimate") is not None:
        return "95% interval: {low:,.0f} to {high:,.0f}.".format_map(total)
    marked = contents.record.marked
    if marked and (marked.plots or marked.corrections):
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
        lines.append(f"A person checked {plots}, drawn at random.")
    elif parts:
        totals = listed((f"{name}: {in_words(total)}" for name, total in parts), _MOST_NAMED)
        lines.append(f"A person checked {totals}. The whole has no checked total yet.")
    elif marked and marked.plots:
        lines.append(
            f"A person checked {many(marked.plots, 'plot')}, but too few readable ones for a "
            "checked total."
        )
    elif marked and marked.corrections:
        lines.append("A person made changes, but checked no random sample.")
    else:
        lines.append("Nothing yet, so the count's error at this site is not known.")
    if record.total_kind == "birds" or (marked and marked.left_out):
        lines += marks_in_words(record)[record.total_kind != "birds" :]
    if any(total and not is_in_full(total) for total in [whole, *(total for _, total in parts)]):
        lines.append(SAMPLING_ERROR)
    if whole and not is_in_full(whole) and whole["model_sha256"] != record.model.sha256:
        lines.append(
            f"The checked totals come from the review of an earlier count, with the model "
            f"{whole['model']}. They stand until a new review replaces them."
        )
    if whole and whole["sway"]:
        lines.append(
            "Some plots came without the model's dots. With them, the person's counts differed by "
            "{} ({} to {}).".format(*map(signed_percent, whole["sway"]))
        )
    return lines if whole else [*lines, _HOW_TO_CHECK]
