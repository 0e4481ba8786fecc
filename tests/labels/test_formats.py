"""Labels as tools really save them give the same birds, or a message that names the doubt."""

import json
import math

import geopandas
import numpy as np
import PIL.Image
import pytest

from birdsurvey.cli import main
from birdsurvey.errors import UsageError
from birdsurvey.labels import read_sets
from birdsurvey.labels.reviewed import read_labels
from tests.doubles import UTM, count_dots, dotted
from tests.imagery.test_brightness import SCENE, in_square_degrees
from tests.labels.test_labels import BIRDS, BOXES, COCO, PNT, VOC, folder_with
from tests.review import reviewing

NAME = "nest é.png"
TURNED = [
    [(x + 8 * a * 0.8 - 2 * b * 0.6, y + 8 * a * 0.6 + 2 * b * 0.8) for a, b in corners]
    for x, y in BIRDS
    for corners in [((-1, -1), (1, -1), (1, 1), (-1, 1))]
]


def each(template, rows=BIRDS):
    return "".join(template.format(*np.ravel(row)) for row in rows)


def coco(annotations, size=(200, 100), **category):
    images = [{"id": 7, "file_name": NAME, "width": size[0], "height": size[1]}]
    rows = [{"image_id": 7, "category_id": 1} | row for row in annotations]
    categories = [{"id": 1, "name": "gull"} | category]
    return json.dumps({"images": images, "categories": categories, "annotations": rows})


def studio(values, image="/data/upload/3/0a1b2c3d-nest_%C3%A9.png"):
    sized = {"original_width": 200, "original_height": 100}
    result = [sized | {"id": n, "value": value} for n, value in enumerate(values)]
    return json.dumps([{"id": 1, "data": {"image": image}, "annotations": [{"result": result}]}])


def labelme(shapes, kind):
    rows = [{"label": "gull", "points": points, "shape_type": kind} for points in shapes]
    return json.dumps({"shapes": rows, "imagePath": f"..\\{NAME}", "imageWidth": 200})


def cvat(shapes):
    return (
        f'<annotations><image name="{NAME}" width="200" height="100">{shapes}</image></annotations>'
    )


FRACTIONS = np.divide(BIRDS, (200, 100))
POSES = each("0 {0} {1} 0.08 0.04 {0} {1} 2 0 0 0\n", FRACTIONS)
POINTS = {
    "CellCounter_nest é.xml": f"<CellCounter_Marker_File><Image_Filename>{NAME}</Image_Filename>"
    "<Marker_Data><Marker_Type><Type>1</Type>"
    + each("<Marker><MarkerX>{}</MarkerX><MarkerY>{}</MarkerY></Marker>", np.subtract(BIRDS, 0.5))
    + "</Marker_Type><Marker_Type><Type>2</Type></Marker_Type></Marker_Data>"
    "</CellCounter_Marker_File>",
    "flock.json": coco([{"keypoints": [*BIRDS[0], 2, 0, 0, 0, *BIRDS[1], 2]}]),
    "nest é.json": labelme([[bird] for bird in BIRDS], "point"),
    "cvat.xml": cvat(f'<points label="gull" points="{each("{},{};")[:-1]}"/>'),
    "studio.json": studio(
        [{"x": x / 2, "y": y, "width": 0.3, "keypointlabels": ["gull"]} for x, y in BIRDS]
    ),
    "fractions.csv": "image,x,y\n" + each(NAME + ",{},{}\n", FRACTIONS),
    "image size.csv": "image,x,y,width,height\n" + each(NAME + ",{},{},200,100\n"),
    "pasted twice.csv": "image,x,y\n" + each(NAME + ",{},{}\n") * 2,
}
SIZED = {
    "half.json": coco([{"bbox": [a / 2, b / 2, 8, 2]} for a, b, *_ in BOXES], (100, 50)),
    "pose.json": coco(
        [{"bbox": [a, b, 16, 4], "keypoints": [a, b, 2, c, d, 2]} for a, b, c, d in BOXES],
        keypoints=["bill", "tail"],
    ),
    "outlines.json": coco([{"segmentation": [np.ravel(box).tolist()]} for box in TURNED]),
    "nest é.xml": "<annotation><size><width>100</width><height>50</height></size>"
    + each(VOC, np.divide(BOXES, 2))
    + "</annotation>",
    "annotations/nest é.xml": "<annotation>"
    + each("<object><robndbox><cx>{}</cx><cy>{}</cy><w>16</w><h>4</h></robndbox></object>")
    + "</annotation>",
    "labels/nest é.txt": POSES,
    "obb/nest é.txt": each("0" + " {}" * 8 + "\n", np.divide(TURNED, (200, 100))),
    "labelTxt/nest é.txt": "gsd:0.1\n" + each("{} " * 8 + "gull 0\n", TURNED),
    "boxes/nest é.json": labelme(np.reshape(BOXES, (2, 2, 2)).tolist(), "rectangle"),
    "annotations.xml": cvat(
        each('<box xtl="{}" ytl="{}" xbr="{}" ybr="{}" rotation="30"/>', BOXES)
    ),
    "turned.json": studio(
        [
            {"x": x / 2, "y": y, "width": 8, "height": 4, "rotation": math.degrees(math.asin(0.6))}
            for (x, y), *_ in TURNED
        ],
        "/data/local-files/?d=images/nest%20%C3%A9.png",
    ),
    "corner.csv": "image,left,top,w,h\n" + each(NAME + ",{},{},16,4\n", BOXES),
    "corners.csv": "image,x1,y1,x2,y2\n" + each(NAME + ",{},{},{},{}\n", BOXES),
    "middle.csv": "image,x_center,y_center,width,height\n" + each(NAME + ",{},{},16,4\n"),
}


