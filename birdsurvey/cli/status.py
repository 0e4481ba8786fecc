"""`birdsurvey status`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from birdsurvey.cli.cluster_options import Address, show
from birdsurvey.cli.options import AsJson


def status(
    address: Address,
    job: Annotated[str | None, typer.Argument(metavar="[JOB]", help="Default: all.")] = None,
    as_json: AsJson = False,
) -> None:
    """Say whether a job is pending, running, complete, partial, failed or cancelled."""
    from birdsurvey.service.jobs_api import JobsApi

    api = JobsApi(address)
    if job:
        show(api.status(job), as_json)
    elif as_json:
        print(json.dumps([asdict(each) for each in api.statuses()], indent=2))
    else:
        for each in api.statuses():
            show(each, as_json)
