"""`birdsurvey watch` with no --address, as users run it."""

import subprocess
from contextlib import suppress

import psutil
import pytest

from birdsurvey import storage
from tests.servers import free_port, wait_until
from tests.service import rig


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_a_killed_watcher_leaves_no_job_behind_and_the_next_one_finishes(bucket, tmp_path):
    inbox, out, log = f"{bucket}/inbox", f"{bucket}/results", tmp_path / "log"
    storage.write(f"{inbox}/a.png", rig.picture(30))
    with rig.watching(log, inbox, out) as watcher:
        wait_until(lambda: rig.metric(watcher.port, "birdsurvey_drops", state="running"), "a job")
        (job,) = psutil.Process(watcher.pid).children()
        watcher.kill()
        wait_until(lambda: has_ended(job), "the job to stop")
    assert rig.read_json(f"{out}/a.png/survey.json") is None
    with rig.watching(log, inbox, out) as watcher:
        birds = wait_until(lambda: rig.metric(watcher.port, "birdsurvey_birds_total"), "birds", 300)
        assert birds == rig.read_json(f"{out}/a.png/survey.json")["total"]
        assert birds == pytest.approx(30, rel=0.25)
        assert rig.metric(watcher.port, "birdsurvey_retries_total", cause="interrupted") == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["s3://no-such-bucket/inbox"], "no such bucket"),
        (["no-such-folder"], "no such file or folder"),
        (["s3://b/inbox", "--model", "absent.safetensors"], "absent.safetensors"),
        (["s3://b/inbox", "--queue", "arn:aws:sqs:us-east-1:1:drops"], "the queue's URL"),
    ],
)
def test_a_wrong_set_up_stops_the_watcher_at_once(bucket, arguments, cause):
    command = [*rig.BIRDSURVEY, "watch", *arguments, f"--out={bucket}/results"]
    command.append(f"--metrics-port={free_port()}")
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1), done.stderr
    assert cause in done.stderr
