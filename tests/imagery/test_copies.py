"""The same picture twice counts once, and pictures that are only alike are not copies."""

import shutil
from datetime import datetime

import numpy as np
import pytest
from PIL import Image as Pillow

from birdsurvey.imagery.grouping import copies
from tests.doubles import count_dots
from tests.imagery.fixtures import arranged, ground, save_photo, save_raster, utm, with_birds

GROUND = ground(720, 480, fills_range=False)
PHOTO, _ = with_birds(GROUND, 40)
NOON = datetime(2024, 6, 1, 12)


def stand_ins(folder):
    return {at.name: at.stands_in for at in arranged(folder).images if at.unusable}


@pytest.mark.parametrize("taken_at", [None, NOON])
def test_every_kind_of_copy_gives_way_to_the_best(tmp_path, taken_at):
    path = save_photo(tmp_path / "a.png", PHOTO) if taken_at is None else None
    path = path or save_photo(tmp_path / "a.jpg", PHOTO, taken_at)
    save_photo(tmp_path / "b.jpg", ground(720, 480, seed=1), taken_at)
    names = [f"{name}{path[-4:]}" for name in ("Copy of a", "a (1)", "backup 2025-01-02/a")]
    (tmp_path / "backup 2025-01-02").mkdir()
    for name in names:
        shutil.copy(path, tmp_path / name)
    with Pillow.open(path) as photo:
        exports = {"web.jpg": photo.resize((300, 200)), "poor.jpg": photo}
        exports["brighter.webp"] = photo.point(lambda level: level * 1.1)
        for name, picture in exports.items():
            picture.save(tmp_path / name, quality=50)

    layout = arranged(tmp_path)

    assert stand_ins(tmp_path) == dict.fromkeys([*names, *exports], f"a{path[-4:]}")
    assert (len(layout.groups), layout.total_kind) == (1, "birds")
    assert "Copy of a" in layout.notes[0]


def test_a_count_lists_the_copies_and_adds_none_of_them(folder, tmp_path):
    for name in ("a.png", "a.tif", "backup/a.png"):
        save_photo(f"{folder}/{name}", PHOTO)

    survey = count_dots(folder, tmp_path / "out")

    assert (survey.total, survey.total_kind, survey.status) == (40, "birds", "complete")
    assert survey.images["error"].str.contains("a copy of a.tif").sum() == 2


def test_the_export_of_a_mosaic_gives_way_to_the_mosaic(tmp_path):
    save_raster(tmp_path / "ortho.tif", PHOTO, **utm())
    Pillow.fromarray(PHOTO).reduce(2).save(tmp_path / "preview.jpg")

    assert stand_ins(tmp_path) == {"preview.jpg": "ortho.tif"}


def test_frames_are_no_copies_where_one_bird_came_or_none_did(tmp_path):
    noise = np.random.default_rng(0).integers(0, 3, PHOTO.shape, np.uint8) * (PHOTO < 250)
    save_photo(tmp_path / "IMG_1.jpg", PHOTO)
    save_photo(tmp_path / "IMG_2.jpg", PHOTO + noise)
    save_photo(tmp_path / "evening.jpg", with_birds(PHOTO, 1, seed=3)[0])
    for hour in (1, 2):
        save_photo(tmp_path / f"night/{hour}.jpg", GROUND[:400, :400], NOON.replace(hour=hour))

    assert stand_ins(tmp_path) == {}


def test_many_frames_of_one_view_cost_a_few_comparisons_each(tmp_path, monkeypatch):
    view = ground(96, 72)
    for number in range(300):
        save_photo(tmp_path / f"{number}/a.png", with_birds(view, 6, number)[0])
    Pillow.open(tmp_path / "7/a.png").save(tmp_path / "7/b.jpg", quality=90, subsampling=0)
    compared, same = [], copies._same_picture
    monkeypatch.setattr(copies, "_same_picture", lambda pair: compared.append(1) or same(pair))

    assert stand_ins(tmp_path) == {"7/b.jpg": "7/a.png"}
    assert len(compared) < 3 * 300


def test_a_memory_card_is_not_opened_to_look_for_copies(tmp_path, monkeypatch):
    for minute in range(3):
        save_photo(tmp_path / f"{minute}.jpg", ground(seed=minute), NOON.replace(minute=minute))
    monkeypatch.delattr(copies, "thumbnail")

    assert stand_ins(tmp_path) == {}


@pytest.mark.parametrize("orientation", [3, 6])
def test_an_export_that_lost_its_turn_with_its_exif_is_a_copy(tmp_path, orientation):
    with Pillow.open(save_photo(tmp_path / "a.jpg", PHOTO, NOON, orientation)) as photo:
        photo.reduce(2).save(tmp_path / "web.jpg")

    assert stand_ins(tmp_path) == {"web.jpg": "a.jpg"}


def test_an_export_in_another_tone_is_a_copy_but_a_bird_on_plain_water_is_not(tmp_path):
    with Pillow.open(save_photo(tmp_path / "a.jpg", PHOTO, NOON)) as photo:
        photo.point(lambda level: 255 * (level / 255) ** 3).save(tmp_path / "dark.jpg", quality=90)
    water = GROUND[:400, :400] // 8 + 60
    save_photo(tmp_path / "water.jpg", water)
    save_photo(tmp_path / "duck.jpg", with_birds(water, 1)[0])

    assert stand_ins(tmp_path) == {"dark.jpg": "a.jpg"}


@pytest.mark.parametrize("noted", [True, False])
def test_each_frame_of_a_still_view_is_told_from_its_own_export(tmp_path, noted):
    view = ground(480, 360)
    (tmp_path / "small").mkdir()
    for minute in range(12):
        frame, time = view.copy(), NOON.replace(minute=minute)
        frame[100:102, 100 + minute * 9 :][:, :2] = 250
        with Pillow.open(save_photo(tmp_path / f"{minute}.jpg", frame, time)) as photo:
            notes = {"exif": photo.getexif()} if noted else {}
            photo.reduce(2).save(tmp_path / f"small/{minute}.jpg", quality=40, **notes)

    assert stand_ins(tmp_path) == {f"small/{n}.jpg": f"{n}.jpg" for n in range(12)}
