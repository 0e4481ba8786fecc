"""The last files of a count: what a review needs, and the report."""

from collections.abc import Mapping, Sequence
from typing import Any

from birdsurvey.counting.scene import Records
from birdsurvey.imagery import Image, Polygons
from birdsurvey.results.ground import write_ground
from birdsurvey.results.record import Record


def finish(
    result: str,
    record: Record,
    images: Sequence[Image],
    seen: Mapping[str, Any],
    samples: Mapping[str, Records],
    areas: Polygons | None,
) -> Record:
    """Call this once the tables are written. Returns the record, with an earlier review's figures.

    `seen` has an entry for each counted image, and `samples` for those that have any.
    """
    write_ground(result, images, seen, areas)
    return record
