"""Opening and reading files through GDAL, with errors that say whether to try again."""

import functools
import io
import re
import threading
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, BinaryIO, TypeVar

import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.enums import MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError, RasterioIOError

from birdsurvey import storage
from birdsurvey.errors import BirdsurveyError, ImageError, StorageError
from birdsurvey.imagery.io.files import ImageFile, damaged, refusal
from birdsurvey.imagery.io.limits import too_large

T = TypeVar("T")

# The reader keeps decoded pixels itself. GDAL needs room only for the read that is under way.
_CACHE_BYTES = 48 << 20
_GDAL_ERRORS = (RasterioError, CPLE_BaseError)
_ABSURD = re.compile("Too large|Too many blocks|zero number of|Invalid IHDR|Invalid dataset dim")
_PASSING = re.compile(
    r"\bHTTP\b|\bcurl\b|<Error>|token|Input/output error|Too many open files", re.IGNORECASE
)

warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)


class Raster:
    """One file, for any number of threads. GDAL's handles are not, so each borrows its own."""

    def __init__(self, file: ImageFile, driver: str, path: str | None = None) -> None:
        self._file, self._driver, self._path = file, driver, path or file.source
        self._idle: list[Any] = []
        self._lock = threading.Lock()

    def use(self, action: Callable[[Any], T]) -> T:
        """What the action makes of the open dataset."""
        try:
            with self._environment():
                return self._borrow(action)
        except _GDAL_ERRORS as error:
            self.close()  # the handles may hold credentials that have expired
            if storage.is_s3(self._path) and self._driver != "VRT":
                return self._use_through_boto3(action)
            storage.read(self._path, 0, 1)  # which explains a file that is gone
            raise self._explained(error) from error

    def close(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, []
        for dataset in idle:
            dataset.close()

    def _borrow(self, action: Callable[[Any], T]) -> T:
        with self._lock:
            dataset = self._idle.pop() if self._idle else None
        if dataset is None:
            dataset = self._open(storage.gdal_path(self._path))
        try:
            result = action(dataset)
        except BaseException:
            dataset.close()
            raise
        with self._lock:
            self._idle.append(dataset)
        return result

    def _use_through_boto3(self, action: Callable[[Any], T]) -> T:
        """Slower, but it can tell a dropped connection from a short file, which GDAL cannot."""
        entry = storage.stat(self._path)
        if entry is None:
            raise storage.MissingError(f"{self._path}: it was removed while it was being read.")
        failures: list[StorageError] = []

        def opener(name: str, mode: str = "rb") -> _Watched:
            if name != "image":
                raise FileNotFoundError(name)
            return _Watched(storage.open_file(entry.path, entry.size, 1 << 20), failures)

        try:
            with self._environment(), self._open("image", opener=opener) as dataset:
                result = action(dataset)
        except _GDAL_ERRORS as error:
            raise (failures[0] if failures else self._explained(error)) from error
        if failures:
            raise failures[0]
        return result

    def _open(self, path: str, **options: Any) -> Any:
        dataset = rasterio.open(path, driver=self._driver, sharing=False, **options)
        # GDAL opens the file that this names as soon as it is asked for a mask.
        if self._file.confined and dataset.tags(ns="OVERVIEWS"):
            dataset.close()
            raise refusal(self._file)
        return dataset

    def _environment(self) -> AbstractContextManager[Any]:
        _limit_cache()
        # Without these, GDAL gives what it could decode of a damaged file, and no error.
        options: dict[str, Any] = {
            "GDAL_ERROR_ON_LIBJPEG_WARNING": True,
            "GDAL_PNG_WHOLE_IMAGE_OPTIM": False,
        }
        if self._driver == "VRT":  # whose sources may be replaced, and may need their sidecars
            options["CPL_VSIL_CURL_NON_CACHED"] = "/vsis3/"
        else:
            options |= {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR", "GDAL_PAM_ENABLED": False}
        return storage.gdal_env(self._path, **options)

    def _explained(self, error: Exception) -> BirdsurveyError:
        name = storage.name(self._path)
        cause = re.sub(r"/vsiriopener_\w+/image", "", _cause(error)).replace(self._path, name)
        if _PASSING.search(cause.replace(name, "")):
            return StorageError(f"{self._file.name}: reading it failed ({cause}). Try again.")
        if _ABSURD.search(cause):
            return too_large(self._file, "a size that no image has")
        if self._driver == "VRT":
            return ImageError(
                f"{self._file.name}: it, or a file that it names, cannot be read ({cause}). "
                "Check those files, or build the VRT again."
            )
        return damaged(self._file, cause.strip(": "))


def has_mask_band(dataset: Any) -> bool:
    return bool(dataset.mask_flag_enums[0] == [MaskFlags.per_dataset])


def read_mask_band(dataset: Any, window: object) -> Any:
    if not has_mask_band(dataset):  # then GDAL would call every pixel valid
        raise RasterioIOError("its mask cannot be read")
    return dataset.read_masks(1, window=window)


class _Watched(io.RawIOBase):
    """A file that notes its failures, since an exception cannot pass through GDAL."""

    def __init__(self, file: BinaryIO, failures: list[StorageError]) -> None:
        self._file, self._failures = file, failures

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def read(self, size: int = -1) -> bytes:
        try:
            return b"" if self._failures else self._file.read(size)
        except StorageError as error:
            self._failures.append(error)
            return b""


def _cause(error: BaseException) -> str:
    """GDAL's first complaint. The later ones only say that the read failed."""
    return _cause(error.__cause__) if error.__cause__ else str(error).strip().rstrip(".")


@functools.cache
def _limit_cache() -> None:
    rasterio.env.set_gdal_config("GDAL_CACHEMAX", _CACHE_BYTES)
