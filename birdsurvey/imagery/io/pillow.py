"""Opening pictures with Pillow, under our own limits on their size."""

import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import PIL.Image

PILLOW_ERRORS = (OSError, SyntaxError, ValueError, TypeError, EOFError, struct.error)


class _SizeLimit:
    """Pillow refuses pictures above 179 megapixels, which phones and stitchers write.

    Its limit is one variable for the whole program. So it is lifted only while one of our threads
    needs that, and a program that imports us keeps its own.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._theirs: int | None = None

    @contextmanager
    def lifted(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._theirs, PIL.Image.MAX_IMAGE_PIXELS = PIL.Image.MAX_IMAGE_PIXELS, None
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    PIL.Image.MAX_IMAGE_PIXELS = self._theirs


any_size = _SizeLimit().lifted
