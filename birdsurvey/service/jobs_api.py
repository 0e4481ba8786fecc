"""Ray's Jobs API, over HTTP.

Ray's own client has no time limit on a request, and lets RAY_ADDRESS overrule the address that it
is given.
"""

import os
import shlex
import socket
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote, urlsplit

import requests

from birdsurvey.errors import BirdsurveyError, UsageError
from birdsurvey.service import entry

State = Literal["pending", "running", "complete", "partial", "failed", "cancelled"]

MOST_COMMAND_BYTES = 120_000
"""Linux passes a shell no more than 128 KiB."""
_STATES: dict[str, State] = {
    "PENDING": "pending",
    "RUNNING": "running",
    "SUCCEEDED": "complete",
    "FAILED": "failed",
    "STOPPED": "cancelled",
}
_SOME_FAILED, _NO_COMMAND = 3, 127
_TIMEOUTS_S = (10, 60)
_FOLLOW_SECONDS = 1


class UnreachableError(BirdsurveyError):
    """The cluster gave no proper answer. Trying again may help."""


@dataclass(frozen=True)
class JobStatus:
    job: str
    state: State
    command: str
    seconds: float
    exit_status: int | None
    """What the command ended with, once the job is over."""
    cause: str | None
    """Why it failed, in a line."""

    @property
    def ended(self) -> bool:
        return self.exit_status is not None


@dataclass(frozen=True)
class Listed:
    status: JobStatus
    arguments: list[str]
    """Those of `birdsurvey`. A drop has none, and nor has another program's job."""
    started: float
    """Seconds since 1970, by the head's clock."""


class JobsApi:
    """The jobs of one cluster. The token is found where Ray's own tools look for it."""

    def __init__(self, address: str) -> None:
        self.address = _checked(address)
        self._session = requests.Session()

    def check(self) -> None:
        """Raise unless the cluster answers and accepts the token."""
        if "ray_version" not in (self._call("GET", "/api/version") or {}):
            raise self._not_ray()

    def is_this_machine(self) -> bool:
        """Whether every node runs here. The address does not say, since it may be a tunnel."""
        answer = self._call("GET", "/nodes?view=summary") or {}
        nodes = [node["raylet"] for node in answer.get("data", {}).get("summary", [])]
        hosts = {node["nodeManagerHostname"] for node in nodes if node["state"] == "ALIVE"}
        return hosts == {socket.gethostname()}

    def submit(self, job: str, arguments: Sequence[str], shown_as: Sequence[str] = ()) -> None:
        """Start `birdsurvey ARGUMENTS` under this id, unless the id has been started already."""
        command = entry.command(arguments)
        if len(command) > MOST_COMMAND_BYTES:
            raise UsageError(
                f"{len(arguments):,} arguments are too many for one job. "
                "Give the folder that holds the files."
            )
        shown = shlex.join(shown_as or arguments)[:500]
        request = {"entrypoint": command, "submission_id": job, "metadata": {"command": shown}}
        try:
            if self._call("POST", "/api/jobs/", request) is None:
                raise self._not_ray()
        except UnreachableError:
            # Ray answers 500 to an id that is in use, and an answer may also be lost on the way.
            if self.find(job) is None:
                raise

    def find(self, job: str) -> JobStatus | None:
        """None if the cluster knows no such job. It forgets them all when its head restarts."""
        details = self._call("GET", _route(job))
        return None if details is None else _status(details)

    def status(self, job: str) -> JobStatus:
        if (status := self.find(job)) is None:
            raise UsageError(
                f"{job}: the cluster at {self.address} has no such job. "
                "`birdsurvey status` with no JOB lists those that it has."
            )
        return status

    def statuses(self) -> list[JobStatus]:
        """Every job that was submitted, the oldest first."""
        return [job.status for job in self.jobs()]

    def jobs(self) -> list[Listed]:
        """The same, with what each was asked to do."""
        if (jobs := self._call("GET", "/api/jobs/")) is None:
            raise self._not_ray()
        listed = [
            Listed(_status(each), entry.arguments_in(each["entrypoint"]), each["start_time"] / 1000)
            for each in jobs
            if each["submission_id"]
        ]
        return sorted(listed, key=lambda job: job.started)

    def logs(self, job: str, follow: bool = False) -> Iterator[str]:
        """A job's output so far, or, with `follow`, as it comes and until the job ends."""
        shown = 0
        while True:
            ended = self.status(job).ended
            text = (self._call("GET", _route(job) + "/logs") or {}).get("logs", "")
            yield text[shown:]
            shown = max(shown, len(text))
            if ended or not follow:
                return
            time.sleep(_FOLLOW_SECONDS)

    def stop(self, job: str) -> None:
        """Ask a job to stop. It has a few seconds before it is killed."""
        self._call("POST", _route(job) + "/stop")

    def _call(self, method: str, route: str, body: Any = None) -> Any:
        """The answer's JSON, or None for a 404."""
        try:
            answer = self._session.request(
                method, self.address + route, json=body, auth=_with_token, timeout=_TIMEOUTS_S
            )
        except requests.RequestException as error:
            raise UnreachableError(
                f"Cannot reach Ray's Jobs API at {self.address} ({type(error).__name__}). "
                "Check the address, and that the cluster is running."
            ) from None
        if answer.status_code in (401, 403):
            raise UsageError(
                f"The Ray cluster at {self.address} refused the token, or got none. Set "
                "RAY_AUTH_TOKEN to the cluster's, or RAY_AUTH_MODE=disabled if it uses none."
            )
        if answer.status_code == 404:
            return None
        if not answer.ok:
            cause = _last_line(answer.text.rstrip(".\n"))
            raise UnreachableError(f"{self.address} answered {answer.status_code}: {cause}")
        try:
            return answer.json()
        except ValueError:
            raise self._not_ray() from None

    def _not_ray(self) -> UnreachableError:
        return UnreachableError(
            f"{self.address} is not Ray's Jobs API. Give the head's dashboard, on port 8265."
        )


