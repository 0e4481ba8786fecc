"""The watcher's jobs, through crashes, outages and restarts."""

import itertools
import json
import time

import pytest

from birdsurvey import storage
from birdsurvey.errors import StorageError
from birdsurvey.service import attempts
from birdsurvey.service.ledger import FOLDER
from birdsurvey.storage.claim import BusyError, Claim
from birdsurvey.survey.retry import retried
from tests.service.drops import drop, names_started


def test_jobs_in_flight_are_limited_across_a_restart(service, wait):
    for index in range(5):
        drop(service, f"{index}.tif")
    for _ in range(2):
        service.start(max_jobs=2)
        wait(40)
        service.round(3)
    assert names_started(service) == ["0.tif", "1.tif"]
    assert service.metric("backlog_drops") == 3
    assert service.metric("backlog_age_seconds") >= 40
    assert service.metric("job_age_seconds") >= 40
    service.settle()
    assert (service.metric("backlog_drops"), service.metric("birds_total")) == (0, 25)


def test_a_crashed_job_is_tried_again_after_a_pause_that_grows(service, wait):
    drop(service, "a.tif")
    service.start(retry_seconds=100)
    service.round()
    for tries, pause in [(1, 100), (2, 300)]:
        service.jobs.end()
        service.round()
        wait(pause - 50)
        service.start(retry_seconds=100)
        service.round()
        assert (len(service.jobs.tickets), service.metric("drops", state="retrying")) == (tries, 1)
        wait(51)
        service.round()
    service.settle()
    assert (service.survey("a.tif")["total"], service.error("a.tif")) == (5, None)


def test_a_fault_of_the_service_is_not_blamed_on_the_drop(service, bucket):
    drop(service, "a.tif")
    service.start(attempts=3, options={"model": f"{bucket}/private/gone.safetensors"})
    service.settle()
    error = service.error("a.tif")
    assert (error["cause"], error["tries"]) == ("service", 3)
    assert "private" not in json.dumps(error)
    assert service.metric("retries_total", cause="fault") == 2
    assert service.metric("failures_total", cause="service") == 1
    # As error.json says, copying the same file again is a new try.
    time.sleep(1.05)
    drop(service, "a.tif")
    service.start()
    service.settle()
    assert (service.survey("a.tif")["total"], service.error("a.tif")) == (5, None)


def test_an_outage_a_lost_cluster_and_a_busy_result_cost_no_attempt(service):
    drop(service, "a.tif")
    service.start(attempts=1)
    service.jobs.down = True
    service.round(3)
    assert (service.watcher.unreachable(), service.jobs.tickets) == (["ray"], {})
    service.jobs.down = False
    service.round()
    service.jobs.states.clear()
    service.round()
    with Claim(f"{service.out}/a.tif/.birdsurvey"):
        service.jobs.work()
    service.settle()
    assert service.survey("a.tif")["total"] == 5
    assert [service.metric("retries_total", cause=c) for c in ("interrupted", "busy")] == [1, 1]


def test_a_drop_that_always_takes_the_cluster_down_is_given_up(service, monkeypatch):
    monkeypatch.setattr(attempts, "MOST_INTERRUPTIONS", 3)
    drop(service, "a.tif")
    service.start()
    for _ in range(5):
        service.round()
        service.jobs.states.clear()
    assert (service.error("a.tif")["cause"], len(service.jobs.tickets)) == ("service", 3)


def test_a_job_that_hangs_is_stopped_and_one_that_was_cancelled_stays_so(service, wait):
    drop(service, "a.tif")
    service.start(job_hours=0.05)
    service.round()
    wait(181)
    service.round(2)
    assert service.metric("retries_total", cause="timeout") == 1
    service.jobs.end("cancelled")
    service.settle()
    assert (service.error("a.tif")["cause"], len(service.jobs.tickets)) == ("cancelled", 2)


def test_a_drop_that_changes_or_leaves_during_its_job_gets_no_error(service):
    service.put("changes.tif", b"junk")
    drop(service, "leaves.tif")
    service.start()
    service.round()
    storage.delete([f"{service.inbox}/leaves.tif"])
    service.jobs.work()
    drop(service, "changes.tif")
    service.settle()
    service.round()
    assert service.metric("failures_total", cause="drop") == 0
    assert service.survey("changes.tif")["total"] == 5
    assert len(list(storage.list_files(f"{service.out}/{FOLDER}"))) == 1


def test_a_watcher_that_was_taken_over_starts_nothing(service):
    def confirm():
        raise BusyError("taken over")

    drop(service, "a.tif")
    service.start()
    service.attempts.confirm = confirm
    with pytest.raises(BusyError):
        service.round()
    assert not service.jobs.tickets


class Killed(BaseException):
    pass


@pytest.mark.parametrize("fault", [Killed, StorageError])
def test_a_fault_before_or_after_any_write_loses_and_repeats_nothing(
    service_in, tmp_path, monkeypatch, fault
):
    """The watcher is killed, or storage fails, at each of its steps in turn."""
    steps, at, watching = 0, 0, False

    def step():
        nonlocal steps
        steps += watching
        if watching and steps == at:
            raise fault

    def interrupting(action):
        return lambda *arguments: (step(), action(*arguments), step())[1]

    for name in ("write", "delete"):
        monkeypatch.setattr(storage, name, interrupting(getattr(storage, name)))
    # As on S3, where a failed write is tried again. A local disk is used here for its speed.
    monkeypatch.setattr(attempts, "retried", lambda action, _: retried(action, "s3://"))
    for at in itertools.count(1):
        service, steps, birds = service_in(f"{tmp_path}/{at}"), 0, 0
        drop(service, "good.tif")
        service.put("bad.tif", b"junk")
        service.start()
        for _ in range(4):
            watching = True
            try:
                service.round()
            except Killed:
                birds += service.metric("birds_total")
                service.start()
            watching = False
            service.jobs.work()
        assert service.survey("good.tif")["total"] == 5
        assert service.error("bad.tif")["cause"] == "drop"
        assert service.scenes_counted() == at
        # A watcher's counters die with it, so the last step before a kill may go untallied.
        assert birds + service.metric("birds_total") in ((5,) if fault is StorageError else (0, 5))
        started = len(service.jobs.tickets)
        service.start()
        service.settle()
        assert len(service.jobs.tickets) == started
        assert len(list(storage.list_files(f"{service.out}/{FOLDER}"))) == 2
        if steps < at:
            break
    assert at > 12


def test_a_damaged_page_of_the_ledger_does_not_stop_the_watcher(service):
    drop(service, "a.tif")
    service.start()
    service.round()
    service.jobs.end()
    for entry in storage.list_files(f"{service.out}/{FOLDER}"):
        storage.write(entry.path, b"{")
    service.start()
    service.settle()
    assert service.survey("a.tif")["total"] == 5
