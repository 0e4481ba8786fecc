"""Mosaics that are saved as one file for each band, as multispectral software saves them."""

import re
from collections.abc import Sequence
from dataclasses import replace

from birdsurvey.imagery.grouping.occasions import grouped
from birdsurvey.imagery.image import Image
from birdsurvey.imagery.io.bands import BAND, RGB, band_in
from birdsurvey.imagery.io.brightness import Levels

_NO_COLOURS = (
    "the mosaic's files lack a red, a green or a blue band, and the model needs true colours. "
    "Count the colour imagery, or give one band's file alone and review that count"
)


def with_bands_joined(images: Sequence[Image]) -> tuple[list[Image], list[Image]]:
    """The images with each mosaic's bands as one, and the other bands' files as unusable."""
    coloured = {_ground(at): at for at in images if at.grid and not _is_grey(at)}
    greys = [at for at in images if _is_grey(at) and _band(at)]
    joined, others = dict[str, Image](), []
    for (ground, _), files in grouped(greys, lambda at: (_ground(at), _less_band(at))).items():
        bands = {_band(image): image for image in files}
        if len(bands) < max(len(files), 2):
            continue
        if not (image := coloured.get(ground) or _joined(bands)):
            joined |= {at.name: replace(at, unusable=_NO_COLOURS) for at in files}
            continue
        joined[image.name] = image
        why = f"it is one band of the imagery that is counted as {image.name}"
        others += [
            replace(at, unusable=why, stands_in=image.name) for at in files if at.name != image.name
        ]
    gone = {image.name for image in others}
    return [joined.get(at.name, at) for at in images if at.name not in gone], others


def _is_grey(image: Image) -> bool:
    """The bands of a raw shot come from several lenses, and do not lie on each other."""
    colours = image.encoding and image.encoding.colours
    is_shot = image.shot and image.shot.camera and not image.grid
    return bool(colours and len(colours.bands) == 1 and not colours.palette and not is_shot)


def _ground(image: Image) -> object:
    """Bands are saved one after another, so their times agree only to the day."""
    day = image.taken_at and image.taken_at.date()
    return image.width, image.height, image.grid and image.grid.matrix, day


def _band(image: Image) -> str | None:
    band = band_in(image.name) or (image.encoding and image.encoding.band_name) or None
    # Only a shared georeference shows that B1 and B2 are bands, and not plots.
    return None if band and not image.grid and re.fullmatch(r"b\d+", band) else band


def _less_band(image: Image) -> str:
    """What the files of one mosaic have in common. If the band is not in the name, the folder."""
    return BAND.sub("", image.name.lower()) if band_in(image.name) else image.folder


def _joined(bands: dict[str | None, Image]) -> Image | None:
    """Bands that have only numbers are taken as those of one file are: the first three."""
    numbered = {
        int(n[0]): at for name, at in bands.items() if (n := re.search(r"\d+$", name or ""))
    }
    if set(RGB) <= bands.keys():
        chosen = [bands[colour] for colour in RGB]
    elif len(numbered) == len(bands) >= len(RGB):
        chosen = [numbered[number] for number in sorted(numbered)[: len(RGB)]]
    else:
        return None
    first = chosen[0].encoding
    assert first
    colours = [image.encoding.colours for image in chosen if image.encoding]
    known = [each.levels for each in colours if each.levels]
    if len({each.dtype for each in colours}) > 1 or not known:
        return chosen[1]
    levels = Levels.pooled(known)
    own = first.colours
    own = replace(own, bands=own.bands * 3, nodata=own.nodata * 3, levels=levels)
    own = replace(own, stretch=levels.stretch(own.eight_bit))
    planes = tuple(image.file for image in (*chosen, chosen[0]))[: len(own.to_read)]
    marks = tuple(each.quantiles for each in known)
    encoding = replace(first, colours=own, band_files=planes, band_marks=hash(marks))
    return replace(chosen[0], encoding=encoding)
