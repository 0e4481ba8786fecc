"""Raw drone photos: where they land, whose ground is whose, and what is one flight."""

import io
import shutil
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pyproj
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image as Pillow
from PIL.ExifTags import GPS, IFD, Base

from benchmarks.flight import seam_gaps_m
from benchmarks.flight_simulation import Flight, save_drone_photo
from birdsurvey import storage
from birdsurvey.errors import ImageError, UsageError
from birdsurvey.imagery import Reader, area_totals, read_polygons, seam_birds
from birdsurvey.imagery.grouping.flights import placing
from birdsurvey.imagery.grouping.ownership import nearest_parts
from birdsurvey.imagery.io.exif import read_shot
from birdsurvey.imagery.place import project
from tests.doubles import count_dots
from tests.imagery.fixtures import arranged, described, ground

GEOD = pyproj.Geod(ellps="WGS84")
FLIGHT = Flight(gsd_m=0.12, size=(400, 300), overlap=0.7)
GROUND = ground(481, 451)
BIRDS = np.random.default_rng(0).uniform(40, 410, (2000, 2))


def sightings(layout, truth):
    """By photo, the pixels of the birds in the part that it counts, and which birds those are."""
    found = {}
    for photo in layout.images:
        xy = project(np.linalg.inv(truth[photo.name]), BIRDS)
        mine = shapely.contains_xy(photo.frame if photo.owned is None else photo.owned, *xy.T)
        found[photo.name] = (xy[mine], np.flatnonzero(mine))
    return found


def wrongly_counted(layout, truth):
    """The share of birds that are missed or counted twice."""
    which = np.concatenate([which for _, which in sightings(layout, truth).values()])
    return np.mean(np.bincount(which, minlength=len(BIRDS)) != 1)


def worst_miss_m(layout, truth, flight=FLIGHT):
    misses = []
    for photo in layout.images:
        middle = photo.place.centre
        true = flight.lonlat(*project(truth[photo.name], middle))
        misses.append(GEOD.inv(*true, *map(float, photo.place.to_lonlat(*middle)))[2])
    return max(misses)


