"""How many actors a cluster gets, and of what size."""

import json
import tempfile

import pytest
import ray

from birdsurvey.cluster import connection, internals, nodes
from birdsurvey.errors import ClusterError
from birdsurvey.settings import Settings
from birdsurvey.survey.fleet import Fleet
from tests.doubles import count_dots, dotted, places, signatures
from tests.servers import free_port, program, ray_home, running, wait_until


@pytest.fixture
def fleet(monkeypatch):
    def make(resources, autoscales=False, free=None, **options):
        monkeypatch.setattr(nodes, "autoscales", lambda: autoscales)
        monkeypatch.setattr("birdsurvey.survey.fleet.autoscales", lambda: autoscales)
        monkeypatch.setattr(ray, "nodes", lambda: [{"Alive": True, "Resources": resources}])
        monkeypatch.setattr(ray, "available_resources", lambda: {"CPU": free})
        monkeypatch.setattr(ray, "put", lambda value: value)
        return Fleet(Settings(**options), None, "parts")

    return make


@pytest.mark.parametrize(("cores", "actors"), [(1, 1), (2, 1), (4, 1), (6, 2), (16, 4)])
def test_cpu_actors_fill_a_node(fleet, cores, actors):
    assert fleet({"CPU": cores}).wanted(10**12) == actors


def test_more_workers_than_cores_all_fit(fleet):
    assert fleet({"CPU": 2}, workers=3).capacity() == 3


def test_an_actor_fits_beside_the_cpus_that_the_caller_holds(fleet):
    assert fleet({"CPU": 4}, free=1).capacity() == 4


def test_a_cluster_is_asked_to_grow_as_the_work_deserves(fleet):
    gpus = fleet({"CPU": 8, "GPU": 2}, autoscales=True)

    assert [gpus.wanted(pixels) for pixels in (10**6, 10**11, 10**12)] == [2, 3, 33]


def test_a_gpu_on_a_fixed_cluster_without_one_is_an_error(fleet):
    with pytest.raises(ClusterError, match="The cluster has 0"):
        fleet({"CPU": 2}, device="cuda")


@pytest.mark.parametrize(
    ("pending", "refused", "stands"),
    [("ours theirs", "ours theirs", True), ("ours theirs", "ours", False), ("ours", "", False)],
)
def test_a_refusal_does_not_stand_while_nodes_come_for_another_job(pending, refused, stands):
    status = internals.find("status_reply")()
    for name in pending.split():
        status.cluster_resource_state.pending_gang_resource_requests.add(details=f"{name}:PACK")
    for name in refused.split():
        status.autoscaling_state.infeasible_gang_resource_requests.add(details=f"{name}:PACK")

    assert nodes._refused(status, "ours") == stands


def test_a_real_autoscaler_brings_a_gpu_from_zero_and_refuses_what_it_cannot(tmp_path, monkeypatch):
    port, head_id = free_port(), "f" * 51 + "00000"
    gpu_node = {"CPU": 1, "GPU": 1, "object_store_memory": 100_000_000}
    config = {
        "cluster_name": "test",
        "max_workers": 1,
        "idle_timeout_minutes": 10,
        "file_mounts": {},
        "cluster_synced_files": [],
        **{f"{step}_commands": [] for step in ("initialization", "setup")},
        **{
            f"{at}_{step}_commands": []
            for at in ("head", "worker")
            for step in ("setup", "start_ray")
        },
        "provider": {
            "type": "external",
            "module": "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider",
            "head_node_id": head_id,
            "gcs_address": f"127.0.0.1:{port}",
            "launch_multiple": True,
            "disable_node_updaters": True,
            "disable_launch_config_check": True,
        },
        "head_node_type": "ray.head.default",
        "available_node_types": {
            "ray.head.default": {"resources": {}, "node_config": {}, "max_workers": 0},
            "gpu": {"resources": gpu_node, "node_config": {}, "max_workers": 1},
        },
    }
    (tmp_path / "cluster.json").write_text(json.dumps(config))
    command = [program("ray"), "start", "--head", "--block", f"--port={port}", "--num-cpus=0"]
    command += ["--num-gpus=0", "--include-dashboard=false", "--object-store-memory=100000000"]
    command += [
        f"--autoscaling-config={tmp_path}/cluster.json",
        "--dashboard-agent-listen-port=0",
    ]
    variables = ray_home(tmp_path / "home") | {
        "AUTOSCALER_UPDATE_INTERVAL_S": "1",
        "RAY_FAKE_CLUSTER": "1",
        "RAY_enable_autoscaler_v2": "1",
        "RAY_CLOUD_INSTANCE_ID": head_id,
        "RAY_OVERRIDE_NODE_ID_FOR_TESTING": head_id,
    }
    truth = dotted(tmp_path / "a.tif")

    with (
        tempfile.TemporaryDirectory() as short,
        running([*command, f"--temp-dir={short}"], tmp_path / "log", variables),
    ):
        wait_until(lambda: "Ray runtime started" in (tmp_path / "log").read_text(), "Ray's head")
        with connection.connected(f"127.0.0.1:{port}"):
            survey = count_dots(tmp_path / "a.tif", tmp_path / "out", tmp_path / "journal")
            with pytest.raises(ClusterError, match=r"needs 2 GPU.*cannot grow"):
                count_dots(tmp_path / "a.tif", tmp_path / "other", workers=2)
            # An autoscaler that died after it had reported: its last word stands for ever.
            last_word = internals.autoscaler_status()
            assert last_word.autoscaling_state.ListFields()
            monkeypatch.setattr(nodes, "autoscaler_status", lambda: last_word)
            monkeypatch.setattr(nodes, "_NEW_NODE_SECONDS", 1)
            assert not nodes.grow_to("GPU", 2)

    assert places(survey) == truth
    assert [scene["gpu"] for scene in signatures(tmp_path / "journal")] == ["0"]
