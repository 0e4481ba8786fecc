"""A fixed camera: its frames, its series, and polygons that follow it when it is knocked."""

import json
from datetime import date, datetime, timedelta

import cv2
import numpy as np
import pandas
import pytest
import shapely

from benchmarks.flight_simulation import save_drone_photo
from birdsurvey.errors import UsageError
from birdsurvey.imagery import area_totals, read_polygons, series
from tests.doubles import count_dots
from tests.imagery.fixtures import arranged, counted, ground, save_photo, with_birds

VIEW = ground(640, 480)
START = datetime(2024, 6, 1, 9)
LEDGE = shapely.box(204, 156, 420, 300)


def noisy(picture, seed=0):
    noise = np.random.default_rng(seed).normal(0, 4, picture.shape)
    return (picture + noise).clip(0, 250).astype(np.uint8)


def snowed_up(picture):
    snow = cv2.GaussianBlur(np.uint8(np.add(*np.ogrid[:480, :640]) > 450) * 1.0, (0, 0), 20)[
        ..., None
    ]
    return picture * (1 - snow) + 215 * snow


WEATHER = {
    "night": (VIEW * 0.08, "dark"),
    "fog": (VIEW * 0.1 + 170, "fog"),
    "snow": (snowed_up(VIEW), "lens"),
    "dusk": (VIEW * 0.35, None),
    "haze": (VIEW * 0.5 + 100, None),
}


def save_frames(folder, pictures, hours=8, name="IMG_{:04}.jpg", timed=True):
    for number, picture in enumerate(pictures):
        time = START + timedelta(hours=hours * number) if timed else None
        save_photo(f"{folder}/{name.format(number)}", picture, time)


def drawn(path, shape, **properties):
    geometry = shapely.geometry.mapping(shape)
    path.write_text(json.dumps({"type": "Feature", "properties": properties, "geometry": geometry}))
    return read_polygons(path)


def test_frames_that_show_nothing_are_unusable(folder):
    save_frames(folder, [VIEW] * 3 + [noisy(picture) for picture, _ in WEATHER.values()])

    layout = arranged(folder)

    assert (len(layout.groups), layout.total_kind) == (8, "sightings")
    assert all(image.oblique and image.camera == "folder" for image in layout.images)
    for image, (_, cause) in zip(layout.images[3:], WEATHER.values(), strict=True):
        assert cause in image.unusable if cause else image.unusable is None
    assert not any(image.oblique for image in arranged(folder, view="nadir").images)


def test_plain_ground_that_the_birds_have_left_is_not_fog(tmp_path):
    plain = np.full_like(VIEW, 110)
    colony = [with_birds(plain, 60, seed)[0] for seed in range(3)]
    save_frames(tmp_path, [noisy(picture) for picture in [*colony, plain, plain + 80]])

    assert [bool(at.unusable) for at in arranged(tmp_path).images] == [False] * 4 + [True]


@pytest.mark.parametrize("scene", [VIEW, np.full_like(VIEW, 110)], ids=["rock", "water"])
@pytest.mark.parametrize(("minutes", "tags"), [(10, {}), (1, {}), (1, {"RelativeAltitude": 30})])
def test_a_camera_whose_gps_wanders_is_not_a_flight(tmp_path, minutes, tags, scene):
    wanders = np.random.default_rng(0).normal(0, 7e-5, (8, 2))
    wanders[3] *= 50
    for n, wander in enumerate(wanders):
        time, view = START + timedelta(minutes=minutes * n), with_birds(scene, 23, n)[0]
        save_drone_photo(
            f"{tmp_path}/{n}.jpg", view, time, np.add((15, 54), wander).tolist(), **tags
        )

    layout = arranged(tmp_path)

    assert [group.kind for group in layout.groups] == ["frame"] * 8
    assert all(frame.owned is None for frame in layout.images)


def test_frames_with_no_time_are_known_by_their_view(tmp_path):
    save_frames(tmp_path, [with_birds(VIEW, 40, seed)[0] for seed in range(3)], timed=False)

    layout = arranged(tmp_path)

    assert ([group.kind for group in layout.groups], layout.total_kind) == (
        ["frame"] * 3,
        "sightings",
    )


def test_cameras_are_told_apart_by_name_and_followed_across_card_folders(tmp_path):
    names = ("site/cam1_{}.jpg", "site/cam2_{}.jpg", "cliff/DCIM/10{}RECNX/IMG_0001.jpg")
    for seed, name in enumerate(names):
        save_frames(tmp_path, [ground(80, 80, seed)] * 3, name=name)

    cameras = [image.camera for image in arranged(tmp_path).images]

    assert cameras == ["cliff"] * 3 + ["site/cam1"] * 3 + ["site/cam2"] * 3
    with pytest.raises(UsageError, match="several cameras"):
        arranged(tmp_path, areas=drawn(tmp_path / "a.geojson", LEDGE))


