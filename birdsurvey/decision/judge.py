"""Whether a peak is a bird, from its own strength and from what the survey's birds look like.

No evidence depends on the peaks around it, or on how many birds there are: a survey speaks only
through its few surest peaks. So the last birds of a colony count as they did when it was full.
"""

import numpy as np

from birdsurvey.decision import exemplars as surest
from birdsurvey.decision import neighbours
from birdsurvey.geometry import Floats, Records
from birdsurvey.models.card import Judge, NeighbourJudge

OCTAVES = np.arange(1, 10, 1 / 16)
"""The sizes at which a survey is summed up, as log2 of pixels."""
SAME_SIZE = 0.5
"""Birds of one kind differ by up to about this many octaves."""
FEW, SEVERAL = 3, 10
BIRD_M = (0.06, 3.0)
"""From a wren's chick to a condor in flight."""
IMPOSSIBLE = -4
"""The most that a size off that range takes from the log odds. A file's scale can be wrong."""


def probability(
    peaks: Records,
    judge: Judge | NeighbourJudge,
    exemplars: Records | None = None,
    gsd_m: float | None = None,
) -> Floats:
    """For each peak of one image, the probability that it is a bird."""
    if isinstance(judge, NeighbourJudge):
        return neighbours.probability(peaks, judge)
    logit = evidence(peaks, exemplars, gsd_m) @ np.array(list(judge.model_dump().values()))
    return np.asarray(1 / (1 + np.exp(-logit - IMPOSSIBLE * _off_range(peaks, gsd_m))))


def evidence(
    peaks: Records, exemplars: Records | None = None, gsd_m: float | None = None
) -> Floats:
    """A row for each peak, and a column for each of the judge's weights."""
    exemplars = surest.exemplars(peaks) if exemplars is None else exemplars
    mass, octave = np.minimum(peaks["mass"], 1), np.log2(peaks["size_px"])
    mask = peaks["score"].clip(0.01, 0.99)
    few, several, looks = _by_size(exemplars, gsd_m)
    # The leading size is a soft choice, so that a small change never makes it jump.
    leading = np.exp(20 * several) / np.exp(20 * several).sum()
    at = np.searchsorted(OCTAVES, octave).clip(max=len(OCTAVES) - 1)
    outshone, above = several.max() - several[at], octave - leading @ OCTAVES
    look = _unit(peaks["descriptor"])
    columns = {
        "bias": np.ones(len(peaks)),
        "mass": np.log(mass),
        "mask": np.log(mask / (1 - mask)),
        "sure": surest.sureness(peaks) ** 2,
        "large": (octave - 4.5).clip(0, 1.5),
        "tiny": (3.5 - octave).clip(0, 1),
        "peers": few[at],
        "outshone": outshone,
        "smaller": outshone * (-above).clip(0, 2),
        "larger": outshone * above.clip(0, 2),
        "likeness": np.einsum("ij,ij->i", look, looks[at]),
        "best_likeness": look @ (leading @ looks),
    }
    return np.column_stack([columns[name] for name in Judge.model_fields])


def _by_size(exemplars: Records, gsd_m: float | None) -> tuple[Floats, Floats, Floats]:
    """At each of OCTAVES: how sure the few and the several surest peaks are, and their look."""
    apart = (OCTAVES[:, None] - np.log2(exemplars["size_px"])) / SAME_SIZE
    sure = surest.sureness(exemplars) * (1 - _off_range(exemplars, gsd_m)) * np.exp(-(apart**4))
    ranked = -np.sort(-np.pad(sure, [(0, 0), (0, SEVERAL)]), axis=1)
    few = ranked[:, :FEW].mean(1)
    weights = sure**4 * (sure >= ranked[:, SEVERAL - 1 : SEVERAL])
    weights *= (few / (weights.sum(1) + 1e-12))[:, None]
    return few, ranked[:, :SEVERAL].mean(1), weights @ _unit(exemplars["descriptor"])


def _off_range(peaks: Records, gsd_m: float | None) -> Floats:
    """0 for a size that a bird can have, and 1 for one that is an octave outside that range."""
    if not gsd_m:
        return np.zeros(len(peaks))
    size_m = peaks["size_px"] * gsd_m
    return np.asarray(np.abs(np.log2(size_m / size_m.clip(*BIRD_M))).clip(max=1))


def _unit(descriptors: np.ndarray) -> Floats:
    looks = descriptors.astype(np.float32)
    return np.asarray(looks / np.linalg.norm(looks, axis=1, keepdims=True).clip(1))
