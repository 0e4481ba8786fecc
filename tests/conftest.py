"""Fixtures for all tests: a real S3 server, a real Ray cluster, and the real imagery if present."""

import gc
import os
import secrets
import tempfile
import urllib.request
import uuid
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import settings

from birdsurvey import storage
from birdsurvey.cluster import connection
from tests.servers import free_port, program, running, wait_until

ROOT = Path(__file__).parents[1]

# No test may see the developer's own cloud account or cluster, or look for a cloud host.
for variable in [name for name in os.environ if name.startswith(("AWS_", "RAY_"))]:
    del os.environ[variable]
HOME = tempfile.TemporaryDirectory()
os.environ.update(
    # The workbench's recent results and its tiles.
    XDG_STATE_HOME=HOME.name,
    XDG_CACHE_HOME=HOME.name,
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    AWS_EC2_METADATA_DISABLED="true",
    CPL_AWS_AUTODETECT_EC2="NO",
    RAY_USAGE_STATS_ENABLED="0",
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    RAY_ENABLE_UV_RUN_RUNTIME_ENV="0",
    RAY_AUTH_TOKEN=secrets.token_hex(32),
    # Ray's workers, and commands run by tests, import test doubles from here.
    PYTHONPATH=str(ROOT),
)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def collected_at_exit(monkeypatch):
    """`count` skips Python's last collection, which pytest's own process needs."""
    monkeypatch.setattr(gc, "freeze", lambda: None)


@pytest.fixture(scope="session")
def shared():
    """The folder of real imagery, which is not part of the repository."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real imagery in ../shared/data is absent")
    return folder


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    """The AWS_* variables of a running MinIO server."""
    folder, port = tmp_path_factory.mktemp("minio"), free_port()
    user, password, url = "tester", secrets.token_hex(16), f"http://127.0.0.1:{port}"
    command = [program("minio"), "server", "--address", f"127.0.0.1:{port}", folder / "data"]
    variables = {
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "MINIO_ROOT_USER": user,
        "MINIO_ROOT_PASSWORD": password,
    }

    def ready():
        with suppress(OSError), urllib.request.urlopen(f"{url}/minio/health/cluster", timeout=5):
            return True

    with running(command, folder / "log", variables):
        wait_until(ready, "MinIO")
        yield {
            "AWS_ENDPOINT_URL": url,
            "AWS_ACCESS_KEY_ID": user,
            "AWS_SECRET_ACCESS_KEY": password,
            "AWS_DEFAULT_REGION": "us-east-1",
        }


@pytest.fixture
def bucket(minio, monkeypatch):
    """`s3://NAME` of a new, empty bucket, with the AWS_* variables set for this test."""
    for name, value in minio.items():
        monkeypatch.setenv(name, value)
    name = f"test-{uuid.uuid4().hex[:12]}"
    storage.client().create_bucket(Bucket=name)
    return f"s3://{name}"


@pytest.fixture(params=["local", "s3"])
def folder(request, tmp_path):
    """An empty folder: on the local disk in one run of the test, and on S3 in another."""
    root = tmp_path.as_posix() if request.param == "local" else request.getfixturevalue("bucket")
    return f"{root}/folder"


@pytest.fixture(scope="module")
def ray_cluster():
    """Embedded Ray with four logical CPUs, shared by the tests of one module."""
    with connection.connected("local", num_cpus=4, num_gpus=0):
        yield


@pytest.fixture(scope="module")
def ray_cluster_with_s3(minio):
    """The same, with workers that can reach MinIO. Use one of the two in a module."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in minio.items():
            patch.setenv(name, value)
        with connection.connected("local", num_cpus=4, num_gpus=0):
            yield
