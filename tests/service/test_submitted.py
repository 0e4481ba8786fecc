"""Jobs from `submit` reach the watcher's metrics, each once."""

import time

import pytest

from birdsurvey import count
from birdsurvey.service import entry, submitted
from birdsurvey.service.jobs_api import JobsApi, JobStatus, Listed
from tests.doubles import dotted


@pytest.fixture
def service(service_in, tmp_path, monkeypatch):
    monkeypatch.setattr(submitted, "REST_SECONDS_PER_JOB", 0)
    (tmp_path / "inbox").mkdir()
    made = service_in(tmp_path.as_posix())
    made.start()
    return made


def job(name, state, out, started=0.0, command="count"):
    ended = None if state == "running" else 0
    status = JobStatus(name, state, "", time.time() - started, ended, None)
    return Listed(status, entry.arguments_in(entry.command([command, f"--out={out}"])), started)


def finished(service, outcome):
    return service.metric("submitted_finished_total", outcome=outcome)


def test_a_job_adds_its_birds_once_across_watchers_and_not_when_it_is_run_again(service, tmp_path):
    dotted(tmp_path / "a.tif", birds=7)
    started, out = time.time() - 60, tmp_path / "counted"
    service.submitted.append(job("first", "running", out, started))
    service.round()
    assert service.metric("submitted_jobs", state="running") == 1
    assert service.metric("job_age_seconds") >= 60

    count(tmp_path / "a.tif", out)
    service.submitted[0] = job("first", "complete", out, started)
    service.round(2)
    assert (service.metric("birds_total"), finished(service, "complete")) == (7, 1)
    assert service.metric("submitted_jobs", state="running") == 0

    service.submitted.append(job("again", "complete", out, time.time()))
    service.start()
    service.round()
    assert (service.metric("birds_total"), finished(service, "complete")) == (0, 0)
    assert finished(service, "unchanged") == 1


def test_other_jobs_add_no_figures_and_an_unreadable_result_is_no_fault(service, tmp_path):
    (tmp_path / "odd").mkdir()
    (tmp_path / "odd/survey.json").write_text("{")
    service.submitted += [
        job("odd", "complete", tmp_path / "odd"),
        job("elsewhere", "partial", tmp_path / "absent"),
        job("model", "failed", tmp_path / "a.safetensors", command="train"),
        job("watched", "complete", "", command=entry.DROP),
    ]

    service.round()

    assert [finished(service, each) for each in ("complete", "partial", "failed")] == [1, 1, 1]
    assert service.metric("pixels_total") == 0
    assert service.metric("watcher_errors_total", dependency="storage") == 0


def test_the_charts_training_is_listed_by_its_command(monkeypatch):
    line = entry.command(["train", "s3://b/labels", "--classes=on ground,flying"])
    details = {"submission_id": "a", "status": "RUNNING", "entrypoint": line, "metadata": None}
    monkeypatch.setattr(JobsApi, "_call", lambda *_: details)
    shown = JobsApi("http://127.0.0.1:8265").status("a").command
    assert shown == "train s3://b/labels '--classes=on ground,flying'"
