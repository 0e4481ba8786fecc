"""Files on a local disk or on S3, behind one set of functions.

A path is a string: a local path, or `s3://bucket/key` with the key as it is, never URL-encoded.
S3 is set up as boto3 is, by the standard `AWS_*` variables. GDAL and pyarrow follow boto3.
"""

from birdsurvey.storage.aws import client, forget_credentials
from birdsurvey.storage.bridges import arrow_filesystem, gdal_env, gdal_path
from birdsurvey.storage.failures import MissingError, RefusedError
from birdsurvey.storage.files import (
    BROKEN_LINK,
    Entry,
    can_list,
    create,
    delete,
    delete_folder,
    list_files,
    list_folder,
    local_copy,
    open_file,
    read,
    stat,
    write,
    writing,
)
from birdsurvey.storage.paths import PathLike, absolute, is_s3, join, name, parent, split

__all__ = [
    "BROKEN_LINK",
    "Entry",
    "MissingError",
    "PathLike",
    "RefusedError",
    "absolute",
    "arrow_filesystem",
    "can_list",
    "client",
    "create",
    "delete",
    "delete_folder",
    "forget_credentials",
    "gdal_env",
    "gdal_path",
    "is_s3",
    "join",
    "list_files",
    "list_folder",
    "local_copy",
    "name",
    "open_file",
    "parent",
    "read",
    "split",
    "stat",
    "write",
    "writing",
]
