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
from urllib.parse import urlsplit

from birdsurvey.cluster.internals import bare_nodes, without_uv_hook
from birdsurvey.errors import ClusterError

# Pixels never pass through the object store.
_OBJECT_STORE_BYTES = 256 << 20


def in_use() -> bool:
    """Whether this program is already on Ray, or was given a cluster, as a Ray job is."""
    running = "ray" in sys.modules and sys.modules["ray"].is_initialized()
    return running or bool(_given_address())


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
    address = address or _given_address() or "local"
    with ExitStack() as stack:
        stack.callback(ray.shutdown, wait_for_processes=True)
        with without_uv_hook(), _keeping_sigterm():
            if address == "local":
                _start(embedded)
            else:
                _join(address)
        yield


def _given_address() -> str | None:
    """RAY_ADDRESS, unless it is a URL: people set that for `ray job submit`."""
    address = os.environ.get("RAY_ADDRESS", "")
    return None if "://" in address else address


@contextmanager
def _keeping_sigterm() -> Iterator[None]:
    """Ray replaces the program's handler with one that prints a stack trace."""
    handler = signal.getsignal(signal.SIGTERM)
    yield
    if callable(handler) and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, handler)


def _start(options: dict[str, Any]) -> None:
    import ray

    defaults: dict[str, Any] = {
        "object_store_memory": _OBJECT_STORE_BYTES,
        "logging_level": logging.ERROR,
        # Otherwise an idle Python process starts for every core.
        "_system_config": {"prestart_worker_first_driver": False, "enable_worker_prestart": False},
    }
    with bare_nodes(logs=options.get("log_to_driver", True)):
        ray.init("local", include_dashboard=False, **defaults | options)


def _join(address: str) -> None:
    import ray

    if address.startswith(("http://", "https://", "ray://")):
        raise ClusterError(
            f"{address} is not a head node's HOST:PORT. To count on a cluster from outside it, "
            "use `birdsurvey submit` with the address of its Jobs API."
        )
    try:
        if address != "auto":
            # Ray itself tries a dead address for many minutes.
            url = urlsplit(f"//{address}")
            if not url.hostname or not url.port:
                raise ValueError("it is not HOST:PORT")
            socket.create_connection((url.hostname, url.port), timeout=10).close()
        ray.init(address, logging_level=logging.ERROR)
    except ray.exceptions.AuthenticationError as error:
        raise ClusterError(
            f"The Ray cluster at {address} wants its token. Set RAY_AUTH_TOKEN to it."
        ) from error
    except (OSError, ValueError) as error:
        raise ClusterError(
            f"Cannot reach a Ray cluster at {address}: {error}. "
            "Check the address and RAY_AUTH_TOKEN, or use --ray local."
        ) from error
