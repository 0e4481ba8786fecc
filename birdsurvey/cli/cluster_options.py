"""What the commands that talk to a cluster's Jobs API have in common."""

import json
import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, NoReturn, TextIO

import typer

from birdsurvey.terminal import printable

if TYPE_CHECKING:
    from birdsurvey.service.jobs_api import JobsApi, JobStatus

Address = Annotated[
    str,
    typer.Option(
        "--address",
        metavar="URL",
        envvar="RAY_API_SERVER_ADDRESS",
        help="The cluster's Jobs API, such as http://HEAD:8265. The token is RAY_AUTH_TOKEN.",
    ),
]
SharedDisk = Annotated[
    bool, typer.Option("--shared-disk", help="Every node mounts the local paths, as this one does.")
]
JobId = Annotated[str, typer.Argument(metavar="JOB", help="What `birdsurvey submit` printed.")]


def show(status: "JobStatus", as_json: bool) -> None:
    if as_json:
        print(json.dumps(asdict(status), indent=2))
        return
    print(printable(f"{status.job}  {status.state}  {status.seconds:,.0f} s  {status.command}"))
    if status.cause:
        print(" ", printable(status.cause))


def copy_logs(api: "JobsApi", job: str, follow: bool, to: TextIO) -> None:
    for text in api.logs(job, follow):
        print("\n".join(map(printable, text.split("\n"))), end="", file=to, flush=True)


def wait_for(api: "JobsApi", job: str) -> NoReturn:
    """Show a job's log until it ends, and exit with its status."""
    try:
        copy_logs(api, job, True, sys.stderr)
    except KeyboardInterrupt:
        print(f"The job goes on. `birdsurvey cancel {job}` stops it.", file=sys.stderr)
        raise
    raise typer.Exit(api.status(job).exit_status or 0)
