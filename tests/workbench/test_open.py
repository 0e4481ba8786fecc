"""`birdsurvey open`: who it answers, and its launcher."""

import configparser
import os
import shlex
import stat
import subprocess
import sys
import urllib.request
import webbrowser
from pathlib import Path
from queue import Queue
from urllib.error import HTTPError
from urllib.parse import urlencode, urljoin

import pytest

from birdsurvey.cli import main
from birdsurvey.workbench.starting.browser import shown_in_browser
from birdsurvey.workbench.starting.folders import listing
from tests.doubles import count_dots, dotted
from tests.review.reviewing import call
from tests.workbench.using import workbench

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it is done otherwise elsewhere")


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    dotted(folder / "in/a.tif")
    with workbench(count_dots(str(folder / "in"), str(folder / "out")).path) as (_, address):
        yield folder, address


@pytest.mark.parametrize(
    "headers",
    [{"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}, {}],
)
def test_no_other_site_or_user_can_read_or_change_anything(served, headers):
    folder, address = served
    view = call(address + "views")["views"][0]["key"]
    if not headers:  # Another user lacks only the secret.
        address = address.replace(address.split("/")[3], "x" * 22)
    for path, body in (
        (f"folder?{urlencode({'path': folder})}", None),
        (f"views/{view}/0/0/0.jpg", None),
        ("report.html", None),
        ("mark", {"view": view, "kind": "add", "at": [2, 2]}),
        ("quit", {}),
    ):
        with pytest.raises(HTTPError, match="403" if headers else "404"):
            call(address + path, body, **headers)
    assert not (folder / "out/corrections").exists()


def test_a_stored_report_may_run_no_script(served):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(served[1] + "report.html") as response:
        policy = response.headers["Content-Security-Policy"]
    assert "sandbox" in policy
    assert "script" not in policy


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("mark", {"view": "gone", "kind": "add", "at": [2, 2]}),
        ("mark", {"view": "gone", "kind": "remove", "ring": [[0, 0]]}),
        ("export", {"suffix": ".exe"}),
        ("export", {"suffix": ".csv", "options": {"table": "nests"}}),
        ("open", {"path": "no-such-result"}),
        ("folder?path=no-such-folder", None),
        ("threshold", {"threshold": 7}),
    ],
)
def test_a_wrong_request_is_refused_and_the_result_stays_open(served, path, body):
    with pytest.raises(HTTPError, match=r"Error 40[09]"):
        call(served[1] + path, body)
    assert call(served[1] + "totals")["count"] == 20


def test_folders_are_listed_on_a_disk_and_on_s3(folder):
    dotted(f"{folder}/a.tif")
    dotted(f"{folder}/.hidden/b.tif")
    result = count_dots(f"{folder}/a.tif", f"{folder}/out").path
    found = listing(f' "{folder}/a.tif" ', "images")
    assert [each["name"] for each in found["entries"]] == ["out", "a.tif"]
    assert (found["file"], listing(result, "nothing")["kind"]) == (f"{folder}/a.tif", "result")


def test_a_path_that_is_not_there_is_told_of_at_once(tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["open", str(tmp_path / "typo"), "--no-browser"])
    assert "typo: there is no such file" in capsys.readouterr().err


@on_linux
def test_the_browser_is_given_no_secret_on_its_command_line(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(webbrowser, "open", (opened := Queue()).put)
    with shown_in_browser("http://127.0.0.1:1/secret/"):
        file = Path(opened.get(timeout=30).removeprefix("file://"))
        assert "/secret/" in file.read_text()
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert not list(tmp_path.iterdir())


@on_linux
def test_the_launcher_starts_the_workbench(tmp_path):
    own = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
    own["HOME"] = str(tmp_path)
    subprocess.run([sys.executable, "-m", "birdsurvey", "open", "--shortcut"], env=own, check=True)
    launcher = configparser.ConfigParser()
    launcher.read(tmp_path / "Desktop/birdsurvey.desktop")
    entry = launcher["Desktop Entry"]
    command = [*shlex.split(entry["Exec"]), "--no-browser"]
    with subprocess.Popen(command, cwd=entry["Path"], env=own, stdout=subprocess.PIPE) as process:
        try:
            address = process.stdout.readline().decode()
            assert call(urljoin(address, "folder?path="))["path"].endswith("Documents/birdsurvey")
            call(urljoin(address, "quit"), {})
            assert process.wait(60) == 0
        finally:
            process.kill()
