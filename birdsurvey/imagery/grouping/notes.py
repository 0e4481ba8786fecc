"""What the user should know of how their images were arranged, a line each."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from birdsurvey.imagery.grouping.drones import TWIN
from birdsurvey.imagery.grouping.occasions import Kind, grouped
from birdsurvey.imagery.grouping.overlaps import ALWAYS_MATCHED, to_match
from birdsurvey.imagery.image import Image
from birdsurvey.imagery.io.files import some

_MOST_NAMED = 5


def notes_on(
    images: Sequence[Image], kinds: Mapping[str, Kind], altitude_m: float | None
) -> list[str]:
    """`kinds` has each group's."""
    alone = {at.name for at in images if kinds[at.group] == "photo" and len(kinds) > 1}
    loose = [at for at in images if kinds[at.group] == "folder" and not (at.grid or at.unusable)]
    return [
        *_left_out(images),
        *_placing(images, alone, altitude_m),
        *_unmatched(loose),
        *_cameras(images),
    ]


def _names(images: Sequence[Image], most: int = 1) -> str:
    return some([image.name for image in images], most)


def _left_out(images: Sequence[Image]) -> list[str]:
    notes = [
        f"{_names(alike, _MOST_NAMED)}: {remark}."
        for remark, alike in grouped(images, lambda at: not at.unusable and at.remark).items()
        if remark
    ]
    if twins := [image for image in images if image.unusable == TWIN]:
        notes.append(f"{_names(twins)}: thermal or multispectral, so not counted.")
    if copies := [f"{at.name} (as {at.stands_in})" for at in images if at.stands_in]:
        notes.append(f"Copies and single bands are counted once: {some(copies, _MOST_NAMED)}.")
    others = (at for at in images if not (at.stands_in or at.camera or at.unusable == TWIN))
    notes += [
        f"{_names(alike, _MOST_NAMED)}: not counted, since {why}."
        for why, alike in grouped(others, lambda at: at.unusable).items()
        if why
    ]
    return notes


def _placing(
    images: Sequence[Image], alone: Collection[str], altitude_m: float | None
) -> list[str]:
    notes = []
    guessed = (image for image in images if image.placed_by == "metadata")
    for group, photos in grouped(guessed, lambda image: image.group).items():
        error_m = np.median([photo.place_error_m or 0 for photo in photos])
        notes.append(
            f"{group}: {_names(photos)} matched no other photo, and were placed by metadata alone, "
            f"to about {error_m:.1f} m."
        )
    if sideless := [at for at in images if at.shot and at.shot.sideless and not at.place]:
        notes.append(
            f"{_names(sideless)}: the GPS does not say north or south, or east or west, so it is "
            "not used. Add the tags GPSLatitudeRef and GPSLongitudeRef."
        )
    if apart := [
        at for at in images if at.name in alone and not (at.place or at.unusable or at.fault)
    ]:
        notes.append(
            f"{_names(apart)} may show the same birds as other photos but could not be placed, so "
            "each is a group of its own. Placing needs GPS, a view straight down, and a height "
            "(see --altitude)."
        )
    if altitude_m and not any(image.below for image in images):
        notes.append(
            "--altitude was not used. It only places photos that have GPS, look straight down and "
            "state their lens or match each other."
        )
    return notes


def _unmatched(loose: Sequence[Image]) -> list[str]:
    return [
        f"{group}: only {tried:,} of its {len(photos):,} photos were searched for overlaps, since "
        "they are small and many. If some do overlap, count with --group-by image."
        for group, photos in grouped(loose, lambda image: image.group).items()
        if len(photos) > ALWAYS_MATCHED and (tried := len(to_match(photos))) < len(photos)
    ]


def _cameras(images: Sequence[Image]) -> list[str]:
    notes = []
    for camera, frames in grouped(images, lambda image: image.camera).items():
        if camera:
            unusable = sum(bool(frame.unusable) for frame in frames)
            notes.append(
                f"{camera}: a fixed camera, {len(frames):,} frames, {unusable:,} unusable."
            )
            if lost := [frame for frame in frames if frame.aligned is False]:
                notes.append(
                    f"{camera}: the view moved, and {_names(lost)} could not be matched to the "
                    "frame that the polygons were drawn on. Count those apart, with new polygons."
                )
    return notes
