"""A whole service on loopback: Ray with its Jobs API and token, watchers, and Prometheus."""

import json
import os
import shutil
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import requests
import yaml
from prometheus_client.parser import text_string_to_metric_families

from birdsurvey import storage
from birdsurvey.service.jobs_api import JobsApi, UnreachableError
from birdsurvey.synthetic.drawing import colony
from tests.servers import free_port, program, ray_home, running, wait_until

CHART = Path(__file__).parents[2] / "helm" / "birdsurvey"
BIRDSURVEY = [sys.executable, "-m", "birdsurvey"]
ON_PATH = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


@dataclass
class Head:
    address: str
    gcs: str
    metrics_port: int
    agent_port: int
    pid: int


@contextmanager
def ray_head(log, variables, cpus=2):
    gcs, dashboard, metrics, agent = (free_port() for _ in range(4))
    ports = {name: str(free_port()) for name in ("DASHBOARD_METRIC_PORT", "AUTOSCALER_METRIC_PORT")}
    with ExitStack() as stack:
        # Ray's sockets need a short path.
        folder = Path(tempfile.mkdtemp(prefix="ray"))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        options = f"""--head --block --node-ip-address=127.0.0.1 --disable-usage-stats
            --num-cpus={cpus} --num-gpus=0 --object-store-memory=100000000 --temp-dir={folder}/r
            --port={gcs} --dashboard-port={dashboard} --metrics-export-port={metrics}
            --dashboard-agent-listen-port={agent} --ray-client-server-port={free_port()}
            --min-worker-port=0 --max-worker-port=0"""
        variables = variables | ports | ON_PATH | ray_home(folder / "home")
        command = [program("ray"), "start", *options.split()]
        process = stack.enter_context(running(command, log, variables))
        api = JobsApi(f"http://127.0.0.1:{dashboard}")

        def ready():
            assert process.poll() is None, Path(log).read_text()
            with suppress(UnreachableError):
                return api.is_this_machine() and status(agent, "/api/healthz") == 200

        wait_until(ready, "Ray's Jobs API")
        yield Head(api.address, f"127.0.0.1:{gcs}", metrics, agent, process.pid)


@contextmanager
def watching(log, inbox, out, *options, port=None, env=None):
    """A running `birdsurvey watch`, whose `port` serves its metrics."""
    port = port or free_port()
    command = [*BIRDSURVEY, "watch", inbox, "--out", out, "--metrics-port", port]
    with running([*command, "--poll-seconds=0.3", *options], log, env) as process:
        process.port = port

        def ready():
            assert process.poll() is None, Path(log).read_text()
            return status(port, "/readyz") == 200

        wait_until(ready, "the watcher")
        yield process


@contextmanager
def prometheus(folder, watcher_ports, head):
    """A function that asks a real Prometheus, which scrapes the watchers and Ray."""
    port, folder = free_port(), Path(folder)
    watchers = {"targets": [f"127.0.0.1:{each}" for each in watcher_ports]}
    config = {
        "global": {"scrape_interval": "500ms", "evaluation_interval": "1s"},
        "rule_files": [str(CHART / "monitoring" / "alerts.yaml")],
        "scrape_configs": [
            {"job_name": "birdsurvey", "static_configs": [watchers]},
            {
                "job_name": "birdsurvey/ray",
                "scrape_interval": "3s",
                "authorization": {"credentials": os.environ["RAY_AUTH_TOKEN"]},
                "static_configs": [{"targets": [f"127.0.0.1:{head.metrics_port}"]}],
            },
        ],
    }
    (folder / "prometheus.yaml").write_text(yaml.safe_dump(config))
    command = [program("prometheus"), f"--config.file={folder}/prometheus.yaml"]
    command += [f"--storage.tsdb.path={folder}/tsdb", f"--web.listen-address=127.0.0.1:{port}"]

    def query(expression):
        url = f"http://127.0.0.1:{port}/api/v1/query"
        answer = requests.get(url, {"query": expression}, timeout=60).json()
        assert answer["status"] == "success", answer
        return [float(each["value"][1]) for each in answer["data"]["result"]]

    with ExitStack() as stack:
        stack.enter_context(running(command, folder / "prometheus.log"))
        wait_until(lambda: status(port, "/-/ready") == 200, "Prometheus")
        yield query


def status(port, route):
    with suppress(requests.RequestException):
        return requests.get(f"http://127.0.0.1:{port}{route}", timeout=30).status_code


def metric(port, name, **labels):
    """The sum of a watcher's samples that have this name and these labels."""
    text = requests.get(f"http://127.0.0.1:{port}/metrics", timeout=30).text
    samples = [each for family in text_string_to_metric_families(text) for each in family.samples]
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


def picture(birds=12, seed=0):
    """A small drawn colony, as the bytes of a PNG."""
    pixels, _ = colony(384, 384, birds, seed)
    return cv2.imencode(".png", pixels[..., ::-1])[1].tobytes()


def read_json(path):
    with suppress(storage.MissingError):
        return json.loads(storage.read(path))
