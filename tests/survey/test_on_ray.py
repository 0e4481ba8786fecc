"""Counts on a Ray cluster of several nodes, whose GPUs are logical."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psutil
import pytest
import ray
from ray.cluster_utils import Cluster

import birdsurvey
from birdsurvey import storage
from birdsurvey.cluster import connection, internals, spread
from birdsurvey.survey import arranging, dispatch
from tests.doubles import count_dots, dotted, places, signatures
from tests.servers import wait_until


@pytest.fixture(scope="module", autouse=True)
def nodes(minio):
    """A head with two CPUs, and a node with two GPUs."""
    with pytest.MonkeyPatch.context() as patch, internals.bare_nodes(logs=False):
        for name, value in minio.items():
            patch.setenv(name, value)
        watchful = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 200}
        nodes = Cluster(True, head_node_args={"num_cpus": 2, "_system_config": watchful})
        try:
            nodes.add_node(num_cpus=0, num_gpus=2)
            with connection.connected(nodes.address):
                yield nodes
        finally:
            nodes.shutdown()


@pytest.fixture(scope="module")
def mosaic(tmp_path_factory):
    """A mosaic of twelve blocks, and its birds."""
    path = tmp_path_factory.mktemp("mosaic") / "mosaic.tif"
    return path, dotted(path, 2048 * 12, 300, birds=600)


@contextmanager
def held(mosaic, tmp_path, gate=0, **options):
    """A count that waits, after `gate` scenes, for the block to end. Its birds must be right."""
    with ThreadPoolExecutor(1) as background:
        counting = background.submit(
            count_dots, mosaic[0], tmp_path / "out", tmp_path / "journal", gate, **options
        )

        def begun(condition):
            def seen():
                assert not counting.done(), counting.result()
                return condition(signatures(tmp_path / "journal"))

            wait_until(seen, "workers to begin")
            return signatures(tmp_path / "journal")

        try:
            yield begun
        finally:
            (tmp_path / "open").touch()
        assert places(counting.result()) == mosaic[1]


def work(tmp_path):
    return birdsurvey.open_survey(tmp_path / "out").record.work


def test_one_image_spreads_over_all_gpus_and_over_a_node_that_joins(nodes, mosaic, tmp_path):
    with held(mosaic, tmp_path) as begun:
        begun(lambda scenes: len({scene["pid"] for scene in scenes}) == 2)
        late = nodes.add_node(num_cpus=0, num_gpus=1)
        scenes = begun(lambda scenes: len({scene["pid"] for scene in scenes}) == 3)
    nodes.remove_node(late)

    seats = {scene["pid"]: (scene["node"] == late.node_id, scene["gpu"]) for scene in scenes}
    assert sorted(seats.values()) == [(False, "0"), (False, "1"), (True, "0")]
    assert len(signatures(tmp_path / "journal")) == 12
    assert work(tmp_path).workers == 3
    wait_until(lambda: ray.available_resources().get("GPU") == 2, "the GPUs to be given back")


def test_a_killed_actor_changes_no_bird(mosaic, tmp_path):
    with held(mosaic, tmp_path, gate=3, device="cpu") as begun:
        os.kill(begun(lambda scenes: len(scenes) > 3)[-1]["pid"], signal.SIGKILL)

    assert work(tmp_path).worker_deaths == 1


def test_a_killed_node_changes_no_bird(nodes, mosaic, tmp_path):
    doomed = nodes.add_node(num_cpus=0, num_gpus=1)
    with held(mosaic, tmp_path) as begun:
        scenes = begun(lambda scenes: doomed.node_id in {scene["node"] for scene in scenes})
        actor = psutil.Process(next(s["pid"] for s in scenes if s["node"] == doomed.node_id))
        nodes.remove_node(doomed, allow_graceful=False)
        # An actor outlives its node by a moment, in which it could finish its blocks.
        with suppress(psutil.NoSuchProcess):
            actor.kill()

    assert work(tmp_path).worker_deaths >= 1


def test_a_file_that_always_crashes_its_worker_fails_alone(tmp_path):
    truth = {f"{n}.tif": dotted(tmp_path / f"in/{n}.tif", seed=n, poison=n == 1) for n in range(3)}

    survey = count_dots(tmp_path / "in", tmp_path / "out", device="cpu")

    assert list(survey.images["status"]) == ["counted", "failed", "counted"]
    assert "crashed the worker" in survey.record.failures[0].error
    assert [places(survey, name) for name in ("0.tif", "2.tif")] == [truth["0.tif"], truth["2.tif"]]


def test_workers_that_die_on_every_image_stop_the_job(tmp_path, monkeypatch):
    monkeypatch.setattr(dispatch, "MOST_CRASHED", 0)
    monkeypatch.setattr(dispatch, "CRASHES_ALONE", 1)
    for n in range(2):
        dotted(tmp_path / f"in/{n}.tif", seed=n, poison=True)

    with pytest.raises(birdsurvey.BirdsurveyError, match="die on most images"):
        count_dots(tmp_path / "in", tmp_path / "out", device="cpu")


def test_an_item_that_always_crashes_a_task_is_found_among_its_chunk():
    def double(n):
        return os._exit(1) if n == 5 else 2 * n

    with spread.Spread(None, isolated=True) as tasks:
        results = tasks.map(double, range(4, 8), crashed=lambda n: "crashed")

    assert results == ["crashed" if n == 5 else 2 * n for n in range(4, 8)]


def test_a_node_that_cannot_see_the_imagery_is_an_error(tmp_path):
    dotted(tmp_path / "a.tif")

    with pytest.raises(birdsurvey.UsageError, match="a node of the cluster cannot see"):
        count_dots(
            tmp_path / "a.tif", tmp_path / "out", progress=lambda *_: (tmp_path / "a.tif").unlink()
        )


def test_more_gpus_than_the_cluster_can_have_is_an_error(mosaic, tmp_path):
    with pytest.raises(birdsurvey.UsageError, match=r"needs 9 GPU.*cannot grow"):
        count_dots(mosaic[0], tmp_path / "out", workers=9)


def test_many_images_on_s3_are_not_opened_by_the_driver(bucket, monkeypatch):
    truth = {f"{n:02}.tif": dotted(f"{bucket}/in/{n:02}.tif", 90, 70, n, seed=n) for n in range(40)}
    monkeypatch.setattr(spread, "MANY_IMAGES", 32)
    monkeypatch.setattr(arranging, "describe", None)

    survey = count_dots(f"{bucket}/in", f"{bucket}/out", device="cpu")

    assert {name: places(survey, name) for name in truth} == truth
    assert len(list(storage.list_files(f"{bucket}/out/density"))) == 40
    assert ray.is_initialized()
