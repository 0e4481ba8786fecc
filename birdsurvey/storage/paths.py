"""Paths as text, the same for a disk and for S3."""

import os
import posixpath
from pathlib import Path

PathLike = str | os.PathLike[str]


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
