import base64
import hashlib
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rasterio
from botocore.response import StreamingBody
from botocore.stub import Stubber
from pyarrow import fs
from urllib3.exceptions import SSLError

from birdsurvey import storage
from birdsurvey.errors import StorageError

ODD_NAME = "a b+c%20#'é?.tif"


def test_a_file_comes_back_whole_and_in_ranges(folder):
    path = storage.join(folder, "deep", ODD_NAME)
    storage.write(path, bytes(range(100)))

    assert storage.read(path) == bytes(range(100))
    assert storage.read(path, 10, 3) == bytes([10, 11, 12])
    assert storage.read(path, 98, 50) == bytes([98, 99])
    with storage.open_file(path, 100, buffer_bytes=8) as file:
        file.seek(-20, 2)
        assert file.read(2) == bytes([80, 81])
        assert file.read() == bytes(range(82, 100))
    with storage.local_copy(path) as copy:
        assert (copy.name, copy.read_bytes()) == (ODD_NAME, bytes(range(100)))


def test_a_listing_holds_only_what_is_below_the_folder(folder):
    for name in ["a/1", "a/b/2", "ab/3"]:
        storage.write(storage.join(folder, name), b"xy")

    found = list(storage.list_files(f"{folder}/a"))
    files, folders = storage.list_folder(f"{folder}/a")

    assert [(entry.path, entry.size) for entry in found] == [
        (f"{folder}/a/1", 2),
        (f"{folder}/a/b/2", 2),
    ]
    assert (files, folders) == (found[:1], [f"{folder}/a/b"])
    assert storage.stat(found[0].path).version == found[0].version
    assert storage.stat(f"{folder}/a") is None
    assert list(storage.list_files(f"{folder}/nothing")) == []


def test_a_loop_of_links_is_listed_once(tmp_path):
    (tmp_path / "photo.jpg").touch()
    (tmp_path / "again").symlink_to(tmp_path)

    assert len(list(storage.list_files(str(tmp_path)))) == 1


def test_a_failed_write_leaves_the_old_file_and_nothing_else(folder):
    path = f"{folder}/table"
    storage.write(path, b"old")

    with pytest.raises(ZeroDivisionError), storage.writing(path) as draft:
        draft.write_bytes(b"half")
        raise ZeroDivisionError

    assert storage.read(path) == b"old"
    assert [entry.path for entry in storage.list_files(folder)] == [path]


def test_one_of_many_writers_creates_the_file(folder):
    path = f"{folder}/claim"
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda n: storage.create(path, bytes([n])), range(8)))

    assert sum(won) == 1
    assert storage.read(path) == bytes([won.index(True)])


def test_a_deleted_folder_leaves_no_marker_of_a_subfolder(bucket):
    name = storage.split(bucket)[0]
    storage.client().put_object(Bucket=name, Key="run/step-3/", Body=b"")
    storage.delete_folder(f"{bucket}/run")
    assert "Contents" not in storage.client().list_objects_v2(Bucket=name)


def test_deleting_removes_only_what_is_named(folder):
    for name in ["a/1", "a/2", "ab", "c"]:
        storage.write(f"{folder}/{name}", b"")

    storage.delete_folder(f"{folder}/a")
    storage.delete([f"{folder}/c", f"{folder}/never-there"])

    assert [entry.path for entry in storage.list_files(folder)] == [f"{folder}/ab"]
    with pytest.raises(storage.MissingError, match="/c: there is no such file"):
        storage.read(f"{folder}/c")


def test_gdal_and_pyarrow_see_the_newest_version_of_a_file(folder):
    path = f"{folder}/{ODD_NAME}"
    profile = {"width": 2, "height": 2, "count": 1, "dtype": "uint8"}
    for value in (1, 2):
        with (
            storage.writing(path) as draft,
            rasterio.open(draft, "w", transform=rasterio.Affine.scale(2), **profile) as new,
        ):
            new.write(np.full((1, 2, 2), value, "uint8"))

        with storage.gdal_env(path), rasterio.open(storage.gdal_path(path)) as raster:
            assert raster.read().max() == value
        filesystem, inner = storage.arrow_filesystem(path)
        assert filesystem.open_input_stream(inner).read() == storage.read(path)


