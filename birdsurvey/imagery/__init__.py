"""Pixels and masks, georeference, drone poses, groups and overlaps.

`find_images` lists the files, `describe` reads the header of each, and `arrange` decides which
ground each image counts. A `Reader` then gives the scenes.
"""

from birdsurvey.imagery.areas.polygons import Polygons, read_polygons
from birdsurvey.imagery.grouping.groups import Group, Layout, arrange
from birdsurvey.imagery.image import Image
from birdsurvey.imagery.io.files import ImageFile, Listing, find_images
from birdsurvey.imagery.io.header import describe
from birdsurvey.imagery.io.reader import Reader, UnusableError, seen, thumbnail
from birdsurvey.imagery.place import Place
from birdsurvey.imagery.totals import area_totals, seam_birds, series

__all__ = [
    "Group",
    "Image",
    "ImageFile",
    "Layout",
    "Listing",
    "Place",
    "Polygons",
    "Reader",
    "UnusableError",
    "area_totals",
    "arrange",
    "describe",
    "find_images",
    "read_polygons",
    "seam_birds",
    "seen",
    "series",
    "thumbnail",
]
