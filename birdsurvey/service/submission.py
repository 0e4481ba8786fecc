"""Sending a command to a cluster, with only such paths as the cluster can read."""

import secrets
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.service.jobs_api import JobsApi


class Submission:
    """`shared_disk` is the user's word that every node mounts local paths as this machine does."""

    def __init__(self, api: JobsApi, shared_disk: bool) -> None:
        self.api = api
        self._shared_disk = shared_disk

    def path(self, given: str, must_exist: bool = True) -> str:
        """A path as the cluster will be given it. UsageError if it could not use it."""
        if "://" not in given:
            self._shared_disk = self._shared_disk or self.api.is_this_machine()
            if not self._shared_disk:
                raise UsageError(
                    f"{given}: this path is on this machine, and the cluster runs on others. "
                    "Use S3, or add --shared-disk if every node mounts this same path."
                )
        return usable_path(given, must_exist)

    def model(self, given: str | None) -> str | None:
        return given if given in (None, "bundled") else self.path(str(given))

    def send(self, arguments: Sequence[str]) -> str:
        """Submit `birdsurvey ARGUMENTS`, and return the job's id."""
        job = f"{arguments[0]}-{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
        self.api.submit(job, arguments)
        return job


def usable_path(given: str, must_exist: bool = True) -> str:
    """The absolute path. S3 is not asked, since the cluster has credentials of its own."""
    if not given or ("://" in given and not storage.is_s3(given)):
        # A URL may be signed, so it is not repeated.
        raise UsageError("A path is empty, or is a URL. Give s3://bucket/folder.")
    path = storage.absolute(given)
    if must_exist and not storage.is_s3(path) and not Path(path).exists():
        raise UsageError(f"{path}: there is no such file or folder. Check the path.")
    return path
