"""`birdsurvey watch`."""

import logging
import signal
from contextlib import ExitStack, suppress
from typing import Annotated

import typer

from birdsurvey import storage
from birdsurvey.cli.cluster_options import SharedDisk
from birdsurvey.cli.options import option, setting
from birdsurvey.service.policy import Policy
from birdsurvey.settings import Settings

_CLUSTER_JOBS = 4


def watch(
    inbox: Annotated[str, typer.Argument(metavar="INBOX", help="Such as s3://bucket/inbox/.")],
    out: Annotated[str, option("RESULTS", "INBOX/NAME is counted into RESULTS/NAME/.")],
    address: Annotated[str | None, option("URL", "Ray's Jobs API. Default: count here.")] = None,
    queue: Annotated[str | None, option("URL", "An SQS queue of the bucket's events.")] = None,
    quiet_seconds: Annotated[
        float, option("N", "Count a folder without READY after this long unchanged.", min=0)
    ] = Policy.quiet_seconds,
    poll_seconds: Annotated[
        float, option("N", "The least time between listings, with no queue.", min=0.05)
    ] = Policy.poll_seconds,
    max_jobs: Annotated[
        int | None,
        option("N", f"Jobs at once. Default: 1, or {_CLUSTER_JOBS} on a cluster.", min=1),
    ] = None,
    attempts: Annotated[
        int, option("N", "Tries for a drop when the service fails.", min=1)
    ] = Policy.attempts,
    retry_seconds: Annotated[
        float, option("N", "The pause before the second try. Later ones grow.", min=0)
    ] = Policy.retry_seconds,
    job_hours: Annotated[
        float, option("N", "Stop a job after this long, and resume it.", min=0.001)
    ] = Policy.job_hours,
    metrics_port: Annotated[
        int | None, option("PORT", "Serve /metrics, /healthz and /readyz.", min=1, max=65535)
    ] = None,
    metrics_host: Annotated[str, option("HOST", "Where to serve them.")] = "127.0.0.1",
    shared_disk: SharedDisk = False,
    model: Annotated[str | None, setting("model")] = None,
    workers: Annotated[int | None, setting("workers")] = None,
    device: Annotated[str, setting("device")] = "auto",
) -> None:
    """Count each image or folder that is copied to an inbox, until stopped."""
    from birdsurvey.models.file import ModelFile
    from birdsurvey.service.endpoints import serving
    from birdsurvey.service.events import Events
    from birdsurvey.service.jobs_api import JobsApi
    from birdsurvey.service.runners import ClusterRunner, LocalRunner
    from birdsurvey.service.submission import Submission, usable_path
    from birdsurvey.service.watcher import Watcher

    api = JobsApi(address) if address else None
    path = Submission(api, shared_disk).path if api else usable_path
    if model not in (None, "bundled"):
        # With a cluster, a model that is not on S3 is one in the cluster's own image.
        model = usable_path(str(model), must_exist=not api)
        if not api or storage.is_s3(model):
            ModelFile.load(model)
    settings = Settings.parse(model=model, workers=workers, device=device)
    policy = Policy(
        quiet_seconds=quiet_seconds,
        poll_seconds=poll_seconds,
        max_jobs=max_jobs or (_CLUSTER_JOBS if api else 1),
        attempts=attempts,
        retry_seconds=retry_seconds,
        job_hours=job_hours,
        options=settings.model_dump(exclude_defaults=True),
    )
    runner = ClusterRunner(api) if api else LocalRunner()
    events = Events(queue) if queue else None
    inbox, out = path(inbox), path(out, must_exist=False)
    watcher = Watcher(inbox, out, policy, runner, events, api.jobs if api else list)

    for handler in logging.getLogger().handlers:
        handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        if metrics_port:
            stack.enter_context(serving(watcher, metrics_host, metrics_port))
        watcher.run()
