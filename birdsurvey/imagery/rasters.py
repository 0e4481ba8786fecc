"""Opening and reading files through GDAL, with errors that say whether to try again."""

import functools
import re
import threading
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, TypeVar

import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from birdsurvey import storage
from birdsurvey.errors import BirdsurveyError, StorageError
from birdsurvey.imagery.files import ImageFile, damaged, refusal

T = TypeVar("T")

# The reader keeps decoded pixels itself. GDAL needs room only for the read that is under way.
_CACHE_BYTES = 128 << 20
_ATTEMPTS = 3
_PASSING = re.compile(r"\bHTTP\b|\bcurl\b|Input/output error|Too many open files", re.IGNORECASE)

warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)


class Raster:
    """One file, for any number of threads. GDAL's handles are not, so each borrows its own."""

    def __init__(self, file: ImageFile, driver: str, path: str | None = None) -> None:
        self._file, self._driver, self._path = file, driver, path or file.source
        self._idle: list[Any] = []
        self._lock = threading.Lock()

    def use(self, action: Callable[[Any], T]) -> T:
        """What the action makes of the open dataset."""
        failures = []
        while True:
            try:
                with self._environment():
                    return self._borrow(action)
            except (RasterioError, CPLE_BaseError) as error:
                failures.append(_cause(error))
                # A dropped connection reads like a short file. Ask the storage, and try again.
                self.close()
                storage.read(self._path, 0, 1)
                if len(failures) == (_ATTEMPTS if storage.is_s3(self._path) else 1):
                    raise self._explained(failures) from error

    def close(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, []
        for dataset in idle:
            dataset.close()

    def _borrow(self, action: Callable[[Any], T]) -> T:
        with self._lock:
            dataset = self._idle.pop() if self._idle else None
        if dataset is None:
            dataset = self._open()
        try:
            result = action(dataset)
        except BaseException:
            dataset.close()
            raise
        with self._lock:
            self._idle.append(dataset)
        return result

    def _open(self) -> Any:
        dataset = rasterio.open(storage.gdal_path(self._path), driver=self._driver, sharing=False)
        # GDAL opens the file that this names as soon as it is asked for a mask.
        if self._file.confined and dataset.tags(ns="OVERVIEWS"):
            dataset.close()
            raise refusal(self._file)
        return dataset

    def _environment(self) -> AbstractContextManager[Any]:
        _limit_cache()
        options: dict[str, Any] = {"GDAL_ERROR_ON_LIBJPEG_WARNING": True}
        if self._driver != "VRT":  # whose sources may need their own sidecars
            options |= {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR", "GDAL_PAM_ENABLED": False}
        return storage.gdal_env(self._path, **options)

    def _explained(self, failures: list[str]) -> BirdsurveyError:
        cause = failures[-1].replace(storage.gdal_path(self._path), storage.name(self._path))
        if len(set(failures)) > 1 or _PASSING.search(cause.replace(storage.name(self._path), "")):
            return StorageError(f"{self._file.name}: reading it failed ({cause}). Try again.")
        return damaged(self._file, cause)


def _cause(error: BaseException) -> str:
    """GDAL's first complaint. The later ones only say that the read failed."""
    return _cause(error.__cause__) if error.__cause__ else str(error).strip().rstrip(".")


@functools.cache
def _limit_cache() -> None:
    rasterio.env.set_gdal_config("GDAL_CACHEMAX", _CACHE_BYTES)
