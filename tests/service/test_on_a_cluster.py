"""The commands as users run them, on real Ray with its token, MinIO, SQS and Prometheus."""

import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import boto3
import pyarrow.parquet as pq
import pytest
import requests

from birdsurvey import cli, storage
from birdsurvey.models.file import ModelFile
from birdsurvey.service.jobs_api import JobsApi
from birdsurvey.synthetic.drawing import colony
from tests.conftest import ROOT
from tests.servers import free_port, listening, program, running, wait_until
from tests.service import rig

AWKWARD = "a b+c;$(touch ran)`touch ran` ${HOME} 'é\".png"


@pytest.fixture(scope="module")
def head(minio, tmp_path_factory):
    with rig.ray_head(tmp_path_factory.mktemp("ray") / "log", minio) as started:
        yield started


@pytest.fixture
def run(head, capsys):
    """`birdsurvey ... --address HEAD`, giving its exit status, output and errors."""

    def birdsurvey(*arguments, address=head.address):
        with pytest.raises(SystemExit) as ended:
            cli.main([*map(str, arguments), "--address", address])
        return ended.value.code, *capsys.readouterr()

    return birdsurvey


def rows(result):
    with storage.local_copy(f"{result}/birds.parquet") as path:
        return pq.read_metadata(path).num_rows


def jobs_of(head, bucket):
    return [each for each in JobsApi(head.address).statuses() if f"{bucket}/" in each.command]


def dashboard_queries():
    panels = json.loads((rig.CHART / "monitoring" / "dashboard.json").read_text())["panels"]
    for target in (target for panel in panels for target in panel["targets"]):
        yield re.sub(r"\$__\w+", "10m", target["expr"].replace("$job", "birdsurvey"))


def test_a_drop_is_counted_once_by_two_watchers_and_prometheus_has_its_birds(
    head, bucket, tmp_path
):
    inbox, out, log = f"{bucket}/inbox/", f"{bucket}/results/", tmp_path / "log"
    ports = [free_port(), free_port()]
    with ExitStack() as stack:
        query = stack.enter_context(rig.prometheus(tmp_path, ports, head))
        first, second = (
            stack.enter_context(rig.watching(log, inbox, out, "--address", head.address, port=port))
            for port in ports
        )
        wait_until(lambda: query('sum(up{job="birdsurvey"})') == [2], "both to be scraped")
        assert [rig.metric(port, "birdsurvey_watcher_active") for port in ports] == [1, 0]
        storage.write(inbox + AWKWARD, rig.picture(30))
        # The first is killed while its job runs, and the second has to pick that job up.
        wait_until(lambda: jobs_of(head, bucket), "the job")
        first.kill()
        first.wait()
        storage.write(inbox + "cut.png", rig.picture()[:2000])
        wait_until(lambda: query("sum(birdsurvey_drops_finished_total)") == [2], "both drops", 300)

        birds = rows(out + AWKWARD)
        assert birds == pytest.approx(30, rel=0.25)
        assert query("sum(birdsurvey_birds_total)") == [birds]
        assert query("sum(birdsurvey_pixels_total)") == [384 * 384]
        assert query('sum(birdsurvey_images_total{status="counted"})') == [1]
        assert query('sum(birdsurvey_stage_seconds_total{stage="dam"})')[0] > 0
        assert "cut short" in rig.read_json(f"{out}cut.png/error.json")["error"]
        assert sorted(job.state for job in jobs_of(head, bucket)) == ["complete", "failed"]
        assert rig.status(second.port, "/healthz") == 200

        wait_until(lambda: query("ray_node_mem_used"), "Ray's own metrics")
        assert rig.status(head.metrics_port, "/metrics") == 401
        # With no GPU, Ray reports none. test_monitoring checks those names against Ray's.
        empty = [each for each in dashboard_queries() if not query(each)]
        assert [each for each in empty if not re.search("ray_node_g(pus|ram)_", each)] == []
        assert query('ALERTS{alertstate="firing"}') == []
        second.terminate()
        assert second.wait(60) == 0

    api = JobsApi(head.address)
    headers = {"Authorization": f"Bearer {os.environ['RAY_AUTH_TOKEN']}"}
    kept = [requests.get(f"{head.address}/api/jobs/", headers=headers, timeout=60).text]
    kept += [log.read_text(), *(text for job in api.statuses() for text in api.logs(job.job))]
    kept += [storage.read(entry.path).decode("latin1") for entry in storage.list_files(out)]
    for secret in ("RAY_AUTH_TOKEN", "AWS_SECRET_ACCESS_KEY"):
        assert os.environ[secret] not in "".join(kept)


