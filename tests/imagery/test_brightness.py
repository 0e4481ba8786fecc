"""Gain, offset, number type, outliers and rims leave the picture, and so its count, as it is."""

import json

import cv2
import numpy as np
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image as Pillow

from birdsurvey import open_survey, storage
from birdsurvey.decision.birds import tally
from birdsurvey.detection.counter import Counter
from birdsurvey.errors import ImageError
from birdsurvey.geometry import Window
from birdsurvey.imagery import Reader
from birdsurvey.imagery.masks import part
from birdsurvey.models.file import ModelFile
from tests.doubles import count_dots
from tests.imagery.fixtures import (
    arranged,
    counted,
    described,
    ground,
    pixels_of,
    save_photo,
    save_raster,
    utm,
    with_birds,
)

SCENE, BIRDS = with_birds(ground(fills_range=False), 60)


def spotted(values, share, level, side=1):
    spots = np.random.default_rng(0).random(np.floor_divide(values.shape[:2], side) + 1) < share
    spots = spots.repeat(side, 0).repeat(side, 1)[: len(values), : values.shape[1]]
    return np.where(spots[..., None], level, values).astype(values.dtype)


def rimmed(values, level, width=256):
    return np.pad(values, ((0, 0), (0, width), (0, 0)), constant_values=level)


FAULTS = {
    "hot pixels": lambda at: spotted((at * 16.06).astype("u2"), 0.002, 4200),
    "dead pixels": lambda at: spotted((at * 9.0 + 5000).astype("u2"), 0.009, 0),
    "glint": lambda at: spotted((at / 400).astype("f4"), 0.002, 3.5),
    "glint in twos": lambda at: spotted((at / 400).astype("f4"), 0.008, 3.5, side=2),
    "glint in patches": lambda at: spotted((at * 16.0).astype("u2"), 0.005, 65535, side=8),
    "dead patches": lambda at: spotted((at * 9.0 + 5000).astype("u2"), 0.005, 0, side=3),
    "offset within 12 bits": lambda at: (at * 10.0 + 1300).astype("u2"),
    "thin rim": lambda at: rimmed((at * 16.0).astype("u2"), 65535, 12),
    "hot in twos": lambda at: spotted((at * 16.06).astype("u2"), 0.003, 4200, side=2),
    "faint": lambda at: (at * 0.02 / 255).astype("f4"),
    "bright": lambda at: at * 2.5 / 255,
    "reflectance": lambda at: (at * 11.0).astype("u2"),
    "kelvin": lambda at: (at * 9.8 + 27_800).astype("u2"),
    "celsius": lambda at: (at / 10 - 15).astype("f4"),
    "rim of 65535": lambda at: rimmed((at * 7.0).astype("u2"), 65535),
    "rim of 3.4e38": lambda at: rimmed((at / 900).astype("f4"), 3.4e38),
    "dark 8 bits": lambda at: np.rint(at * 0.4).astype("u1"),
    "hazy 8 bits": lambda at: np.rint(at * 0.7 + 30).astype("u1"),
    "glint in 8 bits": lambda at: spotted(at, 0.002, 255, side=2),
}


def likeness(rgb):
    """The gain from SCENE to a picture, and how far the picture is from that straight line."""
    rgb, scene = rgb[:, :600].ravel().astype(float), SCENE.ravel().astype(float)
    inner = (scene > 25) & (scene < 240)
    line = np.polyfit(scene[inner], rgb[inner], 1)
    return line[0], np.sqrt(np.mean((np.polyval(line, scene) - rgb)[inner] ** 2))


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_leaves_the_picture_as_it_was(tmp_path, fault):
    rgb, valid = pixels_of(save_raster(tmp_path / "a.tif", FAULTS[fault](SCENE), **utm()))

    gain, misfit = likeness(rgb)
    assert 0.8 < gain < 1.25
    assert misfit < (8 if fault == "glint in patches" else 2)  # Those hide whole birds.
    assert valid.sum() == 600 * 400 if "rim" in fault else valid is None


@settings(max_examples=25)
@given(st.floats(-6, 6), st.floats(-50, 50), st.floats(0, 0.009), st.floats(3, 1e6), st.booleans())
def test_any_gain_offset_and_outliers_give_one_picture(
    tmp_path_factory, power, offset, share, outlier, in_patches
):
    values = spotted(SCENE / 255, share, outlier, side=6 if in_patches else 1)
    path = tmp_path_factory.mktemp("gain") / "a.tif"

    rgb, _ = pixels_of(save_raster(path, (values + offset) * 10**power))

    clean = values[..., :1] <= 1
    assert 0.7 < np.polyfit(SCENE[clean[..., 0]].ravel(), rgb[clean[..., 0]].ravel(), 1)[0] < 1.3


