"""Pixels land where pyproj, asked directly, says that they are."""

import numpy as np
import pyproj
import pytest
import shapely
from rasterio import Affine
from rasterio.control import GroundControlPoint

from birdsurvey import storage
from birdsurvey.errors import ImageError
from tests.imagery.fixtures import EAST, GSD, NORTH, described, ground, save_photo, save_raster, utm

SCENE = ground(200, 100)
GEOD = pyproj.Geod(ellps="WGS84")
GRIDS = {
    "degrees": ("EPSG:4326", Affine(5e-7, 0, -59.2, 0, -2.4e-7, -62.3)),
    "feet": ("EPSG:2263", Affine(0.1, 0, 990_000, 0, -0.1, 200_000)),
    "mercator": ("EPSG:3857", Affine(0.1, 0, -5_000_000, 0, -0.1, -8_399_738)),
    "rotated": ("EPSG:32633", utm()["transform"] @ Affine.rotation(30)),
    "compound": ("EPSG:32633+5773", utm()["transform"]),
    "northing first": ("EPSG:2193", Affine(0.03, 0, 1_600_000, 0, -0.03, 5_300_000)),
    "polar": ("EPSG:3031", Affine(0.03, 0, 300_000, 0, -0.03, -1_300_000)),
    "180 in degrees": ("EPSG:4326", Affine(1e-6, 0, 179.9999, 0, -1e-6, -16.5)),
    "180 in mercator": ("EPSG:3857", Affine(0.1, 0, 20_037_500, 0, -0.1, -1_860_000)),
    "180 in polar": ("EPSG:3031", Affine(0.03, 0, -3, 0, -0.03, -1_300_000)),
}


@pytest.mark.parametrize("name", GRIDS)
def test_pixels_have_their_true_place_and_size(tmp_path, name):
    crs, transform = GRIDS[name]
    image = described(save_raster(tmp_path / "a.tif", SCENE, crs=crs, transform=transform))
    x, y = np.array([0, 200, 200, 0]), np.array([0, 0, 100, 100])
    lon, lat = pyproj.Transformer.from_crs(crs, 4326, always_xy=True).transform(*transform @ (x, y))
    area_m2 = abs(GEOD.polygon_area_perimeter(lon, lat)[0])

    found = image.place.to_lonlat(x, y)

    assert max(GEOD.inv(lon, lat, *found)[2]) < 0.001
    assert np.abs(found[0]).max() <= 180
    np.testing.assert_allclose(image.place.to_pixels(*found), (x, y), atol=0.01)
    assert image.area_m2(image.frame) == pytest.approx(area_m2, rel=0.001)
    assert image.gsd_m**2 * 200 * 100 == pytest.approx(area_m2, rel=0.001)
    parts = shapely.get_parts(image.footprint)
    assert len(parts) == (2 if "180" in name else 1)
    on_earth_m2 = sum(abs(GEOD.geometry_area_perimeter(part)[0]) for part in parts)
    assert on_earth_m2 == pytest.approx(area_m2, rel=0.001)


@pytest.mark.parametrize(
    "profile",
    [
        {},
        {"crs": "EPSG:4326"},
        {"transform": Affine(0.05, 0, 0, 0, -0.05, 0)},
        {"crs": 'LOCAL_CS["site",UNIT["metre",1]]', "transform": Affine(0.05, 0, 0, 0, -0.05, 0)},
        {"crs": "EPSG:4326", "transform": utm()["transform"]},
    ],
)
def test_half_a_georeference_is_no_place(tmp_path, profile):
    image = described(save_raster(tmp_path / "a.tif", SCENE, **profile))

    assert (image.place, image.footprint, image.gsd_m, image.placed_by) == (None,) * 4


WKT = pyproj.CRS(32633).to_wkt("WKT1_ESRI")
WORLD = f"{GSD}\r\n0\r\n0\r\n{-GSD}\r\n{EAST + GSD / 2}\r\n{NORTH - GSD / 2}\r\n"
AUX = f"""<PAMDataset><SRS>{WKT}</SRS>
    <GeoTransform>{EAST}, {GSD}, 0, {NORTH}, 0, {-GSD}</GeoTransform></PAMDataset>"""
GCP = '<GCP Pixel="{}" Line="{}" X="{}" Y="{}"/>'
POINTS = "".join(
    GCP.format(x, y, EAST + x * GSD, NORTH - y * GSD) for x, y in [(0, 0), (9, 0), (9, 7)]
)
GCPS = f'<PAMDataset><GCPList Projection="EPSG:32633">{POINTS}</GCPList></PAMDataset>'


@pytest.mark.parametrize(
    ("name", "sidecars"),
    [
        ("a.jpg", {"a.jgw": WORLD, "a.prj": WKT}),
        ("a.JPG", {"a.JGW": "\ufeff" + WORLD.replace(".", ","), "a.PRJ": WKT}),
        ("a.png", {"a.wld": WORLD, "a.png.aux.xml": f"<PAMDataset><SRS>{WKT}</SRS></PAMDataset>"}),
        ("a.tif", {"a.tfw": WORLD, "a.prj": WKT}),
        ("a.jpg", {"a.jpg.aux.xml": AUX}),
        ("a.jpg", {"a.jpg.aux.xml": GCPS}),
    ],
)
def test_sidecars_place_a_picture_as_a_geotiff_would(folder, name, sidecars):
    for sidecar, text in sidecars.items():
        storage.write(f"{folder}/{sidecar}", text.encode())
    expected = described(save_raster(f"{folder}/b.tif", SCENE, **utm())).footprint

    image = described(save_photo(f"{folder}/{name}", SCENE))

    assert image.footprint.equals_exact(expected, 1e-9)


def test_a_world_file_places_the_stored_pixels_of_a_turned_photo(tmp_path):
    (tmp_path / "a.jgw").write_text(WORLD)

    image = described(save_photo(tmp_path / "a.jpg", SCENE, orientation=6))

    assert image.grid.affine @ (100, 0) == pytest.approx((EAST, NORTH))


def test_a_broken_world_file_is_named(tmp_path):
    (tmp_path / "a.jgw").write_text("0.05\n0\n")

    with pytest.raises(ImageError, match=r"a\.jgw"):
        described(save_photo(tmp_path / "a.jpg", SCENE))


def test_control_points_place_an_image(tmp_path):
    corners = [(0, 0), (200, 0), (0, 100), (200, 100)]
    points = [GroundControlPoint(y, x, *utm()["transform"] @ (x, y)) for x, y in corners]

    image = described(save_raster(tmp_path / "a.tif", SCENE, crs="EPSG:32633", gcps=points))

    assert image.place.affine.almost_equals(utm()["transform"])
