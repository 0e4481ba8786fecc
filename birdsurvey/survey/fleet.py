"""How many Ray actors a cluster can hold, and of what size."""

import math
from collections.abc import Mapping
from typing import Any

import ray

from birdsurvey.errors import ClusterError
from birdsurvey.settings import Settings
from birdsurvey.survey.worker import Network, Worker

MOST_THREADS = 4
"""Beyond this, more CPU actors count faster than larger ones."""
# A new node takes minutes to start, so ask for one only for about a minute's work or more.
_PIXELS_PER_NEW_GPU = 30e9
_PIXELS_PER_NEW_CPU = 0.3e9

Nodes = list[tuple[Mapping[str, float], float]]
"""Kinds of node: the resources of each, and how many there are."""


class Fleet:
    """Hires the actors of one job: one per GPU, or else CPU actors that fill the nodes."""

    def __init__(self, settings: Settings, network: Network, parts: str) -> None:
        self._workers = settings.workers
        self._arguments = ray.put(network), parts
        self._possible = autoscaled_nodes()
        present = present_nodes()
        gpus = max(total(present, "GPU"), total(self._possible, "GPU"))
        self.gpu = settings.device == "cuda" or (settings.device == "auto" and gpus > 0)
        self.depth = 3 if self.gpu else 2
        """How many blocks an actor holds, so that it never waits for the next."""
        if self.gpu and gpus < (self._workers or 1):
            raise ClusterError(
                f"This count needs {self._workers or 1} GPU(s), one per worker, and the cluster "
                f"can have {gpus:g}. Lower --workers, or use --device cpu."
            )
        self._cpus = 0.0 if self.gpu else actor_cpus(present, self._possible, self._workers)

    def capacity(self) -> float:
        """How many actors the cluster could ever hold."""
        return max(self._slots(present_nodes()), self._slots(self._possible))

    def wanted(self, pixels: int) -> int:
        """How many actors to have for the work that is left. More than fit make a cluster grow."""
        if self._workers:
            return self._workers
        worth = pixels // (_PIXELS_PER_NEW_GPU if self.gpu else _PIXELS_PER_NEW_CPU * self._cpus)
        return int(max(1, self._slots(present_nodes()), min(self._slots(self._possible), worth)))

    def hire(self) -> Any:
        options = {"num_cpus": self._cpus, "num_gpus": int(self.gpu), "max_concurrency": self.depth}
        return _Actor.options(**options).remote(*self._arguments, self.gpu, self._cpus)

    def dismiss(self, actor: Any) -> None:
        ray.kill(actor)

    def _slots(self, nodes: Nodes) -> float:
        name, size = ("GPU", 1.0) if self.gpu else ("CPU", self._cpus)
        fits = [(math.floor(node.get(name, 0) / size + 1e-6), count) for node, count in nodes]
        return sum(each * count for each, count in fits if each)


class _RayWorker(Worker):
    def __init__(self, network: Network, parts: str, gpu: bool, cpus: float) -> None:
        # A GPU actor reserves no CPUs, since nodes differ. It decodes on its share of its own.
        threads = cpus_per_gpu_here() if gpu else cpus
        super().__init__(network, parts, gpu, max(1, int(threads)))


_Actor: Any = ray.remote(_RayWorker)


def actor_cpus(present: Nodes, possible: Nodes, workers: int | None) -> float:
    """The CPUs of each actor, so that they fill the nodes, or so that `workers` of them fit."""
    sizes = [node["CPU"] for node, _ in [*present, *possible] if node.get("CPU")]
    if not sizes:
        raise ClusterError("The Ray cluster has no CPUs to count with. Add a node that has some.")
    smallest = min(sizes)
    if workers:
        nodes = max(sum(n for node, n in kinds if node.get("CPU")) for kinds in (present, possible))
        share = smallest / max(1, math.ceil(workers / nodes))
    else:
        share = smallest / math.ceil(smallest / MOST_THREADS)
    # The calling program may hold CPUs of its own, which it would never give up.
    if not possible and (free := ray.available_resources().get("CPU", 0)):
        share = min(share, free)
    return math.floor(share) or math.floor(share * 1000) / 1000


def cpus_per_gpu_here() -> float:
    here = ray.get_runtime_context().get_node_id()
    node = next(node["Resources"] for node in ray.nodes() if node["NodeID"] == here)
    return float(node.get("CPU", 1) / node["GPU"])


def present_nodes() -> Nodes:
    return [(node["Resources"], 1) for node in ray.nodes() if node["Alive"]]


def autoscaled_nodes() -> Nodes:
    """The most that the autoscaler may start, if there is one. Ray Train asks in the same way."""
    config = ray._private.state.state.get_cluster_config()
    return [
        (dict(group.resources), math.inf if group.max_count < 0 else group.max_count)
        for group in (config.node_group_configs if config else [])
        if group.max_count
    ]


def total(nodes: Nodes, name: str) -> float:
    return sum(node[name] * count for node, count in nodes if node.get(name))