@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_a_photo_that_fills_its_range_is_unchanged_and_others_come_to_fill_it(tmp_path, suffix):
    full = (SCENE * 1.2 - 30).clip(0, 255).astype(np.uint8)
    good = save_photo(tmp_path / f"good.{suffix}", full)

    np.testing.assert_allclose(pixels_of(good)[0], np.array(Pillow.open(good), float), atol=1)
    for gain in (0.35, 0.8):
        dim = save_photo(tmp_path / f"dim.{suffix}", (SCENE * gain + 40).astype(np.uint8))
        assert 0.9 < likeness(pixels_of(dim)[0])[0] < 1.25


@pytest.mark.parametrize("gain", [1, 7.3])
def test_the_tiles_of_a_mosaic_share_the_stretch_of_the_whole(tmp_path, gain):
    values = np.hstack([SCENE, SCENE // 4 + 20, SCENE // 3]) * gain
    values = values.astype("u1" if gain == 1 else "u2")
    whole = described(save_raster(tmp_path / "whole.tif", values, **utm()))
    for left in (0, 550, 1150):
        save_raster(tmp_path / f"in/{left}.tif", values[:, left : left + 650], **utm(left))

    layout = arranged(tmp_path / "in")

    assert len(layout.groups) == 1
    (stretch,) = {tile.encoding.colours.stretch for tile in layout.images}
    assert stretch == pytest.approx(whole.encoding.colours.stretch, abs=20 * gain)


def test_a_thermal_cameras_frames_share_their_gain_as_its_zero_drifts(tmp_path):
    for hour, (picture, drift) in enumerate([(SCENE, 0), (SCENE // 2, 4000), (SCENE, -900)]):
        values = (picture[..., 1] * 9.0 + 28_000 + drift).astype("u2")
        save_raster(tmp_path / f"20240601_0{hour}0000.tif", values)

    frames = [Reader(frame).read()[0] for frame in arranged(tmp_path).images]

    assert [frame.std() / frames[0].std() for frame in frames] == pytest.approx([1, 0.5, 1], 0.05)


@pytest.mark.parametrize("profile", [{"tiled": False}, {}, {"nodata": 255}, {"nodata": 0}])
def test_the_zeros_that_a_broken_download_leaves_are_not_seen(tmp_path, profile):
    path = save_raster(tmp_path / "a.tif", ground(512, 1024), **utm(), **profile)
    storage.write(path, (data := storage.read(path))[: len(data) // 2].ljust(len(data), b"\0"))

    layout = arranged(path)

    assert counted(layout)[1]["a.tif"].area == pytest.approx(512 * 512, rel=0.01)
    assert "a.tif: part of it is blank" in layout.notes[0]


@pytest.mark.parametrize("options", [{}, {"mask": SCENE[..., 0] > 255}, {"compress": "deflate"}])
def test_a_mosaic_that_shows_nothing_has_no_count(tmp_path, options):
    save_raster(tmp_path / "in/a.tif", SCENE * ("mask" in options), **utm(), **options)
    (tmp_path / "in/film.mp4").write_bytes(b"film")

    survey = count_dots(tmp_path / "in", tmp_path / "out")

    assert survey.images["status"].tolist() == ["unusable"]
    assert [group.total for group in survey.groups] == [None]
    assert json.loads((tmp_path / "out/survey.json").read_text())["total"] is None
    assert open_survey(tmp_path / "out").total is None
    assert survey.totals["count"].isna().all()
    assert list(survey.record.set_aside) == ["film.mp4"]
    assert "film.mp4: set aside, since it is a video" in survey.record.notes[-1]


def test_a_broken_download_that_lost_a_band_fails(tmp_path):
    path = save_raster(tmp_path / "a.tif", SCENE, interleave="band", tiled=False)
    storage.write(path, (data := storage.read(path))[: len(data) // 2].ljust(len(data), b"\0"))

    with pytest.raises(ImageError, match="ends in zeros"):
        described(path)


@pytest.mark.parametrize("gain", [1, 7])
def test_what_lies_under_a_mask_is_not_judged(tmp_path, gain):
    values = rimmed(SCENE * np.array(gain, "u1" if gain == 1 else "u2"), 0)
    values[:200, 600:] = np.random.default_rng(0).integers(0, 255 * gain**2, (200, 256, 3))
    mask = rimmed(np.ones((400, 600, 1), bool), False)[..., 0]
    path = save_raster(tmp_path / "a.tif", values, mask, **utm())

    assert arranged(path).notes == []
    assert 0.8 < likeness(pixels_of(path)[0])[0] < 1.25


def test_hot_pixels_with_the_value_of_the_rim_are_not_taken_for_white_birds(tmp_path):
    values = rimmed(spotted((SCENE * 16.0).astype("u2"), 0.002, 65535), 65535)

    rgb, _ = pixels_of(save_raster(tmp_path / "a.tif", values, **utm()))

    assert likeness(rgb)[1] < 2


def test_patches_are_painted_alike_in_every_window(tmp_path):
    values = spotted((SCENE * 16.0).astype("u2"), 0.006, 65535, side=15)
    with Reader(described(save_raster(tmp_path / "a.tif", values, **utm()))) as reader:
        whole = reader.read()[0]
        assert whole[values == 65535].max() < 250
        for window in Window(0, 0, 600, 400).cut(70, 70):
            np.testing.assert_array_equal(reader.read(window)[0], whole[part(window)])


@pytest.mark.parametrize(("bands", "blur"), [(1, 0.01), (1, 1), (3, 1)])
def test_birds_far_brighter_than_all_the_ground_are_not_painted_over(tmp_path, bands, blur):
    warm = np.zeros((400, 600), "f4")
    for x in range(50, 600, 100):
        cv2.circle(warm, (x, 200), 4, 2500, -1)
    values = SCENE[..., :bands] + cv2.GaussianBlur(warm, (0, 0), blur)[..., None] + 27_800

    rgb, _ = pixels_of(save_raster(tmp_path / "a.tif", values.astype("u2"), **utm()))

    assert (rgb[200, 50::100] == 255).all()


def test_the_black_around_warm_birds_is_ground(tmp_path):
    night = with_birds(np.zeros_like(SCENE), 30)[0][..., 1]

    assert pixels_of(save_raster(tmp_path / "a.tif", night, **utm()))[1] is None


def test_bands_with_no_blue_are_unusable_until_they_are_named(tmp_path):
    names = ["Red", "Green (560 nm)", "NIR", "Red edge"]
    path = save_raster(tmp_path / "a.tif", np.dstack([SCENE, SCENE[..., 0]]), names=names)

    assert "no blue band" in described(path).unusable
    assert "--bands 1,2,2" in described(path).unusable
    assert described(path, bands=(1, 2, 2)).unusable is None


@pytest.mark.parametrize("name", ["site_{0}.tif", "{0}/ortho.tif", "x{1}.tif"])
def test_a_file_for_each_band_is_one_mosaic_in_colour(tmp_path, name):
    layers = np.dstack([SCENE, 255 - SCENE[..., :2]]).astype("u2") * 257
    for index, band in enumerate(["Red", "Green", "Blue", "NIR", "RedEdge"]):
        save_raster(tmp_path / name.format(band, index), layers[..., index], names=[band], **utm())

    layout = arranged(tmp_path)

    (mosaic,) = [image for image in layout.images if not image.unusable]
    gain, misfit = likeness(Reader(mosaic).read()[0])
    assert 0.8 < gain < 1.25
    assert misfit < 1
    assert (len(layout.groups), layout.total_kind) == (1, "birds")


def in_square_degrees(path, picture):
    """At 60°, where they are twice as long as wide."""
    squat = cv2.resize(picture, None, fx=1, fy=0.5, interpolation=cv2.INTER_AREA)
    transform = rasterio.Affine(4e-7, 0, 10, 0, -4e-7, 60)
    return save_raster(path, squat, crs="EPSG:4326", transform=transform)


def test_long_pixels_are_made_square_and_keep_their_place(tmp_path):
    path = in_square_degrees(tmp_path / "a.tif", SCENE)
    (image,) = arranged(path).images

    with Reader(image) as reader:
        whole, window = reader.read()[0], Window(100, 51, 300, 200)
        np.testing.assert_array_equal(reader.read(window)[0], whole[part(window)])
    square = pixels_of(save_raster(tmp_path / "b.tif", SCENE))[0]
    assert np.abs(whole - square.astype(int)).mean() < 5  # Their stretches differ a little.
    assert image.footprint.bounds == pytest.approx(described(path).footprint.bounds, abs=1e-10)


SITES = {
    "unseen/aerial/chinstraps.jpg": np.s_[:],
    "unseen/aerial/terns.jpg": np.s_[:],
    "unseen/ground/Birds.jpg": np.s_[:512, :768],
    "val/eiders/IMG_4660.jpg": np.s_[1300:1812, 1800:2568],
    "val/penguins/01c_003_030_x6272_y5376.jpg": np.s_[:],
}


@pytest.mark.parametrize("site", SITES)
def test_real_birds_count_the_same_through_every_fault(shared, tmp_path, site):
    picture, model = np.array(Pillow.open(shared / site))[SITES[site]], ModelFile.load()
    counter = Counter(model)

    def count(path):
        (image,) = arranged(path).images
        scene = Reader(image).scene(Window(0, 0, image.width, image.height))
        return len(tally(counter.count([scene])[0], model.card).birds)

    expected = count(save_raster(tmp_path / "clean.tif", picture))
    counts = {
        name: count(save_raster(tmp_path / "a.tif", fault(picture), **utm()))
        for name, fault in FAULTS.items()
    }
    assert expected > 20
    assert counts == pytest.approx(dict.fromkeys(counts, expected), rel=0.05, abs=2)
    assert count(in_square_degrees(tmp_path / "a.tif", picture)) == pytest.approx(expected, rel=0.1)
