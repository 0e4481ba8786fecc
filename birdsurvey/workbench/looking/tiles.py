"""A view in square JPEG tiles. Each level has half the detail of the one below it.

A huge picture without overviews must be decoded whole to be seen from afar. That is done only for
ground that a page keeps asking for and the ground next to it, and is kept in the user's cache
folder.
"""

import collections
import functools
import itertools
import shutil
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import PIL.Image
import platformdirs
import shapely
import simplejpeg

from birdsurvey import storage
from birdsurvey.errors import BirdsurveyError, StorageError
from birdsurvey.geometry import Window
from birdsurvey.imagery.masks import part
from birdsurvey.results.pictures import jpeg
from birdsurvey.workbench.looking.painting import blank, painted
from birdsurvey.workbench.looking.pixels import Imagery
from birdsurvey.workbench.looking.views import View

TILE_PX = 512
_BASE_LEVEL = 2
"""Up to here a tile is always painted from the images. Above, it may be made of four others."""
QUICK_PIXELS = 64_000_000
_MOST_AHEAD, _COARSEST_AHEAD = 24, 5
"""So many tiles next to those on the screen are made ready for a pan, up to this level."""
_FEW_IMAGES = 8
_WANTED_SECONDS = 3
_CACHE_BYTES = 2 << 30


