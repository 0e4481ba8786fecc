"""Replacing a result: what may be overwritten, and in what order, so that nothing is lost."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.imagery import ImageFile
from birdsurvey.results import density
from birdsurvey.results.geoparquet import read_table
from birdsurvey.results.record import RECORD, Record

WORK = ".birdsurvey"
"""The folder of an unfinished count."""
CANDIDATES = "candidates"
_TABLES = "images cells birds areas series ground totals model_birds left_out guesses sample"
FILES = (*(f"{table}.parquet" for table in _TABLES.split()), "report.html", "figures.json")
"""What a count writes beside the record and the rasters. People's marks are not among them."""


class DifferentSurveyError(UsageError):
    """The folder holds a result that only `overwrite` may replace."""


class ResultFolder:
    def __init__(self, path: str) -> None:
        self.path = path
        self.work = storage.join(path, WORK)
        self._ledger = storage.join(self.work, "written.json")

    def clear(self, images: Iterable[str]) -> None:
        """Remove the old result, its record first, to make way for these images."""
        old = self._written()
        if Record.read(self.path):
            with suppress(storage.MissingError):
                names = read_table(self._file("images.parquet"), ["image"])["image"].to_pylist()
                old |= {*FILES, *map(density.density_name, names)}
        # With the record gone, only this list tells our files from other people's.
        new = {*FILES, *map(density.density_name, images)}
        storage.write(self._ledger, json.dumps(sorted(old | new)).encode())
        storage.delete([self._file(RECORD)])
        storage.delete(self._file(name) for name in old if ".." not in name.split("/"))

    def seal(self, record: Record) -> None:
        """Mark the result as whole."""
        record.write(self.path)
        storage.delete([self._ledger])

    def tidy(self) -> None:
        """Remove the work folder if it is empty. S3 has no folders."""
        if not storage.is_s3(self.path):
            with suppress(OSError):
                Path(self.work).rmdir()

    def refuse_strangers(self, files: Sequence[ImageFile]) -> None:
        """Where there is no result, no file of anybody else's may be replaced."""
        present = [*storage.list_folder(self.path)[0]]
        present += storage.list_files(self._file(density.FOLDER))
        needed = {*FILES, *(density.density_name(file.name) for file in files)} - self._written()
        for entry in present:
            if entry.path.removeprefix(storage.join(self.path, "")) in needed:
                raise UsageError(
                    f"{entry.path}: the count would replace this file, which is not part of a "
                    "result. Choose another --out, or add --overwrite."
                )

    def _written(self) -> set[str]:
        try:
            return set(json.loads(storage.read(self._ledger)))
        except storage.MissingError:
            return set()

    def _file(self, name: str) -> str:
        return storage.join(self.path, name)
