"""The picture of each plot, with its surroundings."""

import functools
from collections import OrderedDict
from collections.abc import Callable, Iterable

from birdsurvey.geometry import Window
from birdsurvey.imagery import Reader
from birdsurvey.results.ground import Ground
from birdsurvey.results.pictures import jpeg, read_shown
from birdsurvey.results.sources import Sources

_KEPT = 256
_IN_ONE_PASS = 128


class Pictures:
    """For one thread at a time."""

    def __init__(self, sources: Sources) -> None:
        self._made: OrderedDict[tuple[str, Window], bytes] = OrderedDict()
        self._reader = functools.lru_cache(3)(lambda ground: Reader(sources.image(ground)))

    def get(self, ground: Ground, window: Window, coming: Callable[[], Iterable[Window]]) -> bytes:
        """A window as a JPEG. `coming` gives those of this image that will be asked for next."""
        if (ground.name, window) not in self._made:
            reader, windows = self._reader(ground), {window}
            if reader.image.encoding and reader.image.encoding.sequential:
                # Each step back decodes such a file from its top, so go down it once for many.
                windows |= set(list(coming())[:_IN_ONE_PASS])
            for each in sorted(windows, key=lambda at: at.y):
                self._made[ground.name, each] = jpeg(read_shown(reader, each), 95)
                self._made.move_to_end((ground.name, each))
            while len(self._made) > _KEPT:
                self._made.popitem(last=False)
        return self._made[ground.name, window]