def _checked(address: str) -> str:
    if "@" in address:
        raise UsageError("--address must hold no password. Put the token in RAY_AUTH_TOKEN.")
    full = address if "://" in address else f"http://{address}"
    try:
        url = urlsplit(full)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return full.rstrip("/")
    except ValueError:
        pass
    raise UsageError(f"--address {address}: give the URL of Ray's Jobs API: http://HEAD:8265.")


def _with_token(request: requests.PreparedRequest) -> requests.PreparedRequest:
    # A cluster that uses no token refuses a request that carries one.
    if os.environ.get("RAY_AUTH_MODE", "").lower() == "disabled":
        return request
    file = Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or Path.home() / ".ray" / "auth_token")
    token = os.environ.get("RAY_AUTH_TOKEN") or (file.read_text() if file.is_file() else "")
    if token := token.strip():
        if not (token.isascii() and token.isprintable()):  # http.client's error would quote it
            raise UsageError("Ray's token holds a line break or an odd character. Copy it again.")
        request.headers["Authorization"] = f"Bearer {token}"
    return request


def _route(job: str) -> str:
    return "/api/jobs/" + quote(job, safe="")


def _status(details: dict[str, Any]) -> JobStatus:
    state, code = _STATES[details["status"]], details.get("driver_exit_code")
    if state == "failed" and code == _SOME_FAILED:
        state = "partial"
    cause = _last_line(details.get("message") or "") if state == "failed" else None
    if code == _NO_COMMAND:
        cause = "The cluster has no `python` on its PATH. Start Ray with birdsurvey's on it."
    started_ms = details.get("start_time") or 0
    ended_ms = details.get("end_time") or time.time() * 1000
    # The chart's RayJob has no metadata, and its command line is in base64.
    command = shlex.join(entry.arguments_in(details["entrypoint"])) or details["entrypoint"]
    return JobStatus(
        job=details["submission_id"] or details["job_id"],
        state=state,
        command=(details.get("metadata") or {}).get("command", command),
        seconds=round(max(0, ended_ms - started_ms) / 1000, 1),
        exit_status=None if state in ("pending", "running") else code if code in (0, 2, 3) else 1,
        cause=cause,
    )


def _last_line(text: str) -> str:
    return (text.strip().splitlines() or [""])[-1].removeprefix("birdsurvey: ")[:1000]
