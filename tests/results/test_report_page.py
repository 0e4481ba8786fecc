"""`report.html` in real Chromium, as someone who will quote it reads it."""

import io
import re
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path

import geopandas
import numpy as np
import PIL.Image
import pytest
import rasterio
import shapely

from benchmarks.flight_simulation import Flight
from birdsurvey.results.report import contents, figures
from birdsurvey.results.words import of_target, signed_percent
from birdsurvey.review.scopes import Name
from tests.browsing import chromium, visiting
from tests.doubles import UTM, DotCounter, dotted
from tests.imagery.fixtures import ground, save_photo, with_birds
from tests.review.reviewing import CORNER, LEFT, check, colony, inside, opened, recount, save_areas

BARE = shapely.box(801, 501, 803.9, 503.9)
"""It lies between the spots where birds may stand."""
START = datetime(2024, 6, 1, 9)


@pytest.fixture(scope="module")
def reading():
    with chromium() as browser:

        @contextmanager
        def read(survey):
            with visiting(browser, Path(survey.path, "report.html").as_uri()) as page:
                yield page

        yield read


@pytest.fixture(scope="module")
def colonies(tmp_path_factory):
    """A reviewed mosaic whose polygons have no column `name`."""
    folder = tmp_path_factory.mktemp("colonies")
    truth = colony(folder / "in")
    names = ["colony-1", "colony-2", "colony-279"]
    frame = geopandas.read_parquet(save_areas(folder / "a.parquet", names, (LEFT, CORNER, BARE)))
    frame.insert(0, "Species", "Chinstrap")
    frame.rename(columns={"name": "Code"}).assign(Count1=[9, 8, 16]).to_parquet(
        folder / "a.parquet"
    )
    return check(opened(recount(folder, areas=folder / "a.parquet").path), truth, 70)


def rows(page, table):
    script = "rows => rows.map(row => [...row.cells].map(cell => cell.innerText.trim()))"
    return page.locator(f"{table} tbody tr").evaluate_all(script)


def number(text):
    return int(re.search(r"\d[\d,]*", text)[0].replace(",", ""))


