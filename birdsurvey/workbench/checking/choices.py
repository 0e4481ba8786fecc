"""What a person may choose in a review: the scope to draw from, and a bird's name."""

import collections
from typing import Any, NamedTuple

from birdsurvey.results.areas import area_names
from birdsurvey.results.classes import UNSURE
from birdsurvey.results.geoparquet import read_table
from birdsurvey.results.pictures import class_colours
from birdsurvey.results.record import Record
from birdsurvey.results.survey import Survey
from birdsurvey.review.scopes import SURVEY, Name

_MOST_AREAS = 20_000


class Choice(NamedTuple):
    """The page names it by its position."""

    name: Name
    label: str
    model_count: int | None


def choices(survey: Survey) -> list[Choice]:
    several = len(survey.groups) > 1
    found = [Choice(SURVEY, "everything", survey.record.model_count)]
    found += [Choice(Name(g.group), g.group, g.model_count) for g in survey.groups if several]
    if survey.has("areas"):
        table = read_table(survey.table_path("areas"))
        names = area_names(table)
        counts = "model_count" if survey.record.marked else "count"
        for row in table.select(["group", "area_index", counts])[:_MOST_AREAS].to_pylist():
            group, area, count = row.values()
            if count is not None:
                label = f"{names[area]}, in {group}" if several else names[area]
                found.append(Choice(Name(group, area), label, count))
    uses = collections.Counter[str]()
    for at, choice in enumerate(found):
        uses[choice.label] += 1
        if uses[choice.label] > 1:
            found[at] = choice._replace(label=f"{choice.label} ({uses[choice.label]})")
    return found


def classes(record: Record) -> list[dict[str, Any]]:
    left_out = {each.name: each.left_out for each in record.classes}
    if not all(left_out.values()):
        left_out[UNSURE] = False
    colours = class_colours(left_out)
    # The counted ones come first, so that each has the same key as in Correct.
    names = sorted(left_out, key=lambda name: (name == UNSURE, left_out[name]))
    return [{"name": at, "colour": colours[at], "left_out": left_out[at]} for at in names]
