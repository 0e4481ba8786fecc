"""`birdsurvey trend`, from results and tables to its files."""

import shutil
import subprocess
import sys
from datetime import datetime

import numpy as np
import pandas
import pytest
import shapely

import birdsurvey
from birdsurvey import UsageError, storage
from birdsurvey.cli import main
from birdsurvey.trends.job import open_trend
from birdsurvey.trends.visits import UndatedError
from tests.browsing import chromium, visiting
from tests.doubles import UTM, count_dots, dotted
from tests.imagery.fixtures import ground, save_photo, with_birds
from tests.review.reviewing import check, opened, recount, save_areas
from tests.teaching import sites

WEST, EAST = shapely.box(0, 0, 300, 400), shapely.box(300, 0, 600, 400)
TRENDS = "area label visits annual_change low high checked"
VISITS = "area label date count estimate low high coverage"
YEARS = {2020: 800, 2021: 640, 2022: 512, 2023: 410}


def table(folder, counts, first=2010, name="past.csv"):
    """`counts` has a list for each colony, with one for each year."""
    rows = [
        (area, first + at, count) for area, own in counts.items() for at, count in enumerate(own)
    ]
    frame = pandas.DataFrame(rows, columns=["area", "date", "count"])
    storage.write(path := f"{folder}/{name}", frame.to_csv(index=False).encode())
    return path


def counted(folder, year, birds, names=("west", "east"), shapes=(WEST, EAST), mask=None, **options):
    """One year's result. The birds are returned too."""
    place = options.pop("place", UTM)
    truth = dotted(f"{folder}/{year}/in/mosaic.tif", birds=birds, seed=year, mask=mask, **place)
    if shapes:
        options["areas"] = save_areas(f"{folder}/{year}/areas.parquet", names, shapes)
    survey = recount(f"{folder}/{year}", **{"date": f"{year}-06-15"} | options)
    return survey.path, np.array(truth)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("years")
    return [counted(folder, year, birds)[0] for year, birds in YEARS.items()]


def row(trend, area=None, label=None):
    rows = trend.trends.fillna({"area": "", "label": "", "flags": ""})
    return rows.set_index(["area", "label"]).loc[area or "", label or ""]


def test_results_give_each_colony_and_all_together_a_trend(results, tmp_path, capsys):
    with pytest.raises(SystemExit) as ended:
        main(["trend", *results[::-1], results[0], "--out", str(tmp_path)])
    trend = open_trend(tmp_path)
    assert ended.value.code == 0
    assert capsys.readouterr().out.startswith(trend.sentence)
    assert trend.sentence.startswith(
        "Across 2 colonies, counts of birds fell by 20% a year from 2020 to 2023"
    )
    assert list(trend.trends)[:7] == TRENDS.split()
    assert list(trend.visits)[:8] == VISITS.split()
    assert trend.trends["area"].isna().tolist() == [True, False, False]
    assert trend.visits.groupby("season")["count"].sum().to_dict() == YEARS
    overall = row(trend)
    assert overall["annual_change"] == pytest.approx(-0.2, abs=0.001)
    assert overall["low"] < -0.2 < overall["high"] < -0.15
    assert (overall["visits"], overall["checked"], overall["verdict"]) == (
        4,
        False,
        "steep decline",
    )
    assert trend.notes == []


def test_a_table_alone_on_disk_or_s3(folder):
    counts = {
        "gap": [100, None, 100, 100],
        "late": [None, 5000, 5000, 5000],
        "pair": [50, None, 72],
    }
    counts |= {
        "gone": [3, 0, 0],
        "new": [0, 0, 0, 3],
        "empty": [0, 0, 0],
        "once": [9],
        "never": [None],
    }
    trend = birdsurvey.trend(table(folder, counts), f"{folder}/trend")
    assert trend.trends.dropna(subset="area").set_index("area")["verdict"].to_dict() == {
        "empty": "no birds",
        "gap": "stable",
        "gone": "steep decline",
        "late": "stable",
        "never": "not counted",
        "new": "newly occupied",
        "once": "one visit",
        "pair": "change, not a trend",
    }
    pair = row(trend, "pair")
    assert (pair["annual_change"], pair["visits"]) == (pytest.approx(0.2), 2)
    assert pair[["low", "high"]].isna().all()
    assert "a change, and not a trend" in pair["sentence"]
    assert row(trend, "gone")["annual_change"] == -1
    assert abs(row(trend)["annual_change"]) < 0.005


