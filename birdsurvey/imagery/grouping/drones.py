"""What drones leave on a card that would spoil a flight's count."""

import re
from collections.abc import Sequence
from dataclasses import replace

from birdsurvey.imagery.image import Image

TWIN = "it is a thermal or multispectral shot, and the colour photos are counted in its place"
_OTHER_LENS = re.compile(r"(^|/)DJI_[\d_]+_(T|THRM|F|MS_[A-Z]+)\.\w+$", re.IGNORECASE)


def without_twins(images: Sequence[Image]) -> tuple[list[Image], list[Image]]:
    """The images to count, and those that other lenses took beside colour photos, as unusable."""
    coloured = {image.folder for image in images if not _from_other_lens(image)}
    twins = {at.name: at for at in images if at.folder in coloured and _from_other_lens(at)}
    rest = [image for image in images if image.name not in twins]
    return rest, [replace(twin, unusable=TWIN) for twin in twins.values()]


def with_level_shots(images: Sequence[Image]) -> list[Image]:
    """A gimbal's zeros do mean the horizon, where the same camera reports other angles too."""
    reporting = {at.shot.camera for at in images if at.shot and at.shot.pitch_deg is not None}
    return [
        replace(image, shot=replace(shot, pitch_deg=0))
        if (shot := image.shot) and shot.gimbal_all_zero and shot.camera in reporting
        else image
        for image in images
    ]


def _from_other_lens(image: Image) -> bool:
    if image.shot is None or image.grid:
        return False
    return not image.shot.in_colour or bool(_OTHER_LENS.search(image.name))
