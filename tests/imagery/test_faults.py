"""Broken, oversized and untrusted files, and storage that fails."""

import struct
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
import rasterio

from birdsurvey import storage
from birdsurvey.errors import ImageError, StorageError, UsageError
from birdsurvey.imagery import Reader, find_images, read_polygons
from tests.imagery.fixtures import described, ground, pixels_of, save_photo, save_raster
from tests.survey.flaky_s3 import flaky_s3

SCENE = ground()
WRITERS = {
    "a.jpg": lambda path: save_photo(path, SCENE),
    "progressive.jpg": lambda path: save_photo(path, SCENE, progressive=True),
    "cmyk.jpg": lambda path: save_photo(path, SCENE, mode="CMYK"),
    "a.png": lambda path: save_photo(path, SCENE),
    "a.tif": lambda path: save_raster(path, SCENE, compress="deflate"),
    "raw.tif": lambda path: save_raster(path, SCENE, tiled=False),
    "jpeg.tif": lambda path: save_raster(path, SCENE, compress="jpeg"),
    "a.jp2": lambda path: save_raster(path, SCENE, driver="JP2OpenJPEG"),
}


@pytest.mark.parametrize("kept", [0, 0.001, 0.5, 0.97])
@pytest.mark.parametrize("name", WRITERS)
def test_a_file_that_is_cut_short_fails_by_name(folder, name, kept):
    data = storage.read(path := WRITERS[name](f"{folder}/{name}"))
    storage.write(path, data[: int(len(data) * kept)])

    with pytest.raises(ImageError, match=f"^{name}: .*again"):
        pixels_of(path)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "jpeg.tif"])
