"""Files on a local disk or on S3, behind one set of functions.

A path is a string: a local path, or `s3://bucket/key` with the key as it is, never URL-encoded.
S3 is set up as boto3 is, by the standard `AWS_*` variables. GDAL and pyarrow follow boto3.
"""

import functools
import io
import os
import posixpath
import shutil
import tempfile
import threading
import uuid
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import urlsplit

from birdsurvey.errors import StorageError

PathLike = str | os.PathLike[str]

GDAL_S3_OPTIONS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",
    "GDAL_HTTP_MAX_RETRY": 3,
    "GDAL_HTTP_RETRY_DELAY": "0.5",
    "GDAL_HTTP_CONNECTTIMEOUT": 15,
    "GDAL_HTTP_LOW_SPEED_LIMIT": 1,
    "GDAL_HTTP_LOW_SPEED_TIME": 60,
}
_READ_ATTEMPTS = 4
_DELETE_BATCH = 1000
_session_lock = threading.Lock()


class MissingError(StorageError):
    """There is no such file or bucket."""


class RefusedError(StorageError):
    """The credentials or the file's permissions do not allow it."""


@dataclass(frozen=True, slots=True)
class Entry:
    """One file."""

    path: str
    size: int
    version: str
    """An opaque mark that changes when the file does."""
    modified: float
    """Seconds since 1970."""


def is_s3(path: str) -> bool:
    return path.startswith("s3://")


def absolute(path: PathLike) -> str:
    """The path in the form that every function here returns: absolute, with no slash at its end."""
    text = os.fspath(path)
    if is_s3(text):
        return "s3://" + text.removeprefix("s3://").rstrip("/")
    return Path(os.path.normpath(Path(text).expanduser().absolute())).as_posix()


def join(folder: str, *names: str) -> str:
    return "/".join([folder.rstrip("/"), *names])


def parent(path: str) -> str:
    return posixpath.dirname(path)


def name(path: str) -> str:
    return posixpath.basename(path)


def split(path: str) -> tuple[str, str]:
    """The bucket and the key of an S3 path."""
    bucket, _, key = path.removeprefix("s3://").partition("/")
    return bucket, key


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


def list_files(folder: str) -> Iterator[Entry]:
    """Every file below a folder, at any depth. A missing folder has none."""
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
            files, folders = list_folder(current)
            yield from files
            waiting += reversed(folders)


def list_folder(folder: str) -> tuple[list[Entry], list[str]]:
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

        request = _object(path)
        if start or length is not None:
            request["Range"] = f"bytes={start}-{'' if length is None else start + length - 1}"
        # boto3 retries a request, but not a connection that drops while the body arrives.
        for _ in range(_READ_ATTEMPTS - 1):
            body = client().get_object(**request)["Body"]
            with suppress(HTTPClientError, IncompleteReadError):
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
    """Write a file unless it exists. Of several callers at once, exactly one gets True."""
    with explained(path):
        if is_s3(path):
            s3 = client()
            try:
                s3.put_object(**_object(path), Body=data, IfNoneMatch="*")
            except s3.exceptions.ClientError as error:
                if error.response["ResponseMetadata"]["HTTPStatusCode"] in (409, 412):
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
        delete([entry.path for entry in list_files(folder)])
    else:
        with suppress(MissingError), explained(folder):
            shutil.rmtree(folder)


def client(service: str = "s3") -> Any:
    """A boto3 client that all threads may share. It renews temporary credentials."""
    with _session_lock:
        return _client(_session(_aws_variables()), service)


def forget_credentials() -> None:
    """Look credentials up afresh, for those that boto3 cannot renew: a rewritten file, say."""
    _session.cache_clear()


def arrow_filesystem(path: str) -> tuple[Any, str]:
    """A pyarrow filesystem, and this path as that filesystem spells it."""
    from pyarrow import fs

    if not is_s3(path):
        return fs.LocalFileSystem(), absolute(path)
    endpoint = _custom_endpoint()
    region = client().meta.region_name if endpoint else _bucket_region(split(path)[0])
    filesystem = fs.S3FileSystem(region=region, endpoint_override=endpoint)
    return filesystem, absolute(path).removeprefix("s3://")


def gdal_path(path: str) -> str:
    """This path as GDAL spells it. Use it inside `gdal_env`."""
    return "/vsis3/" + path.removeprefix("s3://") if is_s3(path) else path


