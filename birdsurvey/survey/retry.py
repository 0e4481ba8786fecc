"""Waiting out S3's passing failures, and telling them from a file that cannot be read."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from birdsurvey import storage
from birdsurvey.errors import BirdsurveyError, ImageError, StorageError

Result = TypeVar("Result")

PAUSES_S = (0.2, 1, 3, 8, 20)
"""On top of the quick retries that boto3 and GDAL make themselves."""

log = logging.getLogger(__name__)


def retried(
    action: Callable[[], Result], path: str, on_retry: Callable[[], None] = lambda: None
) -> Result:
    """The result of an action on `path`, which is tried again while S3 fails."""
    for pause in PAUSES_S if storage.is_s3(path) else ():
        try:
            return action()
        except storage.MissingError:
            raise
        except StorageError as error:
            log.info("Trying again: %s", error)
            on_retry()
            time.sleep(pause)
            storage.forget_credentials()
    return action()


def reading(
    action: Callable[[], Result], source: str, on_retry: Callable[[], None] = lambda: None
) -> Result:
    """The result of reading an image. ImageError is that file's fault, and StorageError is not."""

    def attempt() -> Result:
        try:
            return action()
        except (storage.MissingError, storage.RefusedError) as error:
            if not storage.is_s3(source) or storage.can_list(storage.parent(source)):
                # Credentials may have been renewed between the two, so look once more.
                try:
                    return action()
                except (storage.MissingError, storage.RefusedError):
                    raise ImageError(str(error)) from error
            raise

    return retried(attempt, source, on_retry)


@contextmanager
def blamed_on(name: str) -> Iterator[None]:
    """Whatever else a decoder raises on a strange file fails that image, and not the job."""
    try:
        yield
    except BirdsurveyError:
        raise
    except Exception as error:
        log.debug("Reading %s failed.", name, exc_info=True)
        raise ImageError(
            f"{name}: it cannot be read ({type(error).__name__}: {error}). "
            "Save it again as a tiled GeoTIFF or a JPEG."
        ) from error
