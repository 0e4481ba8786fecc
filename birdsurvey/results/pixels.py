"""An image's pixels at a smaller scale, from its overviews where it has any."""

import functools
import math
from typing import Any

import numpy as np
import PIL.Image

from birdsurvey.geometry import Window
from birdsurvey.imagery import Reader
from birdsurvey.imagery.io.colours import Rgb
from birdsurvey.imagery.io.rasters import Raster
from birdsurvey.results.pictures import NO_DATA, read_shown


class Pixels:
    """One image's, for any number of threads."""

    def __init__(self, reader: Reader) -> None:
        self._reader, self._image = reader, (image := reader.image)
        self._raster: Raster | None = None
        self.coarsest = 1
        """How many times smaller the smallest overview is."""
        encoding = image.encoding
        if encoding and image.orientation == 1 and encoding.colours.mask != "sidecar":
            self._raster = Raster(image.file, encoding.driver)
            if not encoding.band_files:
                self.coarsest = max(self._raster.use(lambda at: at.overviews(1)), default=1)

    def reduced(self, window: Window, step: int) -> Rgb:
        """A window, with one pixel for each `step` of the image's."""
        if self._raster and min(step, self.coarsest) > 1:
            return self._raster.use(functools.partial(self._from_overview, window, step))
        rgb = read_shown(self._reader, window)
        if step == 1:
            return np.ascontiguousarray(rgb)
        # Band by band, as a mosaic is decoded. Interleaving them first takes seven times as long.
        bands = map(np.ascontiguousarray, np.moveaxis(rgb, -1, 0))
        return np.dstack([np.asarray(PIL.Image.fromarray(band).reduce(step)) for band in bands])

    def _from_overview(self, window: Window, step: int, dataset: Any) -> Rgb:
        assert self._image.encoding
        colours = self._image.encoding.colours
        left, top, right, bottom = np.multiply(window.bounds, self._image.to_stored * 2).round()
        shape = math.ceil(window.height / step), math.ceil(window.width / step)
        where = {"window": ((top, bottom), (left, right)), "out_shape": shape}
        values = dataset.read(colours.to_read, **where)
        rgb = np.moveaxis(colours.rgb(values), 0, -1)
        rgb = colours.stretch.shown.applied(rgb) if colours.eight_bit else rgb
        valid = colours.valid(values)
        if colours.mask == "internal":
            valid = dataset.read_masks(1, **where) > 0
        return rgb if valid is None else np.where(valid[..., None], rgb, np.array(NO_DATA, "u1"))
