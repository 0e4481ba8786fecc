"""`--gsd`, `--date` and `--sample-of`, from the images to the result."""

import json
from datetime import date, datetime, timedelta

import numpy as np
import pytest
import rasterio
import shapely

import birdsurvey
from benchmarks.flight_simulation import Flight, save_drone_photo
from birdsurvey import UsageError
from birdsurvey.results.summary import summary
from birdsurvey.settings import Settings
from tests.doubles import UTM, count_dots, dotted
from tests.imagery.fixtures import ground, save_photo, with_birds
from tests.review.reviewing import HEIGHT, WIDTH, check, colony, inside, opened, save_areas
from tests.teaching import sites

LAKE = shapely.box(0, 0, WIDTH, HEIGHT)
PIXEL_M2 = 0.02**2 / 0.9996**2
"""UTM shrinks the ground at its middle."""


def photos(folder, counts):
    for at, birds in enumerate(counts):
        picture = with_birds(ground(200, 100, at), birds, at)[0]
        save_photo(folder / f"{at}.png", picture)


def strips(folder, birds=2400):
    """A mosaic of which ten strips were seen, a fifth in all. Returns the true birds."""
    mask = np.broadcast_to(np.arange(WIDTH) % 150 // 30 == 2, (HEIGHT, WIDTH))
    return colony(folder / "in", birds, mask=mask.astype(np.uint8) * 255)


def test_gsd_gives_photos_an_area_and_a_size_expands_them(tmp_path):
    counts = [4, 9, 0, 15, 7, 3, 11, 6]
    photos(tmp_path / "in", counts)
    plain = count_dots(tmp_path / "in", tmp_path / "out")
    assert plain.totals["birds_per_ha"].isna().all()
    assert plain.record.expanded is None

    survey = count_dots(tmp_path / "in", tmp_path / "out", gsd="5cm", sample_of="0.4 ha")
    assert survey.record.work.pixels == 0
    assert survey.images["area_m2"].tolist() == pytest.approx([50] * 8)
    assert survey.totals["birds_per_ha"][0] == pytest.approx(55 / 0.04)
    whole = json.loads((tmp_path / "out/survey.json").read_text())["expanded"]
    assert (whole["estimate"], whole["count"], whole["units"]) == (550, 55, 8)
    assert 55 < whole["low"] < 550 < whole["high"]
    assert whole["reliable"] and not whole["checked"]
    assert "550 birds (95% interval" in summary(survey).splitlines()[0]
    assert "On the ground seen:\n55 birds" in summary(survey)

    survey = count_dots(tmp_path / "in", tmp_path / "out", gsd="5cm")
    assert survey.record.expanded is None
    assert not survey.has("sample")


def test_gsd_gives_polygons_in_pixels_an_area(tmp_path):
    photos(tmp_path / "in", [10])
    (tmp_path / "half.geojson").write_text(shapely.to_geojson(shapely.box(0, 0, 400, 40)))
    survey = count_dots(
        tmp_path / "in", tmp_path / "out", gsd="5cm", areas=tmp_path / "half.geojson"
    )
    totals = survey.totals.set_index("scope")
    assert totals["seen_m2"][["area", "outside any area"]].tolist() == pytest.approx([20, 30])
    assert totals["coverage"]["area"] == 0.5


def test_few_units_with_birds_are_warned_of(tmp_path):
    photos(tmp_path / "in", [0, 0, 30, 0, 0, 0, 0, 2])
    survey = count_dots(tmp_path / "in", tmp_path / "out", gsd="5cm", sample_of="1ha")
    assert not survey.record.expanded["reliable"]
    assert "Too few units hold birds for the interval to be trusted: 2 of 8" in summary(survey)


def test_tiles_in_lines_are_transects(tmp_path):
    for line in range(4):
        for at in range(5):
            corner = rasterio.Affine.translation(line * 400 + 100, at * 220)
            place = UTM | {"transform": UTM["transform"] @ corner}
            dotted(
                tmp_path / f"in/{at}-{line}.tif", 100, 100, 5 + 10 * line, 5 * line + at, **place
            )
    lake = save_areas(tmp_path / "lake.parquet", ["lake"], [LAKE])
    whole = count_dots(tmp_path / "in", tmp_path / "out", sample_of=lake).record.expanded
    assert (whole["unit"], whole["units"]) == ("transect", 4)
    assert whole["estimate"] == pytest.approx(400 * WIDTH * HEIGHT / 200_000, rel=1e-3)
    assert whole["whole_m2"] == pytest.approx(WIDTH * HEIGHT * PIXEL_M2, rel=1e-3)


def test_each_polygon_is_expanded_on_its_own(tmp_path):
    strips(tmp_path)
    shapes = [
        shapely.box(0, 0, WIDTH, 300),
        shapely.box(0, 400, 1200, 1100),
        shapely.box(0, 2000, 50, 2100),
    ]
    lakes = save_areas(tmp_path / "lakes.parquet", ["north", "south", "far"], shapes)
    survey = count_dots(tmp_path / "in", tmp_path / "out", sample_of=lakes)
    whole, dots = survey.record.expanded, survey.birds[["x", "y"]].to_numpy()
    north, south, far = whole["areas"]
    for area, shape, units in ((north, shapes[0], 10), (south, shapes[1], 8)):
        assert (area["count"], area["units"]) == (len(inside(shape, dots)), units)
        assert area["estimate"] == pytest.approx(5 * area["count"], rel=2e-3)
    assert whole["estimate"] == pytest.approx(north["estimate"] + south["estimate"], abs=0.2)
    assert (whole["units"], whole["reliable"]) == (10, True)
    assert (far["area"], far["estimate"], far["low"]) == ("far", None, None)
    assert "not in the total: far" in summary(survey)


def test_the_whole_follows_a_review_and_a_correction(tmp_path):
    truth = strips(tmp_path, 24_000)
    lake = save_areas(tmp_path / "lake.parquet", ["lake"], [LAKE])
    before = count_dots(tmp_path / "in", tmp_path / "out", sample_of=lake)
    assert before.record.expanded["high"] < len(truth)  # The model misses a sixth.

    survey = check(opened(tmp_path / "out"), truth, 40)
    whole, seen = survey.record.expanded, survey.record.estimate
    assert whole["checked"]
    assert whole["estimate"] == pytest.approx(5 * seen["estimate"], rel=2e-3)
    assert whole["low"] < min(5 * seen["low"], len(truth))
    assert whole["high"] > max(5 * seen["high"], len(truth))

    (tmp_path / "dots.csv").write_text("image,x,y\n" + "colony.tif,70.5,9.5\n")
    birdsurvey.correct(tmp_path / "out", tmp_path / "dots.csv", complete=True, whole=True)
    whole = birdsurvey.open_survey(tmp_path / "out").record.expanded
    assert (whole["count"], round(whole["estimate"])) == (1, 5)


def test_one_corner_of_a_lake_is_no_fair_sample_even_if_counted_in_full(tmp_path):
    truth = colony(tmp_path / "in", 300)
    lake = save_areas(tmp_path / "lake.parquet", ["lake"], [shapely.box(0, 0, 5000, 4700)])
    count_dots(tmp_path / "in", tmp_path / "out", sample_of=lake)
    survey = check(opened(tmp_path / "out"), truth)
    whole = survey.record.expanded
    assert whole["coverage"] == pytest.approx(0.07, abs=0.001)
    assert len(truth) < whole["low"] < 0.9 * whole["estimate"] < 0.8 * whole["high"]
    assert not whole["reliable"]
    assert "no fair sample" in summary(survey)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"sample_of": "4ha"}, "Give that size with --gsd"),
        ({"sample_of": "4", "gsd": "2cm"}, "give a size such as 4ha"),
        ({"sample_of": "0ha", "gsd": "2cm"}, "give a size such as 4ha"),
        ({"sample_of": "1,500ha", "gsd": "2cm"}, "give a size such as 4ha"),
        ({"sample_of": "lake.gpkg", "gsd": "2cm"}, "no such file"),
        ({"sample_of": "10m2", "gsd": "5cm"}, "the photos alone show 50 m²"),
        ({"gsd": "2.5"}, "with its unit"),
        ({"gsd": "3px"}, "with its unit"),
        ({"date": "15/06/2024"}, "such as 2024-06-15"),
    ],
)
def test_wrong_options_are_refused_before_the_count(tmp_path, options, said):
    photos(tmp_path / "in", [3])
    with pytest.raises(UsageError, match=said):
        count_dots(tmp_path / "in", tmp_path / "out", **options)
    assert not (tmp_path / "out/candidates").exists()