def camera(folder, birds_by_hour, seed=0):
    view = ground(320, 240, seed)
    for hour, birds in birds_by_hour.items():
        path = folder / f"{START + timedelta(hours=hour):%Y%m%d_%H%M%S}.png"
        save_photo(path, view // 12 if birds is None else with_birds(view, birds, hour)[0])


def test_each_colony_is_named_on_the_map_and_shown_close_up_with_the_zeros_first(reading, colonies):
    with reading(colonies) as page:
        tags = page.locator("#imagery .tag")
        assert tags.all_inner_texts() == ["colony-1", "colony-2", "colony-279"]
        tag, outline = tags.last.bounding_box(), page.locator("#imagery .area").last.bounding_box()
        assert tag["x"] < outline["x"] < tag["x"] + tag["width"]
        assert abs(tag["y"] - outline["y"]) < 25
        captions = page.locator("#area-close-ups figcaption").all_inner_texts()
        assert [each.partition(":")[0] for each in captions] == [
            "colony-279",
            "colony-2",
            "colony-1",
        ]
        assert captions[0] == "colony-279: 0 birds."
        assert page.locator(f"{tags.last.get_attribute('href')} .chosen").count() == 1


def test_areas_have_their_own_names_and_columns_and_add_up_to_the_whole(reading, colonies):
    with reading(colonies) as page:
        *parts, whole = rows(page, "#areas")
    assert parts[2][0].splitlines() == ["colony-279", "Species: Chinstrap; Count1: 16"]
    assert parts[3][0] == "Outside any area"
    assert sum(number(row[2]) for row in parts) == number(whole[2]) == colonies.total


def test_the_first_lines_give_the_checked_total_and_who_checked(reading, colonies):
    total = colonies.record.estimate
    with reading(colonies) as page:
        title, interval, *_ = filter(None, page.inner_text("header").splitlines())
        assert title == f"{total['estimate']:,.0f} birds"
        assert interval == f"95% interval: {total['low']:,.0f} to {total['high']:,.0f}."
        assert "one mosaic (661 m² of counted ground" in page.inner_text("#counted")
        assert "A person checked 70 plots, drawn at random" in page.inner_text("#checked")
        assert not re.search(r"Kind|-0%|DAM \d", page.inner_text("body"))


@pytest.mark.parametrize(("media", "width"), [("screen", 390), ("print", 680)])
def test_nothing_is_cut_off_on_a_phone_or_on_paper(reading, colonies, media, width):
    outside_or_broken = """() => {
      const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), found = [];
      while (walker.nextNode()) for (const word of walker.currentNode.data.matchAll(/\\w+/g)) {
        const range = new Range();
        range.setStart(walker.currentNode, word.index);
        range.setEnd(walker.currentNode, word.index + word[0].length);
        const boxes = [...range.getClientRects()];
        if (boxes.length > 1 || boxes.some(at => at.left < 0 || at.right > innerWidth))
          found.push(word[0]);
      }
      return found;
    }"""
    with reading(colonies) as page:
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(media=media)
        assert page.evaluate(outside_or_broken) == []
        assert page.locator("#imagery .tag:visible").count() == 3
        # A printer leaves out backgrounds.
        page.add_style_tag(content="* { background: none !important }")
        key = np.array(PIL.Image.open(io.BytesIO(page.locator(".ramp").screenshot())))[..., :3]
        assert (np.abs(key - np.array([240, 70, 40])).max(2) < 5).mean() > 0.15


def test_a_colony_that_was_checked_whole_has_its_total_in_the_first_lines(reading, tmp_path):
    truth = colony(tmp_path / "in")
    review = opened(recount(tmp_path, areas=save_areas(tmp_path / "areas.parquet")).path)
    with reading(check(review, truth, focus=Name("colony.tif", 1))) as page:
        true = len(inside(CORNER, truth))
        assert f"A person checked corner: {true} (counted in full)" in page.inner_text("#checked")
        assert rows(page, "#areas")[1][1].split() == [str(true), "(counted", "in", "full)"]
        assert "An observer checked 1 area" in page.inner_text("#methods")


@pytest.mark.parametrize(
    ("option", "title", "left_out", "method"),
    [
        ("within", "inside the chosen", "outside the polygons of a.parquet", "only inside chosen"),
        ("exclude", "outside the excluded", "inside the polygons of a.parquet", "that we excluded"),
    ],
)
def test_ground_that_was_left_out_is_said(reading, tmp_path, option, title, left_out, method):
    colony(tmp_path / "in", 200)
    survey = recount(tmp_path, **{option: save_areas(tmp_path / "a.parquet")})
    with reading(survey) as page:
        assert page.inner_text("h1") == f"{survey.total} birds {title} ground"
        assert left_out in page.inner_text("#left-out")
        assert method in page.inner_text("#methods")
        assert "Shaded ground was not counted" in page.inner_text("#imagery")


@pytest.mark.parametrize("in_crowds", [np.nan, 50])
def test_methods_credits_only_what_made_the_count(reading, tmp_path, monkeypatch, in_crowds):
    def counting(self, scene, one=DotCounter._one):
        findings = one(self, scene)
        findings.cells["count_accnn"] = in_crowds
        return findings

    monkeypatch.setattr(DotCounter, "_one", counting)
    dotted(tmp_path / "in/a.tif", birds=1)
    with reading(recount(tmp_path, threshold=0.25)) as page:
        assert ("A-CCNN" in page.inner_text("#methods")) == (in_crowds == 50)
        assert "least score of an individual to 0.25" in page.inner_text("#methods")
        assert page.inner_text("h1") == "1 bird"
        assert ("two networks each make" in page.inner_text("body")) == (in_crowds == 50)


def test_a_camera_leads_with_its_peak_and_a_chart_whose_gaps_are_open(reading, tmp_path):
    camera(tmp_path / "in", {0: 5, 3: 9, 12: None, 24: 4, 24 * 78: 2, 24 * 79: 3})
    (tmp_path / "in/20240605_090000.png").touch()
    survey = recount(tmp_path)
    with reading(survey) as page:
        assert page.inner_text("h1") == "A peak of 9 birds, on 1 June 2024 at 12:00"
        assert page.locator("section").first.get_attribute("id") == "series"
        assert page.locator(".time").all_text_contents()[:2] == ["1 Jun", "17 Jun"]
        assert [line.bounding_box()["width"] < 20 for line in page.locator(".days").all()] == [
            True
        ] * 2
        assert rows(page, "#days")[:3] == [
            ["1 June 2024", "9", "2 of 3", "20240601_120000.png"],
            ["2 June 2024", "4", "1 of 1", "20240602_090000.png"],
            ["5 June 2024", "no usable frame", "0 of 1", ""],
        ]
        assert page.locator("#groups").count() == 0
        assert "5 of 7 frames from a fixed camera" in page.inner_text("#methods")

    review, peak = opened(survey.path), "20240601_120000.png"
    with reading(check(review, np.array([[9.0, 9]]), focus=Name(peak))) as page:
        assert page.inner_text("h1") == "A peak of 5 birds, on 1 June 2024 at 09:00"
        assert rows(page, "#days")[0][1] == "5"
    with reading(checked := check(review, np.empty((0, 2)))) as page:
        assert page.inner_text("h1") == "A peak of 1 bird, on 1 June 2024 at 12:00"
        assert checked.series[["peak", "estimate"]].iloc[0].tolist() == [1, 1]


def test_the_peak_frame_and_day_are_never_what_the_limits_cut(reading, tmp_path, monkeypatch):
    monkeypatch.setattr(figures, "MOST_DECODED_PIXELS", 0)
    monkeypatch.setattr(contents, "MOST_ROWS", 3)
    camera(tmp_path / "in/east", {0: 20, 24: 21, 48: 22, 72: 30})
    camera(tmp_path / "in/west", {0: 1, 24: 2, 48: 1, 72: 6}, seed=1)
    with reading(recount(tmp_path)) as page:
        assert page.locator("#imagery figcaption").all_inner_texts() == [
            "east/20240604_090000.png, the peak frame: 30 dots.",
            "west/20240604_090000.png, the peak frame: 6 dots.",
        ]
        assert [row[1] for row in rows(page, "#days")] == ["22", "30", "6"]
        assert "west, 6 on 4 June 2024" in page.inner_text("#counted")


def test_a_flight_has_one_outline_a_scale_and_a_lost_photo_covered(reading, tmp_path):
    flight = Flight(gsd_m=0.12, size=(400, 300), overlap=0.7)
    flown = flight.fly(ground(481, 451), tmp_path / "in")
    lost = min(
        flown,
        key=lambda name: np.hypot(*(flown[name] @ (200, 150, 1))[:2] / flown[name][2, 2] - 230),
    )
    (tmp_path / "in" / lost).write_bytes((tmp_path / "in" / lost).read_bytes()[:9000])
    lawn = shapely.Polygon(
        [flight.lonlat(*at) for at in [(60, 60), (420, 60), (420, 390), (60, 390)]]
    )
    geopandas.GeoDataFrame({"name": ["lawn"]}, geometry=[lawn], crs=4326).to_file(
        tmp_path / "a.gpkg"
    )
    with reading(recount(tmp_path, areas=tmp_path / "a.gpkg")) as page:
        outline = page.locator("#imagery .area")
        assert outline.get_attribute("d").count("M") == 1
        bar_px = page.locator("#imagery .bar").bounding_box()["width"]
        width_m = (
            outline.bounding_box()["width"] / bar_px * number(page.inner_text("#imagery .length"))
        )
        assert width_m == pytest.approx(360 * 0.12, rel=0.08)
        assert (
            f"{lost}, which could not be read. Its neighbours cover its ground."
            in page.inner_text("#left-out")
        )
        for part in ("#counted", "#methods"):
            assert f"{len(flown) - 1} of {len(flown)} drone photos" in page.inner_text(part)
            assert re.search(r"(m²|ha) of counted ground", page.inner_text(part))


def test_each_number_of_a_sample_says_whether_it_is_of_the_ground_seen(reading, tmp_path):
    for seed in range(4):
        dotted(tmp_path / f"in/{seed}.tif", birds=10 + seed, seed=seed)
    survey = recount(tmp_path, gsd="5cm", sample_of="2.4ha")
    interval = "{low:,.0f} to {high:,.0f}".format_map(survey.record.expanded)
    with reading(survey) as page:
        assert page.inner_text("h1") == "About 460 birds on the whole 2.4 ha"
        assert interval in page.inner_text(".qualifier")
        assert rows(page, "#photos") == [[f"{at}.tif", f"{10 + at}"] for at in range(4)]
        assert page.inner_text("#ground-seen").startswith("46 birds. An automatic count")
        methods = page.inner_text("#methods")
    assert "The automatic count on the ground seen was 46." in methods
    assert f"The estimate for the whole was 460 ({interval})." in methods


def test_north_is_where_the_imagery_has_it(reading, tmp_path):
    east_is_up = rasterio.Affine(0, -0.02, 500_000, -0.02, 0, 6_000_000)
    dotted(tmp_path / "in/a.tif", **UTM | {"transform": east_is_up})
    with reading(recount(tmp_path)) as page:
        assert page.get_attribute("#imagery .north path", "transform") == "rotate(-90.0)"


def test_occasions_are_not_added_up_and_a_day_of_empty_files_is_listed(reading, tmp_path):
    for seed, (day, birds) in enumerate({"2024-06-01": 5, "2024-06-08": 12}.items()):
        dotted(tmp_path / f"in/{day}/a.tif", birds=birds, seed=seed, **UTM)
    (tmp_path / "in/2024-06-15").mkdir()
    (tmp_path / "in/2024-06-15/a.tif").touch()
    with reading(recount(tmp_path)) as page:
        assert page.inner_text("h1") == "12 birds, the highest of 2 counts"
        assert [row[1:3] for row in rows(page, "#groups")] == [
            ["5", "1 of 1"],
            ["12", "1 of 1"],
            ["not counted", "0 of 1"],
        ]
        assert "2 of 3 mosaic images" in page.inner_text("#methods")


@pytest.mark.parametrize(
    "pair",
    [
        "birds/bird",
        "boobies/booby",
        "magpies/magpie",
        "albatrosses/albatross",
        "geese/goose",
        "ibis/ibis",
        "pairs of gulls/pair of gulls",
        "waterfowl/waterfowl",
    ],
)
def test_one_of_anything_is_singular(pair):
    several, one = pair.split("/")
    assert (of_target(1, several), of_target(2, several)) == (f"1 {one}", f"2 {several}")


def test_no_share_is_minus_nothing():
    assert list(map(signed_percent, (-0.002, 0.02, -0.5))) == ["0%", "+2%", "−50%"]
