"""`find_birds` and `plot`, with the bundled model."""

import subprocess
import sys

import numpy as np
import PIL.Image
import pytest
import rasterio
import torch

import birdsurvey
from birdsurvey.synthetic.drawing import colony
from tests.imagery.fixtures import save_photo, save_raster
from tests.results.test_pictures import dots_in

PIXELS, BIRDS = colony(448, 384, 60)
COLUMNS = ["x", "y", "size_px", "score"]
CLEAR = np.dstack([PIXELS, np.full((384, 448), 255, np.uint8)])
CLEAR[:, :200, 3] = 0
LONG = {"crs": "EPSG:4326", "transform": rasterio.Affine(4e-7, 0, 15, 0, -4e-7, 45)}


def same_as_count(found, path, out, **options):
    counted = birdsurvey.count(path, out, **options).birds
    assert list(found) == [*COLUMNS, "label"]
    assert len(found) == len(counted) > 10
    assert found[COLUMNS].to_numpy() == pytest.approx(counted[COLUMNS].to_numpy(), abs=1e-3)


@pytest.mark.parametrize(
    ("pixels", "given"),
    [
        (PIXELS, np.array),
        (PIXELS, PIL.Image.fromarray),
        (PIXELS, lambda pixels: pixels.transpose(2, 0, 1)),
        (PIXELS[..., 1], np.array),
        (CLEAR, PIL.Image.fromarray),
        (PIXELS.astype(np.float32) / 255, np.array),
    ],
)
def test_a_picture_in_memory_has_the_birds_of_its_file(tmp_path, pixels, given):
    kinds = ["red", "green", "blue", "alpha"] if pixels is CLEAR else None
    path = save_raster(tmp_path / "a.tif", pixels, kinds=kinds)
    same_as_count(birdsurvey.find_birds(given(pixels)), path, tmp_path / "out")


def test_a_file_has_the_birds_that_count_finds(tmp_path):
    path = save_raster(tmp_path / "long.tif", PIXELS, **LONG)
    options = {"threshold": 0.3, "bird_size": "45cm"}
    same_as_count(birdsurvey.find_birds(path, **options), path, tmp_path / "out", **options)


def test_gsd_lets_a_photos_birds_have_a_size_in_centimetres(tmp_path):
    path, options = save_photo(tmp_path / "a.png", PIXELS), {"gsd": "2.5cm", "bird_size": "45cm"}
    for picture in (path, PIXELS):
        same_as_count(birdsurvey.find_birds(picture, **options), path, tmp_path / "out", **options)


def test_a_taught_model_names_the_birds_and_leaves_out_its_classes(tmp_path):
    pixels = PIXELS.copy()
    pixels[:, 150:300, 2] //= 2
    pixels[:, 300:, 0] //= 2
    survey = birdsurvey.count(path := save_raster(tmp_path / "a.tif", pixels), tmp_path / "first")
    birds = survey.birds.assign(
        answer=lambda at: np.array(["a", "b", "c"])[at["x"].astype(int) // 150]
    )
    survey.answer(birds.groupby("answer").head(6)).set_class("c", left_out=True)
    model = tmp_path / "first/model.safetensors"
    found = birdsurvey.find_birds(pixels, model=model)
    same_as_count(found, path, tmp_path / "out", model=model)
    assert list(found["label"]) == list(birdsurvey.open_survey(tmp_path / "out").birds["label"])
    assert {"a", "b"} <= set(found["label"]) <= {"a", "b", "unsure"}


def test_a_turned_photo_is_counted_upright(tmp_path):
    path = save_photo(tmp_path / "a.png", PIXELS, orientation=6)
    upright = birdsurvey.find_birds(np.rot90(PIXELS, -1))
    assert birdsurvey.find_birds(PIL.Image.open(path)).equals(upright)


def test_it_writes_nothing_and_starts_no_ray(tmp_path):
    photo = save_photo(tmp_path / "a.jpg", PIXELS)
    code = f"import birdsurvey as b, sys; b.plot({photo!r}); assert 'ray' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert [path.name for path in tmp_path.iterdir()] == ["a.jpg"]


def test_the_callers_threads_and_picture_are_left_as_they_were():
    before, picture = torch.get_num_threads(), PIL.Image.fromarray(PIXELS)
    torch.set_num_threads(3)
    try:
        birdsurvey.plot(picture)
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(before)
    assert np.array_equal(picture, PIXELS)


def test_plot_draws_each_class_in_its_own_colour():
    birds = {"x": [300.5, 400.5], "y": [200.5, 300.5], "label": [None, "chick"]}
    picture = birdsurvey.plot(np.full((384, 448), 100, np.uint8), birds)
    assert dots_in(picture)[-1] == pytest.approx((300.5, 200.5), abs=1)
    assert dots_in(picture, (255, 140, 0))[-1] == pytest.approx((400.5, 300.5), abs=1)


@pytest.mark.parametrize(
    ("picture", "options", "message"),
    [
        ([1, 2, 3], {}, "must be a path, a PIL image, or an array"),
        (None, {}, "must be a path"),
        (np.zeros((9, 99, 99, 3)), {}, "of shape"),
        (np.zeros((300, 300, 3), np.uint8), {}, "too dark"),
        (PIXELS, {"areas": "a.gpkg"}, "no option areas"),
        (PIXELS, {"threshold": 2}, "threshold"),
        ("missing.jpg", {}, "missing.jpg"),
    ],
)
def test_what_cannot_be_counted_says_why(picture, options, message):
    with pytest.raises(birdsurvey.BirdsurveyError, match=message):
        birdsurvey.find_birds(picture, **options)