def test_sizes_are_read_in_their_units():
    sizes = ["4ha", "0.04 km²", "40000m2", "9.884215 acres"]
    assert [Settings.parse(sample_of=at).sample_of_m2 for at in sizes] == pytest.approx([4e4] * 4)
    assert Settings.parse(gsd="25 mm/px").gsd_m == 0.025


def test_date_dates_a_mosaic_without_detecting_again(tmp_path):
    dotted(tmp_path / "in/mosaic.tif", **UTM)
    count_dots(tmp_path / "in", tmp_path / "out")
    survey = count_dots(tmp_path / "in", tmp_path / "out", date=date(2024, 12, 20))
    assert survey.record.work.pixels == 0
    assert survey.totals["date"].tolist() == [date(2024, 12, 20)] * 2
    assert survey.images["time_source"].tolist() == ["given"]


def test_date_leaves_the_days_of_a_longer_series_alone(tmp_path):
    for at, day in enumerate([datetime(2020, 6, 1, 9), datetime(2021, 6, 1, 9), None]):
        save_photo(tmp_path / f"in/{'abc'[at]}/photo.jpg", ground(200, 100, at), day)
    survey = count_dots(tmp_path / "in", tmp_path / "out", date="2022-06-01")
    assert survey.images["taken_at"].dt.year.tolist() == [2020, 2021, 2022]


