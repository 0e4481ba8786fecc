"""Pixels and masks, georeference, drone poses, groups and overlaps.

`find_images` lists the files, `describe` reads the header of each, and `arrange` decides which
ground each image counts. A `Reader` then gives the scenes.
"""

from birdsurvey.imagery.files import ImageFile, Listing, find_images
from birdsurvey.imagery.header import describe
from birdsurvey.imagery.image import Image
from birdsurvey.imagery.place import Place
from birdsurvey.imagery.polygons import Polygons, read_polygons
from birdsurvey.imagery.reader import Reader, seen, thumbnail

__all__ = [
    "Image",
    "ImageFile",
    "Listing",
    "Place",
    "Polygons",
    "Reader",
    "describe",
    "find_images",
    "read_polygons",
    "seen",
    "thumbnail",
]