def run(*arguments):
    with pytest.raises(SystemExit) as ended:
        main(list(map(str, arguments)))
    assert not ended.value.code


def birds_of(*data):
    ((labelled,),) = (labels.images for labels in read_sets(data))
    return labelled.birds


@pytest.mark.parametrize("name", POINTS | SIZED)
def test_every_tool_gives_the_same_birds(tmp_path, name):
    birds = birds_of(folder_with(tmp_path, name, (POINTS | SIZED)[name]))

    size_px = 8 if name in SIZED else np.nan
    np.testing.assert_allclose(birds, [(*bird, size_px) for bird in BIRDS])


DOUBTS = {
    "corner or its middle": ("a.csv", "image,x,y,width,height\n" + each(NAME + ",{},{},16,4\n")),
    "drop points": ("a.json", coco([{"bbox": [], "segmentation": []}])),
    "no annotations": ("a.json", coco([])),
    "could be birds, or parts": ("a.json", coco([{"bbox": [1, 1, 9, 9], "keypoints": [2] * 6}])),
    "cropped, turned or stretched": ("a.json", coco([{"bbox": [1, 1, 9, 9]}], (100, 200))),
    "not the XML of": ("nest é.xml", "<metadata/>"),
    "not the JSON of": ("a.json", '{"birds": 2}'),
}


@pytest.mark.parametrize("doubt", DOUBTS)
def test_a_doubt_is_named(tmp_path, doubt):
    with pytest.raises(UsageError, match=doubt):
        read_sets([folder_with(tmp_path, *DOUBTS[doubt])])


@pytest.mark.parametrize("held_in", ["keypoints", "segmentation"])
def test_one_annotation_may_hold_a_flock(tmp_path, held_in):
    xy = np.random.default_rng(0).uniform(1, 99, (110, 2))
    held = {"keypoints": np.insert(xy, 2, 2, 1).ravel().tolist(), "segmentation": [[*xy.ravel()]]}
    text = coco([{"bbox": [1, 1, 98, 98], held_in: held[held_in]}])

    np.testing.assert_allclose(birds_of(folder_with(tmp_path, "a.json", text))[:, :2], xy)


@pytest.mark.parametrize(("size", "box"), [((200, 100), (28, 18)), ((100, 200), (78, 28))])
def test_the_stated_size_shows_whether_boxes_are_in_a_photos_stored_pixels(tmp_path, size, box):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.new("RGB", (200, 100)).save(tmp_path / "a.jpg", exif=exif)
    (tmp_path / "a.json").write_text(
        coco([{"bbox": [*box, 4, 4]}], size).replace("nest \\u00e9.png", "a.jpg")
    )

    np.testing.assert_allclose(birds_of(tmp_path), [(80, 30, 4)])


@pytest.mark.parametrize(("suffix", "document"), [("json", COCO), ("pnt", PNT)])
def test_two_saves_count_once_or_are_named(tmp_path, suffix, document):
    for name in ("birds", "birds (1)"):
        folder_with(tmp_path, f"{name}.{suffix}", json.dumps(document))
    assert len(birds_of(tmp_path)) == 2

    folder_with(
        tmp_path, f"later.{suffix}", json.dumps(document).replace("20", "21").replace("18", "19")
    )
    with pytest.raises(UsageError, match=f"later.{suffix} both label .*, and differ"):
        read_sets([tmp_path])


def test_a_yolo_set_may_be_called_labels_and_have_a_readme(tmp_path):
    folder = folder_with(tmp_path / "labels", "nest é.txt", POSES.replace(" 2 0 0 0", ""))
    folder_with(folder, "README.txt", "Gulls of 2024")
    folder_with(folder, "gulls.yaml", "kpt_shape: [1, 2]\nnames: [gull]")

    np.testing.assert_allclose(read_sets([folder], ["gull"])[0].images[0].birds[:, 2], 8)


