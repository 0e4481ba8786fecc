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
_TABLES = ("images", "cells", "birds", "areas", "series", "ground")
FILES = (*(f"{table}.parquet" for table in _TABLES), "report.html")
"""What a count writes beside the record and the rasters. A review's files are not among them."""


class DifferentSurveyError(UsageError):
    """The folder holds a result that only `overwrite` may replace."""


class ResultFolder:
    def __init__(self, path: str) -> None:
        self.path = path
        self.work = storage.join(path, WORK)
        self._ledger = storage.join(self.work, "written.json")

    def check(self, files: Sequence[ImageFile], fingerprint: str, overwrite: bool) -> Record | None:
        """Refuse to count here if that would lose something. Returns the record, if up to date."""
        record = Record.read(self.path)
        if overwrite:
            return None
        if record is None:
            self._refuse_strangers(files)
            return None
        rows = read_table(self._file("images.parquet"), ["source", "version", "status"]).to_pylist()
        before = {(row["source"], row["version"]) for row in rows if row["status"] != "failed"}
        now = {(file.source, file.version) for file in files}
        if record.fingerprint != fingerprint or not before <= now:
            cause = "other settings or another model" if before <= now else "other images"
            raise DifferentSurveyError(
                f"{self.path}: this holds a different survey, counted with {cause}. "
                "Choose another --out, or add --overwrite to replace it."
            )
        return record if before == now and record.status == "complete" else None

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

    def _refuse_strangers(self, files: Sequence[ImageFile]) -> None:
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
