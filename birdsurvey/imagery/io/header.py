"""Describing an image from its header and its sidecars."""

import re
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
from PIL.Image import Exif
from PIL.JpegImagePlugin import JpegImageFile

from birdsurvey import storage
from birdsurvey.errors import ImageError
from birdsurvey.imagery.image import Encoding, Image
from birdsurvey.imagery.io import exif, limits
from birdsurvey.imagery.io.bands import band_in, missing_colour
from birdsurvey.imagery.io.colours import MaskApart, choose_colours
from birdsurvey.imagery.io.dates import time_in, time_in_path
from birdsurvey.imagery.io.files import ImageFile, damaged, refusal
from birdsurvey.imagery.io.formats import ARCHIVE_SUFFIXES, SIGNATURE_BYTES, format_of, suffix_of
from birdsurvey.imagery.io.orientation import upright_to_stored
from birdsurvey.imagery.io.photos import PILLOW_FORMATS, frames_in, opened
from birdsurvey.imagery.io.pillow import PILLOW_ERRORS, any_size
from birdsurvey.imagery.io.sampling import ends_in_zeros, lost_band, measured
from birdsurvey.imagery.io.sidecars import Georeference, with_sidecars
from birdsurvey.imagery.io.tiff import has_internal_mask
from birdsurvey.imagery.place import Place

_TIME_TAGS = ("ACQUISITIONDATETIME", "ACQUISITION_DATE", "EXIF_DateTimeOriginal")
_NO_PICTURE = {
    "a model of heights": re.compile(r"(?<![a-z])(dsm|dtm|dem|chm)(?![a-z])"),
    "a vegetation index": re.compile(r"(?<![a-z])(g?ndvi|ndre|ndwi|osavi|lci)(?![a-z])"),
}
_BLANK = (
    "part of it is blank, as a broken download or a mosaic's rim leaves, "
    "and that ground is not counted as seen"
)


def describe(file: ImageFile, bands: Sequence[int] | None = None) -> Image:
    """An image's size, colours, time and place. `bands` are red, green and blue, counted from 1."""
    with storage.open_file(file.source, file.size) as stream:
        driver = _driver(file, stream.read(SIGNATURE_BYTES))
        stream.seek(0)
        if driver == "JPEG":
            image, found = _jpeg(file, stream, bands)
        elif driver in PILLOW_FORMATS:
            image, found = _photo(file, driver, stream)
        else:
            if driver in ("PNG", "WEBP"):
                limits.check_pages(file, frames_in(driver, stream))
            masked = driver == "GTiff" and has_internal_mask(file, stream)
            image, found = _raster(file, driver, bands, masked)
            if driver == "GTiff" and not found.transform:
                image = _with_tiff_exif(image, stream)
    if image.taken_at is None and (named := time_in_path(file)):
        image = replace(image, taken_at=named, time_source="name")
    return _placed(image, found)


def _driver(file: ImageFile, start: bytes) -> str:
    if driver := format_of(start):
        if driver in ("VRT", "HFA") and file.confined:
            raise refusal(file)
        return driver
    if file.version.startswith(storage.BROKEN_LINK):
        cause = "it is a link to something that is gone. Attach its disk, or remove the link."
    elif not start:
        cause = "the file is empty. Copy it again."
    elif suffix_of(file.name) in ARCHIVE_SUFFIXES:
        cause = "it is an archive, and pictures are not read from those. Unpack it."
    else:
        cause = (
            "it does not hold a JPEG, TIFF, PNG, HEIC or other image that is read. "
            "Copy it again, or export it as one of those."
        )
    raise ImageError(f"{file.name}: {cause}")


def _photo(file: ImageFile, kind: str, stream: BinaryIO) -> tuple[Image, Georeference]:
    with opened(file, kind, stream) as picture:
        limits.check_whole(file, kind, *picture.size)
        if kind != "HEIC":  # The further pictures of a HEIC are the same moment.
            limits.check_pages(file, getattr(picture, "n_frames", 1))
        image = Image(file, *picture.size)
        with suppress(*PILLOW_ERRORS):
            image = _with_exif(image, picture.getexif(), picture.info.get("xmp") or b"")
    return image, with_sidecars(file, Georeference())


def _jpeg(
    file: ImageFile, stream: BinaryIO, bands: Sequence[int] | None
) -> tuple[Image, Georeference]:
    try:
        with any_size():
            picture = JpegImageFile(stream)
    except PILLOW_ERRORS as error:
        raise damaged(file, "its header cannot be read") from error
    width, height = picture.size
    limits.check_size(file, "JPEG", width, height)
    if picture.info.get("progressive"):
        limits.check_whole(file, "progressive JPEG", width, height)
    image, found = Image(file, width, height), with_sidecars(file, Georeference())
    masked = found.nodata or "mask" in file.sidecars
    if width * height > limits.MAX_WHOLE_PIXELS or masked or tuple(bands or (1, 2, 3)) != (1, 2, 3):
        image, found = _raster(file, "JPEG", bands, False)
    with suppress(*PILLOW_ERRORS):  # the picture may be whole though its notes are not
        image = _with_exif(image, picture.getexif(), picture.info.get("xmp", b""))
    return image, found


