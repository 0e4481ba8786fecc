"""Each export, read back by another reader."""

import csv
import json
import sqlite3
import zipfile
from contextlib import closing

import geopandas
import numpy as np
import openpyxl
import pyproj
import pytest
import rasterio
import shapely
from dwca.darwincore.terms import TERMS
from dwca.read import DwCAReader
from PIL import Image as Pillow

from birdsurvey import storage
from birdsurvey.cli import main
from birdsurvey.errors import UsageError
from birdsurvey.results.exports import workbook
from tests.doubles import dotted
from tests.imagery.fixtures import ground, save_photo
from tests.review.reviewing import check, colony, opened, recount, save_areas

FORMULA = '=HYPERLINK("x","</script>é")'
IMAGE = "-secret ledge+1.tif"
# Darwin Core gained these after the reader's list was made.
NEWER_TERMS = {"organismQuantity", "organismQuantityType"}
EXACT = {"photo.tif": {}, "photo.jpg": {"quality": 100, "keep_rgb": True}}
THEIRS = {"fid": [7, 7], "geom": ["a", "b"], "Latitude": [-1.5, 2], "@note": ["\t=1", None]}


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    truth = colony(folder / "in", name=IMAGE)
    areas = save_areas(folder / "areas.parquet", (FORMULA, "a,\nb"), tags=[[1, 2], []], **THEIRS)
    return check(opened(recount(folder, areas=areas).path), truth, 75)


def exported(survey, path, **options):
    survey.export(path, **options)
    return path


def csv_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def archive(survey, path, species="Larus fuscus", **options):
    """Each event with its one occurrence, by the short names of their terms, and the EML."""
    with DwCAReader(exported(survey, path, species=species, **options)) as reader:
        assert reader.descriptor.core.type.endswith("/Event")
        rows = [event.data | event.extensions[0].data for event in reader]
        unknown = {term.rpartition("/")[2] for row in rows for term in row.keys() - set(TERMS)}
        assert unknown <= NEWER_TERMS
        return [{t.rpartition("/")[2]: v for t, v in row.items()} for row in rows], reader.metadata


def run(*arguments):
    with pytest.raises(SystemExit) as ended:
        main(["export", *map(str, arguments)])
    return ended.value.code


def test_a_geopackage_has_a_layer_for_each_table(survey, tmp_path):
    path = exported(survey, tmp_path / "done!" / "all.gpkg").rename(tmp_path / "all.gpkg")
    with closing(sqlite3.connect(path)) as database:
        layers = [row[0] for row in database.execute("select * from gpkg_contents order by rowid")]
        assert layers == ["groups", "areas", "totals", "birds", "plots", "images", "cells"]
        assert database.execute('select name, fid, geom, tags, "count" from areas').fetchone() == (
            FORMULA,
            7,
            "a",
            "[1, 2]",
            survey.areas["count"][0],
        )
        low, interval = database.execute('select low, interval from "groups"').fetchone()
    assert low == survey.groups[0].estimate["low"]
    assert "sampling error" in interval
    birds = geopandas.read_file(path, layer="birds")
    assert birds.crs == "EPSG:4326"
    assert shapely.equals_exact(birds.geometry.array, survey.birds.geometry.array).all()


def test_a_csv_has_each_bird_with_its_place(survey, tmp_path):
    rows = csv_rows(exported(survey, tmp_path / "birds.csv"))
    assert [float(row["longitude"]) for row in rows] == list(survey.birds.geometry.x)
    assert [float(row["y"]) for row in rows] == list(survey.birds["y"])
    assert {row["image"] for row in rows} == {f"'{IMAGE}"}


def test_what_looks_like_a_formula_stays_text_and_numbers_stay_numbers(survey, tmp_path):
    first, second = csv_rows(exported(survey, tmp_path / "areas.csv", table="areas"))
    assert (first["name"], second["name"]) == (f"'{FORMULA}", "a,\nb")
    assert (first["'@note"], first["Latitude_input"]) == ("'\t=1", "-1.5")
    assert float(first["high"]) == survey.areas["high"][0]
    assert "hidden from the camera" in first["interval"]