def test_labels_find_their_images_beside_their_own_folder(tmp_path):
    folder_with(tmp_path, "annotations/a.json", json.dumps(COCO))

    assert len(birds_of(tmp_path / "annotations/a.json")) == 2


def test_images_with_no_points_are_counted_aloud(tmp_path, caplog):
    points = PNT["points"] | {"b.png": {}, "c.png": {"gull": []}}
    with caplog.at_level("WARNING", "birdsurvey"):
        read_sets([folder_with(tmp_path, "a.pnt", json.dumps({"points": points}))])

    assert "2 of its images have no points" in caplog.text


def test_labels_on_long_pixels_follow_them_as_they_are_made_square(tmp_path):
    in_square_degrees(tmp_path / "a.tif", SCENE)
    (tmp_path / "labels.csv").write_text("image,x,y\na.tif,30,20\na.tif,40,24")

    np.testing.assert_allclose(birds_of(tmp_path)[:, :2], [(30, 40), (40, 48)])


@pytest.mark.parametrize("profile", [UTM, {}])
def test_our_own_export_is_labels(tmp_path, profile):
    truth = dotted(tmp_path / "in/a.tif", **profile)
    count_dots(tmp_path / "in", tmp_path / "out")
    run("export", tmp_path / "out", "--to", tmp_path / "in/birds.gpkg")
    assert len(geopandas.list_layers(tmp_path / "in/birds.gpkg")) > 1

    birds = birds_of(tmp_path / "in")

    np.testing.assert_allclose(sorted(birds[:, :2].round(2).tolist()), truth)


def test_a_reviewed_result_is_evaluated_on_its_plots(tmp_path, capsys):
    truth = reviewing.colony(tmp_path / "in")
    reviewing.recount(tmp_path)
    plots = reviewing.check(reviewing.opened(tmp_path / "out"), truth, 5).plots
    assert len(read_labels([tmp_path / "out"])[0].images) == 5

    run("evaluate", tmp_path / "out", "--json")

    assert json.loads(capsys.readouterr().out)["sets"][0]["true"] == plots["count"].sum()


@pytest.mark.parametrize(("birds", "apart"), [(14, False), (110, True), (3, True)])
def test_a_small_flock_or_single_points_in_a_segmentation_are_birds(tmp_path, birds, apart):
    xy = np.random.default_rng(1).uniform(1, 99, (birds, 2))
    text = coco([{"segmentation": xy.tolist() if apart else [xy.ravel().tolist()]}])

    np.testing.assert_allclose(birds_of(folder_with(tmp_path, "a.json", text))[:, :2], xy)


def test_the_ragged_outline_of_a_flying_bird_is_one_bird(tmp_path):
    turn = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    reach = 20 + 16 * np.cos(4 * turn)
    outline = np.column_stack([50 + reach * np.cos(turn), 50 + reach * np.sin(turn)])
    outline[[10, 11]] = outline[[11, 10]]
    text = coco([{"segmentation": [outline.ravel().tolist()]}])

    assert len(birds_of(folder_with(tmp_path, "a.json", text))) == 1


def test_a_save_whose_class_was_renamed_is_not_added_to_the_first(tmp_path):
    folder_with(tmp_path, "a.json", json.dumps(COCO))
    folder_with(tmp_path, "b.json", json.dumps(COCO).replace("gull", "adult"))

    with pytest.raises(UsageError, match="both label"):
        read_sets([tmp_path], ["gull", "adult"])


def test_a_later_save_pasted_below_an_earlier_one_counts_once(tmp_path):
    xy = [(10 * n, 5 * n) for n in range(1, 12)]
    text = "image,x,y\n" + each(NAME + ",{},{}\n", xy[:9] + xy)

    assert len(birds_of(folder_with(tmp_path, "a.csv", text))) == 11


def test_shares_of_the_picture_may_lie_just_over_its_edge(tmp_path):
    text = f"image,x,y\n{NAME},0.5,0.5\n{NAME},1.004,-0.002"

    birds = birds_of(folder_with(tmp_path, "a.csv", text))

    np.testing.assert_allclose(birds[:, :2], [(100, 50), (200.8, -0.2)])


def test_an_upload_to_label_studio_finds_the_image_whose_name_it_changed(tmp_path):
    text = studio([{"x": 10, "y": 20}], "/data/upload/3/0a1b2c3d-%C3%AEle_n_2_1.png")
    folder_with(tmp_path, "a.json", text)
    (tmp_path / "images" / NAME).rename(tmp_path / "images" / "île n_2 (1).png")

    np.testing.assert_allclose(birds_of(tmp_path)[:, :2], [(20, 20)])
