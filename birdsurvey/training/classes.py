"""Giving a trained model the classes of its labels, as examples that it names birds by."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from birdsurvey.decision.birds import whole_peaks
from birdsurvey.decision.edits import USUAL_PX, dots, matched, reach_px, xy_of
from birdsurvey.decision.exemplars import sureness
from birdsurvey.detection.counter import Counter
from birdsurvey.detection.scene import QUAD_PX, Findings
from birdsurvey.geometry import Records, Window
from birdsurvey.imagery import Image, Reader, UnusableError
from birdsurvey.labels import LabelSet
from birdsurvey.models.card import BirdClass, Example
from birdsurvey.models.file import ModelFile
from birdsurvey.results.classes import spelt
from birdsurvey.survey.examples import classes_told_apart, some_of_each
from birdsurvey.survey.naming import pngs_of

_CLEAR = 0.1


def with_classes(model: ModelFile, sets: Sequence[LabelSet]) -> ModelFile:
    """The same model where the labels have no two classes to tell apart."""
    images = [each for labels in sets for each in labels.images]
    birds = np.concatenate([dots(), *(each.named for each in images)])
    owner = np.repeat(np.arange(len(images)), [len(each.named) for each in images])
    birds["label"] = spelt(birds["label"], [each.name for each in model.card.classes])
    if not (names := classes_told_apart(list(birds["label"]), ())):
        return model
    kept, counter = some_of_each(list(birds["label"]), names), Counter(model)
    shares = np.unique(birds["label"], return_inverse=True, return_counts=True)
    weights = (shares[2] / np.bincount(shares[1][kept], minlength=len(shares[0])).clip(1))[
        shares[1][kept]
    ]
    birds, owner = birds[kept], owner[kept]
    for at in np.unique(owner):
        birds[owner == at] = _as_seen(counter, images[at].image, birds[owner == at])
    usual_px, sized = USUAL_PX, np.isfinite(birds["size_px"])
    if sized.any():  # Rare classes have more than their share of the examples.
        sizes_px = birds["size_px"][sized]
        usual_px = float(np.quantile(sizes_px, 0.5, weights=weights[sized], method="inverted_cdf"))
    birds["size_px"][~sized] = usual_px
    examples = [
        Example(image_id="", x=x, y=y, size_px=size_px, usual_px=usual_px, label=label, png=png)
        for at in np.unique(owner)
        for (x, y, size_px, label, _), png in zip(
            birds[owner == at].tolist(), pngs_of(images[at].image, birds[owner == at]), strict=True
        )
    ]
    known = {each.name: each for each in model.card.classes}
    classes = {name: BirdClass(name=name) for name in names} | known
    others = [each for each in model.card.examples if each.label not in names]
    return model.changed(classes=tuple(classes.values()), examples=(*examples, *others))


def _as_seen(counter: Counter, image: Image, birds: Records) -> Records:
    """The birds at the places and sizes that the model gives them, as it will all others."""
    corners = xy_of(birds).clip(0, (image.width - 1, image.height - 1)) // QUAD_PX * QUAD_PX
    found = []
    with Reader(image) as reader, suppress(UnusableError):
        for x, y in np.unique(corners.astype(int), axis=0).tolist():
            window = Window(x, y, QUAD_PX, QUAD_PX).grown(0, image.width, image.height)
            found += counter.count(list(filter(None, [reader.scene(window)])))
    peaks = whole_peaks(Findings.join(found))
    peaks = peaks[sureness(peaks) >= _CLEAR]
    partner = matched(xy_of(peaks), xy_of(birds), reach_px(peaks))
    for name in ("x", "y", "size_px"):
        birds[name][partner[partner >= 0]] = peaks[name][partner >= 0]
    return birds