def test_a_workbook_has_a_sheet_for_each_table_and_no_formula(survey, tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "MOST_ROWS", 2000)
    book = openpyxl.load_workbook(exported(survey, tmp_path / "all.xlsx"))
    tables = ["groups", "areas", "totals", "birds", "birds 2", "plots", "images", "cells"]
    assert book.sheetnames == [*tables, "methods"]

    def rows(name):
        heads, *rest = book[name].values
        return [dict(zip(heads, row, strict=True)) for row in rest]

    birds = rows("birds") + rows("birds 2")
    assert [row["longitude"] for row in birds] == pytest.approx(list(survey.birds.geometry.x))
    assert (rows("areas")[0]["name"], rows("areas")[0]["count"]) == (
        FORMULA,
        survey.areas["count"][0],
    )
    assert not [cell for sheet in book for row in sheet for cell in row if cell.data_type == "f"]
    plot = rows("plots")[0]
    assert plot["checked_at"].date() == survey.plots["checked_at"][0].date()
    assert "checked 75 small plots" in book["methods"]["A1"].value


def test_kml_has_each_bird_and_each_named_area(survey, tmp_path):
    path = exported(survey, tmp_path / "all.kml")
    birds, areas = (geopandas.read_file(path, layer=name) for name in ("birds", "areas"))
    assert birds.get_coordinates().to_numpy() == pytest.approx(
        survey.birds.get_coordinates().to_numpy(), abs=1e-8, rel=0
    )
    assert areas["Name"][0].startswith(f"{FORMULA}: {survey.areas['estimate'][0]:,.0f} (")
    assert shapely.area(areas.geometry[0] ^ survey.areas.geometry[0]) < 1e-10


def test_kml_needs_a_place(tmp_path):
    dotted(tmp_path / "in/a.tif")
    with pytest.raises(UsageError, match="no place on Earth"):
        exported(recount(tmp_path), tmp_path / "a.kml")


def test_geojson_is_in_longitude_and_latitude(survey, tmp_path):
    features = json.loads(exported(survey, tmp_path / "birds.geojson").read_text())["features"]
    places = [feature["geometry"]["coordinates"] for feature in features]
    assert places == pytest.approx(survey.birds.get_coordinates().to_numpy(), abs=1e-8, rel=0)
    areas = json.loads(exported(survey, tmp_path / "a.geojson", table="areas").read_text())
    assert areas["features"][0]["properties"]["name"] == FORMULA


@pytest.mark.parametrize("orientation", [1, 3, 6, 7])
@pytest.mark.parametrize("name", ["photo.tif", "photo.jpg"])
def test_dotdotgoose_points_lie_on_the_picture_that_pillow_opens(tmp_path, orientation, name):
    picture = ground(300, 200)
    picture[20, 40] = (255, 0, 0)
    photo = save_photo(tmp_path / "in" / name, picture, orientation=orientation, **EXACT[name])
    content = json.loads(
        exported(recount(tmp_path, target="gulls"), tmp_path / "a.pnt").read_text()
    )
    (point,) = content["points"][name][content["classes"][0]]
    with Pillow.open(photo) as shown:
        assert np.array(shown)[int(point["y"]), int(point["x"]), 0] == 255


def test_darwin_core_gives_the_checked_total_and_hides_the_site(survey, tmp_path):
    details = {"date": "2024-06-01", "creator": "<Trust> & co", "license": "CC-BY"}
    (row,), eml = archive(survey, tmp_path / "a.zip", **details)
    total = survey.groups[0].estimate
    assert int(row["individualCount"]) == round(total["estimate"])
    assert "sampling error" in row["occurrenceRemarks"]
    assert (row["eventDate"], row["scientificName"]) == ("2024-06-01", "Larus fuscus")
    assert int(row["sampleSizeValue"]) == pytest.approx(30 * 22, abs=1)
    assert (row["decimalLatitude"], row["decimalLongitude"]) == ("54.1", "15.0")
    bird = survey.birds.geometry[0]
    away_m = pyproj.Geod(ellps="WGS84").inv(15, 54.1, bird.x, bird.y)[2]
    assert 1000 < away_m < float(row["coordinateUncertaintyInMeters"])
    assert eml.findtext("dataset/creator/organizationName") == "<Trust> & co"
    assert "/licenses/by/4.0/" in eml.find("dataset/intellectualRights/para/ulink").get("url")
    with zipfile.ZipFile(tmp_path / "a.zip") as files:
        text = b"".join(map(files.read, files.namelist())).decode()
    assert not any(secret in text for secret in ("secret ledge", "HYPERLINK", "54.14"))


