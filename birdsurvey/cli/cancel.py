"""`birdsurvey cancel`."""

import time

from birdsurvey.cli.cluster_options import Address, JobId, show
from birdsurvey.cli.options import AsJson
from birdsurvey.errors import BirdsurveyError

_WAIT_SECONDS = 120


def cancel(job: JobId, address: Address, as_json: AsJson = False) -> None:
    """Stop a job. Submitting the same count again resumes it."""
    from birdsurvey.service.jobs_api import JobsApi

    api, deadline = JobsApi(address), time.monotonic() + _WAIT_SECONDS
    while not (status := api.status(job)).ended:
        if time.monotonic() > deadline:
            raise BirdsurveyError(f"{job}: it is still {status.state}. Check the cluster's head.")
        # Ray drops the request if the job has only just been submitted, so it is repeated.
        api.stop(job)
        time.sleep(0.5)
    show(status, as_json)
