"""The map's pictures, against the pixels that they are made from."""

import time

import cv2
import numpy as np
import PIL.Image
import pytest
import rasterio
import simplejpeg

from benchmarks.flight_simulation import Flight
from birdsurvey.results.sources import Sources
from birdsurvey.synthetic.drawing import colony
from birdsurvey.workbench.looking import tiles
from birdsurvey.workbench.looking.backdrop import backdrop, backdrop_step
from birdsurvey.workbench.looking.contents import Contents
from birdsurvey.workbench.looking.pixels import Imagery
from birdsurvey.workbench.looking.tiles import Tile, Tiles
from tests.doubles import UTM, count_dots
from tests.imagery.fixtures import save_raster


def blobs(width, height):
    coarse = np.random.default_rng(0).integers(40, 200, (height // 100, width // 100, 3), "uint8")
    return np.array(
        PIL.Image.fromarray(coarse).resize((width, height), PIL.Image.Resampling.BILINEAR)
    )


def first_view(folder):
    result = count_dots(str(folder / "in"), str(folder / "out")).path
    return result, next(iter(Contents(result).views.values()))


def made(source, view, tile):
    while not (making := source.ask(view, tile)).done():
        time.sleep(0.02)
    return simplejpeg.decode_jpeg(making.result())


def differs(rgb, pixels, step):
    return np.abs(rgb - np.asarray(PIL.Image.fromarray(pixels).reduce(step), float)).mean()


@pytest.fixture
def source():
    yield (made := Tiles(Imagery(Sources(None, False, None))))
    made.close()


@pytest.mark.parametrize("stored", ["plainly", "with overviews", "in two pieces"])
def test_each_level_shows_the_mosaic(stored, source, tmp_path, monkeypatch):
    monkeypatch.setattr(tiles, "QUICK_PIXELS", 1000)
    pixels, cut = blobs(4300, 1100), 2000 if stored == "in two pieces" else 4300
    save_raster(tmp_path / "in/a.tif", pixels[:, :cut], **UTM)
    if stored == "in two pieces":
        place = {"transform": UTM["transform"] @ rasterio.Affine.translation(cut, 0)}
        save_raster(tmp_path / "in/b.tif", pixels[:, cut:], **UTM | place)
    if stored == "with overviews":
        with rasterio.open(tmp_path / "in/a.tif", "r+") as raster:
            raster.build_overviews([2, 4, 8], rasterio.enums.Resampling.average)
    result, view = first_view(tmp_path)
    assert source.imagery.of(view.members[0].ground).coarsest == (8 if "over" in stored else 1)
    for tile in (Tile(0, 3, 1), Tile(0, 8, 2), Tile(2, 0, 0), Tile(3, 1, 0), Tile(4, 0, 0)):
        left, top, right, bottom = tile.window(view).bounds
        own = pixels[top:bottom, left:right]
        assert differs(made(source, view, tile), own, 1 << tile.level) < 4, tile
    assert differs(simplejpeg.decode_jpeg(backdrop(result, view)), pixels, backdrop_step(view)) < 6


def test_the_ground_next_to_a_slow_tile_is_made_ready(source, tmp_path, monkeypatch):
    monkeypatch.setattr(tiles, "QUICK_PIXELS", 1000)
    save_raster(tmp_path / "in/a.tif", pixels := blobs(8400, 300), **UTM)
    _, view = first_view(tmp_path)
    made(source, view, Tile(3, 0, 0))
    deadline = time.monotonic() + 60
    while not source._path(view, Tile(3, 1, 0)).exists() and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not source._path(view, Tile(3, 2, 0)).exists()
    monkeypatch.setattr(source.imagery, "reduced", None)
    assert differs(made(source, view, Tile(3, 1, 0)), pixels[:, 4096:8192], 8) < 4


def test_a_flight_is_one_picture_with_north_up(source, tmp_path):
    ground = colony(448, 448, 80)[0].clip(0, 200)
    Flight(corner=(15, 54.14810), size=(320, 240), overlap=0.6).fly(ground, f"{tmp_path}/in")
    _, view = first_view(tmp_path)
    assert len(view.members) > 3
    whole, middle = made(source, view, Tile(1, 0, 0)), ground[40:400, 40:400]
    small = np.asarray(PIL.Image.fromarray(middle).reduce(2))
    assert cv2.matchTemplate(whole, small, cv2.TM_CCOEFF_NORMED).max() > 0.7