def test_exact_locations_must_be_asked_for(survey, tmp_path):
    (row,), _ = archive(survey, tmp_path / "a.zip", "=a\tb\n", exact_locations=True)
    assert shapely.from_wkt(row["footprintWKT"]).buffer(1e-6).contains(survey.birds.union_all())
    assert int(row["coordinateUncertaintyInMeters"]) == pytest.approx(np.hypot(15, 11), abs=1)
    assert row["scientificName"] == "'=a b "


def test_each_visit_is_an_event_even_across_180_degrees(tmp_path):
    place = {"crs": "EPSG:4326", "transform": rasterio.Affine(1e-6, 0, 179.9998, 0, -1e-6, -17)}
    for seed, (day, birds) in enumerate({"2024-06-01": 5, "2024-07-01": 0}.items()):
        dotted(tmp_path / f"in/{day}.tif", birds=birds, seed=seed, **place)
    rows, _ = archive(recount(tmp_path), tmp_path / "a.zip")
    assert [(r["eventDate"], r["individualCount"], r["occurrenceStatus"]) for r in rows] == [
        ("2024-06-01", "5", "present"),
        ("2024-07-01", "0", "absent"),
    ]
    assert {abs(float(row["decimalLongitude"])) for row in rows} == {180}
    assert len({row[key] for row in rows for key in ("eventID", "occurrenceID")}) == 4
    assert "must not be added up" in rows[0]["eventRemarks"]


@pytest.mark.parametrize("suffix", ["gpkg", "csv", "geojson", "pnt", "zip"])
def test_no_birds_and_no_place_can_be_exported_here_and_on_s3(folder, suffix):
    dotted(f"{folder}/in/bare.tif", birds=0)
    species = ["--species", "Aves"] if suffix == "zip" else []
    assert run(recount(folder).path, "--to", f"{folder}/a.{suffix}", *species) == 0
    with storage.local_copy(f"{folder}/a.{suffix}") as path:
        if suffix == "zip":
            with DwCAReader(path) as reader:
                terms = {term.rpartition("/")[2] for term in reader.rows[0].data}
                assert ("eventID" in terms, "decimalLatitude" in terms) == (True, False)
        elif suffix == "pnt":
            assert json.loads(path.read_text())["points"] == {"bare.tif": {"birds": []}}
        else:
            assert len(geopandas.read_file(path, layer="birds" if suffix == "gpkg" else None)) == 0


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.shp", {}, "end the name in one of"),
        ("a.zip", {}, "needs the species"),
        ("a.zip", {"species": "Aves", "date": "01/02/2024"}, "year first"),
        ("a.zip", {"species": "Aves", "location": "95,1"}, "latitude and the longitude"),
        ("a.csv", {"table": "series"}, "this result has only groups, areas"),
        ("a.gpkg", {"round_degrees": 1}, "does not apply"),
        ("a.kml", {"table": "cells"}, "can hold birds, areas"),
        ("a.png", {"image": "other.tif"}, "no such image or group"),
    ],
)
def test_a_wrong_request_writes_nothing(survey, tmp_path, name, options, message):
    with pytest.raises(UsageError, match=message):
        exported(survey, tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def test_a_file_is_replaced_only_when_asked(survey, tmp_path, capsys):
    path = tmp_path / "mine.pnt"
    path.write_text("days of work")
    assert run(survey.path, "--to", path) == 2
    assert "--overwrite" in capsys.readouterr().err
    assert path.read_text() == "days of work"
    assert run(survey.path, "--to", path, "--overwrite") == 0
    assert len(json.loads(path.read_text())["points"][IMAGE]["birds"]) == survey.total


def test_nests_are_not_published_as_birds(tmp_path):
    dotted(tmp_path / "in/a.tif")
    survey = recount(tmp_path, target="Gannet nests")
    (nests,), eml = archive(survey, tmp_path / "a.zip")
    (birds,), _ = archive(survey, tmp_path / "b.zip", unit="individuals")
    assert (nests["organismQuantity"], nests["organismQuantityType"]) == ("20", "nests")
    assert ("individualCount" in nests, birds["individualCount"]) == (False, "20")
    schema = eml.get("{http://www.w3.org/2001/XMLSchema-instance}schemaLocation").split()
    assert (f"{{{schema[0]}}}eml", "eml-gbif-profile" in schema[1]) == (eml.tag, True)
