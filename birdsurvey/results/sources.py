"""Finding a result's images again."""

from collections.abc import Sequence
from typing import Self

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.imagery import Image, describe, find_images
from birdsurvey.imagery.io.identity import image_id
from birdsurvey.imagery.io.squaring import squared
from birdsurvey.results.ground import Ground
from birdsurvey.results.record import Record

_WAY_OUT = "give --images the folder that holds"


class Sources:
    """`moved_to` is a folder with copies of the images. Those are held only to their size."""

    def __init__(self, bands: Sequence[int] | None, confined: bool, moved_to: str | None) -> None:
        self._bands, self._confined = bands, confined
        self._moved_to = moved_to and storage.absolute(moved_to)

    @classmethod
    def of(cls, record: Record, moved_to: str | None = None) -> Self:
        """Those of a result, read as its count read them."""
        return cls(record.settings.get("bands"), bool(record.settings.get("confined")), moved_to)

    def image(self, ground: Ground) -> Image:
        """The image as it was counted, or a UsageError."""
        path = storage.join(self._moved_to, ground.name) if self._moved_to else ground.source
        if storage.stat(path) is None:
            raise UsageError(
                f"{path}: this image is gone. Put it back, or {_WAY_OUT} {ground.name}."
            )
        (file,) = find_images([path], self._confined).files
        image = describe(file, self._bands)
        touched = not self._moved_to and file.version != ground.version
        if touched and not ground.id.startswith(image_id(image)):
            raise UsageError(
                f"{path}: this file has changed since it was counted. Count it again or, if it "
                f"was only copied, {_WAY_OUT} {ground.name}."
            )
        if (image.width, image.height) != (ground.width, ground.height):
            image = squared(image)
        if (image.width, image.height) != (ground.width, ground.height):
            raise UsageError(
                f"{path}: it has {image.width:,} × {image.height:,} pixels, and the image that was "
                f"counted had {ground.width:,} × {ground.height:,}. Check --images."
            )
        return image