@pytest.mark.parametrize("end", [0.7, 1])
def test_a_file_with_a_stretch_of_zeros_is_never_half_decoded(tmp_path, name, end):
    data = np.fromfile(path := WRITERS[name](tmp_path / name), np.uint8)
    data[len(data) // 2 : int(len(data) * end)] = 0
    data.tofile(path)

    with pytest.raises(ImageError, match="damaged"):
        pixels_of(path)


def test_the_padding_that_trail_cameras_write_is_no_damage(tmp_path):
    path = Path(save_photo(tmp_path / "a.jpg", SCENE))
    expected, _ = pixels_of(path)
    path.write_bytes(path.read_bytes()[:-2] + bytes(100) + b"\xff\xd9" + bytes(500))

    np.testing.assert_array_equal(pixels_of(path)[0], expected)


@pytest.mark.parametrize("name", ["page.jpg", "phone.heic"])
def test_what_is_no_image_that_we_read_says_so(tmp_path, name):
    (tmp_path / name).write_text("<html>Not found</html>")

    with pytest.raises(ImageError, match=f"{name}: it does not hold a JPEG"):
        described(tmp_path / name)


def tiff_header(width, height, rows_per_strip):
    """A deflate TIFF whose header is all that there is of it."""
    tags = {256: width, 257: height, 258: 16, 259: 8, 262: 1, 273: 200, 278: rows_per_strip, 279: 9}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    return (b"II*\0" + struct.pack("<IH", 8, len(tags)) + entries).ljust(300, b"\0")


@pytest.mark.parametrize(
    ("size", "limit"),
    [
        ((2_000_000_000, 2_000_000_000, 2_000_000_000), "limit"),
        ((4_000_000_000, 4_000_000_000, 1), "limit"),
        ((300_000, 1_000_000, 100), "ends before its last pixels"),
        ((500_000, 1000, 1000), "limit for a row is 400,000"),
        ((40_000, 40_000, 40_000), "limit is 1,073,741,824"),
    ],
)
def test_a_tiff_past_a_limit_is_refused_from_its_header(tmp_path, size, limit):
    (tmp_path / "huge.tif").write_bytes(tiff_header(*size))

    with pytest.raises(ImageError, match=f"huge.tif: .*{limit}"):
        described(tmp_path / "huge.tif")


def test_a_terapixel_is_within_the_limit_and_five_are_not(tmp_path):
    text = '<VRTDataset rasterXSize="{}" rasterYSize="1000000"><VRTRasterBand/></VRTDataset>'
    (tmp_path / "large.vrt").write_text(text.format(10**6))
    (tmp_path / "absurd.vrt").write_text(text.format(5 * 10**6))

    assert described(tmp_path / "large.vrt").width == 10**6
    with pytest.raises(ImageError, match="limit is 4,000,000,000,000"):
        described(tmp_path / "absurd.vrt")


def test_a_jpeg_that_claims_more_than_it_can_hold_is_refused(tmp_path):
    path = Path(save_photo(tmp_path / "a.jpg", SCENE))
    path.write_bytes(path.read_bytes().replace(struct.pack(">HH", 400, 600), b"\xff\xdc" * 2, 1))

    with pytest.raises(ImageError, match=r"65,500 × 65,500 pixels.*limit"):
        described(path)


@pytest.mark.parametrize("fault", ["drop", "SlowDown", "ExpiredToken"])
@pytest.mark.parametrize("name", ["a.tif", "a.jpg", "a.png"])
def test_s3_that_fails_is_no_fault_of_the_image(bucket, minio, monkeypatch, name, fault):
    path, failing = WRITERS[name](f"{bucket}/{name}"), threading.Event()
    expected, _ = pixels_of(path)
    environment = storage.gdal_env
    monkeypatch.setattr(
        storage, "gdal_env", lambda *a, **k: environment(*a, **k, GDAL_HTTP_MAX_RETRY=0)
    )
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")

    def spoil(request):
        return fault if failing.is_set() and request.command == "GET" else None

    with flaky_s3(minio["AWS_ENDPOINT_URL"], spoil) as url:
        monkeypatch.setenv("AWS_ENDPOINT_URL", url)
        with Reader(described(path)) as reader:
            failing.set()
            with pytest.raises(StorageError):
                reader.read()
            failing.clear()
            np.testing.assert_array_equal(reader.read()[0], expected)


def test_a_mask_that_cannot_be_read_is_not_taken_for_none(tmp_path):
    path = Path(save_raster(tmp_path / "a.tif", SCENE))
    pixels_end = path.stat().st_size
    with rasterio.open(path, "r+") as file:
        file.write_mask(np.tri(400, 600, dtype=bool))
    whole = described(path)
    path.write_bytes(path.read_bytes()[:pixels_end])

    with pytest.raises(ImageError, match="cut short"):
        described(path)
    with pytest.raises(ImageError, match="its mask cannot be read"), Reader(whole) as reader:
        reader.read()


@pytest.fixture
def bait():
    """The URL of a server of our own, which fails the test if anything calls it."""
    calls = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            calls.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
    assert calls == []


def vrt(source):
    return f"""<VRTDataset rasterXSize="600" rasterYSize="400"><VRTRasterBand band="1">
        <SimpleSource><SourceFilename relativeToVRT="1">{source}</SourceFilename>
        </SimpleSource></VRTRasterBand></VRTDataset>""".encode()


@pytest.mark.parametrize("name", ["a.vrt", "a.tif", "a.jpg"])
def test_a_confined_vrt_is_not_followed_under_any_name(folder, tmp_path, bait, name):
    private = save_raster(tmp_path / "private.tif", SCENE)
    for source in (private, "../private.tif", f"/vsicurl/{bait}/a.tif"):
        storage.write(f"{folder}/{name}", vrt(source))
        with pytest.raises(ImageError, match="not followed"):
            pixels_of(folder, confined=True)


def test_a_confined_vrt_gives_way_to_the_files_beside_it(folder):
    save_raster(f"{folder}/tile.tif", SCENE)
    storage.write(f"{folder}/all.vrt", vrt("tile.tif"))

    assert [file.name for file in find_images([folder], confined=True).files] == ["tile.tif"]


def test_no_sidecar_is_followed(folder, bait):
    remote = f"/vsicurl/{bait}/a.tif"
    path = save_raster(f"{folder}/a.tif", SCENE)
    aux = f"""<PAMDataset><SRS>{bait}/crs</SRS><Metadata domain="OVERVIEWS">
        <MDI key="OVERVIEW_FILE">{remote}</MDI></Metadata></PAMDataset>"""
    storage.write(f"{path}.aux.xml", aux.encode())
    storage.write(f"{path}.ovr", vrt(remote))
    np.testing.assert_array_equal(pixels_of(path, confined=True)[0], SCENE)

    storage.write(f"{path}.msk", vrt(remote))
    with pytest.raises(ImageError):
        pixels_of(path, confined=True)


def test_a_confined_tiff_cannot_name_its_overviews(tmp_path, bait):
    with rasterio.open(path := save_raster(tmp_path / "a.tif", SCENE), "r+") as file:
        file.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=f"/vsicurl/{bait}/a.tif")

    with pytest.raises(ImageError, match="not followed"):
        pixels_of(path, confined=True)


@pytest.mark.parametrize("suffix", ["vrt", "geojson", "gpkg", "kml", "shp"])
def test_polygons_are_never_fetched_from_elsewhere(tmp_path, bait, suffix):
    linked = f"""{{"type": "FeatureCollection", "features": [],
        "crs": {{"type": "link", "properties": {{"href": "{bait}/crs"}}}}}}"""
    virtual = f"""<OGRVRTDataSource><OGRVRTLayer name="a">
        <SrcDataSource>{bait}/a.geojson</SrcDataSource></OGRVRTLayer></OGRVRTDataSource>"""
    for text in (linked, virtual, f"<kml>{virtual}</kml>"):
        (tmp_path / f"areas.{suffix}").write_text(text)
        with pytest.raises(UsageError, match="cannot be read"):
            read_polygons(tmp_path / f"areas.{suffix}")