def _raster(
    file: ImageFile, driver: str, bands: Sequence[int] | None, masked: bool
) -> tuple[Image, Georeference]:
    from birdsurvey.imagery.io.rasters import Raster, has_mask_band

    def read(dataset: Any) -> tuple[Image, Georeference]:
        limits.check_raster(file, dataset)
        if bands and max(bands) > dataset.count:
            raise ImageError(
                f"{file.name}: --bands names band {max(bands)}, but it has only {dataset.count}."
            )
        found = with_sidecars(file, _georeference(dataset))
        internal = masked or (driver == "VRT" and has_mask_band(dataset))
        apart: MaskApart = (
            "sidecar" if "mask" in file.sidecars else "internal" if internal else None
        )
        sequential = _sequential(dataset)
        colours = measured(dataset, choose_colours(dataset, bands, found.nodata, apart), sequential)
        block_height, block_width = dataset.block_shapes[0]
        planar = dataset.tags(ns="IMAGE_STRUCTURE").get("INTERLEAVE") == "BAND"
        if planar and driver == "GTiff" and lost_band(dataset, colours.bands):
            raise damaged(file, "its last band ends in zeros")
        block = (block_width, block_height)
        encoding = Encoding(
            driver, colours, block, sequential, planar, band_in(dataset.descriptions[0])
        )
        image = Image(file, dataset.width, dataset.height, encoding)
        image = replace(image, unusable=None if bands else _why_no_picture(file, dataset))
        # The sample does not see a sidecar's mask, so a rim under it only seems undeclared.
        undeclared = colours.fills and colours.mask != "sidecar"
        if undeclared or (colours.mask in ("alpha", "nodata") and ends_in_zeros(dataset)):
            image = replace(image, remark=_BLANK)
        tags = dataset.tags()
        # TIFF's own date is often only that of saving, so a date in the name is believed first.
        keys = _TIME_TAGS if time_in_path(file) else (*_TIME_TAGS, "TIFFTAG_DATETIME")
        if taken_at := next(filter(None, (time_in(tags.get(key, "")) for key in keys)), None):
            image = replace(image, taken_at=taken_at, time_source="metadata")
        return image, found

    with closing(Raster(file, driver)) as raster:
        return raster.use(read)


def _why_no_picture(file: ImageFile, dataset: Any) -> str | None:
    if sum(kind.name != "alpha" for kind in dataset.colorinterp) == 1:
        for what, names in _NO_PICTURE.items():
            if names.search(storage.name(file.name).lower()):
                return f"it is {what}, not a picture"
    return missing_colour(dataset)


def _sequential(dataset: Any) -> bool:
    if dataset.driver != "GTiff":
        return dataset.driver in ("JPEG", "PNG", "WEBP")
    # GDAL shows one large strip as many rows, of which only the first has a place in the file.
    first, second = (limits.tiff_block(dataset, 0, row)[1] for row in (0, 1))
    return dataset.block_shapes[0][0] == 1 and first > 0 and second == 0


def _georeference(dataset: Any) -> Georeference:
    from rasterio.transform import from_gcps

    crs, transform = dataset.crs, dataset.transform
    if transform.is_identity and len(dataset.gcps[0]) >= 3:
        crs, transform = dataset.gcps[1], from_gcps(dataset.gcps[0])
    numbers = None if transform.is_identity else tuple(transform)[:6]
    # A PNG's transparent colour has a value for each band, of which `nodata` is only the first.
    nodata = tuple(map(float, dataset.tags().get("NODATA_VALUES", "").split()))
    if not nodata and dataset.nodata is not None:
        nodata = (dataset.nodata,)
    return Georeference(crs.to_wkt() if crs else None, numbers, nodata)


def _with_tiff_exif(image: Image, stream: BinaryIO) -> Image:
    with suppress(*PILLOW_ERRORS):
        tags = Exif()
        stream.seek(0)
        tags.load_from_fp(stream)
        xmp = tags.get(700, b"")
        return _with_exif(image, tags, xmp if isinstance(xmp, bytes) else str(xmp).encode())
    return image


def _with_exif(image: Image, tags: Exif, xmp: bytes) -> Image:
    width, height, orientation = image.width, image.height, exif.orientation(tags)
    if orientation > 4:
        width, height = height, width
    image = replace(image, width=width, height=height, orientation=orientation)
    with suppress(*PILLOW_ERRORS):
        if taken_at := exif.time_taken(tags):
            image = replace(image, taken_at=taken_at, time_source="exif")
        if tags or xmp:
            image = replace(image, shot=exif.read_shot(tags, xmp, width, height))
    return image


def _placed(image: Image, found: Georeference) -> Image:
    if found.transform is None:
        return image
    # Map software pays no heed to EXIF, so a georeference is that of the stored pixels.
    turn = upright_to_stored(image.orientation, image.width, image.height)
    matrix = np.reshape([*found.transform, 0, 0, 1], (3, 3)) @ turn
    if not np.isfinite(matrix).all() or np.linalg.det(matrix) == 0:
        return image
    place = Place.of(found.crs or "", matrix, image.width, image.height)
    if found.crs and place.on_earth:
        return replace(image, place=place, placed_by="georeference")
    return replace(image, site_grid=place)
