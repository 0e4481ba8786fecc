"""The Ray actors of a count: how many, and of what size."""

import math
from typing import Any

import ray

from birdsurvey.cluster import nodes
from birdsurvey.cluster.internals import autoscales
from birdsurvey.settings import Settings
from birdsurvey.survey.worker import Network, Worker

# A new node takes minutes to start, so ask for one only for about a minute's work or more.
_PIXELS_PER_NEW_GPU = 30e9
_PIXELS_PER_NEW_CPU = 0.3e9
_MOST_NEW_ACTORS = 64


class Fleet:
    """Hires the actors of one job: one per GPU, or else CPU actors that fill the nodes."""

    def __init__(self, settings: Settings, network: Network, parts: str) -> None:
        self._workers = settings.workers
        self.gpu = nodes.uses_gpus(settings.device, settings.workers)
        self.depth = 3 if self.gpu else 2
        """How many blocks an actor holds, so that it never waits for the next."""
        self._cpus = 0.0 if self.gpu else nodes.cpus_each(settings.workers)
        self._autoscales = autoscales()
        self._arguments = ray.put(network), parts

    def capacity(self) -> int:
        """How many actors the present nodes can hold."""
        resource, each = ("GPU", 1.0) if self.gpu else ("CPU", self._cpus)
        return sum(math.floor(size / each + 1e-6) for size in nodes.sizes(resource))

    def wanted(self, pixels: int) -> int:
        """How many actors to have for the work that is left. More than fit make a cluster grow."""
        if self._workers:
            return self._workers
        fit = self.capacity()
        worth = pixels // (_PIXELS_PER_NEW_GPU if self.gpu else _PIXELS_PER_NEW_CPU * self._cpus)
        return int(max(1, fit, min(worth, fit + _MOST_NEW_ACTORS) if self._autoscales else 0))

    def hire(self) -> Any:
        options = {"num_cpus": self._cpus, "num_gpus": int(self.gpu), "max_concurrency": self.depth}
        return _Actor.options(**options).remote(*self._arguments, self.gpu, self._cpus)

    def dismiss(self, actor: Any) -> None:
        ray.kill(actor)


class _RayWorker(Worker):
    def __init__(self, network: Network, parts: str, gpu: bool, cpus: float) -> None:
        # A GPU actor reserves no CPUs, since nodes differ. It decodes on its share of its own.
        threads = nodes.cpus_per_gpu_here() if gpu else cpus
        super().__init__(network, parts, gpu, max(1, int(threads)))


_Actor: Any = ray.remote(_RayWorker)
