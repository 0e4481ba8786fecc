"""`report.html`: what it says, what it shows, and what it costs."""

import base64
import io
import re

import numpy as np
import PIL.Image
import pytest

from birdsurvey.imagery import Reader
from birdsurvey.results.report import figures, refresh_report
from tests.browsing import chromium, visiting
from tests.doubles import DotCounter, count_dots
from tests.imagery.fixtures import ground, save_photo, save_raster, utm, with_birds
from tests.review.reviewing import check, colony, opened, recount, save_areas

SCRIPT = '"><img src=x onerror=alert(1)><!--pictures-->{{ 7 }}'


def html(folder):
    return (folder / "out/report.html").read_text()


def pictures(folder, kind):
    found = re.findall(rf"data:image/{kind};base64,([^\"]+)", html(folder))
    return [np.array(PIL.Image.open(io.BytesIO(base64.b64decode(data)))) for data in found]


def test_it_opens_offline_and_users_text_stays_text(tmp_path):
    truth = colony(tmp_path / "in", name=f"{SCRIPT}.tif")
    (tmp_path / f"in/broken {SCRIPT}.jpg").write_bytes(b"")
    areas = save_areas(tmp_path / "areas.parquet", (SCRIPT, "corner"))
    survey = recount(tmp_path, areas=areas, target=SCRIPT)
    before = pictures(tmp_path, "jpeg")
    with chromium() as browser:
        with visiting(browser, (tmp_path / "out/report.html").as_uri()) as page:
            assert page.inner_text("h1") == f"2,400 {SCRIPT}"
            assert "error at this site is not known" in page.inner_text("header")
            row = page.locator("#areas tr").nth(1).locator("td").all_inner_texts()
            assert row[:2] == [SCRIPT, f"{survey.areas['count'][0]:,}"]
            assert f"broken {SCRIPT}.jpg\tfailed" in page.inner_text("#notes")
            assert page.locator("img, script").count() == 0
            page.uncheck("#density")
            assert not page.locator(".density").is_visible()

        total = check(opened(survey.path), truth, 40).record.estimate
        with visiting(browser, (tmp_path / "out/report.html").as_uri()) as page:
            assert page.inner_text("h1") == f"{total['estimate']:,.0f} {SCRIPT}"
            methods = page.inner_text("#methods")
    for fact in ("2.0 cm per pixel", "checked 40 small plots", survey.record.model.sha256[:12]):
        assert fact in methods
    assert [each.tobytes() for each in pictures(tmp_path, "jpeg")] == [e.tobytes() for e in before]


@pytest.mark.parametrize("tiles", [1, 2])
def test_a_mosaic_is_shown_with_its_density_without_being_read_again(tmp_path, monkeypatch, tiles):
    picture = np.full((2000, 3000, 3), 60, np.uint8)
    picture[:1000, 1500:, 1] = 200
    picture[:8], picture[-8:] = 2, 252  # It fills its range, and so is not stretched.
    picture[1500:1600:10, 700:800:10] = (255, 0, 0)
    for index, tile in enumerate(np.hsplit(picture, tiles)):
        save_raster(tmp_path / f"in/{index}.tif", tile, **utm(index * 1500))
    reread, read = [], figures.read_shown
    monkeypatch.setattr(figures, "read_shown", lambda r, at: reread.append(at) or read(r, at))
    recount(tmp_path)
    assert 0 < sum(at.width * at.height for at in reread) <= 12 * 256**2

    overview, (density,) = pictures(tmp_path, "jpeg")[0], pictures(tmp_path, "png")
    height, width = overview.shape[:2]
    assert width / height == pytest.approx(1.5, abs=0.01)
    quarters = overview[height // 4 :: height // 2, width // 4 + 30 :: width // 2, 1]
    assert quarters.ravel() == pytest.approx([60, 200, 60, 60], abs=5)
    rows, columns = np.nonzero(density[..., 3])
    middle = columns.mean() / density.shape[1], rows.mean() / density.shape[0]
    assert middle == pytest.approx((745 / 3000, 1545 / 2000), abs=0.01)


def test_the_first_close_up_is_where_the_methods_disagree_most(tmp_path, monkeypatch):
    def disagreeing(self, scene, one=DotCounter._one):
        findings = one(self, scene)
        cells = findings.cells
        cells["count_accnn"] += (cells["x"] == 768) * (1 + 8 * (cells["y"] == 512))
        return findings

    monkeypatch.setattr(DotCounter, "_one", disagreeing)
    colony(tmp_path / "in")
    birds = recount(tmp_path).birds.query("768 <= x < 1024 and 512 <= y < 768")
    first = html(tmp_path).partition("least certain")[2].partition("</figure>")[0]
    assert "colony.tif, at pixel 768, 512" in first
    dots = np.array(re.findall(r"M([\d.]+) ([\d.]+)h0", first), float)
    assert dots.tolist() == (birds[["x", "y"]].to_numpy() - (768, 512)).tolist()
    shown = PIL.Image.open(io.BytesIO(base64.b64decode(re.search('base64,([^"]+)', first)[1])))
    assert (np.array(shown)[..., 0][tuple(dots.astype(int).T[::-1])] > 150).all()


def test_it_stays_under_ten_megabytes(tmp_path):
    noise = np.random.default_rng(0).integers(0, 250, (940, 940, 3), np.uint8)
    for index in range(8):
        save_photo(tmp_path / f"in/{index}.bmp", with_birds(np.roll(noise, index, 0), 300)[0])
    record = count_dots(tmp_path / "in", tmp_path / "out", group_by="image").record
    group = record.groups[0].model_copy(update={"group": "<" * 5000, "kind": "photo"})
    many = {"groups": [group] * 20_000, "notes": ["<" * 5000] * 20_000}
    refresh_report(str(tmp_path / "out"), record.model_copy(update=many))
    assert "6 of 8 are shown" in html(tmp_path)
    assert "19,700 more are in" in html(tmp_path)
    assert (tmp_path / "out/report.html").stat().st_size < 10e6


def test_no_more_pixels_are_decoded_than_the_limit(tmp_path, monkeypatch):
    for index in range(5):
        save_photo(tmp_path / f"in/{index}.png", with_birds(ground(seed=index), 30)[0])
    monkeypatch.setattr(figures, "MOST_DECODED_PIXELS", 600 * 400)
    opened_images = []
    monkeypatch.setattr(figures, "Reader", lambda at: opened_images.append(at) or Reader(at))
    recount(tmp_path)
    assert len(opened_images) <= 2
    assert "1 of 5 are shown" in html(tmp_path)
