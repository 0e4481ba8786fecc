"""What a Ray cluster has, and what it can grow to."""

import logging
import math
import time
from typing import Any

import ray

from birdsurvey.cluster.internals import autoscaler_status, autoscales
from birdsurvey.errors import ClusterError

MOST_THREADS = 4
"""Beyond this, more CPU workers count faster than larger ones."""
_SILENT_AUTOSCALER_SECONDS = 300
_NEW_NODE_SECONDS = 1200
"""An autoscaler may die, or agree to a node that then finds no machine. Neither says so."""

log = logging.getLogger(__name__)


def sizes(resource: str) -> list[float]:
    """How much of a resource each living node has, for the nodes that have any."""
    amounts = [node["Resources"].get(resource, 0) for node in ray.nodes() if node["Alive"]]
    return [amount for amount in amounts if amount]


def uses_gpus(device: str, workers: int | None) -> bool:
    """Whether to work on GPUs. If so, the cluster has one for each worker when this returns."""
    needed = workers or 1
    if device == "cpu":
        return False
    # A cluster that has scaled to zero shows what it is made of only when it is asked for a node.
    if device == "auto" and not sizes("GPU") and (sizes("CPU") or not grow_to("GPU", 1)):
        return False
    if grow_to("GPU", needed):
        return True
    raise ClusterError(
        f"This needs {needed} GPU(s), one per worker. The cluster has {sum(sizes('GPU')):g}, "
        "and cannot grow to that. Lower --workers, or use --device cpu."
    )


def cpus_each(workers: int | None) -> float:
    """The CPUs of each worker, so that they fill the nodes, or so that `workers` of them fit."""
    if not grow_to("CPU", 1):
        raise ClusterError("The Ray cluster has no CPUs to work on. Add a node that has some.")
    cpus = sizes("CPU")
    share = min(cpus) / math.ceil(workers / len(cpus) if workers else min(cpus) / MOST_THREADS)
    # The calling program may hold CPUs of its own, which it would never give up.
    share = min(share, ray.available_resources().get("CPU") or share)
    return math.floor(share) or math.floor(share * 1000) / 1000


def cpus_per_gpu_here() -> float:
    here = ray.get_runtime_context().get_node_id()
    node = next(node["Resources"] for node in ray.nodes() if node["NodeID"] == here)
    return float(node.get("CPU", 1) / node["GPU"])


def grow_to(resource: str, amount: int) -> bool:
    """Wait until the nodes have this much between them. False if they never can.

    An autoscaler does not tell its limits. It only says, of a request, that it cannot be met.
    """
    present = sum(sizes(resource))
    if present >= amount or not autoscales():
        return present >= amount
    log.info("Asking the cluster for %d %s.", amount, resource)
    time.sleep(0.5)  # Ray hears a little late of what an actor or a request has just given back.
    busy = present - ray.available_resources().get(resource, 0)
    request = ray.util.placement_group([{resource: 1}] * math.ceil(amount - busy))
    asked = time.monotonic()
    try:
        while sum(sizes(resource)) < amount:
            status = autoscaler_status()
            if _refused(status, request.id.hex()):
                if sum(sizes(resource)) == present:
                    return False
                break  # Nodes came for another job, and may serve this one too.
            reported = status.autoscaling_state.ListFields()
            patience = _NEW_NODE_SECONDS if reported else _SILENT_AUTOSCALER_SECONDS
            if time.monotonic() - asked > patience:
                if sum(sizes(resource)) > present:
                    break  # It is growing, if slowly.
                log.warning("No %s node came in %d minutes.", resource, patience // 60)
                return False
            time.sleep(0.25)
            # What was busy may have come free, so that the request was met with no new node.
            if ray.util.placement_group_table(request)["state"] == "CREATED":
                break
    finally:
        ray.util.remove_placement_group(request)
    return grow_to(resource, amount)


def _refused(status: Any, request: str) -> bool:
    """Requests share one budget of nodes, so a refusal stands only while no other is being met."""
    refused = {each.details for each in status.autoscaling_state.infeasible_gang_resource_requests}
    pending = status.cluster_resource_state.pending_gang_resource_requests
    return any(each.startswith(request) for each in refused) and all(
        each.details in refused for each in pending
    )
