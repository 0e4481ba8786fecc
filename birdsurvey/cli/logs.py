"""`birdsurvey logs`."""

import sys
from typing import Annotated

import typer

from birdsurvey.cli.cluster_options import Address, JobId, copy_logs


def logs(
    job: JobId,
    address: Address,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until it ends.")] = False,
) -> None:
    """Print a job's output."""
    from birdsurvey.service.jobs_api import JobsApi

    copy_logs(JobsApi(address), job, follow, sys.stdout)