class Tile(NamedTuple):
    level: int
    column: int
    row: int

    def window(self, view: View) -> Window:
        side = TILE_PX << self.level
        square = Window(self.column * side, self.row * side, side, side)
        return square.grown(0, view.width, view.height)

    def is_in(self, view: View) -> bool:
        window = self.window(view)
        return min(window.width, window.height) > 0

    def below(self, view: View, level: int) -> Iterator["Tile"]:
        """Row by row, which is the order in which files are quickest to decode."""
        side = TILE_PX << level
        for each in self.window(view).cut(side, side):
            yield Tile(level, each.x // side, each.y // side)

    def around(self, view: View) -> Iterator["Tile"]:
        """The corners first, since a pan reaches them last."""
        steps = sorted(itertools.product((-1, 0, 1), repeat=2), key=lambda at: not all(at))
        near = (Tile(self.level, self.column + x, self.row + y) for x, y in steps)
        return (each for each in near if min(each) >= 0 and each.is_in(view))


class UnwantedError(Exception):
    """The page has moved on, and no longer asks for this tile."""


class Tiles:
    def __init__(self, imagery: Imagery) -> None:
        self.imagery = imagery
        self._painting, self._building = ThreadPoolExecutor(2), ThreadPoolExecutor(1)
        self._making: dict[tuple[str, Tile], Future[bytes]] = {}
        self._asked_at: dict[tuple[str, Tile], float] = {}
        self._ahead: collections.deque[tuple[View, Tile]] = collections.deque(maxlen=_MOST_AHEAD)
        self._cache = platformdirs.user_cache_path("birdsurvey") / "tiles"
        self._building.submit(self._prepare_cache)

    def ask(self, view: View, tile: Tile) -> Future[bytes]:
        """Ask again within seconds, or the work on it stops. For one thread at a time."""
        now, key = time.monotonic(), (view.key, tile)
        self._asked_at[key] = now
        for other, making in list(self._making.items()):
            if making.done() and (making.exception() or not self._is_wanted(other)):
                del self._making[other]
                if other != key:
                    del self._asked_at[other]
        if key not in self._making:
            made: Future[bytes] = Future()
            made.set_running_or_notify_cancel()
            self._making[key] = made
            self._painting.submit(self._make, view, tile, made)
        return self._making[key]

    def close(self) -> None:
        self._asked_at.clear()
        self._painting.shutdown(cancel_futures=True)
        self._building.shutdown(cancel_futures=True)

    def _make(self, view: View, tile: Tile, made: Future[bytes], building: bool = False) -> None:
        try:
            self._check_wanted(view, tile)
            if self._is_quick(view, tile) or self._path(view, tile).exists():
                made.set_result(self._tile(view, tile))
            elif not building:  # so that no slow tile holds up the quick ones
                self._building.submit(self._make, view, tile, made, True)
            else:
                for base in tile.below(view, _BASE_LEVEL):
                    self._check_wanted(view, tile)
                    if not self._path(view, base).exists():
                        self._tile(view, base)
                made.set_result(self._tile(view, tile))
        except Exception as error:
            made.set_exception(error)
        else:
            if made.done():
                self._plan_ahead(view, tile)

    def _plan_ahead(self, view: View, tile: Tile) -> None:
        if tile.level <= _BASE_LEVEL:  # The person is at work on the dots.
            self._ahead.clear()
        elif tile.level <= _COARSEST_AHEAD and not self._is_quick(view, tile):
            fresh = (at for at in tile.around(view) if not self._path(view, at).exists())
            self._ahead.extend([(view, at) for at in fresh if (view, at) not in list(self._ahead)])
            self._building.submit(self._work_ahead)

    def _work_ahead(self) -> None:
        """It gives way to any tile that is asked for, whose making starts it again."""
        with suppress(IndexError, BirdsurveyError):
            while True:
                view, tile = self._ahead.pop()
                for each in (*tile.below(view, _BASE_LEVEL), tile):
                    if not self._asked_at or not all(map(Future.done, list(self._making.values()))):
                        self._ahead.append((view, tile))
                        return
                    if not self._path(view, each).exists():
                        self._tile(view, each)

    def _tile(self, view: View, tile: Tile) -> bytes:
        window, path = tile.window(view), self._path(view, tile)
        with suppress(OSError):
            return path.read_bytes()
        if not view.under(shapely.box(*window.bounds)):
            return _blank(*(-(-side >> tile.level) for side in (window.width, window.height)))
        if self._is_quick(view, tile):
            data = jpeg(painted(view, self.imagery.reduced, window, 1 << tile.level), 90)
        else:
            data = self._of_four(view, tile)
        if tile.level >= _BASE_LEVEL and view.width * view.height > QUICK_PIXELS:
            with suppress(StorageError):  # A full disk only makes it slower.
                storage.write(path.as_posix(), data)
        return data

    def _of_four(self, view: View, tile: Tile) -> bytes:
        window, level = tile.window(view), tile.level - 1
        rgb = blank(*(-(-side >> level) for side in (window.width, window.height)))
        for child in tile.below(view, level):
            quarter = simplejpeg.decode_jpeg(self._tile(view, child))
            corner = child.column % 2 * TILE_PX, child.row % 2 * TILE_PX
            rgb[part(Window(*corner, *quarter.shape[1::-1]))] = quarter
        return jpeg(np.asarray(PIL.Image.fromarray(rgb).reduce(2)), 90)

    def _is_quick(self, view: View, tile: Tile) -> bool:
        if tile.level <= _BASE_LEVEL or view.width * view.height <= QUICK_PIXELS:
            return True
        members = view.under(shapely.box(*tile.window(view).bounds))
        return len(members) <= _FEW_IMAGES and all(
            self.imagery.of(at.ground).coarsest << _BASE_LEVEL >= 1 << tile.level for at in members
        )

    def _is_wanted(self, key: tuple[str, Tile]) -> bool:
        return time.monotonic() - self._asked_at.get(key, -np.inf) < _WANTED_SECONDS

    def _check_wanted(self, view: View, tile: Tile) -> None:
        if not self._is_wanted((view.key, tile)):
            raise UnwantedError

    def _path(self, view: View, tile: Tile) -> Path:
        return self._cache / view.picture_key / "{}-{}-{}.jpg".format(*tile)

    def _prepare_cache(self) -> None:
        """Keep it from other users, and remove the oldest views once it is large."""
        self._cache.mkdir(0o700, parents=True, exist_ok=True)
        used = 0
        for folder in sorted(self._cache.iterdir(), key=lambda at: -at.stat().st_mtime):
            used += sum(file.stat().st_size for file in folder.iterdir())
            if used > _CACHE_BYTES:
                shutil.rmtree(folder, ignore_errors=True)


@functools.lru_cache(8)
def _blank(width: int, height: int) -> bytes:
    return jpeg(blank(width, height), 90)
