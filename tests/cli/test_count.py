"""`birdsurvey count`, as a user runs it."""

import io
import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from importlib.metadata import version

import geopandas
import psutil
import pytest
import shapely

import birdsurvey
from birdsurvey.cli import main
from birdsurvey.cli.options import as_arguments
from birdsurvey.settings import Settings
from birdsurvey.survey import job
from tests.doubles import UTM, Dots, command, dotted, places, signatures
from tests.servers import free_port, kill_tree, wait_until


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Runs the command in this process, in a folder with `a.tif`: the status, output and errors."""
    monkeypatch.setattr(job, "Network", Dots)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.chdir(tmp_path)
    dotted("a.tif", **UTM)

    def run(*arguments):
        with pytest.raises(SystemExit) as end:
            main(["count", *arguments])
        return end.value.code, *capsys.readouterr()

    return run


def test_the_summary_gives_the_total_and_the_areas(run):
    everything = shapely.box(499_990, 5_999_900, 500_100, 6_000_010)
    geopandas.GeoDataFrame({"name": ["Spit"]}, geometry=[everything], crs=UTM["crs"]).to_file(
        "areas.gpkg"
    )

    status, output, errors = run("a.tif", "--out=r", "--target=terns", "--areas=areas.gpkg")

    assert (status, output.splitlines()[0]) == (0, "20 terns")
    assert "Spit: 20 (1% seen)" in output
    assert "MP/s" in errors


def test_two_visits_are_never_shown_as_a_population(run):
    dotted("visits/may.tif", **UTM)
    dotted("visits/june.tif", birds=30, seed=1, **UTM)

    _, output, _ = run("visits", "--out=r", "--group-by=image")

    assert output.startswith("Counts of birds in 2 groups:")
    assert "50 sightings, is not a population" in output


def test_a_failed_image_gives_status_3_and_json_stays_json(run, tmp_path):
    (tmp_path / "b.jpg").write_bytes(b"")

    status, output, _ = run("a.tif", "b.jpg", "--out=r", "--json")

    assert status == 3
    assert json.loads(output) == json.loads((tmp_path / "r/survey.json").read_text())


def test_settings_survive_the_command_line(run):
    settings = Settings.parse(
        target="--it's; a=b", bands="1,3,2", bird_size="9 PX", altitude=4.5, overwrite=True
    )

    _, output, _ = run("a.tif", "--out=r", "--json", *as_arguments(settings))

    assert Settings.parse(**json.loads(output)["settings"]) == settings


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing"], "missing: there is no such file"),
        (["https://example.invalid/a.tif"], "give a local path"),
        (["--out=a.tif"], "this is a file"),
        (["--bird-size=45"], "--bird-size 45: give a size with its unit"),
        (["--bird-size=45m"], "Check the size and its unit"),
        (["--method=yolo"], "--method yolo: it should be 'both', 'dam' or 'accnn'"),
        (["--workers=0"], "--workers 0"),
        (["--bands=1,2"], "--bands 1,2"),
        (["--areas=none.gpkg"], "none.gpkg: there is no such file"),
        (["--model=a.tif"], "not a whole birdsurvey model"),
        (["--ray=http://127.0.0.1:8265"], "birdsurvey submit"),
        (["--ray=127.0.0.1:{port}"], "Cannot reach a Ray cluster"),
        (["--colour=red"], "--colour"),
    ],
)
def test_wrong_usage_is_one_line_and_status_2(run, arguments, message, tmp_path):
    status, output, errors = run("a.tif", "--out=r", arguments[0].format(port=free_port()))

    assert (status, output, len(errors.splitlines())) == (2, "", 1)
    assert message in errors
    assert not (tmp_path / "r/survey.json").exists()


def test_refused_credentials_are_one_line(run, bucket, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")

    for arguments in ([bucket, "--out=r"], ["a.tif", f"--out={bucket}/r"]):
        status, _, errors = run(*arguments)
        assert (status, len(errors.splitlines())) == (1, 1)
        assert "refused the credentials" in errors


def test_help_loads_no_heavy_library():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "birdsurvey", "count", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}

    assert "--bird-size" in run.stdout
    assert not loaded & {"torch", "ray", "numpy", "rasterio", "boto3", "pandas"}


@contextmanager
def halfway(tmp_path):
    """A command on embedded Ray that has stored a block and waits, and all of its processes."""
    journal = tmp_path / "journal"
    line = command(
        tmp_path / "a.tif", "--out", tmp_path / "r", "--ray=local", journal=journal, gate=3
    )
    with subprocess.Popen(
        line, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as driver:
        try:
            wait_until(
                lambda: len(signatures(journal)) > 3 and any(tmp_path.glob("r/**/[!.]*.part")),
                "half of the blocks",
            )
            yield driver, psutil.Process(driver.pid).children(recursive=True)
        finally:
            (tmp_path / "open").touch()
            if driver.poll() is None:
                kill_tree(driver.pid)


def alive(processes):
    living = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                living.append(process)
    return living


def test_ctrl_c_leaves_no_process_and_neither_it_nor_a_kill_loses_a_block(tmp_path):
    truth = dotted(tmp_path / "a.tif", 2048 * 8, 300, birds=200)

    with halfway(tmp_path) as (driver, processes):
        listeners = [c for p in processes for c in p.net_connections() if c.status == "LISTEN"]
        assert {c.laddr.ip.removeprefix("::ffff:") for c in listeners} == {"127.0.0.1"}
        assert not [m for m in psutil.Process(driver.pid).memory_maps() if "libtorch" in m.path]
        os.killpg(driver.pid, signal.SIGINT)
        errors = driver.communicate(timeout=60)[1]
        wait_until(lambda: not alive(processes), "Ray's processes to end", 20)
    assert (driver.returncode, "Traceback" in errors) == (130, False)
    assert "Run the same command" in errors

    for path in [tmp_path / "open", *tmp_path.glob("journal/*")]:
        path.unlink()
    with halfway(tmp_path) as (driver, processes):
        working = [process for process in processes if "Agent" not in process.name()]
        driver.kill()
        # Ray's agents take a minute to give up on a driver that was killed.
        wait_until(lambda: not alive(working), "the worker to end")
        for agent in alive(processes):
            kill_tree(agent.pid)
    stored = len(list(tmp_path.glob("r/**/[!.]*.part")))

    subprocess.run(command(tmp_path / "a.tif", "--out", tmp_path / "r"), check=True)
    survey = birdsurvey.open_survey(tmp_path / "r")
    assert places(survey) == truth
    assert survey.record.work.resumed_blocks == stored >= 2


def test_a_name_that_the_outputs_encoding_lacks_does_not_fail_the_count(run, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "cp1252"))
    assert run("a.tif", "--target=kākā")[0] == 0
    sys.stdout.flush()
    assert written.getvalue().startswith(rb"20 k\u0101k\u0101")


def test_the_version_can_be_asked_for(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"birdsurvey {version('birdsurvey')}\n"
