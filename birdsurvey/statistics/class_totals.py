"""Each class's own total, from the plots that give the total of all birds."""

from dataclasses import replace

import numpy as np

from birdsurvey.geometry import Floats
from birdsurvey.statistics.estimator import MOST_UNREADABLE, Interval, Sample, estimate

MISNAMED = (0.5, 0.15)
"""An unchecked plot may hide a flock: these shares of its birds of the class, and of others."""


def class_totals(
    sample: Sample, named: Floats, found: Floats, known: Floats, colonies: Floats
) -> list[Interval]:
    """One for each class, or none if too many of the person's birds have no name.

    `named` has a row for every plot and a column for each class, with the model's birds. `found`
    has the person's, for each checked plot, and `known` those on ground outside the plots.
    `colonies` has the size of a usual flock of each.
    """
    nameless, known_nameless = sample.found - found.sum(1), sample.known - known.sum()
    birds = found.sum(0) + known
    unnamed = np.nansum(nameless) + known_nameless
    if unnamed > MOST_UNREADABLE * (unnamed + birds.sum()):
        return []
    totals = []
    for at, model in enumerate(named.T):
        # The model's other birds foretell those that it has misnamed.
        signs = np.column_stack([model, sample.predicted - model, sample.signs[:, 1]])
        own = replace(sample, signs=signs, colony=colonies[at], misnamed=signs[:, :2] @ MISNAMED)
        # A bird with no name may be of any class: each end takes the more cautious view.
        views = [
            estimate(
                replace(
                    own,
                    found=found[:, at] + share * nameless,
                    known=known[at] + share * known_nameless,
                )
            )
            for share in ((birds[at] / birds.sum(), 0, 1) if unnamed else (0,))
        ]
        low, high = min(each.low for each in views), max(each.high for each in views)
        totals.append(Interval(views[0].estimate, low, high))
    return totals
