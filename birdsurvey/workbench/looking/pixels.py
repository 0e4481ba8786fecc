"""The pixels of a result's images, for the map and the questions."""

import threading

from birdsurvey.geometry import Window
from birdsurvey.imagery import Reader
from birdsurvey.imagery.io.colours import Rgb
from birdsurvey.results.ground import Ground
from birdsurvey.results.pixels import Pixels
from birdsurvey.results.sources import Sources

_OPEN_IMAGES = 8


class Imagery:
    """The pixels of a result's images, of which the last few are kept open."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self._open: dict[str, Pixels] = {}
        self._lock = threading.Lock()

    def of(self, ground: Ground) -> Pixels:
        with self._lock:
            pixels = self._open.pop(ground.id, None) or Pixels(Reader(self.sources.image(ground)))
            self._open[ground.id] = pixels
            if len(self._open) > _OPEN_IMAGES:
                del self._open[next(iter(self._open))]
            return pixels

    def reduced(self, ground: Ground, window: Window, step: int) -> Rgb:
        return self.of(ground).reduced(window, step)