@pytest.fixture(scope="module")
def flown(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flight")
    return folder, FLIGHT.fly(GROUND, folder)


@pytest.mark.parametrize(
    "faults",
    [
        {},
        {"yaw_error_deg": 120},
        {"altitude_offset_m": 40},
        {"altitude_offset_m": -45},
        {"corner": (179.9997, -62.0)},
    ],
)
def test_each_bird_is_in_one_photo_whatever_the_metadata_says(tmp_path, faults):
    flight = replace(FLIGHT, **faults)
    truth = flight.fly(GROUND, tmp_path)

    layout = arranged(tmp_path)

    assert ([group.kind for group in layout.groups], layout.total_kind) == (["flight"], "birds")
    assert {photo.placed_by for photo in layout.images} == {"features"}
    assert wrongly_counted(layout, truth) < 0.01
    assert worst_miss_m(layout, truth, flight) < 2
    assert np.median([photo.gsd_m for photo in layout.images]) == pytest.approx(0.12, rel=0.05)
    assert layout.groups[0].overlap > 0.7


def test_the_altitude_given_overrules_the_rest_and_keeps_the_seams_shut(flown):
    layout = arranged(flown[0], altitude_m=1.5 * FLIGHT.altitude_m)

    assert np.median([photo.gsd_m for photo in layout.images]) == pytest.approx(0.18, rel=0.01)
    assert wrongly_counted(layout, flown[1]) < 0.01


def test_polygons_get_the_birds_of_the_flight(flown, tmp_path):
    corners = [FLIGHT.lonlat(x, y) for x, y in [(100, 100), (350, 100), (350, 350), (100, 350)]]
    (tmp_path / "a.geojson").write_text(shapely.to_geojson(shapely.Polygon(corners)))
    layout = arranged(flown[0])
    birds = {name: xy for name, (xy, _) in sightings(layout, flown[1]).items()}
    owned = {photo.name: photo.owned for photo in layout.images}

    found = area_totals(read_polygons(tmp_path / "a.geojson"), layout.images, birds, owned)

    assert found["count"][0] == pytest.approx(
        ((BIRDS > 100) & (BIRDS < 350)).all(1).sum(), rel=0.07
    )
    assert found["coverage"][0] == pytest.approx(1, abs=0.005)


def test_photos_of_open_water_are_placed_by_metadata_and_say_so(folder, tmp_path):
    flight = replace(FLIGHT, gps_error_m=0, yaw_error_deg=0, altitude_error=0)
    truth = flight.fly(np.full_like(GROUND, 90), f"{folder}/in")

    layout, survey = arranged(f"{folder}/in"), count_dots(f"{folder}/in", tmp_path / "out")

    assert worst_miss_m(layout, truth) < 2  # the gimbal's lean is not in the metadata
    assert set(survey.images["placed_by"]) == {"metadata"}
    assert survey.images["place_error_m"].between(2.5, 4).all()
    assert "metadata alone" in " ".join(survey.record.notes)
    union = shapely.union_all(survey.images.geometry)
    assert survey.images["area_m2"].sum() == pytest.approx(
        abs(GEOD.geometry_area_perimeter(union)[0]), rel=0.01
    )
    inner = min(layout.images, key=lambda photo: photo.owned.area)
    on_seam = np.array(inner.owned.exterior.coords[0])
    assert seam_birds(inner, np.array([on_seam, inner.owned.centroid.coords[0]])) == 1


def test_photos_over_water_get_the_height_that_the_shore_gave(tmp_path):
    coast = ground(961, 361)
    coast[:, 400:] = 90
    replace(FLIGHT, altitude_offset_m=-20, altitude_error=0).fly(coast, tmp_path)

    at_sea = [photo for photo in arranged(tmp_path).images if photo.placed_by == "metadata"]

    assert len(at_sea) >= 6
    assert [photo.gsd_m for photo in at_sea] == pytest.approx([0.12] * len(at_sea), rel=0.1)


@pytest.mark.parametrize(("minutes", "groups", "kind"), [(20, 1, "birds"), (300, 2, "sightings")])
def test_a_battery_change_does_not_split_a_flight_but_an_afternoon_does(
    tmp_path, minutes, groups, kind
):
    for start in (FLIGHT.start, FLIGHT.start + timedelta(minutes=minutes)):
        replace(FLIGHT, start=start, seed=start.minute).fly(GROUND[:300, :360], tmp_path)

    layout = arranged(tmp_path)

    assert (len(layout.groups), layout.total_kind) == (groups, kind)


def test_strays_are_groups_of_their_own_and_a_broken_photo_leaves_no_hole(flown, tmp_path):
    shutil.copytree(flown[0], tmp_path, dirs_exist_ok=True)
    broken = tmp_path / sorted(flown[1])[5]
    shutil.copy(broken.with_name(sorted(flown[1])[6]), tmp_path / "copy.JPG")
    broken.write_bytes(broken.read_bytes()[:9000])
    time, spot = FLIGHT.start + timedelta(seconds=9), FLIGHT.lonlat(200, 200)
    save_drone_photo(f"{tmp_path}/oblique.JPG", GROUND, time, spot, GimbalPitchDegree=-30)
    save_drone_photo(f"{tmp_path}/no fix.JPG", GROUND[::-1], time, (0, 0), GimbalPitchDegree=-90)

    layout = arranged(tmp_path)

    photos = {photo.name: photo for photo in layout.images}
    assert [group.name for group in layout.groups] == [
        "flight 2024-06-01 09:00",
        "no fix.JPG",
        "oblique.JPG",
    ]
    assert layout.total_kind == "sightings"
    assert [name for name, photo in photos.items() if photo.oblique] == ["oblique.JPG"]
    with pytest.raises(ImageError, match="cut short"):
        Reader(photos[broken.name])
    placed = replace(layout, images=[photo for photo in layout.images if photo.place])
    assert wrongly_counted(placed, flown[1] | {"copy.JPG": flown[1][sorted(flown[1])[6]]}) < 0.01


def test_photos_with_nothing_but_gps_are_placed_by_their_matches(flown, tmp_path):
    for name in flown[1]:
        with Pillow.open(flown[0] / name) as photo:
            photo.save(data := io.BytesIO(), "JPEG", quality=95, exif=photo.getexif(), xmp=b"")
        storage.write(f"{tmp_path}/{name}", data.getvalue())

    layout = arranged(tmp_path)

    assert layout.images[0].shot.altitude_m is None
    assert wrongly_counted(layout, flown[1]) < 0.01
    assert worst_miss_m(layout, flown[1]) < 3


def retagged(path, minutes=0, gps=None, without=(), xmp=None):
    """Changes a photo's notes: its clock, its GPS, the GPS tags that it has, or its XMP."""
    with Pillow.open(io.BytesIO(path.read_bytes())) as photo:
        exif, time = photo.getexif(), described(path).taken_at + timedelta(minutes=minutes)
        exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal] = f"{time:%Y:%m:%d %H:%M:%S}"
        exif.get_ifd(IFD.GPSInfo).update(gps or {})
        for tag in without:
            del exif.get_ifd(IFD.GPSInfo)[tag]
        photo.save(path, quality="keep", exif=exif, xmp=xmp or photo.info["xmp"])


