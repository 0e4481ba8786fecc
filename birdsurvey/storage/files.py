"""Listing, reading, writing and deleting files."""

import io
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from birdsurvey.errors import StorageError
from birdsurvey.storage.aws import client
from birdsurvey.storage.failures import MissingError, explained
from birdsurvey.storage.paths import is_s3, join, name, split

BROKEN_LINK = "broken link"
_READ_ATTEMPTS = 4
_DELETE_BATCH = 1000


@dataclass(frozen=True, slots=True)
class Entry:
    """One file."""

    path: str
    size: int
    version: str
    """An opaque mark that changes when the file does."""
    modified: float
    """Seconds since 1970."""


def stat(path: str) -> Entry | None:
    """The file at this path, or None where there is a folder or nothing."""
    with suppress(MissingError), explained(path):
        if not is_s3(path):
            return _local_entry(Path(path)) if Path(path).is_file() else None
        if split(path)[1]:
            head = client().head_object(**_object(path))
            modified = head["LastModified"].timestamp()
            return Entry(path, head["ContentLength"], head["ETag"], modified)
    return None


def list_files(folder: str, broken_links: bool = False) -> Iterator[Entry]:
    """Every file below a folder, at any depth. A missing folder has none.

    With `broken_links`, a link to nothing is listed too, with the version BROKEN_LINK.
    """
    if is_s3(folder):
        for files, _ in _pages(folder):
            yield from files
        return
    waiting, seen = [folder], set()
    while waiting:
        current = waiting.pop()
        # Links to folders are followed, but only once, so that a loop of them ends.
        if (real := os.path.realpath(current)) not in seen:
            seen.add(real)
            files, folders = list_folder(current, broken_links)
            yield from files
            waiting += reversed(folders)


def list_folder(folder: str, broken_links: bool = False) -> tuple[list[Entry], list[str]]:
    """The files and the folders directly inside a folder, by name."""
    files: list[Entry] = []
    folders: list[str] = []
    if is_s3(folder):
        for more_files, more_folders in _pages(folder, Delimiter="/"):
            files += more_files
            folders += more_folders
        return files, folders
    with suppress(MissingError), explained(folder):
        for child in sorted(Path(folder).iterdir()):
            if child.is_dir():
                folders.append(child.as_posix())
            elif child.is_file():
                with suppress(FileNotFoundError):
                    files.append(_local_entry(child))
            elif broken_links and child.is_symlink() and not child.exists():
                files.append(Entry(child.as_posix(), 0, BROKEN_LINK, 0))
    return files, folders


def can_list(folder: str) -> bool:
    """Whether S3 answers, and accepts the credentials for this folder."""
    with suppress(StorageError):
        next(_pages(folder))
        return True
    return False


def read(path: str, start: int = 0, length: int | None = None) -> bytes:
    """A file's bytes, or up to `length` of them from `start`, which must lie inside the file."""
    with explained(path):
        if not is_s3(path):
            with Path(path).open("rb") as file:
                file.seek(start)
                return file.read(length)
        from botocore.exceptions import HTTPClientError, IncompleteReadError
        from urllib3.exceptions import SSLError

        request = _object(path)
        if start or length is not None:
            request["Range"] = f"bytes={start}-{'' if length is None else start + length - 1}"
        # boto3 retries a request, but not a connection that drops while the body arrives.
        for _ in range(_READ_ATTEMPTS - 1):
            body = client().get_object(**request)["Body"]
            with suppress(HTTPClientError, IncompleteReadError, SSLError):
                return bytes(body.read())
        return bytes(client().get_object(**request)["Body"].read())


def open_file(path: str, size: int, buffer_bytes: int = 1 << 17) -> BinaryIO:
    """A seekable file of known size, from which only the parts that are read get fetched."""
    return io.BufferedReader(_Ranges(path, size), buffer_bytes)


@contextmanager
def local_copy(path: str) -> Iterator[Path]:
    """The file on the local disk, under its own name, for libraries that cannot read S3."""
    if not is_s3(path):
        with explained(path):
            Path(path).open("rb").close()
        yield Path(path)
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, name(path))
        with explained(path):
            client().download_file(*split(path), str(copy))
        yield copy


