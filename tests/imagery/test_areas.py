"""Polygons in each format, their totals, and counts kept inside or outside them."""

import json
import shutil
from pathlib import Path

import geopandas
import numpy as np
import pandas
import pytest
import rasterio
import shapely

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.geometry import Window
from birdsurvey.imagery import area_totals, read_polygons
from tests.imagery.fixtures import (
    EAST,
    GSD,
    NORTH,
    arranged,
    counted,
    ground,
    group_totals,
    save_photo,
    save_raster,
    utm,
    with_birds,
)

PICTURE, BIRDS = with_birds(ground(900, 600), 600)
BOW = [(500, 0), (700, 204), (700, 0), (500, 204)]
SHAPES = {
    "hole": shapely.box(0, 0, 300, 300) - shapely.box(96, 96, 204, 204),
    "two parts": shapely.box(0, 396, 96, 600) | shapely.box(204, 396, 300, 600),
    "overlapping": shapely.box(204, 204, 396, 492),
    "self-crossing": shapely.Polygon(BOW),
    "half outside": shapely.box(804, 300, 996, 396),
    "outside": shapely.box(2000, 0, 2100, 100),
}


def inside(shape):
    return int(shapely.contains_xy(shapely.make_valid(shape), *BIRDS.T).sum())


def on_map(shapes, **columns):
    moved = shapely.transform(list(shapes), lambda at: at * (GSD, -GSD) + (EAST, NORTH))
    return geopandas.GeoDataFrame(columns, geometry=moved, crs=32633)


def saved(table, path):
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".parquet":
        table.to_parquet(path)
    elif path.suffix in (".zip", ".kmz"):
        inner = path.with_name("inner") / ("a.shp" if path.suffix == ".zip" else "doc.kml")
        saved(table, inner)
        Path(shutil.make_archive(str(path), "zip", path.parent, "inner")).rename(path)
    else:
        table.to_file(path, driver="KML" if path.suffix == ".kml" else None)
    return path


def totals(path, *inputs):
    areas = read_polygons(path)
    layout = arranged(*inputs, areas=areas)
    return area_totals(areas, layout.images, *counted(layout))


@pytest.fixture(scope="module")
def mosaic(tmp_path_factory):
    return save_raster(tmp_path_factory.mktemp("mosaic") / "a.tif", PICTURE, **utm())


@pytest.mark.parametrize(
    ("name", "crs"),
    [
        ("a.gpkg", 32633),
        ("a.geojson", 4326),
        ("a.geojson", 3857),
        ("a.shp", 3035),
        ("a.zip", 32632),
        ("a.kml", 4326),
        ("a.kmz", 4326),
        ("a.parquet", 32633),
    ],
)
def test_every_format_gives_the_birds_inside_each_polygon(folder, tmp_path, mosaic, name, crs):
    table = on_map(SHAPES.values(), site=[f"é {name}" for name in SHAPES], count=range(6))
    table.geometry = table.geometry.force_3d(12)
    for file in saved(table.to_crs(crs), tmp_path / "saved" / name).parent.glob("a.*"):
        storage.write(f"{folder}/{file.name}", file.read_bytes())

    found = totals(f"{folder}/{name}", mosaic)

    assert found["count"].tolist() == [*map(inside, list(SHAPES.values())[:5]), pandas.NA]
    assert found["coverage"].tolist() == pytest.approx([1, 1, 1, 1, 0.5, 0], abs=0.001)
    assert found["seen_m2"][2] == pytest.approx(192 * 288 * GSD**2, rel=0.002)
    kept = read_polygons(f"{folder}/{name}").table
    assert kept["site"].tolist() == table["site"].tolist()
    assert kept["count"].astype(int).tolist() == [*range(6)]


def test_masked_ground_is_not_covered_and_each_visit_has_its_row(tmp_path):
    shown = np.zeros((600, 900), bool)
    shown[:, 300:] = True
    save_raster(tmp_path / "2024-06-01.tif", PICTURE, mask=shown, **utm())
    save_raster(tmp_path / "2024-07-01.tif", PICTURE, **utm())
    shapes = [SHAPES["overlapping"], SHAPES["hole"]]

    found = totals(saved(on_map(shapes), tmp_path / "a.gpkg"), tmp_path)

    assert found[["area", "group", "count", "coverage"]].to_numpy().tolist() == [
        [0, "2024-06-01.tif", inside(shapes[0] & shapely.box(300, 0, 900, 600)), 0.5],
        [0, "2024-07-01.tif", inside(shapes[0]), 1],
        [1, "2024-07-01.tif", inside(shapes[1]), 1],
    ]


def test_a_polygon_across_180_degrees_gets_its_birds(tmp_path):
    transform = rasterio.Affine(0.1, 0, 819_750, 0, -0.1, 8_140_000)
    save_raster(tmp_path / "a.tif", PICTURE, crs="EPSG:32760", transform=transform)
    shape = shapely.transform(
        shapely.box(12, 12, 888, 300), lambda at: np.transpose(transform @ at.T)
    )
    path = saved(geopandas.GeoDataFrame(geometry=[shape], crs=32760), tmp_path / "a.gpkg")

    found = totals(path, tmp_path)

    assert len(read_polygons(path).lonlat[0].geoms) == 2
    assert found["count"][0] == inside(shapely.box(12, 12, 888, 300))
    assert found["coverage"][0] == pytest.approx(1, abs=0.001)


@pytest.mark.parametrize("down", [1, -1])
def test_polygons_drawn_on_a_photo_are_in_pixels(tmp_path, down):
    save_photo(tmp_path / "a.png", PICTURE)
    shape = shapely.transform(SHAPES["hole"], lambda at: at * (1, down))
    (tmp_path / "a.geojson").write_text(shapely.to_geojson(shape))

    found = totals(tmp_path / "a.geojson", tmp_path)

    assert (found["count"][0], found["coverage"][0]) == (inside(SHAPES["hole"]), 1)
    assert read_polygons(tmp_path / "a.geojson").table.geometry.isna().all()


