"""Getting a Ray cluster: the caller's, one at an address, or an embedded one."""

import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock
from urllib.parse import urlsplit

from birdsurvey.errors import UsageError

_EMBEDDED_VARIABLES = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name, this keeps every Ray process on loopback, on any system.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}
# Pixels never pass through the object store.
_OBJECT_STORE_BYTES = 256 << 20


def in_use() -> bool:
    """Whether this program is already on Ray, or was given a cluster, as a Ray job is."""
    running = "ray" in sys.modules and sys.modules["ray"].is_initialized()
    return running or bool(os.environ.get("RAY_ADDRESS"))


@contextmanager
def connected(address: str | None = None, **embedded: Any) -> Iterator[None]:
    """Ray, for the length of the block.

    A program that already uses Ray keeps its cluster, which is left running. Otherwise `address`
    or else RAY_ADDRESS names one. With neither, or with "local", an embedded cluster starts, and
    `embedded` goes to `ray.init`.
    """
    import ray

    if ray.is_initialized():
        yield
        return
    address = address or os.environ.get("RAY_ADDRESS") or "local"
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        stack.callback(ray.shutdown, wait_for_processes=True)
        # Under `uv run`, Ray would upload the working folder and install it again for each worker.
        with mock.patch("ray._private.ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV", False):
            if address == "local":
                _start(embedded)
            else:
                _join(address)
        yield


def _start(options: dict[str, Any]) -> None:
    import ray

    defaults = {"object_store_memory": _OBJECT_STORE_BYTES, "logging_level": logging.ERROR}
    with (
        mock.patch.dict(os.environ, _EMBEDDED_VARIABLES),
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        # With no dashboard, this process only gathers usage statistics, and it calls the clouds'
        # metadata addresses even when they are switched off. Ray has no option to leave it out.
        mock.patch("ray._private.node.Node.start_api_server"),
    ):
        ray.init("local", include_dashboard=False, **defaults | options)


def _join(address: str) -> None:
    import ray

    if address.startswith(("http://", "https://")):
        raise UsageError(
            f"{address} is the address of Ray's Jobs API. Use `birdsurvey submit` with it, "
            "or give --ray the head node's HOST:PORT."
        )
    try:
        if address != "auto":
            # Ray itself tries a dead address for many minutes.
            url = urlsplit(address if "://" in address else f"//{address}")
            if not url.hostname or not url.port:
                raise ValueError("it is not HOST:PORT")
            socket.create_connection((url.hostname, url.port), timeout=10).close()
        ray.init(address, logging_level=logging.ERROR)
    except ray.exceptions.AuthenticationError as error:
        raise UsageError(
            f"The Ray cluster at {address} wants its token. Set RAY_AUTH_TOKEN to it."
        ) from error
    except (OSError, ValueError) as error:
        raise UsageError(
            f"Cannot reach a Ray cluster at {address}: {error}. "
            "Check the address and RAY_AUTH_TOKEN, or use --ray local."
        ) from error
