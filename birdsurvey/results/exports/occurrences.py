"""Darwin Core's occurrences: one for each group or, where birds have names, for each class."""

import collections
import re
import uuid
from typing import Any

from birdsurvey.errors import UsageError
from birdsurvey.results.classes import UNSURE, counted_names, folded
from birdsurvey.results.estimates import SAMPLING_ERROR, best, in_words, is_in_full
from birdsurvey.results.exports.options import Options
from birdsurvey.results.geoparquet import read_table
from birdsurvey.results.survey import Survey
from birdsurvey.results.words import listed

Row = dict[str, Any]
BIRDS = "individuals"
_TERMS = {
    "sex": {"male": "male", "drake": "male", "female": "female"},
    "lifeStage": {"adult": "adult", "juvenile": "juvenile", "chick": "juvenile"},
}


def scientific_names(survey: Survey, options: Options) -> dict[str | None, str]:
    """That of each class that is published, or under None, that of a survey with no classes."""
    labels = counted_names(survey.record)
    known = {each.name: each.scientific_name for each in survey.record.classes}
    usual = options.species
    if labels and options.species and "=" in options.species:
        usual, spellings = None, {folded(label): label for label in labels}
        for entry in filter(str.strip, options.species.split(";")):
            label, is_pair, name = entry.rpartition("=")
            if not is_pair:
                usual = name.strip()
            elif folded(label) in spellings:
                known[spellings[folded(label)]] = name.strip()
            else:
                raise UsageError(
                    f"--species: there is no class {label.strip()}. There are {listed(labels, 20)}."
                )
    if not labels and not usual:
        raise UsageError(
            "A Darwin Core Archive needs the species, which the model cannot tell. Give its "
            "scientific name, such as --species 'Pygoscelis antarcticus'."
        )
    names: dict[Any, Any] = {label: known.get(label) or usual for label in labels} or {None: usual}
    if lacking := [label for label, name in names.items() if not name and label != UNSURE]:
        raise UsageError(
            f"A Darwin Core Archive needs the species of {listed(lacking, 20)}. Give --species one "
            f"scientific name for all, or one for each: --species '{lacking[0]}=Larus fuscus; ...'."
        )
    if UNSURE in names and not known.get(UNSURE):
        # An unsure bird is one of the others, so among several species it is only a bird.
        others = {name for label, name in names.items() if label != UNSURE} or {usual or "Aves"}
        names[UNSURE] = min(others) if len(others) == 1 else "Aves"
    return names


def group_totals(survey: Survey) -> dict[str, list[Row]]:
    """For each group, its one total or those of its classes, so that no bird is published twice."""
    if not counted_names(survey.record):
        return {
            at.group: [
                {
                    "label": None,
                    "count": at.total,
                    "model_count": at.model_count,
                    **(at.estimate or {}),
                }
            ]
            for at in survey.groups
        }
    found = collections.defaultdict[str, list[Row]](list)
    for row in read_table(survey.table_path("totals")).to_pylist():
        if row["scope"] == "group" and row["label"]:
            found[row["group"]] += [row] * bool(row["label"] != UNSURE or round(best(row) or 0))
    return found


def occurrence(event: str, total: Row, species: str, unit: str) -> Row:
    count, label, model_count = round(best(total) or 0), total["label"], total["model_count"]
    remarks = "Counted by a model. Its error at this site is not known."
    if is_in_full(total):
        remarks = f"Counted in full by a person. The model alone counted {model_count:,}."
    elif total.get("estimate") is not None:
        remarks = (
            f"Estimated as {in_words(total)} from plots that a person checked. {SAMPLING_ERROR} "
            f"The model alone counted {model_count:,}."
        )
    elif count != model_count:
        remarks = f"Counted by a model ({model_count:,}), and corrected by a person."
    identity = [species, *[unit] * (unit != BIRDS), *[f"({label})"] * bool(label)]
    return {
        "eventID": event,
        "occurrenceID": uuid.uuid5(uuid.UUID(event), " ".join(identity)).urn,
        "basisOfRecord": "MachineObservation",
        "scientificName": species,
        "kingdom": "Animalia",
        "occurrenceStatus": "present" if count else "absent",
        **({"individualCount": count} if unit == BIRDS else {}),
        "organismQuantity": count,
        "organismQuantityType": unit,
        "occurrenceRemarks": remarks,
        **(_of_class(label) if label else {}),
    }


def _of_class(label: str) -> Row:
    """Its name, and the sex and the age that the name gives, where it gives just one."""
    facts, words = (
        {"identificationRemarks": f"Class: {label}"},
        re.findall(r"[\w-]+", label.lower()),
    )
    for term, values in _TERMS.items():
        found = {values[word] for each in words if (word := each.removesuffix("s")) in values}
        if len(found) == 1 and not {"or", "not", "non", "sub", "like", "type"} & set(words):
            facts[term] = found.pop()
    return facts
