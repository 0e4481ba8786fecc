"""Format 1, as other programs read it."""

import json
from pathlib import Path

import geopandas
import numpy as np
import pyarrow.parquet as pq
import pyproj
import pytest
import rasterio
import shapely

import birdsurvey
from tests.doubles import UTM, count_dots, dotted

COLUMNS = {
    "images": "group image source status error width height count count_dam count_accnn gsd_m "
    "area_m2 placed_by place_error_m taken_at time_source",
    "cells": "group image x y width height count count_dam count_accnn bird_px patch_px",
    "birds": "group image x y size_px score label",
    "areas": "group count coverage birds_per_m2 estimate low high",
}


def utm_box(left, top, right, bottom):
    return shapely.box(*UTM["transform"] @ (left, top), *UTM["transform"] @ (right, bottom))


@pytest.fixture(scope="module")
def counted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    truth = dotted(folder / "in/mosaic.tif", 1000, 700, birds=400, **UTM)
    dotted(folder / "in/photos/plain.tif", birds=7, seed=1)
    geopandas.GeoDataFrame(
        {"name": ["=west", "half out", "far"], "count": [1, 2, 3], "Low": ["a", "b", "c"]},
        geometry=[utm_box(0, 0, 500, 700), utm_box(800, 0, 1200, 700), utm_box(5e3, 0, 6e3, 700)],
        crs=UTM["crs"],
    ).to_file(folder / "areas.gpkg")
    return count_dots(folder / "in", folder / "out", areas=folder / "areas.gpkg"), np.array(truth)


@pytest.mark.parametrize("table", COLUMNS)
def test_each_table_is_geoparquet_in_longitude_and_latitude(counted, table):
    path = counted[0].table_path(table)
    geo = json.loads(pq.read_schema(path).metadata[b"geo"])
    frame = getattr(counted[0], table)
    placed = frame[frame.geometry.notna()]

    assert (geo["version"], frame.crs) == ("1.1.0", "OGC:CRS84")
    assert set(COLUMNS[table].split()) <= set(frame.columns)
    assert placed.total_bounds == pytest.approx([15, 54.148, 15, 54.148], abs=0.005)
    assert len(geopandas.read_parquet(path, bbox=(14, 54, 16, 55))) == len(placed)
    assert len(geopandas.read_parquet(path, bbox=(-1, -1, 1, 1))) == 0


def test_everything_adds_up(counted):
    survey, _ = counted
    record = json.loads(Path(survey.path, "survey.json").read_text())
    expected = {"mosaic.tif": 400, "photos/plain.tif": 7}

    assert record["total"] == len(survey.birds) == sum(g["total"] for g in record["groups"]) == 407
    assert (record["format"], record["groups"][0]["estimate"]) == (1, None)
    assert survey.birds.groupby("image").size().to_dict() == expected
    for table in (survey.images, survey.cells):
        assert table.groupby("image")["count"].sum().to_dict() == expected
        assert table.groupby("image")["count_dam"].sum().to_dict() == expected
    for name, count in expected.items():
        with rasterio.open(f"{survey.path}/density/{name}.tif") as raster:
            assert raster.read().sum() == pytest.approx(count, rel=1e-5)


def test_birds_lie_where_the_geotransform_puts_them_and_nowhere_without_one(counted):
    birds = counted[0].birds
    placed = birds[birds["image"] == "mosaic.tif"]
    to_lonlat = pyproj.Transformer.from_crs(UTM["crs"], 4326, always_xy=True)
    lon, lat = to_lonlat.transform(500_000 + 0.02 * placed["x"], 6_000_000 - 0.02 * placed["y"])

    assert placed.geometry.x.to_numpy() == pytest.approx(lon, abs=1e-8)
    assert placed.geometry.y.to_numpy() == pytest.approx(lat, abs=1e-8)
    assert birds[birds["image"] != "mosaic.tif"].geometry.isna().all()


def test_the_density_is_a_cog_over_the_image(counted):
    survey, truth = counted
    with rasterio.open(f"{survey.path}/density/mosaic.tif.tif") as raster:
        assert raster.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert raster.crs == UTM["crs"]
        rows, columns = rasterio.transform.rowcol(
            raster.transform, *UTM["transform"] @ tuple(truth.T)
        )
        assert set(zip(*np.nonzero(raster.read(1)), strict=True)) == set(
            zip(rows, columns, strict=True)
        )


def test_areas_keep_the_users_columns_and_say_how_much_was_seen(counted):
    survey, truth = counted
    areas, west = survey.areas, np.sum(truth[:, 0] < 500)

    assert list(areas["name"]) == ["=west", "half out", "far"]
    assert (list(areas["count_input"]), list(areas["Low_input"])) == ([1, 2, 3], ["a", "b", "c"])
    assert list(areas["count"][:2]) == [west, np.sum(truth[:, 0] > 800)]
    assert areas["count"].isna()[2]
    assert list(areas["coverage"]) == pytest.approx([1, 0.5, 0], abs=0.005)
    assert areas["birds_per_m2"][0] == pytest.approx(west / (10 * 14), rel=0.005)


def test_no_birds_gives_zero_and_tables_with_all_their_columns(counted, tmp_path):
    dotted(tmp_path / "a.tif", birds=0, **UTM)

    survey = count_dots(tmp_path / "a.tif", tmp_path / "out", method="dam")

    assert (survey.total, len(survey.birds), survey.areas) == (0, 0, None)
    assert pq.read_schema(survey.table_path("birds")) == pq.read_schema(
        counted[0].table_path("birds")
    )
    assert (survey.images["count_dam"][0], survey.images["count_accnn"].isna()[0]) == (0, True)


def test_a_result_of_a_later_format_is_refused_by_name(tmp_path):
    (tmp_path / "survey.json").write_text('{"format": 2}')

    with pytest.raises(birdsurvey.UsageError, match="newer birdsurvey"):
        birdsurvey.open_survey(tmp_path)


def test_cells_on_the_antimeridian_do_not_wrap_round_the_earth(tmp_path):
    transform = rasterio.Affine(1e-6, 0, 180 - 300e-6, 0, -1e-6, -16)
    dotted(tmp_path / "fiji.tif", crs="EPSG:4326", transform=transform)

    survey = count_dots(tmp_path / "fiji.tif", tmp_path / "out")

    assert shapely.area(survey.cells.geometry.to_numpy()).sum() == pytest.approx(600e-6 * 400e-6)
    assert list(survey.birds.geometry.x < 0) == list(survey.birds["x"] > 300)
