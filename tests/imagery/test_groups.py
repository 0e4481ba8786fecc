"""Which mosaics and photos are one occasion, and that their ground counts once."""

from datetime import datetime, timedelta

import cv2
import numpy as np
import pytest
import rasterio.warp
from hypothesis import given, settings
from hypothesis import strategies as st

from birdsurvey import storage
from birdsurvey.imagery import arrange
from birdsurvey.imagery.grouping import mosaics
from birdsurvey.imagery.io.dates import time_in
from tests.doubles import count_dots
from tests.imagery.fixtures import (
    EAST,
    GSD,
    NORTH,
    arranged,
    counted,
    described,
    ground,
    group_totals,
    save_photo,
    save_raster,
    utm,
    with_birds,
)

GROUND = ground(900, 600)
JUNE, JUNE_BIRDS = with_birds(GROUND, 400, seed=1)
JULY, _ = with_birds(GROUND, 300, seed=2)


def tile(path, picture, left, top, right, bottom, **profile):
    return save_raster(path, picture[top:bottom, left:right], **utm(left, top) | profile)


def members(layout):
    return [group.images for group in layout.groups]


def test_overlapping_tiles_are_one_group_and_say_how_much_overlapped(folder):
    tile(f"{folder}/west.tif", JUNE, 0, 0, 550, 600)
    tile(f"{folder}/east.tif", JUNE, 350, 0, 900, 600)

    layout = arranged(folder)

    assert (group_totals(layout), layout.total_kind) == ([400], "birds")
    assert layout.groups[0].overlap == pytest.approx(200 / 1100, abs=0.001)
    # The seam lies where both tiles show whole birds.
    assert 20 < layout.images[0].owned.centroid.x - 275 < 80


EDGES = st.tuples(st.integers(100, 800), st.integers(100, 500), st.integers(0, 90))


@settings(max_examples=12)
@given(EDGES, st.permutations("abcd"))
def test_any_cut_into_tiles_counts_each_bird_once(tmp_path_factory, edges, names):
    (x, y, rim), folder = edges, tmp_path_factory.mktemp("tiles")
    spans = [(a, b) for a in ((0, x + rim), (x - rim, 900)) for b in ((0, y + rim), (y, 600))]
    for name, ((left, right), (top, bottom)) in zip(names, spans, strict=True):
        tile(folder / f"{name}.tif", JUNE, left, top, right, bottom)

    layout = arranged(folder)

    assert group_totals(layout) == [400]
    assert sum(shape.area for shape in counted(layout)[1].values()) == pytest.approx(
        540_000, abs=40
    )


@pytest.mark.parametrize("profile", [{}, {"crs": None}, {"mask": GROUND[..., 0] > 0}])
def test_the_same_file_twice_is_read_once(tmp_path, profile):
    for name in ("a.tif", "copy/a.tif"):
        tile(tmp_path / name, JUNE, 0, 0, 900, 600, **profile)

    layout = arranged(tmp_path)

    assert group_totals(layout) == [400]
    assert layout.images[1].owned.is_empty


@pytest.mark.parametrize("masking", ["mask", "nodata"])
def test_ground_under_the_rim_of_one_tile_is_counted_in_the_other(tmp_path, masking):
    slant = np.add(*np.ogrid[:600, :900])
    for name, shown in (("a.tif", slant < 800), ("b.tif", slant > 700)):
        option = {"mask": shown} if masking == "mask" else {"nodata": 0}
        save_raster(tmp_path / name, JUNE * shown[..., None], **utm(), **option)

    assert group_totals(arranged(tmp_path)) == [400]


def test_a_reprojected_and_recompressed_tile_is_still_the_same_visit(tmp_path):
    source = tile(tmp_path / "utm.tif", JUNE, 0, 0, 900, 600)
    with rasterio.open(source) as file, rasterio.vrt.WarpedVRT(file, crs="EPSG:4326") as warped:
        pixels, place = np.moveaxis(warped.read(), 0, -1), {"transform": warped.transform}
    options = {"crs": "EPSG:4326", "compress": "jpeg", "mask": pixels.any(axis=2)}
    save_raster(tmp_path / "degrees.tif", pixels, **place, **options)

    layout = arranged(tmp_path)

    assert len(layout.groups) == 1
    _, grounds = counted(layout)
    areas_m2 = [at.area_m2(grounds[at.name]) for at in layout.images if at.name in grounds]
    assert sum(areas_m2) == pytest.approx(45 * 30, rel=0.005)