@pytest.fixture
def photos(flown, tmp_path):
    shutil.copytree(flown[0], tmp_path, dirs_exist_ok=True)
    return sorted(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("minutes", "late"),
    [(180, np.s_[6:]), (-180, np.s_[8:]), (-24 * 60 * 400, np.s_[3:]), (180, np.s_[5:10])],
)
def test_a_clock_that_jumps_does_not_split_a_flight(flown, photos, tmp_path, minutes, late):
    for path in photos[late]:
        retagged(path, minutes)

    layout = arranged(tmp_path)

    assert [group.kind for group in layout.groups] == ["flight"]
    assert wrongly_counted(layout, flown[1]) < 0.01


@pytest.mark.parametrize("name", ["100MEDIA/DJI_1{:03}.JPG", "101MEDIA/DJI_{:04}.JPG"])
def test_nor_does_a_jump_at_a_missing_number_or_a_new_folder(photos, tmp_path, name):
    for number, path in enumerate(photos):
        if number >= 6:
            retagged(path, -60)
        new = f"100MEDIA/DJI_1{number:03}.JPG" if number < 6 else name.format(number + 1)
        (tmp_path / new).parent.mkdir(exist_ok=True)
        path.rename(tmp_path / new)

    assert [group.kind for group in arranged(tmp_path).groups] == ["flight"]


@pytest.mark.parametrize("wild", [np.s_[:2], np.s_[9:10]])
def test_a_fix_that_is_miles_off_does_not_count_its_photo_again(flown, photos, tmp_path, wild):
    for path in photos[wild]:
        retagged(path, gps={GPS.GPSLatitude: (54.0, 5.0, 0.0)})

    layout = arranged(tmp_path)

    assert [group.kind for group in layout.groups] == ["flight"]
    assert wrongly_counted(layout, flown[1]) < 0.01


def test_a_second_flight_that_starts_where_the_first_ended_is_another_visit(photos, tmp_path):
    for number, path in enumerate(reversed(photos), len(photos)):
        again = shutil.copy(path, tmp_path / f"DJI_0900_{number:04}.JPG")
        retagged(again, minutes=180 + number)

    assert [group.kind for group in arranged(tmp_path).groups] == ["flight"] * 2


@pytest.mark.parametrize("start", [0, 6])
def test_a_gps_that_froze_does_not_shrink_the_flight(flown, photos, tmp_path, start):
    last_fix = dict(Pillow.open(photos[start]).getexif().get_ifd(IFD.GPSInfo))
    for path in photos[start:]:
        retagged(path, gps=last_fix)

    layout = arranged(tmp_path)

    assert np.median([photo.gsd_m for photo in layout.images]) == pytest.approx(0.12, rel=0.1)
    assert wrongly_counted(layout, flown[1]) < 0.02


def test_gps_that_names_no_hemisphere_places_nothing_and_says_so(photos, tmp_path):
    retagged(photos[0], without=(GPS.GPSLatitudeRef, GPS.GPSLongitudeRef))

    layout = arranged(photos[0], altitude_m=40)

    assert layout.images[0].place is None
    assert "north or south" in layout.notes[0]
    assert "--altitude was not used" in layout.notes[1]
    assert arranged(photos[1], altitude_m=40).notes[1:] == []