def test_a_first_year_of_imagery_is_said_to_be_left_out_and_how_it_comes_in(results, tmp_path):
    past = table(tmp_path, {"west": [500, 460, 400], "east": [500, 440, 410]}, first=2017)
    trend = birdsurvey.trend([past, results[0]], tmp_path / "trend")
    assert "from 2017 to 2019" in trend.sentence
    assert trend.sentence.endswith(". This leaves out the counts made by another method in 2020.")
    page = (tmp_path / "trend/trend.html").read_text()
    assert page.index("--same-method") < page.index("<figure>")
    assert "Unchecked counts" not in page


def test_a_step_from_ground_counts_to_imagery_is_allowed_for(results, tmp_path):
    on_foot = [round(1000 * 0.8**at) for at in range(4)]
    past = table(tmp_path, {" WEST": on_foot, "East": on_foot, "Wests": [5]})
    trend = birdsurvey.trend([past, *results], tmp_path / "trend")
    overall = row(trend)
    assert overall["annual_change"] == pytest.approx(-0.2, abs=0.002)
    assert overall["unadjusted_change"] > -0.12
    assert row(trend, "west")["visits"] == 8
    assert "a change of method was allowed for" in trend.sentence.lower()
    assert trend.notes[0] == "past.csv: could not match Wests with a colony of any other input."
    assert trend.notes[1] == "Is Wests another spelling of west?"

    alike = birdsurvey.trend([past, *results], tmp_path / "trend", same_method=True)
    assert row(alike)["annual_change"] == pytest.approx(overall["unadjusted_change"])


def test_a_step_that_cannot_be_allowed_for_is_no_decline(results, tmp_path):
    past = table(tmp_path, {"west": [1600, 800], "east": [1600, 800]}, 2018)
    trend = birdsurvey.trend([past, results[0]], tmp_path / "trend")
    assert row(trend)["high"] < 0
    assert set(trend.trends["verdict"]) == {"method changed"}
    assert "The method changed, which may explain it" in trend.sentence


def test_a_colony_that_vanished_as_the_method_changed_is_not_stable(tmp_path):
    past = table(tmp_path, {"west": [100, 101, 99, 100]}, 2016)
    trend = birdsurvey.trend([past, counted(tmp_path, 2020, 0)[0]], tmp_path / "trend")
    assert row(trend, "west")["annual_change"] < -0.1
    assert "none left" in row(trend, "west")["flags"]


@pytest.mark.parametrize("change", ["other model", "other resolution"])
def test_another_model_or_resolution_is_not_a_change_in_birds(tmp_path, change):
    coarse = UTM | {"transform": UTM["transform"] @ UTM["transform"].scale(2)}
    later = {"model_name": "other"} if change == "other model" else {"place": coarse}
    site = {"names": ["all"], "shapes": [shapely.box(0, 0, 1200, 800)]}
    small = {"names": ["all"], "shapes": [shapely.box(0, 0, 600, 400)]}
    paths = [counted(tmp_path, year, 300, **small)[0] for year in (2020, 2021)]
    later |= small if change == "other model" else site
    paths += [counted(tmp_path, year, 150, **later)[0] for year in (2022, 2023)]
    overall = row(birdsurvey.trend(paths, tmp_path / "trend"))
    assert overall["annual_change"] == pytest.approx(0, abs=1e-6)
    assert overall["flags"] == f"{change}; step allowed for"


def test_a_colony_that_was_partly_seen_is_left_out_that_year(results, tmp_path):
    mask = np.broadcast_to(np.arange(600) < 420, (400, 600)).astype(np.uint8) * 255
    trend = birdsurvey.trend([*results, counted(tmp_path, 2024, 328, mask=mask)[0]], tmp_path / "t")
    assert (row(trend, "west")["visits"], row(trend, "east")["visits"]) == (5, 4)
    assert row(trend)["annual_change"] == pytest.approx(-0.2, abs=0.015)
    last = trend.visits.query("area == 'east'").iloc[-1]
    assert (last["coverage"], last["used"]) == (pytest.approx(0.4, abs=0.01), False)
    assert trend.notes[0].startswith("east: a visit on which the colony was only partly seen")


def test_checked_totals_are_used_and_do_not_pass_for_a_rise(tmp_path):
    made = [counted(tmp_path, year, 200, shapes=()) for year in range(2020, 2026)]
    paths = [path for path, _ in made]
    missed = np.random.default_rng(0).uniform(1, 399, (100, 2))
    for path, dots in made[3:]:
        check(opened(path), np.concatenate([dots, missed]))
    assert row(birdsurvey.trend(paths[3:], tmp_path / "trend"))["checked"]

    trend = birdsurvey.trend(paths, tmp_path / "trend")
    assert trend.visits["estimate"].tolist()[3:] == [300] * 3
    overall = row(trend)
    assert overall["low"] < 0 < 0.1 < overall["annual_change"]
    assert (overall["verdict"], overall["checked"]) == ("uncertain", False)


