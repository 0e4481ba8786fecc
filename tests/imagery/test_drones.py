"""Cards from drones with several lenses, or with a gimbal that reports nothing."""

import re
from datetime import datetime

import numpy as np
import pytest
from PIL.Image import Exif

from benchmarks.flight_simulation import Flight, save_drone_photo
from birdsurvey.imagery.io.exif import read_shot
from tests.imagery.fixtures import arranged, ground

FLIGHT = Flight(gsd_m=0.12, size=(400, 300), overlap=0.7)
GROUND = ground(361, 361)
ZEROS = dict.fromkeys(["GimbalRollDegree", "GimbalYawDegree", "GimbalPitchDegree"], 0)


def ground_counted_m2(layout):
    counted = [image for image in layout.images if not image.unusable]
    return sum(
        image.area_m2(image.frame if image.owned is None else image.owned) for image in counted
    )


def same_length(data, pattern, text):
    return re.sub(pattern, lambda found: text.ljust(len(found[0])), data)


@pytest.mark.parametrize("told_by", ["name", "xmp"])
def test_thermal_shots_take_no_ground_from_the_colour_photos(tmp_path, told_by):
    names = FLIGHT.fly(GROUND, tmp_path)
    expected = ground_counted_m2(arranged(tmp_path))
    for name in names:
        data = (tmp_path / name).read_bytes()
        if told_by == "xmp":
            data = same_length(data, rb"drone-dji:GimbalYaw\S*", b'ImageSource="InfraredCamera"')
        (tmp_path / name.replace(".", "_T." if told_by == "name" else "-1.")).write_bytes(data)

    layout = arranged(tmp_path)

    assert {image.name for image in layout.images if not image.unusable} == set(names)
    assert ground_counted_m2(layout) == pytest.approx(expected)
    assert layout.total_kind == "birds"
    assert "thermal or multispectral, so not counted" in " ".join(layout.notes)


def test_a_flight_of_thermal_shots_alone_is_counted(tmp_path):
    for name in FLIGHT.fly(GROUND, tmp_path):
        (tmp_path / name).rename(tmp_path / name.replace(".", "_T."))

    assert [group.kind for group in arranged(tmp_path).groups] == ["flight"]


def test_a_gimbal_that_always_says_zero_does_not_break_a_flight_up(tmp_path):
    zeros = b"d:GimbalRollDegree='0' d:GimbalYawDegree='0' d:GimbalPitchDegree='0'"
    for name in FLIGHT.fly(GROUND, tmp_path):
        path = tmp_path / name
        path.write_bytes(same_length(path.read_bytes(), rb"drone-dji:GimbalYaw[^/]*", zeros))

    layout = arranged(tmp_path)

    assert all(image.shot.gimbal_all_zero for image in layout.images)
    assert [group.kind for group in layout.groups] == ["flight"]
    assert {image.placed_by for image in layout.images} == {"features"}


def test_zeros_from_a_gimbal_that_reports_are_a_level_shot(tmp_path):
    FLIGHT.fly(GROUND, tmp_path)
    sky, at = np.full((300, 400, 3), 200, np.uint8), FLIGHT.lonlat(150, 150)
    time = datetime(2024, 6, 1, 9, 1)
    save_drone_photo(f"{tmp_path}/sky.jpg", sky, time, at, RelativeAltitude=40, **ZEROS)

    layout = arranged(tmp_path)

    assert sorted(group.kind for group in layout.groups) == ["flight", "photo"]


def test_numbers_in_xmp_may_be_fractions():
    xmp = b"<Camera:AboveGroundAltitude>5234/100</Camera:AboveGroundAltitude>"
    assert read_shot(Exif(), xmp, 400, 300).altitude_m == 52.34


@pytest.mark.parametrize(
    "nested",
    [
        '<s:{0}OrientationNED s:Roll="0.2" s:Pitch="{1}" s:Yaw="127"/>',
        '<s:{0}OrientationNED rdf:parseType="Resource"><s:Roll>0.2</s:Roll><s:Pitch>{1}</s:Pitch>'
        "<s:Yaw>127</s:Yaw></s:{0}OrientationNED>",
    ],
)
@pytest.mark.parametrize(("pitch", "tilted"), [(-7.5, True), (-89.5, False)])
def test_skydios_camera_is_told_from_its_airframe(nested, pitch, tilted):
    xmp = nested.format("Vehicle", 3) + nested.format("Camera", pitch) + nested.format("Body", 4)

    shot = read_shot(Exif(), xmp.replace("s:", "drone-skydio:").encode(), 400, 300)

    assert (shot.pitch_deg, shot.yaw_deg, shot.tilted) == (pitch, 127, tilted)
