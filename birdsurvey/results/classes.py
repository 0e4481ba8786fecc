"""A survey's classes: their names, their settings and their counts."""

import collections
import math
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

import pyarrow.compute as pc

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.results.birds import BIRDS, LEFT_OUT
from birdsurvey.results.corrections import Correction, standing
from birdsurvey.results.geoparquet import read_table
from birdsurvey.results.record import ClassTotal, Record

UNSURE = "unsure"
"""The label of a bird that could be of several classes."""
MOST_CLASSES, MOST_LETTERS = 200, 200


def folded(name: str) -> str:
    """A name without the differences that typing brings to it."""
    return " ".join(unicodedata.normalize("NFC", name).split()).casefold()


def spelt(names: Iterable[str | None], known: Iterable[str]) -> list[str | None]:
    """Each name as it was first written, so that `Adult` and `adult ` are one class."""
    first = {folded(name): name for name in (*known, UNSURE)}
    names, before = list(names), len(first)
    ways = {
        name: name and first.setdefault(folded(name), " ".join(name.split()))
        for name in dict.fromkeys(names)
    }
    if len(first) > max(before, MOST_CLASSES + 1):
        raise UsageError(
            f"This would make {len(first) - 1:,} classes, and a survey may have {MOST_CLASSES}. "
            "Check that the names are of species, sexes or ages, and not of single birds."
        )
    if long := [name for name in ways.values() if name and len(name) > MOST_LETTERS]:
        raise UsageError(f"{long[0][:40]}…: a class's name may have {MOST_LETTERS} letters.")
    return [ways[name] for name in names]


def declared(carried: Sequence[ClassTotal], corrections: Sequence[Correction]) -> list[ClassTotal]:
    """The classes of the model, with what people have since set."""
    classes = {each.name: each for each in carried}
    for each in standing(corrections):
        if name := each.of_class:
            given = {"scientific_name": each.scientific_name, "left_out": each.left_out}
            # An empty scientific name takes it away.
            update = {k: None if v == "" else v for k, v in given.items() if v is not None}
            classes[name] = classes.get(name, ClassTotal(name=name)).model_copy(update=update)
    return list(classes.values())


def with_classes(
    result: str,
    record: Record,
    classes: Sequence[ClassTotal],
    named: Mapping[str, int],
    corrections: Sequence[Correction],
) -> Record:
    """The record with each class's count. `named` is how many of each people have named.

    Classes stand in the order in which they were first used, so that a new one changes no other's
    colour or key.
    """
    counts: collections.Counter[str | None] = collections.Counter()
    for table in (BIRDS, LEFT_OUT):
        if storage.stat(path := storage.join(result, table)):
            found = pc.value_counts(read_table(path, ["label"])["label"]).to_pylist()
            counts.update({each["values"]: each["counts"] for each in found})
    known = {each.name: each for each in classes}
    first = dict.fromkeys((each.name for each in record.model.classes), 0)
    for each in corrections:
        first = dict.fromkeys(each.rows["label"].unique().to_pylist(), each.number) | first
    names = sorted(
        {*known, *named, *filter(None, counts)} - {UNSURE},
        key=lambda name: (first.get(name, math.inf), folded(name)),
    )
    every = [known.get(name, ClassTotal(name=name)) for name in names]
    every = [
        each.model_copy(
            update={"examples": each.examples + named.get(each.name, 0), "count": counts[each.name]}
        )
        for each in every
    ]
    # Beside counted classes, a bird with no name is unsure, so that the classes add up.
    has_totals = any(each.count and not each.left_out for each in every)
    if unsure := counts[UNSURE] + counts[None] * has_totals:
        every.append(ClassTotal(name=UNSURE, count=unsure))
    return record.model_copy(update={"classes": every})


def counted_names(record: Record) -> list[str]:
    """The classes that get totals of their own. Their counts add up to the survey's."""
    counted = [each for each in record.classes if not each.left_out]
    whole = sum(each.count for each in counted) == record.total
    return [each.name for each in counted] if whole else []