@pytest.mark.parametrize("drawn_on", [None, "3.tif"])
def test_polygons_follow_a_knock_and_a_lost_view_is_flagged(tmp_path, drawn_on):
    frames = [with_birds(VIEW, 150, seed) for seed in range(5)]
    pictures = [
        np.roll(frame, (36, 60) if n > 1 else 0, (0, 1)) for n, (frame, _) in enumerate(frames)
    ]
    save_frames(tmp_path, [*pictures, ground(640, 480, seed=9)], name="{}.tif")
    ledge = shapely.affinity.translate(LEDGE, 60, 36) if drawn_on else LEDGE
    areas = drawn(tmp_path / "a.geojson", ledge, image=drawn_on)

    layout = arranged(tmp_path, areas=areas)
    found = area_totals(areas, layout.images, *counted(layout))

    expected = [shapely.contains_xy(LEDGE, *birds.T).sum() for _, birds in frames]
    assert found["count"].tolist()[:5] == expected
    assert found["aligned"].tolist() == [True] * 5 + [False]
    assert "5.tif could not be matched" in layout.notes[-1]


def test_ground_that_changes_is_no_sign_of_a_move(tmp_path):
    hills = cv2.GaussianBlur(ground(640, 480), (0, 0), 6).astype(float)
    grass = [np.random.default_rng(seed).normal(0, 30, (240, 320)) for seed in range(6)]
    frames = [hills + cv2.resize(each, (640, 480))[..., None] for each in grass]
    frames[4:] = [np.roll(frame, 40, axis=1) for frame in frames[4:]]
    save_frames(tmp_path, [frame.clip(0, 250).astype(np.uint8) for frame in frames])

    layout = arranged(tmp_path, areas=drawn(tmp_path / "a.geojson", LEDGE))

    assert [frame.aligned for frame in layout.images] == [True] * 4 + [False] * 2


def test_the_real_camera_is_not_said_to_move_as_its_grass_grows(shared, tmp_path):
    frames = sorted((shared / "val/gull-camera").glob("*.jpg"))[11:71]

    layout = arranged(*frames, areas=drawn(tmp_path / "a.geojson", LEDGE))

    assert sum(not frame.aligned for frame in layout.images) == 0


def test_a_count_gives_each_days_peak_for_the_frame_and_for_each_polygon(folder, tmp_path):
    # Two frames on the first day, three on the second, and only darkness on the third.
    numbers = [50, 80, None, 120, 60, None]
    frames = [
        with_birds(VIEW, n, seed) if n else (noisy(VIEW * 0.08), None)
        for seed, n in enumerate(numbers)
    ]
    save_frames(f"{folder}/in", [picture for picture, _ in frames], name="{}.tif")
    drawn(tmp_path / "a.geojson", LEDGE)
    on_ledge = [
        None if birds is None else shapely.contains_xy(LEDGE, *birds.T).sum() for _, birds in frames
    ]

    survey = count_dots(f"{folder}/in", tmp_path / "out", areas=tmp_path / "a.geojson")

    assert (survey.status, survey.total_kind) == ("complete", "sightings")
    assert survey.images["status"].tolist() == ["counted" if n else "unusable" for n in numbers]
    assert survey.images["count"].isna().tolist() == [n is None for n in numbers]
    days = pandas.read_parquet(tmp_path / "out/series.parquet").iloc[:, :7].astype(object)
    assert days.where(days.notna(), None).to_numpy().tolist() == [
        ["in", None, date(2024, 6, 1), 2, 2, 80, "1.tif"],
        ["in", None, date(2024, 6, 2), 3, 2, 120, "3.tif"],
        ["in", None, date(2024, 6, 3), 1, 0, None, None],
        ["in", 0, date(2024, 6, 1), 2, 2, max(on_ledge[:2]), f"{np.argmax(on_ledge[:2])}.tif"],
        ["in", 0, date(2024, 6, 2), 3, 2, on_ledge[3], "3.tif"],
        ["in", 0, date(2024, 6, 3), 1, 0, None, None],
    ]


def test_the_real_camera_is_known_and_its_dusk_frames_are_kept(shared):
    layout = arranged(shared / "val/gull-camera")

    assert len(layout.groups) == 96
    assert all(image.oblique and not image.unusable for image in layout.images)
    assert series(layout.images, {})["frames"].tolist()[:3] == [4, 7, 4]
