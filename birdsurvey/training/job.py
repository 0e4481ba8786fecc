"""Training as a Ray Train job."""

import logging
import math
import shutil
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import ray
import ray.train
import ray.train.torch
from ray.util.queue import Queue

from birdsurvey import storage
from birdsurvey.cluster import connection, nodes
from birdsurvey.errors import BirdsurveyError, StorageError, UsageError
from birdsurvey.training.hardware import choose_workers
from birdsurvey.training.loop import Report
from birdsurvey.training.run import Assignment, Trained, WorkerContext, run

RESTARTS = 3
Listener = Callable[[Report | str], None]


def run_name(checkpoints: str, digest: str, resume: bool) -> str:
    """The folder of a run's checkpoints. Ray Train resumes any run whose name it has seen."""
    if not resume:
        return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:6]}-{digest}"
    try:
        runs = [storage.name(folder) for folder in storage.list_folder(checkpoints)[1]]
    except storage.MissingError:
        runs = []
    if not (same := [name for name in runs if name.endswith(f"-{digest}")]):
        raise UsageError(
            f"{checkpoints}: it holds no stopped run with this data, recipe and starting model. "
            "Leave out --resume to start a new one."
        )
    return max(same)


def train_on_ray(
    assignment: Assignment,
    folder: str,
    address: str | None,
    workers: int | None,
    listen: Listener,
    device: str = "auto",
) -> Trained:
    """Run an assignment on a cluster, with its checkpoints in `folder`."""
    filesystem, root = storage.arrow_filesystem(storage.parent(folder))
    for name in ("ray.train", "ray.train.v2"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with connection.connected(address, log_to_driver=False), _listening(listen) as (queue, endings):
        scaling, backend = choose_workers(device, workers, listen)
        trainer = ray.train.torch.TorchTrainer(
            _work,
            train_loop_config={"assignment": ray.put(assignment), "queue": queue},
            scaling_config=scaling,
            torch_config=backend,
            run_config=ray.train.RunConfig(
                name=storage.name(folder),
                storage_path=root,
                storage_filesystem=filesystem,
                failure_config=ray.train.FailureConfig(max_failures=RESTARTS),
                checkpoint_config=ray.train.CheckpointConfig(num_to_keep=2),
            ),
        )
        device = "GPU" if scaling.use_gpu else "CPU"
        listen(
            f"Training on {scaling.num_workers} {device} worker(s), with checkpoints in {folder}"
        )
        try:
            trainer.fit()
        except ray.train.TrainingFailedError as error:
            cause = str(error).strip().splitlines()[-1]
            raise BirdsurveyError(
                f"Training failed: {cause} Add --resume to go on from the last checkpoint."
            ) from error
    if not endings:
        raise BirdsurveyError(
            "Training was stopped. Add --resume to go on from the last checkpoint."
        )
    if isinstance(endings[0], BirdsurveyError):
        raise endings[0]
    return endings[0]


@contextmanager
def _listening(listen: Listener) -> Iterator[tuple[Any, list[Trained | BirdsurveyError]]]:
    """A queue for the workers' news, and a list that gains the run's result or its error."""
    here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    queue = Queue(actor_options={"num_cpus": 0, "label_selector": here})
    endings: list[Trained | BirdsurveyError] = []

    def relay() -> None:
        while (news := queue.get()) is not None:
            if isinstance(news, Report | str):
                listen(news)
            else:
                endings.append(news)

    thread = threading.Thread(target=relay, daemon=True)
    thread.start()
    try:
        yield queue, endings
    finally:
        queue.put(None)
        thread.join()
        queue.shutdown(force=True)


def _work(config: dict[str, Any]) -> None:
    context, queue = ray.train.get_context(), config["queue"]
    leads, device = context.get_world_rank() == 0, ray.train.torch.get_device()
    reserved = ray.get_runtime_context().get_assigned_resources().get("CPU", 1)
    cpus = nodes.cpus_per_gpu_here() if device.type == "cuda" else reserved

    def save(step: int, folder: Path | None) -> None:
        checkpoint = ray.train.Checkpoint.from_directory(folder) if folder else None
        ray.train.report({"step": step}, checkpoint, checkpoint_dir_name=f"step-{step:07}")

    worker = WorkerContext(
        device, max(1, math.floor(cpus)), leads, queue.put if leads else lambda _: None, save
    )
    # The name is the same after a restart, so that what a killed worker left is cleared.
    name = f"birdsurvey-{context.get_experiment_name()}-{context.get_world_rank()}"
    scratch, last = Path(tempfile.gettempdir(), name), ray.train.get_checkpoint()
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(mode=0o700)
    try:
        with last.as_directory() if last else nullcontext() as folder:
            assignment = ray.get(config["assignment"])
            if trained := run(assignment, worker, scratch, Path(folder) if folder else None):
                queue.put(trained)
    except StorageError:
        raise
    except BirdsurveyError as error:  # Starting again would only meet it again.
        queue.put(error)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
