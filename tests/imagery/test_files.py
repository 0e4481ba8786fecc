import pytest

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.imagery import find_images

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
    assert listing.raw == ["100/DJI_0001.DNG"]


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
