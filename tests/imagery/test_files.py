import shutil
from datetime import datetime

import numpy as np
import pillow_heif
import pytest
import rasterio.shutil
import tifffile
from PIL import Image as Pillow

from birdsurvey import storage
from birdsurvey.errors import ImageError, UsageError
from birdsurvey.imagery import describe, find_images
from tests.imagery.fixtures import described, ground, pixels_of, save_photo, save_raster, utm

IMAGES = ["100/DJI_0001.JPG", "101/DJI_0001.JPG", "a+b %20#'é.Tiff", "density/nests.png"]
OTHERS = [
    *("Thumbs.db", ".DS_Store", "100/._DJI_0001.JPG", "a.tif.aux.xml", "a.tif.ovr", "film.MP4"),
    *("__MACOSX/b.jpg", ".Trashes/c.jpg", "old/survey.json", "old/density/a.tif.tif"),
    *("unfinished/.birdsurvey/claim", "unfinished/density/a.tif.tif"),
]


def fill(folder, *names):
    for name in names:
        storage.write(f"{folder}/{name}", b"bytes")


def names(*inputs):
    return [file.name for file in find_images(inputs).files]


def test_only_images_are_listed_and_raw_files_are_named(folder):
    fill(folder, *IMAGES, *OTHERS, "100/DJI_0001.DNG")

    listing = find_images([folder])

    assert [file.name for file in listing.files] == IMAGES
    assert "100/DJI_0001.DNG: set aside, since it is a camera RAW" in " ".join(listing.notes)


def test_names_start_below_the_common_folder_and_no_file_is_listed_twice(folder):
    fill(folder, "day1/a.jpg", "day10/a.jpg", "day1/Thumbs.db")

    assert names(f"{folder}/day1/a.jpg") == names(f"{folder}/day1/") == ["a.jpg"]
    assert names(f"{folder}/day1", f"{folder}/day1/a.jpg", f"{folder}/day1/Thumbs.db") == ["a.jpg"]
    assert names(f"{folder}/day1", f"{folder}/day10") == ["day1/a.jpg", "day10/a.jpg"]


def test_a_new_sidecar_is_a_new_version(folder):
    fill(folder, "a.JPG")
    before = find_images([folder]).files[0].version
    fill(folder, "a.JGW")

    after = {find_images([path]).files[0].version for path in (folder, f"{folder}/a.JPG")}
    assert len(after) == 1
    assert after != {before}


@pytest.mark.parametrize(
    ("files", "cause"), [([], "no such file"), (["a.mp4"], "no images"), (["a.NEF"], "export")]
)
def test_an_input_with_no_images_says_why(folder, files, cause):
    fill(folder, *files)

    with pytest.raises(UsageError, match=cause):
        find_images([folder])


def test_every_other_file_is_set_aside_by_name_with_its_reason(folder):
    fill(folder, "a.jpg", "a.jgw", "a.DNG", "film.MP4", "notes", ".old/b.jpg", ".DS_Store")

    aside = find_images([folder]).aside

    words = {"a.jgw": "places", "a.DNG": "RAW", "film.MP4": "video", "notes": "not a picture"}
    assert aside.keys() == {*words, ".old/b.jpg"}
    assert all(word in aside[name] for name, word in words.items())


SCENE = ground(200, 120)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *(("a.jfif", "JPEG"), ("a.mpo", "MPO"), ("a.gif", "GIF"), ("a.avif", "AVIF")),
        *(("no ending", "JPEG"), ("a.jpg.bak", "PNG"), ("a.btf", "TIFF"), ("a.img", "HFA")),
    ],
)
def test_a_picture_is_read_whatever_its_name_ends_in(tmp_path, name, kind):
    if kind == "HFA":
        save_raster(tmp_path / name, SCENE, driver=kind)
    else:
        Pillow.fromarray(SCENE).save(tmp_path / name, kind, quality=95)

    assert np.abs(pixels_of(tmp_path)[0] - SCENE.astype(int)).mean() < 4


def test_a_phones_heic_is_read_upright_with_its_time(folder, tmp_path):
    with Pillow.open(save_photo(tmp_path / "a.jpg", SCENE, datetime(2024, 6, 1, 9), 6)) as photo:
        notes = {"exif": photo.getexif().tobytes(), "quality": 95}
        pillow_heif.encode("RGB", photo.size, photo.tobytes(), tmp_path / "a.heic", **notes)
    storage.write(f"{folder}/IMG_1.HEIC", (tmp_path / "a.heic").read_bytes())

    assert described(folder).taken_at == datetime(2024, 6, 1, 9)
    assert np.abs(pixels_of(folder)[0] - np.rot90(SCENE, -1).astype(int)).mean() < 4


def test_pictures_that_are_not_counted_fail_by_name(tmp_path):
    save_photo(tmp_path / "card/a.jpg", SCENE)
    shutil.make_archive(tmp_path / "in/card", "zip", tmp_path / "card")
    tifffile.imwrite(tmp_path / "in/pages.tif", np.stack([SCENE, SCENE[::-1]]))
    first, second = Pillow.fromarray(SCENE), Pillow.fromarray(SCENE[::-1])
    films = [f"film.{suffix}" for suffix in ("avif", "gif", "png", "webp")]
    for film in films:
        first.save(tmp_path / "in" / film, save_all=True, append_images=[second])
    (tmp_path / "in/envi.dat").write_bytes(SCENE.tobytes())
    (tmp_path / "in/envi.hdr").write_text("ENVI")
    (tmp_path / "in/link").symlink_to(tmp_path / "gone")
    causes = {"card.zip": "Unpack", "envi.dat": "export it"} | dict.fromkeys(films, "2 pictures")
    causes |= {"link": "link", "pages.tif": "2 pictures"}
    with rasterio.open(save_raster(tmp_path / "a.tif", SCENE, **utm())) as mosaic:
        rasterio.shutil.copy(mosaic, tmp_path / "in/tiles.gpkg", driver="GPKG")
    causes["tiles.gpkg"] = "export it"

    files = find_images([tmp_path / "in"]).files

    assert [file.name for file in files] == list(causes)
    for file in files:
        with pytest.raises(ImageError, match=f"{file.name}: .*{causes[file.name]}"):
            describe(file)
    assert "beside it" in find_images([tmp_path]).aside["in/card.zip"]


def test_what_webodm_makes_beside_a_mosaic_is_set_aside(folder):
    tiles = [f"orthophoto_tiles/{at}.png" for at in ("18/70/90", "19/140/180", "19/141/180")]
    frames = ["06/1/10.jpg", "6/12/10.jpg", "7/12/10.jpg"]
    fill(folder, "odm_orthophoto/odm_orthophoto.tif", "odm_texturing/map_Kd.png", *tiles, *frames)
    fill(folder, "odm_orthophoto/odm_orthophoto.mbtiles", "images/DJI_0001.JPG")

    assert names(folder) == [*frames, "odm_orthophoto/odm_orthophoto.tif"]
    assert names(f"{folder}/orthophoto_tiles") == ["19/140/180.png", "19/141/180.png"]