@contextmanager
def aws_double(log):
    """moto's server, whose S3 sends events to its SQS as AWS does."""
    port = free_port()
    with running([sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port], log):
        wait_until(lambda: listening(port), "moto")
        yield f"http://127.0.0.1:{port}"


def test_the_same_through_sqs_with_results_under_the_inbox(minio, monkeypatch, tmp_path):
    inbox, out = "s3://events/inbox/", "s3://events/inbox/results/"
    with ExitStack() as stack:
        url = stack.enter_context(aws_double(tmp_path / "moto.log"))
        variables = minio | {"AWS_ENDPOINT_URL": url}
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        head = stack.enter_context(rig.ray_head(tmp_path / "ray.log", variables))
        sqs, s3 = boto3.Session().client("sqs"), storage.client()
        queue = sqs.create_queue(QueueName="drops")["QueueUrl"]

        def attribute(name):
            return sqs.get_queue_attributes(QueueUrl=queue, AttributeNames=[name])["Attributes"][
                name
            ]

        s3.create_bucket(Bucket="events")
        storage.write(inbox + "missed.zip", b"PK")
        events = {"QueueArn": attribute("QueueArn"), "Events": ["s3:ObjectCreated:*"]}
        s3.put_bucket_notification_configuration(
            Bucket="events", NotificationConfiguration={"QueueConfigurations": [events]}
        )
        options = ["--address", head.address, "--queue", queue]
        watcher = stack.enter_context(rig.watching(tmp_path / "log", inbox, out, *options))
        query = stack.enter_context(rig.prometheus(tmp_path, [watcher.port], head))
        wait_until(lambda: query("birdsurvey_watcher_active") == [1], "the first listing")
        # The next listing is in 15 minutes, so only its events can bring this drop in.
        storage.write(inbox + "a b+c/1.png", rig.picture(30))
        storage.write(inbox + "a b+c/READY", b"")
        wait_until(lambda: query("sum(birdsurvey_drops_finished_total)") == [2], "both drops", 300)

        assert rows(out + "a b+c") == pytest.approx(30, rel=0.25)
        assert query("birdsurvey_birds_total") == [rows(out + "a b+c")]
        assert rig.read_json(out + "missed.zip/error.json")["cause"] == "drop"
        wait_until(lambda: attribute("ApproximateNumberOfMessages") == "0", "an empty queue")
        assert len(JobsApi(head.address).statuses()) == 2
        sqs.delete_queue(QueueUrl=queue)
        storage.write(inbox + "no queue.zip", b"PK")
        wait_until(lambda: rig.read_json(out + "no queue.zip/error.json"), "a listing instead")
        assert rig.metric(watcher.port, "birdsurvey_dependency_up", dependency="queue") == 0


def test_prometheus_has_the_birds_of_a_submitted_job(run, head, bucket, tmp_path):
    storage.write(f"{bucket}/a.png", rig.picture(30))
    watched = f"{bucket}/inbox/", f"{bucket}/results/", "--address", head.address
    with (
        rig.watching(tmp_path / "log", *watched) as watcher,
        rig.prometheus(tmp_path, [watcher.port], head) as query,
    ):
        done = 'birdsurvey_submitted_finished_total{outcome="complete"}'
        wait_until(lambda: query(done) == [0], "the first scrape")
        assert run("submit", "count", f"{bucket}/a.png", "--out", f"{bucket}/r", "--wait")[0] == 0
        wait_until(lambda: query(done) == [1], "the job's figures")

        assert query("birdsurvey_birds_total") == [rows(f"{bucket}/r")] != [0]
        assert query("birdsurvey_pixels_total") == [384 * 384]
        assert query("birdsurvey_job_seconds_count") == [1]


