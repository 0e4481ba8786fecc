"""The totals beside the map, as plain values."""

import collections
from collections.abc import Iterable, Mapping
from typing import Any

from birdsurvey.results.estimates import is_in_full
from birdsurvey.results.expanded import in_words
from birdsurvey.results.pictures import class_colours
from birdsurvey.results.record import Record
from birdsurvey.workbench.looking.contents import Contents
from birdsurvey.workbench.looking.tally import Tally
from birdsurvey.workbench.looking.views import View

Json = dict[str, Any]


def totals(contents: Contents, tally: Tally, view: View | None) -> Json:
    """The survey's, and those of the group that a view shows."""
    record = contents.record
    images = [ground.id for ground in contents.grounds]
    sightings = record.total_kind == "sightings"
    found: Json = {
        "target": record.target,
        "sightings": sightings,
        "count": _count(tally, images),
        "modelCount": record.model_count,
        "checked": _checked(record.estimate),
        "isQuotable": _is_quotable(record),
        "expanded": next(iter(in_words(record)), None),
        "classes": _classes(
            record, tally, contents.groups[view.group] if view and sightings else images
        ),
        "group": None,
        "areas": [],
        "outside": 0,
    }
    if view:
        own = contents.groups[view.group]
        estimate = next(group.estimate for group in record.groups if group.group == view.group)
        found["group"] = {
            "name": view.group,
            "count": _count(tally, own),
            "checked": _checked(estimate),
            "alone": len(contents.groups) == 1,
            "view": view.key,
            "inView": _count(tally, [member.ground.id for member in view.members]),
        }
        found["areas"] = _areas(contents, tally, view.group)
        found["outside"] = sum(tally.of(image).outside for image in own)
    return found


def _is_quotable(record: Record) -> bool:
    """Whether the number that the report leads with is a checked one."""
    if record.total_kind != "sightings" or not record.groups:
        return record.estimate is not None
    highest = max(record.groups, key=lambda at: (at.estimate or {}).get("estimate", at.total or 0))
    return highest.estimate is not None


def _count(tally: Tally, images: Iterable[str]) -> int:
    return sum(tally.of(image).count for image in images)


def _classes(record: Record, tally: Tally, images: Iterable[str]) -> list[Json]:
    counts: collections.Counter[int] = collections.Counter()
    for image in images:
        counts.update(tally.of(image).classes)
    names = tally.birds.classes
    colours = class_colours([*(each.name for each in record.classes), *names])
    return [
        {"name": name, "count": counts[at], "colour": colours[name]}
        for at, name in enumerate(names)
    ]


def _areas(contents: Contents, tally: Tally, group: str) -> list[Json]:
    counts: collections.Counter[int] = collections.Counter()
    for image in contents.groups[group]:
        counts.update(tally.of(image).areas)
    rows = []
    for index, name in sorted(tally.shapes.names.items()):
        # An area keeps its checked total only while the polygons are those that were counted.
        same = tally.shapes.areas is contents.shapes.areas
        published = contents.areas.get((group, index), {}) if same else {}
        seen = published.get("count") is not None if same else index in counts
        count = counts[index] if seen else None
        checked = _checked(published) if tally.least is None else None
        rows.append({"index": index, "name": name, "count": count, "checked": checked})
    return rows


def _checked(total: Mapping[str, Any] | None) -> Json | None:
    if not total or total.get("estimate") is None:
        return None
    return {name: total[name] for name in ("estimate", "low", "high")} | {
        "inFull": is_in_full(total)
    }
