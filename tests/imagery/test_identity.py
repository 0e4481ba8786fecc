"""What keeps an image's id, and what changes it."""

import os
import shutil

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from rasterio.windows import Window

from birdsurvey import storage
from birdsurvey.imagery import describe, find_images
from birdsurvey.imagery.io import identity
from tests.doubles import UTM, dotted
from tests.imagery.fixtures import ground, save_photo


def id_of(path):
    return identity.image_id(describe(find_images([str(path)]).files[0]))


def paint(path, side=3):
    with rasterio.open(path, "r+") as file:
        file.write(np.full((3, side, side), 7, np.uint8), window=Window(700, 600, side, side))


@pytest.fixture(params=["small", "huge"])
def size(request, monkeypatch):
    if request.param == "huge":
        monkeypatch.setattr(identity, "WHOLE_BYTES", 10_000)
        monkeypatch.setattr(identity, "_SAMPLES", 4)
        monkeypatch.setattr(identity, "_SAMPLE_BYTES", 64)


@pytest.mark.usefixtures("size")
@pytest.mark.parametrize("storing", [{}, {"bigtiff": "yes"}, {"tiled": False}])
def test_a_mosaic_keeps_its_id_until_a_pixel_in_its_middle_changes(tmp_path, folder, storing):
    dotted(path := tmp_path / "a.tif", 1500, 1200, 3000, **UTM, **storing)
    first = id_of(path)
    storage.write(f"{folder}/renamed.tiff", path.read_bytes())
    os.utime(path, (1, 1))
    (tmp_path / "a.tif.aux.xml").write_text("<PAMDataset/>")
    with rasterio.open(path, "r+") as file:
        file.build_overviews([2, 4])
    assert id_of(path) == id_of(f"{folder}/renamed.tiff") == first
    paint(path)
    assert id_of(path) != first


def test_a_huge_file_is_not_read_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(identity, "WHOLE_BYTES", 1 << 20)
    monkeypatch.setattr(identity, "_SAMPLES", 16)
    dotted(tmp_path / "a.tif", 3000, 3000, compress=None)
    image = describe(find_images([tmp_path]).files[0])
    sizes, read = [], storage.read
    for module in (storage, storage.files):
        monkeypatch.setattr(module, "read", lambda *a: sizes.append(len(data := read(*a))) or data)
    identity.image_id(image)
    assert 0 < sum(sizes) < image.file.size / 10
    assert identity.may_hide_changes(image)


def test_a_photo_keeps_its_id_when_it_is_given_a_caption(tmp_path):
    data = storage.read(save_photo(tmp_path / "a.jpg", ground()))
    (tmp_path / "b.jpg").write_bytes(data[:2] + b"\xff\xfe\x00\x07gulls" + data[2:])
    other = save_photo(tmp_path / "c.jpg", ground(seed=1))
    assert id_of(tmp_path / "a.jpg") == id_of(tmp_path / "b.jpg") != id_of(other)


def test_a_vrt_has_the_id_of_what_it_joins(tmp_path):
    dotted(tmp_path / "here/a.tif", 1500, 1200, **UTM)
    rasterio.shutil.copy(tmp_path / "here/a.tif", tmp_path / "here/all.vrt", driver="VRT")
    shutil.copytree(tmp_path / "here", tmp_path / "there")
    assert id_of(tmp_path / "here/all.vrt") == id_of(tmp_path / "there/all.vrt")
    paint(tmp_path / "there/a.tif")
    assert id_of(tmp_path / "here/all.vrt") != id_of(tmp_path / "there/all.vrt")
