"""Where a result goes when the user names no folder."""

import itertools
import os
import posixpath
from collections.abc import Iterator

from birdsurvey import storage
from birdsurvey.results.folder import CANDIDATES, WORK
from birdsurvey.results.record import Record


def destinations(first_input: str) -> Iterator[str]:
    """Folders in the working one, named after the input, that are free or may hold this survey."""
    name = storage.name(first_input)
    stem = posixpath.splitext(name)[0] if storage.stat(first_input) else name
    for number in itertools.count(1):
        out = storage.absolute(f"./{stem}-count" + (f"-{number}" if number > 1 else ""))
        if record := Record.read(out):
            # Inputs that are gone may have moved. The count makes sure, by the images' ids.
            here = [at for at in record.inputs if storage.is_s3(at) or os.path.lexists(at)]
            if first_input in record.inputs or not here:
                yield out
        elif not storage.stat(out) and (_is_unfinished(out) or not any(storage.list_files(out))):
            yield out


def _is_unfinished(out: str) -> bool:
    return any(any(storage.list_files(storage.join(out, name))) for name in (WORK, CANDIDATES))
