"""Every kind of file gives the pixels of the same scene."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image as Pillow
from PIL import ImageOps

from birdsurvey import storage
from birdsurvey.errors import BirdsurveyError
from birdsurvey.geometry import Window
from birdsurvey.imagery import Reader, UnusableError, seen
from birdsurvey.imagery.io import chunks
from birdsurvey.imagery.masks import part
from tests.imagery.fixtures import (
    described,
    ground,
    pixels_of,
    save_photo,
    save_raster,
    utm,
    with_birds,
)

SCENE, _ = with_birds(ground(), 30)
WIDE = SCENE.astype(np.uint16)
INFRARED = ground(seed=1)[..., :1] * (np.arange(600)[:, None] > 200).astype(np.uint8)
SHOWN = np.add(*np.ogrid[:400, :600]) > 300

RASTERS = {
    "tiled.tif": (SCENE, {"compress": "deflate"}),
    "strips.tif": (SCENE, {"tiled": False}),
    "planes.tif": (SCENE, {"interleave": "band"}),
    "big.Tiff": (SCENE, {"bigtiff": "yes"}),
    "16 bits.tif": (WIDE * 257, {}),
    "12 bits.tif": ((SCENE * (4095 / 255)).round().astype(np.uint16), {}),
    "14 bits.tif": ((SCENE * (16383 / 255)).round().astype(np.uint16), {}),
    "8 bits in 16.tif": (WIDE, {}),
    "float.tif": ((SCENE / 255).astype(np.float32), {}),
    "float to 255.tif": (SCENE.astype(np.float64), {}),
    "16 bits.png": (WIDE * 257, {"driver": "PNG"}),
    "lossless.jp2": (SCENE, {"driver": "JP2OpenJPEG", "reversible": "yes", "quality": 100}),
    "infrared.tif": (np.dstack([SCENE, INFRARED]), {"alpha": "unspecified"}),
    "infrared called alpha.tif": (np.dstack([SCENE, INFRARED]), {}),
    "blue first.tif": (
        np.dstack([SCENE[..., ::-1], INFRARED, INFRARED]),
        {"kinds": ["blue", "green", "red", "undefined", "undefined"], "photometric": "minisblack"},
    ),
    "described.tif": (
        np.dstack([INFRARED, WIDE[..., ::-1]]) * 257,
        {"names": ["NIR", "Blue", "Green", "Red"]},
    ),
    "a PNG by another name.jpg": (SCENE, {"driver": "PNG"}),
    "a+b %41 #1 'é\" ?.tif": (SCENE, {}),
}


@pytest.mark.parametrize("name", RASTERS)
def test_each_raster_gives_the_same_pixels_and_no_mask(folder, name):
    values, profile = RASTERS[name]

    rgb, valid = pixels_of(save_raster(f"{folder}/{name}", values, **profile))

    assert valid is None
    np.testing.assert_array_equal(rgb, SCENE)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("plain.JPG", {}),
        ("progressive.jpeg", {"progressive": True}),
        ("cmyk.jpg", {"mode": "CMYK"}),
        ("cmyk.tif", {"mode": "CMYK"}),
        ("grey.jpg", {"mode": "L"}),
        ("grey.png", {"mode": "L"}),
        ("grey with alpha.png", {"mode": "LA"}),
        ("palette.png", {"mode": "P"}),
        ("two tones.png", {"mode": "1"}),
        ("picture.webp", {"lossless": True}),
        ("picture.bmp", {}),
    ],
)
def test_each_photo_looks_as_it_does_in_pillow(tmp_path, name, options):
    path = save_photo(tmp_path / name, SCENE, **options)

    rgb, valid = pixels_of(path)

    assert valid is None
    np.testing.assert_allclose(rgb, np.array(Pillow.open(path).convert("RGB"), float), atol=1)


def test_bands_can_be_named(tmp_path):
    path = save_raster(tmp_path / "five.tif", np.dstack([INFRARED, INFRARED, SCENE[..., ::-1]]))

    np.testing.assert_array_equal(pixels_of(path, bands=(5, 4, 3))[0], SCENE)


def test_a_dark_tile_is_stretched_like_the_rest(tmp_path):
    values = (ground(1100, 600).astype(np.uint16)) * 257
    values[:, :600] //= 32

    with Reader(described(save_raster(tmp_path / "shade.tif", values))) as reader:
        rgb, _ = reader.read(Window(0, 0, 256, 256))

    np.testing.assert_allclose(rgb, values[:256, :256] / 257, atol=12)


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_windows_are_upright_in_every_orientation(tmp_path, orientation, suffix):
    path = save_photo(tmp_path / f"turned.{suffix}", SCENE, orientation=orientation)
    stored = np.array(Pillow.open(path)) if suffix == "jpg" else SCENE
    viewed = Pillow.fromarray(stored)
    viewed.getexif()[274] = orientation
    viewed = np.array(ImageOps.exif_transpose(viewed))
    window = Window(30, 50, 300, 200)

    with Reader(image := described(path)) as reader:
        assert (image.height, image.width) == viewed.shape[:2]
        np.testing.assert_array_equal(reader.read(window)[0], viewed[part(window)])


def masked(fill, dtype=np.uint8, top=255):
    """The scene with a corner filled in, and a bird of that very colour in the middle."""
    values = (SCENE * (top / 255)).astype(dtype)
    values[250:270, 400:430] = np.clip(np.nan_to_num(fill), 0, top)
    values[300:380, 500:590, 0] = np.clip(np.nan_to_num(fill), 0, top)  # one band is not all
    values[~SHOWN] = fill
    return values


MASKED = {
    "alpha.tif": (np.dstack([masked(0), SHOWN * np.uint8(255)]), {}),
    "alpha.png": (np.dstack([masked(0), SHOWN * np.uint8(255)]), {"driver": "PNG"}),
    "alpha and nodata.tif": (np.dstack([masked(0), SHOWN * np.uint8(255)]), {"nodata": 0}),
    "infrared and alpha.tif": (
        np.dstack([masked(0), INFRARED, SHOWN * np.uint8(255)]),
        {"kinds": ["red", "green", "blue", "undefined", "alpha"], "alpha": "unspecified"},
    ),
    "internal.tif": (masked(0), {"mask": SHOWN}),
    "big-endian BigTIFF.tif": (masked(0), {"mask": SHOWN, "bigtiff": "yes", "endianness": "big"}),
    "cog.tif": (masked(0), {"mask": SHOWN, "driver": "COG", "blocksize": 128}),
    "white.tif": (masked(255), {"nodata": 255}),
    "black.tif": (masked(0), {"nodata": 0}),
    "by band.tif": (masked(0), {"tags": {"NODATA_VALUES": "0 0 0"}}),
    "16 bits.tif": (masked(65535, np.uint16, 65535), {"nodata": 65535}),
    "nan.tif": (masked(np.nan, np.float32, 1), {}),
    "minus.tif": (masked(-10000, np.float32, 1), {"nodata": -10000}),
}


@pytest.mark.parametrize("name", MASKED)
def test_the_rim_is_masked_and_birds_of_its_colour_are_not(folder, name):
    values, profile = MASKED[name]
    image = described(save_raster(f"{folder}/{name}", values, **profile, **utm()))

    with Reader(image) as reader:
        for window in Window(0, 0, 600, 400).cut(205, 130):  # which cuts through the bird
            rgb, valid = reader.read(window)
            valid = np.ones(rgb.shape[:2], bool) if valid is None else valid
            np.testing.assert_array_equal(valid, SHOWN[part(window)])
        scene = reader.scene(Window(0, 0, 600, 400))

    np.testing.assert_allclose(
        scene.pixels[200:240, 200:], SCENE[200:240, 200:].astype(int), atol=1
    )
    assert seen(scene).area == pytest.approx(SHOWN.sum(), rel=0.002)


def test_a_transparent_colour_masks_that_colour_and_not_white(tmp_path):
    picture = np.where(SHOWN[..., None], 255, (255, 0, 255)).astype(np.uint8)
    path = save_photo(tmp_path / "snow.png", picture, transparency=(255, 0, 255))

    np.testing.assert_array_equal(pixels_of(path)[1], SHOWN)


def test_a_mask_in_a_sidecar_is_used(folder):
    save_raster(f"{folder}/a.tif.msk", SHOWN * np.uint8(255))

    np.testing.assert_array_equal(pixels_of(save_raster(f"{folder}/a.tif", SCENE))[1], SHOWN)


def test_masked_ground_gives_no_scene(tmp_path):
    shown = np.zeros((512, 1024), bool)
    shown[:, 512:] = True
    path = save_raster(tmp_path / "half.tif", ground(1024, 512), mask=shown)

    with Reader(described(path)) as reader:
        assert reader.scene(Window(0, 0, 512, 512)) is None
        assert seen(reader.scene(Window(512, 0, 512, 512))).bounds == (512, 0, 1024, 512)


@pytest.mark.parametrize("name", ["dot.tif", "dot.jpg", "dot.png"])
def test_one_pixel_is_an_image(tmp_path, name):
    with Reader(described(save_photo(tmp_path / name, SCENE[:1, :1]))) as reader:
        assert seen(reader.scene(Window(0, 0, 1, 1))).area == 1


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_a_lone_night_photo_is_unusable_but_dark_water_with_a_bird_is_not(tmp_path, suffix):
    night, whole = SCENE // 16, Window(0, 0, 600, 400)
    with pytest.raises(UnusableError, match="too dark"):
        Reader(described(save_photo(tmp_path / f"night.{suffix}", night))).scene(whole)

    night[200:206, 300:306] = 220
    assert Reader(described(save_photo(tmp_path / f"water.{suffix}", night))).scene(whole)


TALL = np.tile(ground(700, 700), (3, 1, 1))
STORINGS = {
    "tiles": {"compress": "deflate", "zlevel": 1},
    "strips": {"tiled": False, "blockysize": 7},
    "one strip": {"tiled": False, "blockysize": 2100, "compress": "deflate", "zlevel": 1},
    "one strip a band": {
        "tiled": False,
        "blockysize": 2100,
        "compress": "zstd",
        "interleave": "band",
    },
    "png": {"driver": "PNG", "zlevel": 1},
}


@pytest.fixture(scope="module", params=STORINGS)
def tall(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("tall") / "tall.tif"
    return pickle.loads(pickle.dumps(described(save_raster(path, TALL, **STORINGS[request.param]))))


CORNERS = st.tuples(
    st.integers(0, 699), st.integers(0, 2099), st.integers(1, 900), st.integers(1, 900)
)


@settings(max_examples=8)
@given(st.lists(CORNERS, min_size=1, max_size=6))
def test_any_windows_in_any_order_are_right_with_little_room(tall, corners):
    windows = [Window(*corner).grown(0, 700, 2100) for corner in corners]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunks, "_MAX_CACHE_PIXELS", 500_000)
        patch.setattr(chunks, "_CHUNK_PIXELS", 200_000)
        with Reader(tall) as reader, ThreadPoolExecutor(4) as pool:
            for window, (rgb, _) in zip(windows, pool.map(reader.read, windows), strict=True):
                assert np.array_equal(rgb, TALL[part(window)])


def test_threads_decode_each_pixel_once_margins_and_all(tall, monkeypatch):
    decoded, decode = [], chunks.Chunks._decode
    monkeypatch.setattr(chunks.Chunks, "_decode", lambda s, w: decoded.append(w) or decode(s, w))

    with Reader(tall) as reader, ThreadPoolExecutor(16) as pool:
        list(pool.map(reader.scene, Window(0, 0, 700, 2100).cut(512, 512)))

    assert sum(window.width * window.height for window in decoded) == 700 * 2100


def test_a_vrt_is_read_in_place_of_the_files_that_it_joins(folder):
    sources = ""
    for x in (0, 300):
        save_raster(f"{folder}/tiles/{x}.tif", SCENE[:, x : x + 300])
        sources += f"""<SimpleSource>
            <SourceFilename relativeToVRT="1">tiles/{x}.tif</SourceFilename>
            <SourceBand>BAND</SourceBand><SrcRect xOff="0" yOff="0" xSize="300" ySize="400"/>
            <DstRect xOff="{x}" yOff="0" xSize="300" ySize="400"/></SimpleSource>"""
    bands = "".join(
        f'<VRTRasterBand dataType="Byte" band="{n}">{sources.replace("BAND", n)}</VRTRasterBand>'
        for n in "123"
    )
    text = f'<VRTDataset rasterXSize="600" rasterYSize="400">{bands}</VRTDataset>'
    storage.write(f"{folder}/all.vrt", text.encode())
    before = described(folder).version

    np.testing.assert_array_equal(pixels_of(folder)[0], SCENE)

    save_raster(f"{folder}/tiles/0.tif", SCENE[:, 300:], compress="lzw")
    assert described(folder).version != before
    storage.delete([f"{folder}/tiles/0.tif"])
    with pytest.raises(BirdsurveyError, match=r"all\.vrt: it, or a file that it names"):
        pixels_of(folder)


def test_the_real_mosaic_reads_as_it_does_in_gdal(shared):
    path, window = shared / "orthomosaic/chinstrap.tif", Window(3000, 1000, 1500, 1200)
    with Reader(described(path)) as reader, rasterio.open(path) as file:
        rgb, valid = reader.read(window)
        expected = file.read(window=((1000, 2200), (3000, 4500)), masked=True)

    np.testing.assert_array_equal(valid, ~expected.mask[0])
    np.testing.assert_array_equal(rgb[valid], np.moveaxis(expected.data, 0, -1)[valid])


def test_a_photo_of_200_megapixels_is_read_and_pillow_keeps_its_own_limit(tmp_path):
    pixels = np.full((12_288, 16_384), 120, np.uint8)
    pixels[12_000:12_016, 16_000:16_016] = 250
    limit = Pillow.MAX_IMAGE_PIXELS
    with Reader(described(save_photo(tmp_path / "phone.jpg", pixels))) as reader:
        rgb, _ = reader.read(Window(15_984, 11_984, 48, 48))
    assert (rgb[..., 0] > 200).sum() == 16 * 16
    assert limit == Pillow.MAX_IMAGE_PIXELS < pixels.size