def test_polygons_with_no_names_are_matched_by_place(tmp_path):
    small, far = shapely.box(20, 20, 250, 380), shapely.box(320, 0, 600, 100)
    layouts = {2020: (WEST, far), 2021: (shapely.box(320, 300, 600, 400), small), 2022: (far, WEST)}
    paths = [
        counted(tmp_path, year, 400, (None, None), shapes)[0] for year, shapes in layouts.items()
    ]
    trend = birdsurvey.trend(paths, tmp_path / "trend")
    visits = trend.trends.dropna(subset="area").set_index("area")["visits"].to_dict()
    assert visits == {"area 1": 3, "area 2": 2, "area 1 (2)": 1}
    assert "could not match area 1 (2)" in trend.notes[0]


def test_a_renamed_colony_is_pointed_out(results, tmp_path):
    renamed = counted(tmp_path, 2024, 328, ("West end", "east"))[0]
    trend = birdsurvey.trend([*results, renamed], tmp_path / "trend")
    assert (
        "West end lies where west does. If they are one colony, give them one name." in trend.notes
    )


def test_spellings_are_one_colony_unless_both_were_counted_at_once(tmp_path):
    counts = {"St. Kilda": [9, 9], "Å": [5, 5], "A": [70, 70]}
    tables = table(tmp_path, counts), table(tmp_path, {"st_kilda": [9]}, 2012, "later.csv")
    trends = birdsurvey.trend(tables, tmp_path / "trend").trends.dropna(subset="area")
    assert trends.set_index("area")["visits"].to_dict() == {"St. Kilda": 3, "Å": 2, "A": 2}


def test_a_fixed_camera_gives_the_peak_of_each_season(tmp_path):
    for day, (year, birds) in enumerate(
        [(2020, 40), (2020, 60), (2021, 30), (2021, 10), (2022, 15)]
    ):
        for hour in (9, 12):
            picture = with_birds(ground(300, 200), birds - (hour == 9), day)[0]
            when = datetime(year, 6, day + 1, hour)
            save_photo(tmp_path / f"ledge/{when:%Y%m%d_%H%M%S}.png", picture)
    trend = birdsurvey.trend(count_dots(tmp_path / "ledge", tmp_path / "out").path, tmp_path / "t")
    assert trend.visits["count"].tolist() == [40, 60, 30, 10, 15]
    assert row(trend, "ledge")["annual_change"] == pytest.approx(-0.5)


def test_mosaics_with_no_polygons_are_matched_by_their_outlines(tmp_path):
    far = UTM | {"transform": UTM["transform"] @ UTM["transform"].translation(9000, 0)}
    for year, birds in {2020: 100, 2021: 50, 2022: 25}.items():
        dotted(tmp_path / f"in/north_{year}-06-01.tif", birds=birds, seed=year, **UTM)
        dotted(tmp_path / f"in/south_{year}-06-01.tif", birds=30, seed=year + 9, **far)
    trend = birdsurvey.trend(count_dots(tmp_path / "in", tmp_path / "out").path, tmp_path / "t")
    assert trend.trends["annual_change"].tolist()[1:] == pytest.approx([-0.5, 0])
    assert trend.trends["area"].tolist()[1:] == ["north", "south"]


def test_a_result_needs_a_date(results, tmp_path):
    undated = counted(tmp_path, 2024, 328, date=None)[0]
    with pytest.raises(UndatedError, match="--date") as refused:
        birdsurvey.trend([*results, undated], tmp_path / "trend")
    assert refused.value.result == undated
    trend = birdsurvey.trend([*results, undated], tmp_path / "trend", dates={undated: 2024})
    assert row(trend)["last_season"] == 2024
    named = shutil.copytree(undated, tmp_path / "count-2025")
    trend = birdsurvey.trend([*results, named], tmp_path / "trend")
    assert trend.notes == ["count-2025: its imagery has no date, so 2025 is taken from a name."]
    for name in ("tiles_2048", "run-20191399"):
        with pytest.raises(UndatedError):
            birdsurvey.trend(shutil.copytree(undated, tmp_path / name), tmp_path / "trend")


