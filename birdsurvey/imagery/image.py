"""What is known of an image without its pixels."""

import math
import posixpath
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

import shapely

from birdsurvey.geometry import Window
from birdsurvey.imagery.io.colours import Colours
from birdsurvey.imagery.io.exif import Shot
from birdsurvey.imagery.io.files import ImageFile
from birdsurvey.imagery.place import Geometry, Place

Stored = Literal["tiles", "rows", "whole"]


@dataclass(frozen=True, slots=True)
class Encoding:
    """How GDAL gets an image's pixels out of its file."""

    driver: str
    colours: Colours
    block: tuple[int, int]
    """The width and height of the pieces that the file is compressed in."""
    sequential: bool
    """True where a row can be reached only by decoding those above it."""
    planar: bool
    """True where each band is stored apart."""
    band_name: str | None = field(default=None, repr=False)
    """What the file calls its first band."""
    band_files: tuple[ImageFile, ...] = field(default=(), repr=False)
    """Where each band is a file of its own, the file for each of `colours.to_read`."""
    band_marks: int = 0
    """Changes with their pixels, and not with their paths."""


@dataclass(frozen=True, slots=True)
class Image:
    """One image, upright. `describe` gives its own facts, and `arrange` its part in a survey."""

    file: ImageFile
    width: int
    height: int
    encoding: Encoding | None = None
    """None for a photo that is decoded whole."""
    orientation: int = 1
    shot: Shot | None = None
    taken_at: datetime | None = None
    time_source: Literal["exif", "metadata", "name", "given"] | None = None
    place: Place | None = None
    site_grid: Place | None = None
    """Coordinates that are tied to no spot on Earth. They still show which tiles overlap."""
    stated_gsd_m: float | None = None
    """The side of a pixel on the ground, as the user gave it for an image with no place."""
    placed_by: Literal["georeference", "features", "metadata"] | None = None
    place_error_m: float | None = None
    """For a photo, how far apart it and its neighbours put the same ground."""
    below: tuple[float, ...] | None = None
    """For a placed photo, the pixel that lies straight below the camera."""
    stored_size: tuple[int, int] | None = None
    """The file's width and height, where its pixels are resampled to be square on the ground."""
    remark: str | None = None
    """What the user should know of how it is read."""

    group: str = ""
    owned: Geometry | None = None
    """The part whose birds are to be counted, in pixels. None means all of it."""
    seams: Geometry | None = None
    """Lines, in pixels, at which another photo of the flight takes over."""
    oblique: bool = False
    unusable: str | None = None
    """Why the image shows nothing that can be counted."""
    stands_in: str | None = None
    """The image that is counted in its place, as its best copy."""
    camera: str | None = None
    """The fixed camera that took this frame."""
    from_reference: tuple[float, ...] | None = None
    """A homography from the pixels of the frame that the camera's polygons were drawn on."""
    aligned: bool | None = None
    """False where the view moved and could not be matched, so that `from_reference` is old."""
    fault: str | None = None
    """An error that planning met. Reading the image raises it."""

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def source(self) -> str:
        return self.file.source

    @property
    def version(self) -> str:
        return self.file.version

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.name)

    @property
    def grid(self) -> Place | None:
        return self.place or self.site_grid

    @property
    def file_size_px(self) -> tuple[int, int]:
        """The width and height that other programs show."""
        return self.stored_size or (self.width, self.height)

    @property
    def to_stored(self) -> tuple[float, float]:
        """The factors from the pixels that are counted to the file's own."""
        return self.file_size_px[0] / self.width, self.file_size_px[1] / self.height

    @property
    def stored(self) -> Stored:
        """What can be decoded without the rest: tiles, full-width rows, or nothing."""
        if self.encoding is None:
            return "whole"
        width, height = self.file_size_px
        in_rows = self.encoding.block[0] >= (height if self.orientation > 4 else width)
        return "rows" if in_rows else "tiles"

    @property
    def sequential(self) -> bool:
        """True where each Reader must decode its way down from the top: PNG, or one strip."""
        return self.encoding is not None and self.encoding.sequential

    @property
    def all_may_be_masked(self) -> bool:
        """True where it has ground to count, and a mask that may hide it."""
        has_ground = self.owned is None or not self.owned.is_empty
        return has_ground and self.encoding is not None and self.encoding.colours.may_mask

    @property
    def frame(self) -> Geometry:
        """The image's rectangle in pixels, with corners enough to bend with a projection."""
        return shapely.box(0, 0, self.width, self.height).segmentize(4096 + self.width / 16)

    @property
    def footprint(self) -> Geometry | None:
        """The image's rectangle in longitude and latitude."""
        return self.place.geometry_to_lonlat(self.frame) if self.place else None

    @property
    def gsd_m(self) -> float | None:
        """The side of a square as large as the middle pixel."""
        if self.place is None:
            return self.stated_gsd_m
        return math.sqrt(self.place.pixel_m2(*self.place.centre))

    def area_m2(self, shape: Geometry) -> float | None:
        """The ground area of a shape in this image's pixels."""
        if self.place is None:
            return self.stated_gsd_m and float(shape.area * self.stated_gsd_m**2)
        if shape.is_empty:
            return 0.0
        return float(shape.area * self.place.pixel_m2(*shape.centroid.coords[0]))

    def wants(self, window: Window) -> bool:
        """False where no bird in this window is to be counted, so that it need not be read."""
        if self.unusable:
            return False
        return self.owned is None or bool(clip(self.owned, window).area > 0)


def windows_over(image: Image, shape: Geometry, side_px: int) -> list[Window]:
    """The squares of a grid over the image that a shape touches, row by row."""
    if shape.is_empty:
        return []
    left, top, right, bottom = (max(round(edge), 0) for edge in shape.bounds)
    right, bottom = min(right, image.width), min(bottom, image.height)
    squares = Window(left, top, right - left, bottom - top).cut(side_px, side_px)
    return [square for square in squares if clip(shape, square).area > 0]


def clip(shape: Geometry, window: Window) -> Geometry:
    """The part of a shape that lies in a window."""
    return shapely.clip_by_rect(shape, *window.bounds)
