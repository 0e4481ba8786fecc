"""Pictures with dots: `export` to .png and .jpg, and `survey.plot`."""

import numpy as np
import PIL.Image
import pytest
import rasterio
import shapely
from scipy import ndimage

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.imagery import Reader
from birdsurvey.results import canvas
from birdsurvey.results.exports import picture as pictures
from tests.doubles import UTM, dotted
from tests.imagery.fixtures import ground, save_raster, utm, with_birds
from tests.results.test_exports import exported, run
from tests.review.reviewing import recount, save_areas


def dots_in(picture, colour=(255, 43, 214), tolerance=60):
    """The middle of each dot, by x and then y."""
    marked = np.abs(np.array(picture.convert("RGB"), int) - colour).max(2) < tolerance
    blobs, count = ndimage.label(marked)
    found = np.flip(ndimage.center_of_mass(marked, blobs, range(1, count + 1)), 1) + 0.5
    return in_order(found)


def in_order(xy):
    return np.array(
        sorted(np.array(xy).tolist(), key=lambda at: np.round(np.divide(at, 12) - 0.5).tolist())
    )


@pytest.fixture
def captions(monkeypatch):
    said, annotate = [], pictures.annotate
    monkeypatch.setattr(pictures, "annotate", lambda *own: said.append(own[3]) or annotate(*own))
    return said


@pytest.mark.parametrize(("tiles", "suffix"), [(1, "jpg"), (2, "png")])
def test_a_mosaic_comes_at_full_size_with_its_dots_and_total(tmp_path, captions, tiles, suffix):
    pixels, birds = with_birds(ground(2400, 600), 40)
    for index, tile in enumerate(np.hsplit(pixels, tiles)):
        save_raster(tmp_path / f"in/{index}.tif", tile, **utm(index * 1200))
    survey = recount(tmp_path, target="terns")
    picture = PIL.Image.open(exported(survey, tmp_path / f"a.{suffix}"))
    assert (picture.size, captions[0][:2]) == ((2400, 600), ["40 terns", "automatic, not checked"])
    assert dots_in(picture) == pytest.approx(in_order(birds), abs=1)
    changed = np.abs(np.array(picture, int) - pixels).max(2) > (25 if suffix == "jpg" else 0)
    assert 0.005 < changed.mean() < 0.05

    small = survey.plot(longest_px=1200)
    assert small.size == (1200, 300)
    assert in_order(2 * dots_in(small)) == pytest.approx(in_order(birds), abs=2)


def test_a_shrunken_picture_comes_from_overviews_and_is_the_same(tmp_path, monkeypatch):
    pixels = ndimage.zoom(ground(150, 40), (30, 30, 1), order=1)
    path = save_raster(tmp_path / "in/a.tif", pixels, **UTM)
    west = save_areas(tmp_path / "west.parquet", ["west"], [shapely.box(0, 0, 3000, 1200)])
    plain = np.array(recount(tmp_path, within=west).plot(longest_px=900), int)
    with rasterio.open(path, "r+") as raster:
        raster.build_overviews([2, 4], rasterio.enums.Resampling.average)
    survey = recount(tmp_path, within=west)
    monkeypatch.setattr(Reader, "read", None)
    quick = np.array(survey.plot(longest_px=900), int)
    assert np.abs(quick - plain).mean() < 1
    dimmed = np.abs(quick - pixels[2::5, 2::5]).mean(2)[150:].mean(0) > 5
    assert not dimmed[:598].any()
    assert dimmed[602:].all()


def test_long_pixels_are_drawn_as_the_file_has_them(tmp_path):
    place = {"crs": "EPSG:4326", "transform": rasterio.Affine(4e-7, 0, 15, 0, -4e-7, 60)}
    pixels = np.full((300, 400, 3), 90, np.uint8)
    pixels[198:203, 300] = (255, 0, 0)
    save_raster(
        tmp_path / "in/a.tif", np.maximum(pixels, ground(400, 300) * (pixels == 90)), **place
    )
    picture = recount(tmp_path).plot()
    assert picture.size == (400, 300)
    assert dots_in(picture).mean(0) == pytest.approx((300.5, 200.5), abs=1.5)


def test_the_fullest_image_is_drawn_unless_another_is_named(folder, captions, capsys):
    for name, birds in (("a", 3), ("b", 9)):
        dotted(f"{folder}/in/{name}.tif", birds=birds, seed=birds)
    result = recount(folder).path
    assert run(result, "--to", f"{folder}/b.png") == 0
    assert "--image chooses another" in capsys.readouterr().err
    assert run(result, "--to", f"{folder}/a.png", "--image", "a.tif") == 0
    assert [lines[0] for lines in captions] == ["9 birds", "3 birds"]
    with storage.local_copy(f"{folder}/a.png") as path:
        assert len(dots_in(PIL.Image.open(path))) == 3


def test_a_picture_too_large_to_open_is_refused_with_a_size_that_fits(tmp_path, monkeypatch):
    dotted(tmp_path / "in/a.tif", 2500, 400)
    monkeypatch.setattr(canvas, "MOST_PIXELS", 700_000)
    survey = recount(tmp_path)
    with pytest.raises(UsageError, match="--longest-px 2000"):
        exported(survey, tmp_path / "a.png")
    assert PIL.Image.open(exported(survey, tmp_path / "a.png", longest_px=2000)).size == (2000, 320)
