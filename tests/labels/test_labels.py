import json

import geopandas
import numpy as np
import PIL.Image
import pytest
import rasterio
import shapely
from rasterio.transform import from_origin

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.labels import read_sets
from birdsurvey.training.pictures import LABELLED, make_pictures
from tests.labelled import png

BIRDS = [(30.5, 20), (100, 64.5)]
BOXES = [(x - 8, y - 2, x + 8, y + 2) for x, y in BIRDS]
VOC = "<object><name>gull</name><bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox></object>"  # noqa: E501
COCO = {
    "images": [{"id": 7, "file_name": "nest é.png"}],
    "categories": [{"id": 1, "name": "gull"}],
    "annotations": [
        {"id": i, "image_id": 7, "category_id": 1, "bbox": [box[0], box[1], 16, 4]}
        for i, box in enumerate(BOXES)
    ],
}
PNT = {
    "classes": ["gull"],
    "points": {"nest é.png": {"gull": [{"x": x, "y": y} for x, y in BIRDS]}},
}
SAME_BIRDS = {
    "points": ("labels.csv", "image,x,y\nnest é.png,30.5,20\nnest é.png,100,64.5"),
    "spreadsheet": (
        "counts.csv",
        "\ufeffGull survey;;\r\n;;\r\nImage;X (px);Y\r\n"
        "NEST é.PNG;30,5;20\r\n;;\r\nnest é;100;64,5\r\n",
    ),
    "tabs": ("labels.tsv", "x\ty\tfile name\n30.5\t20\tnest é.png\n100\t64.5\tnest e\u0301.png"),
    "deepforest": (
        "boxes.csv",
        "image_path,xmin,ymin,xmax,ymax,label\n"
        + "".join("C:\\data\\nest é.png,{},{},{},{},Bird\n".format(*box) for box in BOXES),
    ),
    "coco": ("annotations/instances.json", json.dumps(COCO)),
    "yolo": ("labels/nest é.txt", "".join(f"0 {x / 200} {y / 100} 0.08 0.04\n" for x, y in BIRDS)),
    "voc": ("nest é.xml", f"<annotation>{''.join(VOC.format(*b) for b in BOXES)}</annotation>"),
    "dotdotgoose": ("survey.pnt", json.dumps(PNT)),
}


def folder_with(folder, name, text):
    storage.write(f"{folder}/images/nest é.png", png(np.zeros((100, 200, 3), np.uint8)))
    storage.write(f"{folder}/{name}", text if isinstance(text, bytes) else text.encode())
    return str(folder)


@pytest.mark.parametrize("kind", SAME_BIRDS)
def test_every_format_gives_the_same_birds(tmp_path, kind):
    ((labelled,),) = (s.images for s in read_sets([folder_with(tmp_path, *SAME_BIRDS[kind])]))
    assert labelled.birds[:, :2] == pytest.approx(np.array(BIRDS))
    size_px = 8 if kind in ("deepforest", "coco", "yolo", "voc") else np.nan
    assert labelled.birds[:, 2] == pytest.approx([size_px] * 2, nan_ok=True)
    assert labelled.ground is None


def test_labels_are_read_from_a_folder_or_a_named_file_anywhere(folder):
    folder_with(folder, *SAME_BIRDS["spreadsheet"])
    by_folder, by_file = read_sets([folder, f"{folder}/counts.csv"])
    assert by_folder.name == by_file.name == "folder"
    assert by_file.images[0].birds[:, :2].tolist() == [list(bird) for bird in BIRDS]


