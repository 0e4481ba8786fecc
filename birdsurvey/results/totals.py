"""Adding up the images, for `survey.json`."""

import collections
from collections.abc import Sequence
from typing import Any

from birdsurvey.imagery import Layout
from birdsurvey.results.record import Failure, GroupTotal, ImageCounts
from birdsurvey.results.tables import ImageRow


def totals(layout: Layout, rows: Sequence[ImageRow]) -> dict[str, Any]:
    """The fields of the record that follow from the images."""
    statuses = collections.Counter(row.status for row in rows)
    counted = collections.defaultdict(list)
    for row in rows:
        if row.status == "counted":
            counted[getattr(row.image, "group", None)].append(row)
    groups = [
        GroupTotal(
            group=group.name,
            kind=group.kind,
            total=_birds(counted[group.name]) if counted[group.name] else None,
            images=len(group.images),
            overlap=group.overlap,
            seam_birds=sum(row.seam_birds for row in counted[group.name]),
        )
        for group in layout.groups
    ]
    return {
        "status": "partial" if statuses["failed"] else "complete",
        "total": _birds(rows),
        "total_kind": layout.total_kind,
        "groups": groups,
        "images": ImageCounts(
            counted=statuses["counted"], unusable=statuses["unusable"], failed=statuses["failed"]
        ),
        "pixels": sum(row.pixels for row in rows),
        "failures": [
            Failure(image=row.image.name, error=row.error or "")
            for row in rows
            if row.status == "failed"
        ],
    }


def _birds(rows: Sequence[ImageRow]) -> int:
    return sum(row.count or 0 for row in rows)
