"""How many actors a cluster gets, and of what size."""

import math

import pytest
import ray
from ray.core.generated import autoscaler_pb2

from birdsurvey.errors import UsageError
from birdsurvey.settings import Settings
from birdsurvey.survey.fleet import Fleet


@pytest.fixture
def fleet(monkeypatch):
    def make(*nodes, groups=(), free=None, **options):
        config = autoscaler_pb2.ClusterConfig(node_group_configs=groups)
        monkeypatch.setattr(ray._private.state.state, "get_cluster_config", lambda: config)
        monkeypatch.setattr(ray, "nodes", lambda: [{"Alive": True, "Resources": n} for n in nodes])
        monkeypatch.setattr(ray, "available_resources", lambda: {"CPU": free or math.inf})
        monkeypatch.setattr(ray, "put", lambda value: value)
        return Fleet(Settings(**options), None, "parts")

    return make


@pytest.mark.parametrize(("cores", "actors"), [(1, 1), (2, 1), (4, 1), (6, 2), (16, 4)])
def test_cpu_actors_fill_a_node(fleet, cores, actors):
    assert fleet({"CPU": cores}).wanted(10**9) == actors


def test_more_workers_than_cores_all_fit(fleet):
    assert fleet({"CPU": 2}, workers=3).capacity() == 3


def test_an_actor_fits_beside_the_cpus_that_the_caller_holds(fleet):
    assert fleet({"CPU": 4}, free=1).capacity() == 4


def test_gpus_that_scale_from_zero_are_asked_for_as_the_work_deserves(fleet):
    gpus = fleet({"CPU": 2}, groups=[{"resources": {"CPU": 8, "GPU": 4}, "max_count": 2}])

    assert gpus.gpu
    assert [gpus.wanted(pixels) for pixels in (10**6, 10**11, 10**13)] == [1, 3, 8]


def test_a_gpu_that_can_never_come_is_an_error(fleet):
    with pytest.raises(UsageError, match="can have 0"):
        fleet({"CPU": 2}, groups=[{"resources": {"GPU": 4}, "max_count": 0}], device="cuda")
