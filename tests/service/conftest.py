"""The watcher's own code, run a round at a time, with the stand-in for the networks."""

import time

import pytest

from birdsurvey import storage
from birdsurvey.service import backlog, drop_job
from birdsurvey.service.jobs_api import UnreachableError
from birdsurvey.service.policy import Policy
from birdsurvey.service.watcher import Watcher
from tests.doubles import Dots, signatures
from tests.service.rig import read_json


class HeldJobs:
    """A cluster whose jobs run in this process, when the test says so."""

    def __init__(self):
        self.tickets, self.states, self.down = {}, {}, False

    def check(self):
        if self.down:
            raise UnreachableError("The cluster is down.")

    def start(self, job, ticket):
        self.check()
        self.tickets[job], self.states[job] = ticket, "running"

    def state(self, job):
        self.check()
        return self.states.get(job, "unknown")

    def stop(self, job):
        self.states[job] = "cancelled"

    def close(self):
        pass

    def running(self):
        return [job for job, state in self.states.items() if state == "running"]

    def work(self):
        for job in self.running():
            drop_job.run(self.tickets[job])
            self.states[job] = "ended"

    def end(self, state="ended"):
        """End the jobs before they have done anything."""
        self.states |= dict.fromkeys(self.running(), state)


class Service:
    def __init__(self, folder, journal):
        self.inbox, self.out = f"{folder}/inbox", f"{folder}/results"
        self.jobs, self.submitted, self._journal = HeldJobs(), [], journal

    def start(self, events=None, **policy):
        """A new watcher, which knows only what the bucket holds."""
        defaults = {"quiet_seconds": 0, "poll_seconds": 0, "retry_seconds": 0, "max_jobs": 4}
        policy = Policy(**defaults | policy)
        self.watcher = Watcher(self.inbox, self.out, policy, self.jobs, events, self.submitted.copy)
        self.attempts = self.watcher.take_over(lambda: None)

    def round(self, times=1):
        for _ in range(times):
            self.watcher.round(self.attempts)

    def settle(self):
        """Run rounds and jobs until there is nothing to start."""
        for _ in range(50):
            self.round()
            if not self.attempts.running():
                return
            self.jobs.work()
        raise AssertionError("the watcher keeps starting jobs")

    def put(self, name, data=b""):
        storage.write(f"{self.inbox}/{name}", data)

    def survey(self, name):
        return read_json(f"{self.out}/{name}/survey.json")

    def error(self, name):
        return read_json(f"{self.out}/{name}/error.json")

    def metric(self, name, **labels):
        return self.watcher.metrics.registry.get_sample_value(f"birdsurvey_{name}", labels)

    def scenes_counted(self):
        return len(signatures(self._journal))


@pytest.fixture
def service_in(tmp_path, monkeypatch):
    journal = tmp_path / "journal"
    monkeypatch.setattr("birdsurvey.survey.job.Network", lambda *a: Dots(*a, journal=str(journal)))
    monkeypatch.setattr(backlog, "REST_SECONDS_PER_KEY", 0)
    return lambda folder: Service(folder, journal)


@pytest.fixture
def service(service_in, bucket):
    return service_in(bucket)


@pytest.fixture
def wait(monkeypatch):
    """A function that moves both clocks on."""
    ahead = [0.0]
    for name in ("time", "monotonic"):
        clock = getattr(time, name)
        monkeypatch.setattr(time, name, lambda clock=clock: clock() + ahead[0])

    def move(seconds):
        ahead[0] += seconds

    return move
