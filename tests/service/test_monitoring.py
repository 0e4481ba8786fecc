"""The alert rules under promtool, and the names that they and the dashboard use."""

import re
import subprocess
from types import SimpleNamespace

import pytest
import yaml
from prometheus_client import generate_latest

from birdsurvey.results.record import ImageCounts, Work
from birdsurvey.service.metrics import Metrics
from tests.servers import program
from tests.service.rig import CHART

RULES = CHART / "monitoring" / "alerts.yaml"
HOURS = 2

# For each alert: its series, with values by the minute that must fire it, and some that must not.
CASES = {
    "BirdsurveyNoWatcher": ("birdsurvey_watcher_active{}", "1x60 stale", "1x110 0x3 1x9"),
    "BirdsurveyDependencyDown": (
        'birdsurvey_dependency_up{dependency="ray"}',
        "1x100 0x20",
        "1x115 0x5",
    ),
    "BirdsurveyQueueDown": (
        'birdsurvey_dependency_up{dependency="queue"}',
        "1x80 0x40",
        "1x100 0x20",
    ),
    "BirdsurveyBacklogOld": ("birdsurvey_backlog_age_seconds{}", "3600+60x120", "0+60x120"),
    "BirdsurveyJobStuck": ("birdsurvey_job_age_seconds{}", "18000+60x120", "3600+60x120"),
    "BirdsurveyDropGivenUp": (
        'birdsurvey_failures_total{cause="service"}',
        "0x100 1x20",
        "3x100 0x20",
    ),
    "BirdsurveyManyBadDrops": (
        'birdsurvey_failures_total{cause="drop"}',
        "0x100 6x20",
        "0x99 2x21",
    ),
    "BirdsurveyWorkersDying": ("birdsurvey_worker_deaths_total{}", "0x100 6x20", "0x20 6x100"),
    "BirdsurveyGpuIdle": ("ray_node_gpus_utilization{}", "80x30 0x90", "0x90 80 0x30"),
}


def test_each_alert_fires_on_its_fault_and_not_on_a_passing_one(tmp_path):
    rules = yaml.safe_load(RULES.read_text())["groups"][0]["rules"]
    assert [rule["alert"] for rule in rules] == list(CASES)
    tests = []
    for alert, (series, fault, passing) in CASES.items():
        job = "birdsurvey/ray" if series.startswith("ray") else "birdsurvey"
        series = series.replace("{", f'{{job="{job}",')
        for values, fires in ((fault, True), (passing, False)):
            firing = f'count(ALERTS{{alertname="{alert}", alertstate="firing"}})'
            check = {"expr": firing, "eval_time": f"{HOURS}h"}
            check["exp_samples"] = [{"labels": "{}", "value": 1}] if fires else []
            given = [{"series": series, "values": values}]
            tests.append({"interval": "1m", "input_series": given, "promql_expr_test": [check]})
    (tmp_path / "tests.yaml").write_text(
        yaml.safe_dump({"rule_files": [str(RULES)], "tests": tests})
    )
    for command in (["check", "rules", RULES], ["test", "rules", tmp_path / "tests.yaml"]):
        done = subprocess.run([program("promtool"), *command], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def test_the_metrics_are_well_formed_and_the_alerts_series_exist_from_the_start():
    text = generate_latest(Metrics().registry).decode()
    done = subprocess.run(
        [program("promtool"), "check", "metrics"], input=text, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    own = [series for series, _, _ in CASES.values() if series.startswith("birdsurvey")]
    assert [series for series in own if f"\n{series.removesuffix('{}')} " not in text] == []


def test_rays_metrics_are_called_as_ray_calls_them():
    from ray.dashboard.modules.reporter.reporter_agent import METRICS_GAUGES

    text = "".join(path.read_text() for path in (CHART / "monitoring").iterdir())
    names = set(re.findall(r"\bray_(\w+)", text))
    assert "node_gpus_utilization" in names and names <= METRICS_GAUGES.keys()


def test_a_gpu_job_adds_its_figures_and_no_new_label():
    metrics = Metrics()
    stages = {"read": 9, "dam": 2, "accnn": 1, "never heard of": 5}
    record = SimpleNamespace(
        total=40,
        pixels=1000,
        images=ImageCounts(counted=2, unusable=1, failed=0),
        timings={"count": 4, "total": 6},
        work=Work(stage_seconds=stages, peak_gpu_bytes=1 << 30, worker_deaths=1),
    )

    def samples():
        families = metrics.registry.collect()
        return {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}

    before = samples()
    metrics.add(record)
    metrics.add(record)
    after = samples()
    assert after.keys() == before.keys()
    assert after["birdsurvey_gpu_busy_seconds_total",] == pytest.approx(6)
    assert after["birdsurvey_gpu_peak_memory_bytes",] == 1 << 30
    assert after["birdsurvey_stage_seconds_total", "other"] == 10
    assert after["birdsurvey_worker_deaths_total",] == 2
