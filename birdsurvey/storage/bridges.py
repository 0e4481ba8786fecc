"""Giving GDAL and pyarrow the S3 settings that boto3 has."""

import os
import re
from contextlib import AbstractContextManager
from typing import Any
from urllib.parse import urlsplit

from birdsurvey.storage import aws
from birdsurvey.storage.aws import client
from birdsurvey.storage.failures import explained
from birdsurvey.storage.paths import absolute, is_s3, split

GDAL_S3_OPTIONS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",
    "GDAL_HTTP_MAX_RETRY": 3,
    "GDAL_HTTP_RETRY_DELAY": "0.5",
    "GDAL_HTTP_CONNECTTIMEOUT": 15,
    "GDAL_HTTP_LOW_SPEED_LIMIT": 1,
    "GDAL_HTTP_LOW_SPEED_TIME": 60,
}


def arrow_filesystem(path: str) -> tuple[Any, str]:
    """A pyarrow filesystem, and this path as that filesystem spells it."""
    from pyarrow import fs

    from birdsurvey.storage.assumed_role import AssumedRole

    if not is_s3(path):
        return fs.LocalFileSystem(), absolute(path)
    endpoint = _custom_endpoint()
    region = client().meta.region_name if endpoint else _bucket_region(split(path)[0])
    options = {
        "region": region,
        "endpoint_override": endpoint,
        "tls_ca_file_path": os.environ.get("AWS_CA_BUNDLE"),
        # Otherwise it writes a marker for each parent folder, where it may have no rights.
        "check_directory_existence_before_creation": True,
    }
    with aws.session_lock, explained(path):
        by_role = getattr(aws.session().get_credentials(), "method", "") == "assume-role"
    filesystem = fs.PyFileSystem(AssumedRole(**options)) if by_role else fs.S3FileSystem(**options)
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
    with aws.session_lock, explained(path):
        session = AWSSession(aws.session())
        return rasterio.Env(session=session, **defaults | options)  # type: ignore[no-any-return]


def _custom_endpoint() -> str | None:
    url: str = client().meta.endpoint_url
    return None if re.fullmatch(r"https://s3(\.[a-z0-9-]+)?\.amazonaws\.com", url) else url


def _bucket_region(bucket: str) -> str:
    with explained(f"s3://{bucket}"):
        headers = client().head_bucket(Bucket=bucket)["ResponseMetadata"]["HTTPHeaders"]
    return str(headers["x-amz-bucket-region"])