def test_samples_are_compared_by_their_totals_for_the_whole(tmp_path):
    lake, paths = save_areas(tmp_path / "lake.parquet", ["lake"], [WEST | EAST]), []
    for year, every in {2020: 2, 2021: 3, 2022: 5}.items():
        mask = np.broadcast_to(np.arange(600) // 12 % every == 0, (400, 600)).astype(np.uint8) * 255
        paths.append(counted(tmp_path, year, 3000, shapes=(), mask=mask, sample_of=lake)[0])
    trend = birdsurvey.trend(paths, tmp_path / "trend")
    assert trend.visits["estimate"].tolist() == pytest.approx([3000] * 3, rel=0.1)
    assert row(trend, "lake")["low"] < 0 < row(trend, "lake")["high"]


@pytest.mark.parametrize(
    ("rule", "change"), [("peak", 1), ("mean", 0.5), ("median", 0.5), ("first", 0), ("last", 0.5)]
)
def test_visits_of_one_season_are_one_year_even_across_new_year(tmp_path, rule, change):
    days = {"2020-12-10": 100, "2021-11-20": 100, "2021-12-20": 200, "2022-01-15": 150}
    rows = "".join(f"a,{day},{count}\n" for day, count in days.items())
    (tmp_path / "past.csv").write_text(f"area,date,count\n{rows}")
    trend = birdsurvey.trend(tmp_path / "past.csv", tmp_path / "trend", season=rule)
    assert (row(trend)["visits"], row(trend)["annual_change"]) == (2, pytest.approx(change))
    assert "from 2020/21 to 2021/22" in trend.sentence
    assert row(birdsurvey.trend(tmp_path / "past.csv", tmp_path, season_start=1))["visits"] == 3


def test_each_class_has_its_own_trend(tmp_path):
    rows = "a,adult,100,100,100\na,Chick,80,40,20\nb,chick,8,4,2\n"
    (tmp_path / "past.csv").write_text(f"area,class,2020,2021,2022\n{rows}")
    trend = birdsurvey.trend(tmp_path / "past.csv", tmp_path / "trend")
    assert row(trend, None, "chick")["annual_change"] == pytest.approx(-0.5)
    assert row(trend, "a", "adult")["annual_change"] == pytest.approx(0)
    assert -0.25 < row(trend)["annual_change"] < -0.15


def test_classes_that_were_taught_have_trends_and_teaching_is_a_change_of_method(tmp_path):
    paths = []
    for year in (2020, 2021, 2022, 2023):
        truth = sites.site(tmp_path / f"{year}/in", ["a.tif"], year)
        survey = sites.count(
            tmp_path / f"{year}/in", tmp_path / f"{year}/out", date=f"{year}-06-01"
        )
        if year > 2020:
            survey = sites.answered(survey, truth).answer(sites.examples(truth, "adult", "chick"))
        paths.append(survey.path)
    trend = birdsurvey.trend(paths, tmp_path / "trend")
    assert row(trend)["flags"] == "other model; step allowed for; lone count"
    assert row(trend, None, "chick")["visits"] == 3
    assert row(trend, None, "chick")["low"] < 0 < row(trend, None, "chick")["high"]
    assert set(trend.trends["label"].dropna()) == {"adult", "chick"}


def test_wrong_inputs_are_named(results, tmp_path):
    with pytest.raises(UsageError, match=r"gone\.csv: there is no such result or file"):
        birdsurvey.trend(tmp_path / "gone.csv", tmp_path / "trend")
    with pytest.raises(UsageError, match="not a whole result"):
        birdsurvey.trend(tmp_path, tmp_path / "trend")
    with pytest.raises(UsageError, match="not one of the results"):
        birdsurvey.trend(results, tmp_path / "trend", dates={"other": "2020"})
    with pytest.raises(UsageError, match="--season most"):
        birdsurvey.trend(results, tmp_path / "trend", season="most")
    assert not (tmp_path / "trend").exists()


def test_the_page_fits_a_phone_and_keeps_names_as_text(results, tmp_path):
    name = "<script>alert(1)</script>" + "x" * 80
    trend = birdsurvey.trend([table(tmp_path, {name: [5, 9, 7]}), *results], tmp_path / "trend")
    with chromium() as browser, visiting(browser, (tmp_path / "trend/trend.html").as_uri()) as page:
        page.set_viewport_size({"width": 390, "height": 800})
        assert page.inner_text("blockquote") == trend.sentence
        assert page.locator("article h3").all_inner_texts() == [name, "east", "west"]
        assert page.locator("article svg.chart").count() == 3
        assert page.locator("svg.map .mark.loss").count() == 2
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_no_other_command_loads_the_statistics_library():
    code = "import sys, birdsurvey.cli, birdsurvey.survey.job; birdsurvey.cli.application()"
    code += "; assert not {'statsmodels', 'openpyxl'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
