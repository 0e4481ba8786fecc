"""Choosing the workers that train. Ray counts every NVIDIA card, usable by torch or not."""

from collections.abc import Callable
from typing import Any

import ray
import ray.train
import ray.train.torch
import torch

from birdsurvey.cluster import nodes
from birdsurvey.errors import ClusterError
from birdsurvey.models.devices import gpu_trouble


def choose_workers(
    device: str, workers: int | None, tell: Callable[[str], None]
) -> tuple[Any, Any]:
    """Ray Train's scaling and torch settings: one worker per usable GPU, or else CPU workers."""
    gpu, backend = nodes.uses_gpus(device, workers), "gloo"
    if gpu:
        trouble, backend = ray.get(ray.remote(num_cpus=0, num_gpus=1)(_try_gpu).remote())
        if trouble and device == "cuda":
            raise ClusterError(f"--device cuda: {trouble}, or leave --device out.")
        if trouble:
            tell(f"{trouble}, and training will be far quicker.")
            gpu, backend = False, "gloo"
    workers = workers or (int(sum(nodes.sizes("GPU"))) if gpu else 1)
    resources = {"CPU": 0, "GPU": 1} if gpu else {"CPU": nodes.cpus_each(workers)}
    scaling = ray.train.ScalingConfig(
        num_workers=workers, use_gpu=gpu, resources_per_worker=resources
    )
    return scaling, ray.train.torch.TorchConfig(backend=backend)


def _try_gpu() -> tuple[str | None, str]:
    """Torch for Windows has no NCCL, even where it has CUDA."""
    return gpu_trouble(), "nccl" if torch.distributed.is_nccl_available() else "gloo"
