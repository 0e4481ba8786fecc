"""Scoring a model on labelled imagery, through the same job that `count` runs."""

import tempfile
from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely

from birdsurvey import storage
from birdsurvey.detection.scene import BIRD, CELL, Tally, records_of
from birdsurvey.errors import ImageError
from birdsurvey.evaluation.measures import ImageScore, measures, sized, xy_of
from birdsurvey.labels import Labelled, LabelSet
from birdsurvey.review.audit import replay
from birdsurvey.settings import Settings
from birdsurvey.survey.execute import Progress
from birdsurvey.survey.job import Job


def evaluate(
    labels: LabelSet, settings: Settings, audit: int | None = None, progress: Progress | None = None
) -> dict[str, Any]:
    """The measures of one set. With `audit`, also those of replayed reviews of that many plots."""
    tallies = tallies_of(labels.images, settings, progress)
    truths = sized(
        [each.birds for each in labels.images], dict(enumerate(t.birds for t in tallies))
    )
    outcomes = [
        ImageScore.of(each.image.name, true[_labelled(each, true)], found[_labelled(each, found)])
        for each, true, found in zip(
            labels.images, truths, (xy_of(t.birds) for t in tallies), strict=True
        )
    ]
    return {
        "name": labels.name,
        **measures(outcomes),
        **(
            replay([(t.astype(float), tallies[i]) for i, t in enumerate(truths)], audit)
            if audit
            else {}
        ),
        "images": [{"image": o.image, "true": o.true, "counted": o.counted} for o in outcomes],
    }


def tallies_of(
    images: Sequence[Labelled], settings: Settings, progress: Progress | None
) -> list[Tally]:
    """Each image's birds and cells. Labels cover whole images, so no overlap is removed."""
    alone = settings.model_copy(update={"group_by": "image"})
    with tempfile.TemporaryDirectory() as folder:
        sources = [each.image.source for each in images]
        survey = Job(sources, storage.join(folder, "result"), alone).run(progress)
        rows, birds, cells = (
            survey.images,
            survey.birds.groupby("image"),
            survey.cells.groupby("image"),
        )
    if len(failed := rows[rows["status"] == "failed"]):
        raise ImageError(failed["error"].iloc[0])
    names = dict(zip(rows["source"], rows["image"], strict=True))
    tallies = []
    sizes = dict(zip(rows["source"], rows[["width", "height"]].to_numpy(float), strict=True))
    for image in (each.image for each in images):
        found, grid = (t.obj.iloc[t.indices.get(names[image.source], [])] for t in (birds, cells))
        # A review's marks are in square pixels, where the file's own are not.
        across, down = (image.width, image.height) / sizes[image.source]
        found = found.assign(x=found["x"] * across, y=found["y"] * down)
        counts = grid["count"].to_numpy(np.int64)
        tallies.append(Tally(records_of(BIRD, found), records_of(CELL, grid), counts))
    return tallies


def _labelled(image: Labelled, points: Any) -> Any:
    """Which points lie on ground where every bird is marked."""
    if image.ground is None:
        return np.ones(len(points), bool)
    return shapely.intersects_xy(image.ground, points[:, 0], points[:, 1])