def test_polygons_on_a_site_grid_are_in_its_numbers(tmp_path):
    site = 'LOCAL_CS["site",UNIT["metre",1]]'
    for left in (0, 240):
        save_raster(
            tmp_path / f"{left}.tif", PICTURE[:, left : left + 240], **utm(left) | {"crs": site}
        )
    table = on_map([SHAPES["hole"]]).set_crs(site, allow_override=True)

    found = totals(saved(table, tmp_path / "a.gpkg"), tmp_path)

    assert (found["count"][0], found["coverage"][0]) == (inside(SHAPES["hole"]), 1)


def test_within_and_exclude_keep_the_count_and_the_reading_to_the_colony(tmp_path, mosaic):
    colony, rocks = SHAPES["hole"] | SHAPES["overlapping"], shapely.box(252, 0, 600, 600)
    within = read_polygons(
        saved(on_map([SHAPES["hole"], SHAPES["overlapping"]]), tmp_path / "in.gpkg")
    )
    exclude = read_polygons(saved(on_map([rocks]), tmp_path / "out.gpkg"))

    both = arranged(mosaic, within=within, exclude=exclude)

    assert group_totals(arranged(mosaic, within=within)) == [inside(colony)]
    assert group_totals(arranged(mosaic, exclude=exclude)) == [600 - inside(rocks)]
    assert group_totals(both) == [inside(colony - rocks)]
    assert not both.images[0].wants(Window(512, 0, 388, 512))


def test_a_photo_with_no_place_is_not_counted_as_if_it_were_within(tmp_path, mosaic):
    within = read_polygons(saved(on_map([SHAPES["hole"]]), tmp_path / "in.gpkg"))

    layout = arranged(mosaic, save_photo(tmp_path / "b.png", PICTURE), within=within)

    assert sorted(bool(image.unusable) for image in layout.images) == [False, True]


def test_what_cannot_be_used_is_refused_with_its_cause(tmp_path, mosaic):
    def refused(path, cause, *inputs, role="areas"):
        with pytest.raises(UsageError, match=f"{path.name}: .*{cause}"):
            arranged(*inputs or [mosaic], **{role: read_polygons(path)})

    table = on_map([SHAPES["hole"]])
    saved(table, tmp_path / "a.shp").with_suffix(".prj").unlink()
    refused(tmp_path / "a.shp", r"no \.prj")
    refused(tmp_path / "missing.gpkg", "no such file")
    refused(
        saved(on_map([shapely.Point(1, 1)]), tmp_path / "points.gpkg"), "points, and no polygons"
    )
    refused(
        saved(on_map([SHAPES["hole"], shapely.LineString(BOW)]), tmp_path / "l.gpkg"), "2 is a line"
    )
    refused(
        saved(table.set_crs(4326, allow_override=True), tmp_path / "w.gpkg"), "no place on Earth"
    )
    refused(saved(on_map([SHAPES["outside"]]), tmp_path / "far.gpkg"), "touches", role="within")
    refused(
        saved(table, tmp_path / "m.gpkg"), "has a place", save_photo(tmp_path / "b.png", PICTURE)
    )
    table.to_file(tmp_path / "m.gpkg", layer="older")
    refused(tmp_path / "m.gpkg", r"several layers \(m, older\)")
    (tmp_path / "bare.geojson").write_text(json.dumps(table.__geo_interface__))
    refused(tmp_path / "bare.geojson", "CRS is missing")
    endless = {"type": "Polygon", "coordinates": [[[0, 0], [1, 0], [float("inf"), 1], [0, 0]]]}
    (tmp_path / "endless.geojson").write_text(json.dumps(endless))
    refused(tmp_path / "endless.geojson", "shape 1 has a corner that is not a number")
    for name in ("torn.gpkg", "torn.parquet", "torn.zip", "torn.kml", "torn.geojson"):
        path = saved(table, tmp_path / name)
        path.write_bytes(path.read_bytes()[:150])
        refused(path, "cannot be read")


@pytest.mark.parametrize("corner", [(1_000_000, 500_000), (-20, -1_200_000), (-22, 15)])
def test_a_polygon_round_the_pole_gets_its_count(tmp_path, corner):
    transform = rasterio.Affine(GSD, 0, corner[0], 0, -GSD, corner[1])
    save_raster(tmp_path / "in/a.tif", PICTURE, crs="EPSG:3031", transform=transform)
    ice = shapely.box(-2e6, -2e6, 2e6, 2e6)
    shapes = [ice, ice - shapely.Point(0, 0).buffer(1.5e6)]
    table = geopandas.GeoDataFrame(geometry=shapes, crs=3031)
    saved(table, tmp_path / "ice.gpkg")
    areas, layout = read_polygons(tmp_path / "ice.gpkg"), arranged(tmp_path / "in")

    found = area_totals(areas, layout.images, *counted(layout))

    assert found["count"].fillna(-1).tolist() == [600, -1]


def test_an_exclusion_that_touches_nothing_says_so(tmp_path):
    save_raster(tmp_path / "in/a.tif", PICTURE, **utm())
    notes = []
    for name in ("outside", "hole"):
        saved(on_map([SHAPES[name]]), tmp_path / f"{name}.gpkg")
        notes += arranged(tmp_path / "in", exclude=read_polygons(tmp_path / f"{name}.gpkg")).notes

    assert [note.partition(",")[0] for note in notes] == [
        "outside.gpkg: none of its polygons touches the imagery"
    ]
