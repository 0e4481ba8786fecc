"""Checking that labels lie on their picture's birds, before anything learns from them."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import PIL.Image
import PIL.ImageDraw
import shapely

from birdsurvey import storage
from birdsurvey.decision.birds import tally
from birdsurvey.detection.counter import Counter
from birdsurvey.detection.scene import Scene
from birdsurvey.errors import UsageError
from birdsurvey.evaluation.measures import matched, xy_of
from birdsurvey.geometry import Floats, Pixels, Window
from birdsurvey.imagery import Reader
from birdsurvey.labels import Labelled, LabelSet
from birdsurvey.models.file import ModelFile

_SIDE_PX, _PIXELS_PER_SET, _IMAGES_PER_SET = 1280, 4e6, 24
_MANY_IN_A_SET, _MANY_IN_AN_IMAGE = 12, 60
_LEAST_AGREEMENT = 0.15


@dataclass(frozen=True)
class _Look:
    """Part of a labelled image, with its marks and the model's birds in that part's pixels."""

    name: str
    pixels: Pixels
    marks: Floats
    found: Floats
    bird_px: float

    @property
    def possible(self) -> int:
        return min(len(self.marks), len(self.found))

    def matches(self, reach: float) -> float:
        """Those beyond chance, which in a dense colony puts a bird beside almost any point."""

        def shifted(by: Sequence[int]) -> int:
            xy = self.marks + np.multiply(by, 3 * self.bird_px)
            true = np.column_stack([xy, np.full(len(xy), reach * self.bird_px)])
            # Doubled, which halves the least reach of a match: small birds stand closer than that.
            return int(matched(2 * true, 2 * self.found).sum())

        by_chance = [shifted(by) for by in ((1, 0), (-1, 0), (0, 1), (0, -1))]
        return shifted((0, 0)) - float(np.mean(by_chance))


def check_labels(sets: Sequence[LabelSet], model: ModelFile, picture: str) -> None:
    """Refuse labels that miss nearly all of the many birds that a model finds, and draw them."""
    counter = Counter(model)
    for labels in sets:
        looks, pixels = [], 0
        marked = [each for each in labels.images if len(each.birds)]
        for each in sorted(marked, key=lambda at: -len(at.birds))[:_IMAGES_PER_SET]:
            if pixels < _PIXELS_PER_SET:
                looks.append(_look(each, counter))
                pixels += looks[-1].pixels[..., 0].size
        trials = [(looks, _MANY_IN_A_SET), *(([look], _MANY_IN_AN_IMAGE) for look in looks)]
        for some, many in trials:
            possible = sum(look.possible for look in some)
            # A whole flock that was read as one or two marks gives too few for that test.
            swamped = some is looks and sum(len(at.found) for at in some) >= _MANY_IN_AN_IMAGE
            if (possible >= many or swamped) and _agreeing(some) < _LEAST_AGREEMENT * possible:
                shown = max(some, key=lambda look: look.possible)
                storage.write(picture, _drawn(shown))
                raise UsageError(
                    f"{labels.name}: the labels do not lie on the birds. In {shown.name} the model "
                    f"finds {len(shown.found):,} birds among {len(shown.marks):,} labels, "
                    f"and they match little better than by chance. See {picture}, which rings the "
                    "labels. They may be of another picture, or scaled, turned or upside down. "
                    "If they are right, add --trust-labels."
                )


def _agreeing(looks: Sequence[_Look]) -> float:
    """A short reach tells most in a crowd, and a long one forgives dots on heads."""
    return max(sum(look.matches(reach) for look in looks) for reach in (0.5, 1.2))


def _look(labelled: Labelled, counter: Counter) -> _Look:
    image = labelled.image
    marks = np.vstack([labelled.birds[:, :2], labelled.others])
    typical = np.abs(labelled.birds[:, :2] - np.median(labelled.birds[:, :2], 0)).sum(1).argmin()
    size = np.minimum((image.width, image.height), _SIDE_PX)
    corner = (marks[typical] - size / 2).clip(0, (image.width, image.height) - size).astype(int)
    with Reader(image) as reader:
        rgb, valid = reader.read(Window(*corner.tolist(), *size.tolist()))
    birds = tally(counter.count([Scene.whole(rgb, valid=valid)])[0], counter.card).birds
    if labelled.ground is not None:
        birds = birds[shapely.intersects_xy(labelled.ground, *(xy_of(birds) + corner).T)]
    marks = marks[((marks >= corner) & (marks <= corner + size)).all(1)] - corner
    bird_px = float(np.median(birds["size_px"])) if len(birds) else 1
    return _Look(image.name, rgb, marks, xy_of(birds), bird_px)


def _drawn(look: _Look) -> bytes:
    picture = PIL.Image.fromarray(look.pixels)
    pen = PIL.ImageDraw.Draw(picture)
    for x, y in look.marks.tolist():
        pen.circle((x, y), max(look.bird_px / 2, 4), outline="magenta", width=2)
    picture.save(data := io.BytesIO(), "PNG")
    return data.getvalue()
