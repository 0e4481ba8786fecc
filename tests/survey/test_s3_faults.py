"""S3 fails in the middle of a count. The birds are the same, or the error is clear."""

import collections
import itertools

import cv2
import numpy as np
import pytest

import birdsurvey
from birdsurvey import storage
from birdsurvey.survey import retry
from tests.doubles import count_dots, dotted, places
from tests.survey.flaky_s3 import flaky_s3


@pytest.fixture
def mosaic(bucket, monkeypatch):
    """The birds of a mosaic of three blocks, which is on S3 beside an empty JPEG."""
    monkeypatch.setattr(retry, "PAUSES_S", (0, 0))
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    noise = np.random.default_rng(0).integers(40, 160, (300, 300, 3), np.uint8)
    storage.write(f"{bucket}/in/photo.jpg", cv2.imencode(".jpg", noise)[1].tobytes())
    return dotted(f"{bucket}/in/mosaic.tif", 4500, 1000, birds=300, compress=None)


@pytest.fixture
def through(minio, monkeypatch, request):
    def start(fault):
        proxy = flaky_s3(minio["AWS_ENDPOINT_URL"], fault)
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.__enter__())
        request.addfinalizer(lambda: proxy.__exit__(None, None, None))

    return start


def reads_pixels(request, after=1_000_000):
    start = request.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")[0]
    return request.path.endswith("mosaic.tif") and int(start) > after


def test_busy_answers_change_no_bird(bucket, mosaic, through):
    tries = collections.Counter()

    def fault(request):
        reading = reads_pixels(request) or request.path.endswith("photo.jpg")
        kind = "read" if reading else request.path if request.path.endswith(".part") else None
        tries[kind] += 1
        return "SlowDown" if kind and tries[kind] in ((1, 5, 9) if reading else (1,)) else None

    through(fault)
    survey = count_dots(f"{bucket}/in", f"{bucket}/out")

    assert (survey.status, places(survey)) == ("complete", mosaic)
    assert survey.record.work.retries >= 3


def test_connections_that_drop_in_a_read_change_no_bird(bucket, mosaic, through):
    tries = collections.Counter()

    def fault(request):
        if request.command == "GET" and (
            reads_pixels(request) or request.path.endswith((".jpg", ".part"))
        ):
            tries[request.path] += 1
            return "drop" if tries[request.path] in (1, 3) else None
        return None

    through(fault)
    survey = count_dots(f"{bucket}/in", f"{bucket}/out")

    assert (survey.status, places(survey)) == ("complete", mosaic)
    assert len(tries) >= 5


@pytest.mark.parametrize("kind", ["SlowDown", "drop"])
def test_pixels_that_never_arrive_are_not_empty_ground(bucket, mosaic, through, kind, monkeypatch):
    monkeypatch.setattr(retry, "PAUSES_S", ())
    monkeypatch.setitem(storage.bridges.GDAL_S3_OPTIONS, "GDAL_HTTP_RETRY_DELAY", "0.001")
    outage = True
    through(lambda request: kind if outage and reads_pixels(request, 9_000_000) else None)

    with pytest.raises(birdsurvey.StorageError, match=r"mosaic\.tif"):
        count_dots(f"{bucket}/in", f"{bucket}/out")
    assert storage.stat(f"{bucket}/out/survey.json") is None

    outage = False
    assert places(count_dots(f"{bucket}/in", f"{bucket}/out")) == mosaic


def test_credentials_that_expire_are_renewed(bucket, mosaic, through, monkeypatch, tmp_path):
    def issue():
        keys = storage.client("sts").assume_role(
            RoleArn="arn:xxx:xxx:xxx:xxx:count", RoleSessionName="xx"
        )
        return keys["Credentials"]

    def save(keys):
        storage.write(
            str(tmp_path / "credentials"),
            f"[default]\naws_access_key_id={keys['AccessKeyId']}\n"
            f"aws_secret_access_key={keys['SecretAccessKey']}\n"
            f"aws_session_token={keys['SessionToken']}\n".encode(),
        )

    old, new, reads, expired = issue(), issue(), itertools.count(), []

    def fault(request):
        if reads_pixels(request) and next(reads) == 2:
            save(new)
            expired.append(old["AccessKeyId"])
        return (
            "ExpiredToken" if expired and expired[0] in request.headers["Authorization"] else None
        )

    save(old)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    through(fault)
    survey = count_dots(f"{bucket}/in", f"{bucket}/out")

    assert expired
    assert (survey.status, places(survey)) == ("complete", mosaic)


def test_credentials_that_stay_expired_stop_the_job_and_lose_nothing(
    bucket, mosaic, through, tmp_path
):
    expired = []
    through(lambda request: "ExpiredToken" if expired else None)

    with pytest.raises(storage.RefusedError, match="refused the credentials"):
        count_dots(f"{bucket}/in", tmp_path, progress=lambda done, _: done and expired.append(1))
    expired.clear()
    survey = count_dots(f"{bucket}/in", tmp_path)

    assert places(survey) == mosaic
    assert survey.record.work.resumed_blocks >= 1


def test_one_file_that_may_not_be_read_fails_alone(bucket, mosaic, through):
    through(lambda request: "AccessDenied" if request.path.endswith("photo.jpg") else None)

    survey = count_dots(f"{bucket}/in", f"{bucket}/out")

    assert places(survey) == mosaic
    assert [failure.image for failure in survey.record.failures] == ["photo.jpg"]
