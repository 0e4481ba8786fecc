"""Which named birds serve as examples of their classes. Importing this does not load torch."""

import collections
from collections.abc import Collection, Sequence

import numpy as np

from birdsurvey.decision.naming import LEAST_EXAMPLES
from birdsurvey.geometry import Indices
from birdsurvey.results.classes import UNSURE

MOST_OF_A_CLASS, MOST_EXAMPLES = 150, 1200
PLAIN = ""
"""The label of a bird that has no name."""


def classes_told_apart(labels: Sequence[str], left_out: Collection[str]) -> list[str]:
    """The classes with enough examples, or none if that is not two.

    Plain birds are a class only where all the others are left out, as beside decoys.
    """
    counts = collections.Counter(labels)
    enough = sorted(name for name, n in counts.items() if n >= LEAST_EXAMPLES and name != UNSURE)
    if any(name != PLAIN and name not in left_out for name in enough):
        enough = [name for name in enough if name != PLAIN]
    return enough if len(enough) > 1 else []


def some_of_each(labels: Sequence[str], classes: Collection[str]) -> Indices:
    """The positions of the examples to keep: of a class with too many, some from all over."""
    every, most = (
        np.array(labels, object),
        min(MOST_OF_A_CLASS, MOST_EXAMPLES // max(len(classes), 1)),
    )
    kept = [np.empty(0, np.int64)]
    for name in classes:
        own = np.flatnonzero(every == name)
        kept.append(own[np.linspace(0, len(own) - 1, min(len(own), most)).round().astype(int)])
    return np.sort(np.concatenate(kept))