@pytest.mark.parametrize(
    "text", ["image,x,y\nnest é.png", "image_path,xmin,ymin,xmax,ymax\nnest é.png,0,0,0,0"]
)
def test_an_image_may_be_listed_as_having_no_birds(tmp_path, text):
    (labels,) = read_sets([folder_with(tmp_path, "labels.csv", text)])
    assert [len(each.birds) for each in labels.images] == [0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "image,x,y\nnest é.png,1,1\ngone.png,1,1",
            r"labels.csv, row 3: there is no image gone.png",
        ),
        ("image,x,y\n\nnest é.png,250,1", r"row 3: the point 250, 1 lies outside .* 200 × 100"),
        ("image,x,y\nnest é.png,12,", "row 2: one of x, y is missing"),
        ("image,x,y\nnest é.png,left,3", "row 2: x is 'left'"),
        ("image;x;y\nnest é.png;1.234;3", "row 2: .* decimals or thousands"),
        ("image,x,y\nnest é.png,30,5,20,5", "row 2: there are more values than columns"),
        ("image,east,north\nnest é.png,1,1", "no header row"),
        ("image,x,y\nnest é.png,1,1".encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_wrong_table_names_its_file_row_and_cause(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        read_sets([folder_with(tmp_path, "labels.csv", text)])


def test_a_broken_or_doubtful_folder_says_what_to_do(tmp_path):
    with pytest.raises(UsageError, match="holds no labels"):
        read_sets([folder_with(tmp_path, "readme.txt", "gulls")])
    with pytest.raises(UsageError, match=r"a\.json: it is not valid COCO"):
        read_sets([folder_with(tmp_path, "a.json", "{")])
    with pytest.raises(UsageError, match=r"could be in a\.json or survey\.pnt"):
        read_sets([folder_with(tmp_path, *SAME_BIRDS["dotdotgoose"])])


def test_a_seal_is_never_taught_as_a_bird(tmp_path):
    rows = "image,x,y,class\nnest é.png,1,1,Adult\nnest é.png,2,2,chick\nnest é.png,3,3,seal"
    folder = folder_with(tmp_path, "labels.csv", rows)
    with pytest.raises(UsageError, match=r"Adult \(1\), chick \(1\), seal \(1\).*--classes"):
        read_sets([folder])
    with pytest.raises(UsageError, match="no label is gull"):
        read_sets([folder], ["gull"])
    (labels,) = read_sets([folder], ["adult", "chick"])
    assert list(labels.images[0].birds[:, 0]) == [1, 2]


@pytest.fixture
def mosaic(tmp_path):
    """Two small colonies at opposite corners of a mosaic, as points in longitude and latitude."""
    transform = from_origin(500_000, 6_000_000, 0.05, 0.05)
    place = {"crs": "EPSG:32632", "transform": transform, "dtype": "uint8"}
    with rasterio.open(tmp_path / "mosaic.tif", "w", "GTiff", 900, 900, 3, **place) as raster:
        raster.write(np.full((3, 900, 900), 90, np.uint8))
    xy = np.array(
        [(at + 30 * i, at + 30 * j) for at in (60, 760) for i in range(3) for j in range(3)]
    )
    points = geopandas.GeoSeries.from_xy(*(transform @ xy.T), crs=32632)
    points.to_crs(4326).to_file(tmp_path / "birds.gpkg")
    return xy


def test_in_a_mosaic_only_the_ground_among_the_points_is_taught(tmp_path, mosaic):
    (labels,) = read_sets([tmp_path])
    assert labels.images[0].birds[:, :2] == pytest.approx(mosaic, abs=0.01)
    (picture,) = make_pictures(labels.images, tmp_path, 1)
    known = picture.pixels[..., 3] == LABELLED
    assert known[75, 75] and known[775, 805]
    assert not known[150:730].any()
    assert len(picture.birds) == len(mosaic)


def test_polygons_say_which_part_of_a_mosaic_is_labelled(tmp_path, mosaic):
    top_third = shapely.box(500_000, 6_000_000 - 15, 500_045, 6_000_000)
    geopandas.GeoSeries([top_third], crs=32632).to_file(tmp_path / "labelled.gpkg")
    (picture,) = make_pictures(read_sets([tmp_path])[0].images, tmp_path, 1)
    assert picture.labelled_px == pytest.approx(900 * 300, rel=0.01)
    assert len(picture.birds) == 9


def test_dotdotgoose_points_on_a_turned_photo_are_set_upright(tmp_path):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6  # A viewer turns it a quarter clockwise.
    PIL.Image.new("RGB", (200, 100)).save(tmp_path / "a.jpg", exif=exif)
    points = {"points": {"a.jpg": {"gull": [{"x": 30, "y": 20}]}, "opened.jpg": {}}}
    (tmp_path / "a.pnt").write_text(json.dumps(points))
    assert read_sets([tmp_path])[0].images[0].birds[0, :2] == pytest.approx([80, 30])
