"""One stretch of brightness for all the images of a mosaic, a flight or a fixed camera."""

from collections.abc import Sequence
from dataclasses import replace

from birdsurvey.imagery.grouping.occasions import grouped
from birdsurvey.imagery.image import Image
from birdsurvey.imagery.io.brightness import Levels, Stretch


def stretched_alike(images: Sequence[Image]) -> list[Image]:
    """The images, each stretched as all those of its number type would be if they were one."""
    changed = {}
    measured = [(at, at.encoding.colours) for at in images if at.encoding and not at.unusable]
    for alike in grouped(measured, lambda each: each[1].dtype).values():
        known = [(image, colours.levels) for image, colours in alike if colours.levels]
        if len(known) < 2:
            continue
        eight_bit = alike[0][1].eight_bit
        stretch = Levels.pooled([levels for _, levels in known]).stretch(eight_bit)
        is_photo = known[0][0].below is not None or known[0][0].grid is None
        # A thermal camera's zero drifts from shot to shot by more than a bird is warm.
        if not eight_bit and stretch.black > stretch.white / 2 and is_photo:
            centred = Levels.pooled([levels.moved(-levels.median) for _, levels in known])
            black, white = centred.stretch(eight_bit)
            for image, levels in known:
                own = Stretch(black + levels.median, white + levels.median)
                changed[image.name] = _with(image, own)
        else:
            changed |= {image.name: _with(image, stretch) for image, _ in alike}
    return [changed.get(image.name, image) for image in images]


def _with(image: Image, stretch: Stretch) -> Image:
    assert image.encoding
    if image.encoding.colours.stretch == stretch:
        return image
    colours = replace(image.encoding.colours, stretch=stretch)
    return replace(image, encoding=replace(image.encoding, colours=colours))
