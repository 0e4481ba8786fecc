"""Bands are known by whatever the file says of them."""

from birdsurvey.imagery import Reader
from tests.imagery.fixtures import arranged, described, ground, save_raster, utm

SCENE = ground(200, 120)


def test_files_named_by_wavelength_and_saved_in_turn_are_one_mosaic(tmp_path):
    for minute, (band, nanometres) in enumerate([(2, 475), (1, 560), (0, 668), (0, 842)]):
        tags = {"TIFFTAG_DATETIME": f"2024:06:01 10:0{minute}:00"}
        save_raster(tmp_path / f"site_{nanometres}nm.tif", SCENE[..., band], tags=tags, **utm())

    (mosaic,) = [image for image in arranged(tmp_path).images if not image.unusable]

    red, green, blue = Reader(mosaic).read()[0].mean((0, 1))
    assert red > green > blue


def test_the_colour_interpretation_alone_shows_that_blue_is_missing(tmp_path):
    path = save_raster(tmp_path / "a.tif", SCENE, kinds=["nir", "red", "green"], **utm())

    assert "no blue band" in described(path).unusable


def test_numbered_files_are_one_mosaic_and_files_with_no_blue_are_unusable(tmp_path):
    for band, names in enumerate([("b1", "red"), ("b2", "green"), ("b10", "nir")]):
        for folder, name in zip("ab", names, strict=True):
            save_raster(tmp_path / f"{folder}/site_{name}.tif", SCENE[..., band], **utm())

    (mosaic,) = [image for image in arranged(tmp_path / "a").images if not image.unusable]

    red, green, blue = Reader(mosaic).read()[0].mean((0, 1))
    assert red > green > blue
    assert all("true colours" in image.unusable for image in arranged(tmp_path / "b").images)


def test_grey_photos_of_plots_b1_and_b2_are_no_bands(tmp_path):
    for plot in (1, 2, 3):
        save_raster(tmp_path / f"plot B{plot}.tif", ground(200, 120, plot)[..., 0])

    assert not any(image.unusable for image in arranged(tmp_path).images)