def test_the_whole_follows_answers_and_has_a_total_for_each_class(tmp_path):
    truth = sites.site(tmp_path / "in")
    whole = save_areas(tmp_path / "w.parquet", ["all"], [shapely.box(0, 0, 1280, 2560)])
    before = sites.count(tmp_path / "in", tmp_path / "out", sample_of=whole)
    survey = sites.answered(before, truth).answer(sites.examples(truth, "adult", "chick"))
    expanded = survey.record.expanded
    assert expanded["count"] == survey.total != before.total
    assert expanded["estimate"] == pytest.approx(4 * survey.total, rel=1e-3)
    assert {at["label"]: at["estimate"] for at in expanded["labels"]} == pytest.approx(
        {each.name: 4 * each.count for each in survey.classes}, rel=1e-3
    )


@pytest.mark.parametrize("placed", [True, False])
def test_drone_photos_along_lines_are_transects(tmp_path, placed):
    flight, rng = Flight(size=(160, 120)), np.random.default_rng(0)
    height = {"RelativeAltitude": flight.altitude_m} if placed else {}
    for at, (line, step) in enumerate(np.ndindex(4, 5)):
        x, y = rng.normal((1000 * line, 400 * (step if line % 2 else 4 - step)), 20)
        when = flight.start + timedelta(seconds=3 * at)
        path, picture = f"{tmp_path}/in/DJI_{at:04}.JPG", ground(160, 120, at)
        save_drone_photo(path, picture, when, flight.lonlat(x, y), GimbalPitchDegree=-90, **height)
    survey = count_dots(tmp_path / "in", tmp_path / "out", gsd="5cm", sample_of="2ha")
    whole = survey.record.expanded
    assert survey.images["placed_by"].notna().all() == placed
    assert (whole["unit"], whole["units"]) == ("transect", 4)
    assert whole["seen_m2"] == pytest.approx(20 * 8 * 6, rel=0.02)
    assert not any("no fair sample" in note for note in whole["notes"])
