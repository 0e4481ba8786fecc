"""The drops in an inbox, each with a version that changes when its files do."""

import hashlib
import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from birdsurvey import storage
from birdsurvey.errors import StorageError
from birdsurvey.imagery.io.files import hidden
from birdsurvey.service import names
from birdsurvey.storage import Entry

STALLED_SECONDS = 600
"""A multipart upload that has sent no part for this long is taken as abandoned."""

log = logging.getLogger(__name__)


@dataclass(slots=True)
class Drop:
    """An image or a folder directly under the inbox. Its files are summed up, and not kept."""

    name: str
    is_folder: bool = False
    contents: int = 0
    """A digest of its files, which does not depend on their order."""
    newest: float = 0.0
    marked: float | None = None
    """When its READY was written."""

    def add(self, below: str, entry: Entry) -> None:
        self.is_folder |= bool(below)
        self.contents ^= _digest(entry)
        self.newest = max(self.newest, entry.modified)
        if names.is_marker(below):
            self.marked = entry.modified


class Inbox:
    """Reads an inbox with listings alone. Whatever lies under `out` is no part of it."""

    def __init__(self, path: str, out: str) -> None:
        self.path = path
        self.keys_listed = 0
        self._root, self._out = storage.join(path, ""), storage.join(out, "")
        self.shared: list[Entry] = []
        """The files at the top that apply to every drop, as of the last sweep."""
        self._shared = 0
        self._sidecars: dict[str, int] = {}
        self._can_see_uploads = storage.is_s3(path)

    def sweep(self) -> dict[str, Drop]:
        """Every drop, by name."""
        if not storage.is_s3(self.path):
            self.check()  # a share that is not mounted is not an empty inbox
        drops: dict[str, Drop] = {}
        shared, sidecars = [], dict[str, int]()
        for name, below, entry in self._sorted_out(storage.list_files(self.path)):
            if below or names.is_drop(name):
                drops.setdefault(name, Drop(name)).add(below, entry)
            elif names.role(name):
                shared.append(entry)
            else:
                sidecars[names.stem(name)] = sidecars.get(names.stem(name), 0) ^ _digest(entry)
        self.shared, self._sidecars = shared, sidecars
        self._shared = sum(map(_digest, shared))
        return drops

    def look(self, name: str) -> Drop | None:
        """One drop as it is now, or None if it is gone."""
        path, drop = storage.join(self.path, name), Drop(name)
        image = storage.stat(path) if names.is_drop(name) else None
        for entries in ([image] if image else [], storage.list_files(path)):
            for _, below, entry in self._sorted_out(entries):
                drop.add(below, entry)
        return drop if drop.contents else None

    def version(self, drop: Drop) -> str:
        """Covers the drop's files, and those at the top of the inbox that apply to it."""
        sidecars = 0 if drop.is_folder else self._sidecars.get(names.stem(drop.name), 0)
        return f"{drop.contents ^ sidecars ^ self._shared:024x}"

    def locate(self, path: str) -> tuple[str, str] | None:
        """A file's name directly under the inbox and the rest of its path. None to ignore it."""
        relative = path.removeprefix(self._root)
        if relative == path or path.startswith(self._out) or hidden(relative):
            return None
        name, _, below = relative.partition("/")
        return (name, below) if name else None

    def is_uploading(self, name: str) -> bool:
        """Whether a large file is on its way into this folder. No listing shows it until then."""
        if not self._can_see_uploads:
            return False
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            return any(time.time() - at < STALLED_SECONDS for at in self._upload_times(name))
        except (BotoCoreError, ClientError) as error:
            code = getattr(error, "response", {}).get("Error", {}).get("Code")
            if code not in ("AccessDenied", "NotImplemented"):
                raise StorageError(f"{self.path}: {error}") from error
        self._can_see_uploads = False
        log.warning(
            "Large uploads that are under way cannot be seen, so a folder may be counted early "
            "and then again. Allow s3:ListBucketMultipartUploads and s3:ListMultipartUploadParts."
        )
        return False

    def check(self) -> None:
        """Raise StorageError unless the inbox can be listed. On S3 it may be empty."""
        if storage.is_s3(self.path):
            next(storage.list_files(self.path), None)
        elif not Path(self.path).is_dir():
            raise storage.MissingError(f"{self.path}: there is no such folder. Check the path.")

    def _upload_times(self, name: str) -> Iterator[float]:
        bucket, prefix = storage.split(storage.join(self.path, name, ""))
        s3 = storage.client()
        # MinIO finds nothing by prefix, so the whole bucket is asked.
        pages = s3.get_paginator("list_multipart_uploads").paginate(Bucket=bucket)
        for upload in filter(None, pages.search("Uploads")):
            if upload["Key"].startswith(prefix):
                parts = s3.get_paginator("list_parts").paginate(
                    Bucket=bucket, Key=upload["Key"], UploadId=upload["UploadId"]
                )
                # It may have just ended, or, on MinIO, belong to another bucket.
                with suppress(s3.exceptions.NoSuchUpload):
                    times = [upload["Initiated"], *parts.search("Parts[].LastModified")]
                    yield max(filter(None, times)).timestamp()

    def _sorted_out(self, entries: Iterable[Entry]) -> Iterator[tuple[str, str, Entry]]:
        for entry in entries:
            self.keys_listed += 1
            if place := self.locate(entry.path):
                yield *place, entry


def _digest(entry: Entry) -> int:
    # The time is in it so that copying a file again retries its drop. HEAD gives whole seconds.
    facts = ascii((entry.path, entry.size, entry.version, int(entry.modified)))
    return int.from_bytes(hashlib.blake2b(facts.encode(), digest_size=12).digest())
