"""From a request's files to images in their groups, each with the ground that it is to count."""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version

from birdsurvey.cluster.spread import MANY_IMAGES, Spread
from birdsurvey.errors import ImageError
from birdsurvey.imagery import Image, ImageFile, Layout, describe
from birdsurvey.imagery.grouping.groups import lay_out, place
from birdsurvey.imagery.io.squaring import squared
from birdsurvey.results.tables import ImageRow
from birdsurvey.survey.candidates import DETECTION_VERSION
from birdsurvey.survey.placements import Placements
from birdsurvey.survey.plan import digest
from birdsurvey.survey.request import Request
from birdsurvey.survey.retry import blamed_on, reading
from birdsurvey.survey.stated import with_stated

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Arranged:
    layout: Layout
    uncounted: dict[str, ImageRow]
    """By name, the rows of the images that will not be counted."""
    placements: Placements


def arranged(
    request: Request, spread: Spread, keep_sizes: Collection[tuple[int, int]] = ()
) -> Arranged:
    """Images of `keep_sizes` keep their own pixels, even where those are not square."""
    settings, listed = request.settings, request.listing.files
    if len(listed) >= MANY_IMAGES:
        log.info("Reading the headers of %s images.", f"{len(listed):,}")
    described = spread.map(partial(_describe, settings.bands), listed, crashed)
    uncounted = {each.image.name: each for each in described if isinstance(each, ImageRow)}
    request.check_some_can_be_read(uncounted)
    images = [each for each in described if isinstance(each, Image)]

    files = [polygons for polygons in request.polygons.values() if polygons]
    options = settings.group_by, settings.view, settings.altitude
    drawn_on = [sorted(set(each.drawn_on)) for each in files if each.in_pixels(images)]
    sizes = sorted(
        {(at.width, at.height) for at in images if squared(at) is not at} & {*keep_sizes}
    )
    key = digest([images, options, drawn_on, sizes, version("birdsurvey"), DETECTION_VERSION])
    placements = Placements(request.folder.path, key)
    work_out = partial(place, images, *options, files, spread.map, keep_sizes)
    placed, groups = placements.get(work_out, settings.overwrite)

    layout = with_stated(lay_out(placed, groups, settings.altitude, **request.polygons), settings)
    if request.sampled:
        request.sampled.check(layout.images)
    for image in layout.images:
        if image.fault:
            uncounted[image.name] = ImageRow(image, "failed", image.fault)
        elif image.unusable:
            uncounted[image.name] = ImageRow(image, "unusable", image.unusable)
    return Arranged(layout, uncounted, placements)


def crashed(image: Image | ImageFile) -> ImageRow:
    error = (
        f"{image.name}: reading it crashed the worker every time. The file may be damaged, or too "
        "large for the memory. Save it again as a tiled GeoTIFF."
    )
    return ImageRow(image, "failed", error)


def _describe(bands: tuple[int, ...] | None, file: ImageFile) -> Image | ImageRow:
    try:
        with blamed_on(file.name):
            return reading(partial(describe, file, bands), file.source)
    except ImageError as error:
        return ImageRow(file, "failed", str(error))
