"""boto3's session and clients, set up by the standard `AWS_*` variables."""

import base64
import functools
import hashlib
import os
import threading
from typing import Any

session_lock = threading.Lock()
"""A session, unlike its clients, is for one thread at a time."""


def client(service: str = "s3") -> Any:
    """A boto3 client that all threads may share. It renews temporary credentials."""
    with session_lock:
        return _client(session(), service)


def forget_credentials() -> None:
    """Look credentials up afresh, for those that boto3 cannot renew: a rewritten file, say."""
    _session.cache_clear()


def session() -> Any:
    """One session for as long as the variables stay the same."""
    return _session(tuple((key, os.environ[key]) for key in os.environ if key.startswith("AWS_")))


@functools.lru_cache(maxsize=1)
def _session(variables: object) -> Any:
    import boto3

    # Other AWS tools read AWS_REGION, and boto3 only AWS_DEFAULT_REGION.
    return boto3.Session(region_name=os.environ.get("AWS_REGION"))


@functools.lru_cache(maxsize=4)
def _client(session: Any, service: str) -> Any:
    from botocore.config import Config

    retries = {"mode": "standard", "total_max_attempts": int(os.environ.get("AWS_MAX_ATTEMPTS", 5))}
    config = Config(retries=retries, max_pool_connections=64, connect_timeout=15)
    made = session.client(service, config=config)
    made.meta.events.register("before-sign.s3.DeleteObjects", _add_md5)
    return made


def _add_md5(request: Any, **_: Any) -> None:
    """boto3 now sends a CRC in its place, which older S3 servers refuse."""
    digest = hashlib.md5(request.body, usedforsecurity=False).digest()
    request.headers["Content-MD5"] = base64.b64encode(digest).decode()