def test_two_visits_differ_by_their_birds_alone(folder):
    tile(f"{folder}/a.tif", JUNE, 0, 0, 900, 600)
    tile(f"{folder}/b.tif", JULY, 0, 0, 900, 600)

    layout = arranged(folder)

    assert (group_totals(layout), layout.total_kind) == ([400, 300], "sightings")


def test_two_days_in_the_files_names_are_two_visits_whatever_their_pixels(tmp_path):
    for day in (1, 8):
        tile(tmp_path / f"colony_2024-06-0{day}.tif", JUNE, 0, 0, 900, 600)

    assert group_totals(arranged(tmp_path)) == [400, 400]


@pytest.mark.parametrize("dating", ["folder", "tag"])
def test_a_backup_with_a_later_date_is_no_visit_and_other_birds_are(tmp_path, dating):
    for day, picture in ((1, JUNE), (4, JULY), (8, JUNE)):
        folder = f"2024-06-0{day}" if dating == "folder" else "cba"[day // 4]
        tags = {"TIFFTAG_DATETIME": f"2024:06:0{day} 10:00:00"} if dating == "tag" else None
        for left in (0, 450):
            tile(tmp_path / f"{folder}/{left}.tif", picture, left, 0, left + 450, 600, tags=tags)

    layout = arranged(tmp_path)

    days = [{at.taken_at.day for at in layout.images if at.group == g.name} for g in layout.groups]
    assert (group_totals(layout), days) == ([400, 300], [{1}, {4}])


def test_one_tiny_bird_keeps_two_dated_visits_apart_and_compression_does_not(tmp_path):
    later = GROUND.copy()
    later[300, 800] = 255, 0, 0
    save_raster(tmp_path / "2024-06-01/a.tif", GROUND, **utm())
    save_raster(tmp_path / "2024-06-08/a.tif", later, **utm())
    save_raster(tmp_path / "backup 2025-01-01/a.tif", GROUND, compress="jpeg", **utm())

    assert group_totals(arranged(tmp_path)) == [0, 1]


def test_a_long_series_of_mosaics_is_not_compared_pair_by_pair(tmp_path, monkeypatch):
    for day in range(1, 21):
        picture = with_birds(GROUND[:96, :96], 9, seed=day % 19)[0]
        save_raster(tmp_path / f"2024-06-{day:02}/a.tif", picture, **utm())
    compared, same = [], mosaics.repeats
    monkeypatch.setattr(mosaics, "repeats", lambda task: compared.append(1) or same(task))

    assert group_totals(arranged(tmp_path)) == [9] * 19
    assert len(compared) < 20


@pytest.mark.parametrize("separator", ["/", "_"])
def test_the_touching_tiles_of_two_visits_are_not_mixed(tmp_path, separator):
    for visit, picture in (("first", JUNE), ("second", JULY)):
        for left in (0, 300, 600):
            tile(tmp_path / f"{visit}{separator}x{left}.tif", picture, left, 0, left + 300, 600)

    assert group_totals(arranged(tmp_path)) == [400, 300]


def test_tiles_on_both_sides_of_180_degrees_overlap(tmp_path):
    for name, left, turn in (("west.tif", 0, 0), ("east.tif", 350, -360)):
        transform = rasterio.Affine(1e-6, 0, 179.9997 + left * 1e-6 + turn, 0, -1e-6, -16)
        tile(tmp_path / name, JUNE, left, 0, left + 550, 600, crs="EPSG:4326", transform=transform)

    assert group_totals(arranged(tmp_path)) == [400]


def test_colonies_far_apart_in_different_systems_add_up(tmp_path):
    tile(tmp_path / "a.tif", JUNE, 0, 0, 900, 600)
    tile(tmp_path / "b.tif", JULY, 0, 0, 900, 600, crs="EPSG:32721")

    layout = arranged(tmp_path)

    assert (group_totals(layout), layout.total_kind) == ([400, 300], "birds")


def test_a_count_of_mixed_mosaics_is_one_table_in_longitude_and_latitude(folder, tmp_path):
    tile(f"{folder}/north/a.tif", JUNE, 0, 0, 550, 600)
    tile(f"{folder}/north/b.tif", JUNE.astype("u2") * 257, 350, 0, 900, 600)
    tile(f"{folder}/north/copy of a.tif", JUNE, 0, 0, 550, 600, tiled=False)
    tile(f"{folder}/south.tif", JULY, 0, 0, 900, 600, crs="EPSG:32721")
    storage.write(f"{folder}/empty.jpg", b"")

    survey = count_dots(folder, tmp_path / "out")

    assert (survey.total, survey.total_kind, survey.status) == (700, "birds", "partial")
    assert survey.birds.groupby("group").size().to_dict() == {"north": 400, "south.tif": 300}
    north = survey.birds[survey.birds["group"] == "north"].to_crs(32633).get_coordinates()
    found = (north.to_numpy() - (EAST, NORTH)) / (GSD, -GSD)
    assert sorted(found.round(2).tolist()) == sorted(JUNE_BIRDS.tolist())
    assert survey.images["area_m2"].sum() == pytest.approx(2 * 45 * 30, rel=0.002)


def test_a_broken_tile_takes_no_ground_from_a_sound_one(tmp_path):
    path = tile(tmp_path / "a.tif", JUNE, 0, 0, 900, 600, compress="deflate")
    images = [described(path), described(tile(tmp_path / "b.tif", JUNE, 0, 0, 900, 600))]
    storage.write(path, (data := storage.read(path))[:5000].ljust(len(data), b"\0"))

    assert arrange(images).images[1].owned is None


def test_a_height_model_beside_its_mosaic_is_not_a_visit(tmp_path):
    tile(tmp_path / "ortho.tif", JUNE, 0, 0, 900, 600)
    tile(tmp_path / "dsm.tif", GROUND[..., 0].astype("f4"), 0, 0, 900, 600)

    layout = arranged(tmp_path)

    assert (group_totals(layout), layout.total_kind) == ([0, 400], "birds")
    assert "heights" in layout.images[0].unusable


@pytest.mark.parametrize(
    ("group_by", "totals", "kind"),
    [
        ("auto", [400, 300], "sightings"),
        ("folder", [400, 300], "sightings"),
        ("image", [400, 400, 300], "sightings"),
        ("all", [400], "birds"),
    ],
)
def test_the_user_can_overrule_the_groups(tmp_path, group_by, totals, kind):
    for name, picture in (("june/a.tif", JUNE), ("june/b.tif", JUNE), ("later/a.tif", JULY)):
        tile(tmp_path / name, picture, 0, 0, 900, 600)

    layout = arranged(tmp_path, group_by=group_by)

    assert (group_totals(layout), layout.total_kind) == (totals, kind)


def test_a_folder_of_photos_is_one_group_for_each_visit(tmp_path):
    start = datetime(2024, 6, 1, 10)
    for number, minutes in enumerate([0, 1, 7, 3000, 3002]):
        save_photo(
            tmp_path / f"{number}.jpg", ground(seed=number), start + timedelta(minutes=minutes)
        )

    first_day = arranged(*[tmp_path / f"{number}.jpg" for number in range(3)])
    both = arranged(tmp_path)

    assert (len(first_day.groups), first_day.total_kind) == (1, "birds")
    assert members(both) == [("0.jpg", "1.jpg", "2.jpg"), ("3.jpg", "4.jpg")]
    assert both.total_kind == "sightings"
    assert len({group.name for group in both.groups}) == 2


def test_photos_that_overlap_but_have_no_place_are_not_added_up(tmp_path):
    for left in (0, 150, 300):
        save_photo(tmp_path / f"{left}.jpg", cv2.flip(JUNE[:400, left : left + 600], 0))

    layout = arranged(tmp_path)

    assert (len(layout.groups), layout.total_kind) == (3, "sightings")
    assert not any(image.camera for image in layout.images)


@pytest.mark.parametrize("other", [1, 13])
def test_two_photos_that_overlap_among_many_are_not_added_up(tmp_path, other):
    views = {other: JUNE[:400, :600], 2: JUNE[100:500, 250:850]}
    for number in range(16):
        picture = views.get(number, ground(seed=number + 9))
        time = datetime(2024, 6, 1, 9) + timedelta(seconds=number**2)
        save_photo(tmp_path / f"{number:02}.jpg", picture, time)

    assert arranged(tmp_path).total_kind == "sightings"
    (tmp_path / "02.jpg").unlink()
    assert arranged(tmp_path).total_kind == "birds"


def test_a_search_for_overlaps_that_left_photos_out_says_so(tmp_path):
    for number in range(50):
        save_photo(tmp_path / f"{number}.jpg", ground(60, 40, seed=number))

    assert "only 40 of its 50 photos were searched" in arranged(tmp_path).notes[0]


def test_the_day_on_which_a_tile_was_saved_gives_way_to_the_date_in_its_name(tmp_path):
    for day, left in ((3, 0), (5, 200)):
        tags = {"TIFFTAG_DATETIME": f"2024:09:0{day} 11:00:00"}
        path = tmp_path / f"{left}_2024-01-15.tif"
        save_raster(path, JUNE[:300, left : left + 300], tags=tags, **utm(left))

    layout = arranged(tmp_path)

    assert len(layout.groups) == 1
    assert {image.taken_at for image in layout.images} == {datetime(2024, 1, 15)}


@pytest.mark.parametrize("sizes", [(600,) * 14, (600, 520, 560)])
def test_photos_that_overlap_minutes_apart_or_in_other_sizes_are_sightings(tmp_path, sizes):
    for number, width in enumerate(sizes):
        picture = JUNE[:400, number * 100 :] if number in (1, 2) else ground(seed=number + 9)
        time = datetime(2024, 6, 1, 9) + timedelta(minutes=3 * number + number**2)
        save_photo(tmp_path / f"{number:02}.jpg", picture[:, :width], time)

    assert arranged(tmp_path).total_kind == "sightings"


def test_reframed_copies_of_one_photo_are_no_fixed_camera(tmp_path):
    for number, left in enumerate((0, 6, 12)):
        save_photo(tmp_path / f"flock{number}.jpg", JUNE[left // 2 :][:500, left : left + 800])

    layout = arranged(tmp_path)

    assert ([group.kind for group in layout.groups], layout.total_kind) == (
        ["photo"] * 3,
        "sightings",
    )
    assert "may show the same birds" in layout.notes[0]


def test_a_folders_date_counts_however_the_path_is_typed(tmp_path, monkeypatch):
    path = save_photo(tmp_path / "2024-06-01/north/a.jpg", JUNE)
    monkeypatch.chdir(tmp_path / "2024-06-01")

    for typed in (tmp_path, tmp_path / "2024-06-01", ".", "north/", path):
        assert arranged(typed).images[0].taken_at == datetime(2024, 6, 1)
    save_photo(tmp_path / "2024-07-02/north/card/DCIM/100MEDIA/a.jpg", JULY)
    assert arranged(tmp_path / "2024-07-02").images[0].taken_at == datetime(2024, 7, 2)


@pytest.mark.parametrize(
    ("name", "time"),
    [
        ("20200520_194550_01.jpg", datetime(2020, 5, 20, 19, 45, 50)),
        ("DJI_20240601101502_0001_V.JPG", datetime(2024, 6, 1, 10, 15, 2)),
        ("2023-01-02/cam 2024-06-01T10-15.jpg", datetime(2024, 6, 1, 10, 15)),
        ("2024_06_01/IMG_0001.JPG", datetime(2024, 6, 1)),
        ("cliff/2024/06/01/IMG_0001.JPG", datetime(2024, 6, 1)),
        ("2024/06/01.jpg", None),
        ("tile_20241399.tif", None),
        ("x2020052012345678901.tif", None),
        ("01-06-2024.jpg", None),
    ],
)
def test_only_a_plain_date_is_read_from_a_name(name, time):
    assert time_in(name) == time
