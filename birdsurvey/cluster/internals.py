"""Every use of Ray's private names. Any release of Ray may drop one, so its version has a bound."""

import os
import pkgutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from birdsurvey.errors import ClusterError

NAMES = {
    "uv_hook": "ray._private.ray_constants:RAY_ENABLE_UV_RUN_RUNTIME_ENV",
    "many_nodes": "ray._private.ray_constants:ENABLE_RAY_CLUSTER",
    "api_server": "ray._private.node:Node.start_api_server",
    "monitor": "ray._private.node:Node.start_monitor",
    "log_monitor": "ray._private.node:Node.start_log_monitor",
    "dashboard_error": "ray._private.utils:get_dashboard_dependency_error",
    "is_autoscaler": "ray.autoscaler.v2.utils:is_autoscaler_v2",
    "status_reply": "ray.core.generated.autoscaler_pb2:GetClusterStatusReply",
    "gcs_client": "ray.experimental.internal_kv:internal_kv_get_gcs_client",
    "ask_status": "ray._raylet:InnerGcsClient.get_cluster_status",
}
_EMBEDDED_VARIABLES = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name, this keeps every Ray process on loopback, on any system.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_enable_metrics_collection": "0",
}


def find(key: str) -> Any:
    """What one of `NAMES` stands for in the Ray that is installed."""
    try:
        return pkgutil.resolve_name(NAMES[key])
    except (ImportError, AttributeError) as error:
        raise ClusterError(
            f"This version of Ray has no {NAMES[key]}. "
            "Install birdsurvey again, which brings a version that it works with."
        ) from error


@contextmanager
def without_uv_hook() -> Iterator[None]:
    """Under `uv run`, Ray would upload the working folder and install it again for each worker."""
    with _replaced("uv_hook", False):
        yield


@contextmanager
def bare_nodes(logs: bool = True) -> Iterator[None]:
    """Ray nodes that start in this block are on loopback, and run only what counting needs.

    Ray has no options for this. It halves the time and the memory that a node takes.
    """
    with ExitStack() as stack:
        for variable, value in _EMBEDDED_VARIABLES.items():
            stack.callback(_set_variable, variable, os.environ.get(variable))
            _set_variable(variable, value)
        stack.enter_context(_replaced("many_nodes", False))
        # With no dashboard, the API server only gathers usage statistics, and it calls the clouds'
        # metadata addresses even when they are switched off. The monitor is for autoscaling.
        for idle in ("api_server", "monitor", *([] if logs else ["log_monitor"])):
            stack.enter_context(_replaced(idle, lambda *_, **__: None))
        # As if only Ray's core were installed, so that its agent serves no metrics.
        stack.enter_context(_replaced("dashboard_error", ImportError))
        yield


def autoscales() -> bool:
    return bool(find("is_autoscaler")(fetch_from_server=True))


def autoscaler_status() -> Any:
    """What the cluster has been asked for, and what its autoscaler has said to that."""
    return find("status_reply").FromString(find("gcs_client")().get_cluster_status())


@contextmanager
def _replaced(key: str, value: object) -> Iterator[None]:
    original = find(key)
    module, _, path = NAMES[key].partition(":")
    holder, _, name = path.rpartition(".")
    owner = pkgutil.resolve_name(f"{module}:{holder}")
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


def _set_variable(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value