@pytest.mark.parametrize("shots", [1, 2])
def test_oblique_shots_from_a_gimbal_that_says_zero_are_kept_out(flown, photos, tmp_path, shots):
    zeros = b"<a d:GimbalRollDegree='0' d:GimbalYawDegree='0' d:GimbalPitchDegree='0' "
    for number, path in enumerate(photos[5 : 5 + shots]):
        with Pillow.open(path) as photo:
            view = ground(600, 300, seed=5)[:, number * 60 :][:, :400]
            Pillow.fromarray(view).save(path, exif=photo.getexif())
    for path in photos:
        retagged(path, xmp=zeros + b"d:RelativeAltitude='33'/>")

    layout = arranged(tmp_path)

    assert [group.kind for group in layout.groups] == ["flight", *["photo"] * shots]
    for _ in range(shots):
        assert "not to look straight down" in layout.images.pop(5).remark
    assert wrongly_counted(layout, flown[1]) < 0.01


def test_half_size_copies_beside_a_flight_change_nothing(flown, photos, tmp_path):
    (tmp_path / "small").mkdir()
    for path in photos:
        with Pillow.open(path) as photo:
            notes = {"exif": photo.getexif(), "xmp": photo.info["xmp"]}
            photo.reduce(2).save(tmp_path / "small" / path.name, **notes)

    layout, alone = arranged(tmp_path), arranged(flown[0])

    assert layout.groups == alone.groups
    assert [at.stands_in for at in layout.images[len(photos) :]] == sorted(flown[1])


def test_a_flight_past_the_limit_is_refused(flown, monkeypatch):
    monkeypatch.setattr(placing, "MAX_PHOTOS", 10)

    with pytest.raises(UsageError, match="limit is 10"):
        arranged(flown[0])


def test_a_gimbal_that_reports_a_roll_of_180_degrees_turns_the_picture(tmp_path):
    for name, yaw, roll in (("a.jpg", 30, 0), ("b.jpg", -150, 180)):
        angles = {"GimbalYawDegree": yaw, "GimbalRollDegree": roll, "GimbalPitchDegree": -90}
        save_drone_photo(
            f"{tmp_path}/{name}", GROUND, FLIGHT.start, (15, 54), RelativeAltitude=40, **angles
        )

    first, second = (arranged(tmp_path / name).images[0].place for name in ("a.jpg", "b.jpg"))

    np.testing.assert_allclose(first.to_lonlat(0, 0), second.to_lonlat(0, 0), rtol=0, atol=1e-8)
    assert GEOD.inv(15, 54, *map(float, first.to_lonlat(240.5, 0)))[0] == pytest.approx(
        30, abs=0.01
    )


def test_xmp_is_read_as_elements_too_and_with_djis_misspelling():
    xmp = b"<d:GpsLongtitude>-3.5</d:GpsLongtitude><d:GpsLatitude>+50</d:GpsLatitude>"

    assert read_shot(Pillow.Exif(), xmp, 400, 300).lonlat == (-3.5, 50)


SPOTS = st.tuples(st.integers(0, 20), st.integers(0, 20), st.integers(2, 12))


@given(st.lists(SPOTS, min_size=1, max_size=12))
def test_ground_goes_to_the_nearest_photo_that_shows_it(spots):
    x, y, reach = np.array(spots, float).T
    outlines = shapely.box(x - reach, y - reach / 2, x + reach, y + reach / 2)
    points = np.random.default_rng(0).uniform(-10, 30, (300, 2))

    parts = nearest_parts(outlines, np.column_stack([x, y]))

    shown, owned = (shapely.contains_xy(each[:, None], *points.T) for each in (outlines, parts))
    distance = np.hypot(x[:, None] - points[:, 0], y[:, None] - points[:, 1])
    nearest = np.where(shown, distance, np.inf).argmin(axis=0)
    np.testing.assert_array_equal(owned, shown & (np.arange(len(x))[:, None] == nearest))


def test_the_real_flight_lands_together_despite_its_wrong_yaw(shared):
    layout = arranged(shared / "flight")

    gaps = seam_gaps_m(layout.images[3:12], side_px=800)

    across = [gap for (first, second), gap in gaps.items() if first < "DJI_0024" < second]
    assert np.median(np.concatenate(across)) < 0.5
    assert np.median(np.concatenate(list(gaps.values()))) < 0.5
    assert described(shared / "flight/DJI_0024.JPG").shot.yaw_deg == -140
