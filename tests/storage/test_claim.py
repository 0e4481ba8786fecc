import json
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from birdsurvey import storage
from birdsurvey.errors import StorageError
from birdsurvey.storage import claim
from birdsurvey.storage.claim import BusyError, Claim, claimed, lent
from tests.doubles import count_dots, dotted, places


@pytest.fixture(autouse=True)
def quick_heart(monkeypatch):
    monkeypatch.setattr(claim, "BEAT_SECONDS", 0.05)


def test_a_second_job_with_the_same_out_is_refused_and_the_first_finishes(folder):
    truth = dotted(f"{folder}/a.tif")
    refusals = []

    def second_job(*_):
        with pytest.raises(BusyError, match="is being written by process") as refusal:
            count_dots(f"{folder}/a.tif", f"{folder}/out", overwrite=True)
        refusals.append(refusal)

    assert places(count_dots(f"{folder}/a.tif", f"{folder}/out", progress=second_job)) == truth
    assert refusals


def test_a_job_on_another_machine_is_known_by_its_heartbeat(folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(socket, "gethostname", lambda: "elsewhere")
        first = Claim(folder)

    with first, pytest.raises(BusyError, match="a job on elsewhere"), Claim(folder):
        pass


def test_a_silent_claim_is_taken_over_and_its_owner_may_not_finish(folder, monkeypatch):
    monkeypatch.setattr(claim, "DEAD_SECONDS", 0.2)
    monkeypatch.setattr(Claim, "_beat", lambda self: None)
    with monkeypatch.context() as patch:
        patch.setattr(socket, "gethostname", lambda: "asleep")
        first = Claim(folder)

    with first, Claim(folder) as second:
        second.confirm()
        with pytest.raises(BusyError, match="took over"):
            first.confirm()


def test_the_claim_of_a_dead_process_here_is_taken_at_once(folder, monkeypatch):
    monkeypatch.setattr(claim, "DEAD_SECONDS", float("inf"))
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as dead:
        owner = {"host": socket.gethostname(), "pid": dead.pid, "started": 0}
    storage.write(f"{folder}/claim-7", json.dumps(owner).encode())

    with Claim(folder) as ours:
        assert ours.taken_over
    assert list(storage.list_files(folder)) == []


def test_a_claim_that_could_not_be_removed_does_not_shut_its_own_process_out(folder, monkeypatch):
    def down(_):
        raise StorageError("S3 is down.")

    with monkeypatch.context() as patch:
        patch.setattr(storage, "delete", down)
        for _ in range(2):
            with Claim(folder):
                pass

    with Claim(folder) as third:
        third.confirm()
    assert list(storage.list_files(folder)) == []


def test_a_job_that_starts_just_as_one_ends_does_not_oust_a_third(folder, monkeypatch):
    with ExitStack() as first, ExitStack() as third:
        first.enter_context(Claim(folder))
        read, holders = storage.read, []

        def late(path):
            monkeypatch.setattr(storage, "read", read)
            first.close()
            try:
                return read(path)
            finally:
                holders.append(third.enter_context(Claim(folder)))

        monkeypatch.setattr(storage, "read", late)
        with pytest.raises(BusyError), Claim(folder):
            pass
        holders[0].confirm()


def test_a_job_that_wakes_does_not_take_a_later_claim_for_its_own(folder, monkeypatch):
    monkeypatch.setattr(claim, "DEAD_SECONDS", 0.2)
    monkeypatch.setattr(Claim, "_beat", lambda self: None)
    with monkeypatch.context() as patch:
        patch.setattr(socket, "gethostname", lambda: "asleep")
        sleeper = Claim(folder)
    with ExitStack() as asleep:
        asleep.enter_context(sleeper)
        with Claim(folder):
            pass
        with Claim(folder) as third:
            with pytest.raises(BusyError, match="took over"):
                sleeper.confirm()
            asleep.close()
            third.confirm()


def test_of_many_that_race_one_holds_at_a_time(folder):
    start, inside, company = threading.Barrier(6), [], []

    def race(_):
        for _ in range(8):
            start.wait()
            with suppress(BusyError), Claim(folder):
                inside.append(1)
                time.sleep(0.02)
                company.append(len(inside))
                inside.pop()

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(race, range(6)))
    assert set(company) == {1}
    assert len(company) >= 8


def test_a_lent_claim_serves_its_own_folder_and_only_while_lent(tmp_path):
    ours, other = (f"{tmp_path}/{name}" for name in "ab")
    with Claim(ours) as held:
        with lent(held), claimed(ours) as again, claimed(other) as new:
            assert again is held
            assert new is not held
        held.confirm()
        with pytest.raises(BusyError), claimed(ours):
            pass