def write(path: str, data: bytes) -> None:
    """Write a whole file. Readers see the old one or the new one, never a part."""
    if is_s3(path):
        with explained(path):
            client().put_object(**_object(path), Body=data, **_content_type(path))
    else:
        with writing(path) as draft:
            draft.write_bytes(data)


@contextmanager
def writing(path: str) -> Iterator[Path]:
    """A local path to fill, which becomes the file at `path` if the block ends without error."""
    with explained(path):
        if is_s3(path):
            with tempfile.TemporaryDirectory() as folder:
                draft = Path(folder, name(path))
                yield draft
                client().upload_file(str(draft), *split(path), _content_type(path))
            return
        target = Path(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".draft-{uuid.uuid4().hex}{target.suffix}")
        try:
            yield draft
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def create(path: str, data: bytes) -> bool:
    """Write a file unless it exists. Of several callers at once, exactly one gets True.

    Each caller must bring different data.
    """
    with explained(path):
        if is_s3(path):
            s3 = client()
            try:
                s3.put_object(**_object(path), Body=data, IfNoneMatch="*")
            except s3.exceptions.ClientError as error:
                if error.response["ResponseMetadata"]["HTTPStatusCode"] in (409, 412):
                    # boto3 may have sent it twice, the first time with success.
                    with suppress(MissingError):
                        return read(path) == data
                    return False
                raise
            return True
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        try:
            with Path(path).open("xb") as file:
                file.write(data)
        except FileExistsError:
            return False
        return True


def delete(paths: Iterable[str]) -> None:
    """Remove files. One that is already gone is no error."""
    buckets: dict[str, list[dict[str, str]]] = {}
    for path in paths:
        if is_s3(path):
            bucket, key = split(path)
            buckets.setdefault(bucket, []).append({"Key": key})
        else:
            with explained(path):
                Path(path).unlink(missing_ok=True)
    for bucket, keys in buckets.items():
        for start in range(0, len(keys), _DELETE_BATCH):
            batch = {"Objects": keys[start : start + _DELETE_BATCH], "Quiet": True}
            with explained(f"s3://{bucket}"):
                answer = client().delete_objects(Bucket=bucket, Delete=batch)
            for failure in answer.get("Errors", []):
                where = f"s3://{bucket}/{failure['Key']}"
                raise StorageError(f"{where}: it could not be removed ({failure['Code']}).")


def delete_folder(folder: str) -> None:
    """Remove a folder and all that it holds."""
    if is_s3(folder):
        delete([entry.path for keys, _ in _pages(folder, markers=True) for entry in keys])
    else:
        with suppress(MissingError), explained(folder):
            shutil.rmtree(folder)


class _Ranges(io.RawIOBase):
    def __init__(self, path: str, size: int) -> None:
        self._path, self._size, self._position = path, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._take(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return self._take(self._size)

    def _take(self, length: int) -> bytes:
        length = min(length, self._size - self._position)
        data = read(self._path, self._position, length) if length > 0 else b""
        self._position += len(data)
        return data


def _local_entry(path: Path) -> Entry:
    found = path.stat()
    version = f"{found.st_size}-{found.st_mtime_ns}"
    return Entry(path.as_posix(), found.st_size, version, found.st_mtime)


def _object(path: str) -> dict[str, str]:
    bucket, key = split(path)
    return {"Bucket": bucket, "Key": key}


def _content_type(path: str) -> dict[str, str]:
    """Lets a browser show a page from the bucket, where it would otherwise download it."""
    return {"ContentType": "text/html; charset=utf-8"} if path.endswith(".html") else {}


def _pages(
    folder: str, *, markers: bool = False, **options: str
) -> Iterator[tuple[list[Entry], list[str]]]:
    """`markers` are the keys that end in a slash, with which consoles and pyarrow mark folders."""
    bucket, prefix = split(join(folder, ""))
    root = f"s3://{bucket}/"
    with explained(folder):
        paginator = client().get_paginator("list_objects_v2")
        for page in paginator.paginate(Bucket=bucket, Prefix=prefix, **options):
            files = [
                Entry(root + at["Key"], at["Size"], at["ETag"], at["LastModified"].timestamp())
                for at in page.get("Contents", [])
                if markers or not at["Key"].endswith("/")
            ]
            yield files, [root + at["Prefix"][:-1] for at in page.get("CommonPrefixes", [])]