def test_wrong_credentials_and_buckets_are_named(bucket, monkeypatch):
    with pytest.raises(storage.MissingError, match="no such bucket"):
        list(storage.list_files("s3://not-there/photos"))

    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(storage.RefusedError, match="refused the credentials"):
        list(storage.list_files(bucket))

    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    with pytest.raises(storage.RefusedError, match="no S3 credentials"):
        storage.read(f"{bucket}/photo.jpg")


def test_a_creation_that_s3_got_twice_is_still_ours(bucket):
    assert storage.create(f"{bucket}/claim", b"mine")
    assert storage.create(f"{bucket}/claim", b"mine")
    assert not storage.create(f"{bucket}/claim", b"theirs")


def test_a_tls_error_in_a_download_is_tried_again_and_never_blamed_on_the_file(bucket, monkeypatch):
    storage.write(path := f"{bucket}/a.jpg", b"whole")
    read, faults = StreamingBody.read, [SSLError("bad record")] * 6

    def faulty(body, amt=None):
        if faults:
            raise faults.pop()
        return read(body, amt)

    monkeypatch.setattr(StreamingBody, "read", faulty)
    with pytest.raises(StorageError, match="Check the network"):
        storage.read(path)
    assert storage.read(path) == b"whole"


def test_an_archived_file_and_a_refused_upload_give_their_causes(bucket, monkeypatch):
    with Stubber(storage.client()) as stub:
        stub.add_client_error("get_object", "InvalidObjectState", http_status_code=403)
        with pytest.raises(storage.RefusedError, match="Restore it"):
            storage.read(f"{bucket}/old.tif")

    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    refused = pytest.raises(storage.RefusedError, match="refused the credentials")
    with refused, storage.writing(f"{bucket}/new.tif") as draft:
        draft.touch()


def test_a_deletion_carries_the_md5_that_older_servers_ask_for(bucket):
    sent = []
    storage.client().meta.events.register(
        "before-send.s3", lambda request, **_: sent.append(request)
    )

    storage.delete([f"{bucket}/a"])

    assert base64.b64decode(sent[0].headers["Content-MD5"]) == hashlib.md5(sent[0].body).digest()


def test_gdal_is_told_of_a_private_endpoint_at_aws(monkeypatch):
    host = "bucket.vpce-1a2b.s3.eu-west-1.vpce.amazonaws.com"
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"https://{host}")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "key")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret")

    assert storage.gdal_env("s3://bucket/a.tif").options["AWS_S3_ENDPOINT"] == host


def test_pyarrow_follows_a_profile_that_assumes_a_role(bucket, minio, tmp_path, monkeypatch):
    (tmp_path / "config").write_text(
        f"[profile me]\naws_access_key_id={minio['AWS_ACCESS_KEY_ID']}\n"
        f"aws_secret_access_key={minio['AWS_SECRET_ACCESS_KEY']}\n"
        "[profile job]\nrole_arn=arn:xxx:xxx:xxx:xxx:train\nsource_profile=me\n"
    )
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_PROFILE", "job")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    storage.write(f"{tmp_path}/up/state.gz", b"weights")

    filesystem, root = storage.arrow_filesystem(f"{bucket}/run")
    sent = pickle.dumps(filesystem)
    filesystem = pickle.loads(sent)
    filesystem.create_dir(root)
    fs.copy_files(str(tmp_path / "up"), root, destination_filesystem=filesystem)
    (tmp_path / "down").mkdir()
    fs.copy_files(root, str(tmp_path / "down"), source_filesystem=filesystem)

    assert storage.read(f"{bucket}/run/state.gz") == (tmp_path / "down/state.gz").read_bytes()
    assert (tmp_path / "down/state.gz").read_bytes() == b"weights"
    assert storage.aws.session().get_credentials().secret_key.encode() not in sent
    filesystem.delete_dir(root)
    assert list(storage.list_files(bucket)) == []
