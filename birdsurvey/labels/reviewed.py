"""A review's plots as labels."""

from collections.abc import Sequence

import shapely

from birdsurvey import storage
from birdsurvey.labels.sets import Labelled, LabelSet, read_sets
from birdsurvey.review.labels import CheckedPlot, checked_plots, is_result


def reviewed(result: str, plots: Sequence[CheckedPlot]) -> LabelSet:
    """Each plot, as a labelled piece of its image."""
    images = []
    for plot in plots:
        square = shapely.box(*plot.window.bounds)
        images.append(
            Labelled(plot.image, plot.marks, square if plot.ground is None else plot.ground)
        )
    return LabelSet(storage.name(result), images)


def read_labels(data: Sequence[storage.PathLike], classes: Sequence[str] = ()) -> list[LabelSet]:
    """The labels of folders, label files and reviewed results, in their order."""
    paths = [storage.absolute(path) for path in data]
    results = {path: reviewed(path, checked_plots(path)) for path in paths if is_result(path)}
    others = iter(read_sets([path for path in paths if path not in results], classes))
    return [results.get(path) or next(others) for path in paths]
