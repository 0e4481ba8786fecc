"""Where the watcher's jobs run: on a Ray cluster, or in processes of its own."""

import os
import subprocess
import sys
from typing import Literal, Protocol

from birdsurvey.service import entry
from birdsurvey.service.jobs_api import JobsApi
from birdsurvey.service.ledger import Ticket

JobState = Literal["running", "ended", "cancelled", "unknown"]

_STOP_SECONDS = 20


class Runner(Protocol):
    def check(self) -> None:
        """Raise unless a job could be started now."""

    def start(self, job: str, ticket: Ticket) -> None: ...

    def state(self, job: str) -> JobState: ...

    def stop(self, job: str) -> None: ...

    def close(self) -> None:
        """End whatever another watcher could not take over."""


class ClusterRunner:
    """Its jobs go on when the watcher stops, and the next watcher finds them by their ids."""

    def __init__(self, api: JobsApi) -> None:
        self._api = api

    def check(self) -> None:
        self._api.check()

    def start(self, job: str, ticket: Ticket) -> None:
        self._api.submit(job, [entry.DROP, ticket.model_dump_json()], [entry.DROP, ticket.drop])

    def state(self, job: str) -> JobState:
        if (status := self._api.find(job)) is None:
            return "unknown"
        if status.state == "cancelled":
            return "cancelled"
        return "ended" if status.ended else "running"

    def stop(self, job: str) -> None:
        self._api.stop(job)

    def close(self) -> None:
        pass


class LocalRunner:
    """A process for each job, so that a file that crashes it leaves the watcher standing."""

    def __init__(self) -> None:
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def check(self) -> None:
        pass

    def start(self, job: str, ticket: Ticket) -> None:
        payload = entry.payload([entry.DROP, ticket.model_dump_json()])
        self._processes[job] = subprocess.Popen(
            [sys.executable, "-m", entry.MODULE, payload, entry.TETHERED],
            stdin=subprocess.PIPE,
            # Python and Ray import from the working folder, which could be the inbox.
            cwd=sys.prefix,
            env={name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"},
            # Ctrl-C then reaches the watcher alone, which ends its jobs in order.
            start_new_session=True,
        )

    def state(self, job: str) -> JobState:
        if job not in self._processes:
            return "unknown"
        if self._processes[job].poll() is None:
            return "running"
        self._processes.pop(job).communicate()
        return "ended"

    def stop(self, job: str) -> None:
        process = self._processes[job]
        process.terminate()
        try:
            process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()

    def close(self) -> None:
        for job in list(self._processes):
            self.stop(job)
            self.state(job)