def test_a_count_is_submitted_and_followed(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    storage.write(f"{tmp_path}/in/{AWKWARD}", rig.picture())
    storage.write(f"{tmp_path}/in/empty.png", b"")
    target = "-terns; $(touch ran) ${HOME}"
    status, out, errors = run("submit", "count", "in", "--out=-r", f"--target={target}", "--wait")
    job = out.strip()
    survey = rig.read_json(f"{tmp_path}/-r/survey.json")
    assert (status, survey["target"], survey["images"]["counted"]) == (3, target, 1)
    assert f"{survey['total']} {target}" in errors
    assert not list(tmp_path.rglob("ran"))
    assert json.loads(run("status", job, "--json")[1])["state"] == "partial"
    assert f"{job}  partial" in run("status")[1]
    assert run("logs", job)[1] == errors


def test_a_failed_job_shows_its_cause(run, bucket):
    status, job, _ = run("submit", "count", f"{bucket}/absent", "--out", f"{bucket}/r", "--wait")
    assert status == 2
    assert f"{bucket}/absent: there is no such file" in run("status", job.strip())[1]


def test_a_job_is_cancelled(run, bucket):
    storage.write(f"{bucket}/a.png", rig.picture())
    job = run("submit", "count", f"{bucket}/a.png", "--out", f"{bucket}/r")[1].strip()
    assert f"{job}  cancelled" in run("cancel", job)[1]
    assert storage.stat(f"{bucket}/r/survey.json") is None


def test_an_id_that_is_submitted_twice_runs_once(head):
    api = JobsApi(head.address)
    api.submit("twice", ["--help"])
    api.submit("twice", ["count"])
    assert "Usage: birdsurvey" in "".join(api.logs("twice", follow=True))
    assert api.status("twice").state == "complete"


def test_a_training_is_submitted(run, bucket):
    _, birds = colony(384, 384, 12, 0)
    labels = "".join(f"a.png,{x},{y}\n" for x, y in birds[:, :2])
    storage.write(f"{bucket}/data/a.png", rig.picture())
    storage.write(f"{bucket}/data/labels.csv", f"image,x,y\n{labels}".encode())
    storage.write(f"{bucket}/recipe.yaml", b"{steps: 2, batch: 3, crop_px: 64, pretrained: false}")
    model = f"{bucket}/site.safetensors"
    options = ["--out", model, "--from", "bundled", "--config", f"{bucket}/recipe.yaml"]
    status, _, log = run("submit", "train", f"{bucket}/data", *options, "--overwrite", "--wait")
    assert status == 0, log
    assert "Step 2 of 2" in log
    assert ModelFile.load(model).card


def test_plain_ray_job_submit_works(head, bucket):
    storage.write(f"{bucket}/a.png", rig.picture())
    command = [program("ray"), "job", "submit", "--address", head.address, "--", "python"]
    command += [ROOT / "jobs" / "count.py", f"{bucket}/a.png", "--out", f"{bucket}/r"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert rows(f"{bucket}/r") == rig.read_json(f"{bucket}/r/survey.json")["total"] > 0


@pytest.mark.parametrize(
    "arguments",
    [
        ["count", ".", "--out", "s3://b/r"],
        ["count", "s3://b/a", "--out", "r"],
        ["count", "s3://b/a", "--out", "s3://b/r", "--areas", "README.md"],
        ["count", "s3://b/a", "--out", "s3://b/r", "--model", "README.md"],
        ["train", "s3://b/a", "--out", "s3://b/m.safetensors", "--config", "README.md"],
        ["train", "s3://b/a", "--out", "m.safetensors"],
    ],
)
def test_a_local_path_is_refused_for_a_cluster_elsewhere(run, head, monkeypatch, arguments):
    monkeypatch.setattr("socket.gethostname", lambda: "a-laptop-with-a-tunnel")
    before = len(JobsApi(head.address).statuses())
    status, _, errors = run("submit", *arguments)
    assert (status, len(JobsApi(head.address).statuses())) == (2, before)
    assert "the cluster runs on others" in errors


def test_mistakes_get_one_line_that_holds_no_secret(run, monkeypatch):
    def refusal(*arguments, **address):
        status, out, errors = run(*arguments, **address)
        assert status and not out and len(errors.splitlines()) == 1 and "hush" not in errors
        return errors

    assert "no such job" in refusal("logs", "../version")
    assert "no such file" in refusal("submit", "count", "absent.tif", "--out", "s3://b/r")
    assert "URL" in refusal("submit", "count", "https://127.0.0.1/a?sig=hush", "--out", "s3://b/r")
    assert "too many" in refusal("submit", "count", *["s3://b/" + "a" * 99] * 999, "--out=s3://b/r")
    assert "Cannot reach" in refusal("status", address=f"127.0.0.1:{free_port()}")
    assert "no password" in refusal("status", address="http://me:hush@127.0.0.1")
    assert "http://HEAD:8265" in refusal("status", address="ray://127.0.0.1:10001")
    for token in ("hush", "hush\nhush"):
        monkeypatch.setenv("RAY_AUTH_TOKEN", token)
        assert "token" in refusal("status")
        assert "token" in refusal("submit", "count", "s3://b/a", "--out", "s3://b/r")


def test_the_token_is_also_read_from_its_file(run, tmp_path, monkeypatch):
    (tmp_path / "token").write_text(os.environ["RAY_AUTH_TOKEN"] + "\n")
    monkeypatch.delenv("RAY_AUTH_TOKEN")
    monkeypatch.setenv("RAY_AUTH_TOKEN_PATH", str(tmp_path / "token"))
    assert run("status")[0] == 0
