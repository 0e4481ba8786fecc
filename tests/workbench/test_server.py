"""`birdsurvey review`, as a process."""

import signal
from urllib.error import HTTPError
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest
import simplejpeg

from birdsurvey import open_survey
from birdsurvey.errors import BirdsurveyError, UsageError
from birdsurvey.imagery import Reader
from birdsurvey.results.sources import Sources
from birdsurvey.review.publish import holding
from birdsurvey.workbench.checking.api import ReviewApi
from tests.imagery.fixtures import ground, save_photo, with_birds
from tests.review.reviewing import call, colony, recount, serving


def accept(address, plots):
    coming = call(address + "queue")["ahead"]
    for _ in range(plots):
        coming = call(address + "answer", {key: coming[0][key] for key in ("plot", "marks")})[
            "ahead"
        ]
    return coming


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    colony(folder / "in")
    with serving(recount(folder).path) as (process, address):
        yield folder, process, address


def test_killing_the_server_loses_nothing(folder):
    colony(f"{folder}/in")
    result = recount(folder).path
    with serving(result, "--observer", "A. Checker") as (_, address):
        coming = accept(address, 32)
    assert list(open_survey(result).plots["observer"]) == ["A. Checker"] * 32
    with serving(result) as (process, address):
        assert call(address + "queue")["ahead"] == coming
        assert open_survey(result).groups[0].estimate["plots"] == 32
        accept(address, 1)
        process.send_signal(signal.SIGINT)
        assert "sampling error" in process.communicate(timeout=60)[0]
        assert process.returncode == 0
    assert open_survey(result).groups[0].estimate["plots"] == 33


def test_it_listens_on_loopback_alone(served):
    connections = psutil.Process(served[1].pid).net_connections()
    assert [each.laddr.ip for each in connections if each.status == "LISTEN"] == ["127.0.0.1"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://example.org"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Host": "example.org"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_other_origins_are_refused(served, headers):
    folder, _, address = served
    plot = call(address + "queue")["ahead"][0]["plot"]
    for path, body in (("queue", None), ("answer", {"plot": plot, "marks": []})):
        with pytest.raises(HTTPError, match="403"):
            call(address + path, body, **headers)
    assert not (folder / "out/plots.parquet").exists()


def test_nothing_is_served_without_the_secret_in_the_address(served):
    with pytest.raises(HTTPError, match="404"):
        call(f"http://{urlsplit(served[2]).netloc}/queue")


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("answer", {"plot": -1, "marks": []}),
        ("answer", {"plot": 10**6, "marks": []}),
        ("answer", {"plot": 0, "marks": [[1]]}),
        ("progress?precision=0", None),
        ("queue?focus=99", None),
        ("pictures/99999.jpg", None),
    ],
)
def test_a_wrong_request_gets_a_refusal(served, path, body):
    with pytest.raises(HTTPError, match=r"Error 40[09]"):
        call(served[2] + path, body)


def test_a_result_under_review_is_held_against_a_recount_and_a_second_review(served):
    with pytest.raises(BirdsurveyError, match="being written"):
        recount(served[0])
    with (
        pytest.raises(BirdsurveyError, match="being written"),
        holding(served[0] / "out"),
    ):
        pass


def test_a_folder_that_is_no_result_is_refused_and_left_alone(tmp_path):
    with pytest.raises(UsageError, match="not a whole result"), holding(tmp_path):
        pass
    assert not list(tmp_path.iterdir())


def test_a_file_that_cannot_be_read_by_windows_is_gone_down_once(tmp_path, monkeypatch):
    save_photo(tmp_path / "in/colony.png", with_birds(ground(1500, 1100), 500)[0])
    result, rows, read = recount(tmp_path).path, [], Reader.read
    monkeypatch.setattr(
        Reader, "read", lambda self, at, **how: rows.append(at.y) or read(self, at, **how)
    )
    with holding(result) as (_, claim):
        api = ReviewApi(result, claim, "tester", Sources(None, False, None))
        for plot in api.opening(0)["ahead"]:
            picture = simplejpeg.decode_jpeg(api.picture(plot["plot"])).astype(int)
            for x, y in np.subtract(
                plot["marks"] or np.empty((0, 2)), [*plot["shown"].values()][:2]
            ):
                assert picture[int(y), int(x), 0] > 200
    assert len(rows) > 6
    assert rows == sorted(rows)
