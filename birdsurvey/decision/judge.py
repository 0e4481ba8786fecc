"""Whether a peak is a bird, from its own strength and from what the survey's birds look like.

No evidence comes from the peaks around it, and a survey speaks only through its exemplars: which
size leads among them, and how they look. So a bird is judged alike in a full colony and a thin one.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from birdsurvey.decision import exemplars as surest
from birdsurvey.decision import neighbours
from birdsurvey.geometry import Floats, Records
from birdsurvey.models.card import Judge, NeighbourJudge

OCTAVES = np.arange(1, 10, 1 / 16)
"""The sizes at which a survey is summed up, as log2 of pixels."""
SAME_SIZE = 0.5
"""Birds of one kind differ by up to about this many octaves."""
STEEPNESS, PER_OCTAVE = 24, 2.6
"""A size leads one that is an octave away if its standing is about a tenth higher."""
FEW = 3
"""This many clear birds say all that a colony of thousands does about being sure."""
CERTAIN, CERTAIN_BIRDS = 0.97, 10
"""Where this many birds have a mask well above this, the survey is like one that was learnt."""
LEARNT_PX = (37, 52)
"""Few real birds in training are as large as the first, and next to none as the second."""
BIRD_M = (0.06, 3.0)
"""From the smallest chick to a condor in flight."""
IMPOSSIBLE = -4
"""The most that a size off that range takes from the log odds. A file's scale can be wrong."""


class Profile(NamedTuple):
    """A survey's exemplars at each of OCTAVES."""

    sure: Floats
    """How sure the few surest are."""
    standing: Floats
    """How sure they all are, as a share of that at the best size."""
    certain: Floats
    """From 0 to 1, how far the best of them leave the network in no doubt at all."""
    looks: Floats
    """Their mean descriptor, which is short where they do not look alike."""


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
    survey = _profile(surest.exemplars(peaks) if exemplars is None else exemplars, gsd_m)
    # Each size is led by the best that is near it, since a survey may hold a few kinds of bird.
    # The choice is soft, so that a small change never makes it jump.
    leading = survey.standing**STEEPNESS * np.exp(-PER_OCTAVE * np.abs(OCTAVES[:, None] - OCTAVES))
    leading /= leading.sum(1, keepdims=True)
    octave, mask = np.log2(peaks["size_px"]), peaks["score"].clip(0.01, 0.99)
    at, looks = np.searchsorted(OCTAVES[:-1], octave), leading @ survey.looks
    clear, alike = (leading @ survey.sure)[at], np.linalg.norm(looks, axis=1)[at]
    above, look = octave - (leading @ OCTAVES)[at], looks.astype(np.float32)[at]
    mass, mask = np.log(np.minimum(peaks["mass"], 1)), np.log(mask / (1 - mask))
    tiny, large = (3.8 - octave).clip(0, 1.2), (octave - 4.7).clip(0, 1.3)
    learnt = np.interp(leading @ OCTAVES, np.log2(LEARNT_PX), (1, 0))
    columns = {
        "bias": 1,
        "mass": mass,
        "mask": mask,
        "sure": surest.sureness(peaks) ** 2,
        "tiny": tiny,
        "tiny_mask": tiny * mask,
        "large": large,
        "large_mass": large * mass,
        "far": peaks["far"],
        "clear": clear,
        "alike": alike,
        "peers": survey.sure[at],
        "standing": np.log(survey.standing[at]),
        "smaller": clear**2 * (-above - SAME_SIZE / 2).clip(0, 1.5),
        "larger": clear**2 * (above - SAME_SIZE / 2).clip(0, 1.5),
        "likeness": np.einsum("ij,ij->i", _unit(peaks["descriptor"]), look) / (alike + 0.1),
        "dim": (0.85 - clear).clip(0, 0.3),
        "familiar": (learnt * (leading @ survey.certain) ** 2)[at],
    }
    return np.column_stack(np.broadcast_arrays(*(columns[name] for name in Judge.model_fields)))


def _profile(exemplars: Records, gsd_m: float | None) -> Profile:
    octave, depth = np.log2(exemplars["size_px"]), surest.PER_SIZE
    # Nobody can say just where a tiny bird's middle is, so its mask is never high.
    sure = exemplars["score"] ** np.interp(octave, (2.6, 4), (0.4, 1))
    sure *= np.minimum(exemplars["mass"], 1) ** 0.5 * (1 - _off_range(exemplars, gsd_m))
    near = np.exp(-(((OCTAVES[:, None] - octave) / SAME_SIZE) ** 4).clip(max=20))
    sure, certain = sure * near, ((exemplars["score"] - CERTAIN) / (1 - CERTAIN)).clip(0) * near
    ranked, certain = (
        -np.sort(-np.pad(each, [(0, 0), (0, depth)]), axis=1)[:, :depth] for each in (sure, certain)
    )
    standing = np.average(ranked**3, 1, weights=1 / (FEW + np.arange(depth))) + 0.01
    weights = sure**6 * (sure >= ranked[:, -1:])
    looks = weights @ _unit(exemplars["descriptor"]) / (weights.sum(1, keepdims=True) + 1e-12)
    certain = certain[:, :CERTAIN_BIRDS].mean(1)
    return Profile(ranked[:, :FEW].mean(1), standing / standing.max(), certain, looks)


def _off_range(peaks: Records, gsd_m: float | None) -> Floats:
    """0 for a size that a bird can have, and 1 for one that is an octave outside that range."""
    if not gsd_m:
        return np.zeros(len(peaks))
    size_m = peaks["size_px"] * gsd_m
    return np.asarray(np.abs(np.log2(size_m / size_m.clip(*BIRD_M))).clip(max=1))


def _unit(descriptors: NDArray[np.int8]) -> Floats:
    looks = descriptors.astype(np.float32)
    return np.asarray(looks / np.linalg.norm(looks, axis=1, keepdims=True).clip(1))