def gdal_env(path: str, **options: Any) -> AbstractContextManager[Any]:
    """GDAL's settings for this path, in this thread, with any further options.

    GDAL keeps the credentials that a file was opened with, so do not keep one open for long.
    """
    import rasterio
    from rasterio.session import AWSSession, DummySession

    if not is_s3(path):
        return rasterio.Env(session=DummySession(), **options)  # type: ignore[no-any-return]
    # GDAL's cache would outlive the file, and serve old bytes after it is replaced.
    defaults = GDAL_S3_OPTIONS | {"CPL_VSIL_CURL_NON_CACHED": gdal_path(path)}
    if endpoint := _custom_endpoint():
        url = urlsplit(endpoint)
        defaults |= {
            "AWS_S3_ENDPOINT": url.netloc + url.path.rstrip("/"),
            "AWS_HTTPS": "YES" if url.scheme == "https" else "NO",
            "AWS_VIRTUAL_HOSTING": "FALSE",
        }
    if bundle := os.environ.get("AWS_CA_BUNDLE"):
        defaults["GDAL_CURL_CA_BUNDLE"] = bundle
    with _session_lock, explained(path):
        session = AWSSession(_session(_aws_variables()))
        return rasterio.Env(session=session, **defaults | options)  # type: ignore[no-any-return]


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


def _pages(folder: str, **options: str) -> Iterator[tuple[list[Entry], list[str]]]:
    bucket, prefix = split(join(folder, ""))
    root = f"s3://{bucket}/"
    with explained(folder):
        paginator = client().get_paginator("list_objects_v2")
        for page in paginator.paginate(Bucket=bucket, Prefix=prefix, **options):
            files = [
                Entry(root + at["Key"], at["Size"], at["ETag"], at["LastModified"].timestamp())
                for at in page.get("Contents", [])
                if not at["Key"].endswith("/")  # consoles mark folders with such keys
            ]
            yield files, [root + at["Prefix"][:-1] for at in page.get("CommonPrefixes", [])]


def _aws_variables() -> tuple[tuple[str, str], ...]:
    return tuple((key, os.environ[key]) for key in os.environ if key.startswith("AWS_"))


@functools.lru_cache(maxsize=1)
def _session(variables: object) -> Any:
    """One session for as long as the variables stay the same."""
    import boto3

    # Other AWS tools read AWS_REGION, and boto3 only AWS_DEFAULT_REGION.
    return boto3.Session(region_name=os.environ.get("AWS_REGION"))


@functools.lru_cache(maxsize=4)
def _client(session: Any, service: str) -> Any:
    from botocore.config import Config

    retries = {"mode": "standard", "total_max_attempts": int(os.environ.get("AWS_MAX_ATTEMPTS", 5))}
    config = Config(retries=retries, max_pool_connections=64, connect_timeout=15)
    return session.client(service, config=config)


def _custom_endpoint() -> str | None:
    url: str = client().meta.endpoint_url
    return None if url.endswith(".amazonaws.com") else url


def _bucket_region(bucket: str) -> str:
    with explained(f"s3://{bucket}"):
        headers = client().head_bucket(Bucket=bucket)["ResponseMetadata"]["HTTPHeaders"]
    return str(headers["x-amz-bucket-region"])


@contextmanager
def explained(path: str) -> Iterator[None]:
    """Turn the errors of the disk and of boto3 into ones that name the path and the way out."""
    try:
        yield
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError) as error:
        raise MissingError(f"{path}: there is no such file. Check the path.") from error
    except PermissionError as error:
        raise RefusedError(f"{path}: permission denied. Check who owns it.") from error
    except OSError as error:
        cause = error.strerror or error
        raise StorageError(f"{path}: {cause}. Put that right, and run this again.") from error
    except Exception as error:
        if type(error).__module__.startswith(("boto", "s3transfer")):
            raise _s3_error(path, error) from error
        raise


def _s3_error(path: str, error: Exception) -> StorageError:
    from botocore.exceptions import ClientError, NoCredentialsError, ParamValidationError

    if isinstance(error, NoCredentialsError):
        return RefusedError(
            f"{path}: no S3 credentials were found. "
            "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
        )
    if isinstance(error, ParamValidationError):
        return MissingError(f"{path}: this is not an S3 path. Write it as s3://bucket/folder.")
    if not isinstance(error, ClientError):
        return StorageError(f"{path}: {error}. Check the network and the AWS_* variables.")
    code = error.response["Error"].get("Code", "")
    status = error.response["ResponseMetadata"]["HTTPStatusCode"]
    if status == 404:
        kind = "bucket" if code == "NoSuchBucket" else "file"
        return MissingError(f"{path}: there is no such {kind}. Check the path.")
    # An answer to HEAD has no body, so an expired token shows as a bare 400.
    if status in (401, 403) or "Token" in code or code == "400":
        forget_credentials()
        return RefusedError(
            f"{path}: S3 refused the credentials ({code}). Check the AWS_* variables, "
            "and that they may use this bucket."
        )
    return StorageError(f"{path}: S3 answered {status} ({code}). Try again later.")
