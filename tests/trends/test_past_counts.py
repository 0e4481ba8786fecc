from datetime import date, datetime

import openpyxl
import pytest

from birdsurvey import UsageError
from birdsurvey.trends.past_counts import read_past_counts

CLEAN = [("North", 2019, 1200), ("North", 2020, None), ("South", 2019, 0), ("South", 2020, 35)]


def read(tmp_path, text):
    (path := tmp_path / "past.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_past_counts(str(path), "past.csv")[0]


def plain(visits):
    return [(visit.site.name, visit.when.day.year, visit.count) for visit in visits]


@pytest.mark.parametrize(
    "text",
    [
        "area,date,count\nNorth,2019,1200\nNorth,2020,\nSouth,2019,0\nSouth,2020,35\n",
        "\ufeffCounts\r\n\r\nColony;Year;Count (pairs);Notes\r\nNorth;2019;1.200;\r\n"
        "North;2020;NA;fog\r\n;;;\r\nSouth ;2019;0\r\nSouth;2020;35\r\nTotal;;1.235\r\n",
        'site,Area (ha),date,count\nNorth,2,15/06/2019,"1,200"\nNorth,2,01/06/2020,-\n'
        "South,1,3 June 2019,0.0\nSouth,1,2020-06-01 09:30,35\n",
        "area\t2019\t2020\nNorth\t1 200\t\nSouth\t0\t35\n",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    assert plain(read(tmp_path, text)) == CLEAN


def test_every_sheet_of_a_workbook_that_has_counts(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    for sheet, rows in {
        "north": [
            ["Past counts"],
            ["Area", "Date", "Count"],
            ["North", datetime(2019, 6, 1), 1200.0],
            ["North", 2020],
        ],
        "south": [["Colony", 2019, 2020], ["South", 0, 35], [7, 12.333, 1234]],
    }.items():
        page = book.create_sheet(sheet)
        for row in rows:
            page.append(row)
    book.save(tmp_path / "past.xlsx")
    visits, _ = read_past_counts(str(tmp_path / "past.xlsx"), "past.xlsx")
    assert plain(visits) == [*CLEAN, ("7", 2019, 12.333), ("7", 2020, 1234)]
    assert visits[0].when.day == date(2019, 6, 1)


@pytest.mark.parametrize(
    ("texts", "days"),
    [
        (["06/15/2019", "06/01/2020"], ["2019-06-15", "2020-06-01"]),
        (["01.06.19", "02.06.98"], ["2019-06-01", "1998-06-02"]),
        (["15-Jun-19", '"June 1st, 2020"', "Dec 2021"], ["2019-06-15", "2020-06-01", "2021-12-01"]),
        (["43631", "20200601", "2021/6/2"], ["2019-06-15", "2020-06-01", "2021-06-02"]),
        (["2010/11", "2011-12", "2012/2013"], ["2010-07-01", "2011-07-01", "2012-07-01"]),
        (["2010-12", "2011-12"], ["2010-12-01", "2011-12-01"]),
    ],
)
def test_dates(tmp_path, texts, days):
    visits = read(tmp_path, "area,date,count\n" + "".join(f"a,{text},1\n" for text in texts))
    assert [visit.when.day.isoformat() for visit in visits] == days


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ("a,01/06/2019,5", "row 2: in 01/06/2019, the day or the month could come first"),
        ("a,2019,1.234", "row 2: in the count 1.234, the mark could stand for thousands"),
        ("a,2019,1,234", "row 2: there are more values than columns"),
        ("a,2019,c. 200", "row 2: the count is 'c. 200'"),
        ("a,2019,-1", "leave it empty for a visit that was missed"),
        ("a,2019,inf", "the count is 'inf'"),
        ("a,last June,5", "row 2: the date is 'last June'"),
        ("a,2019-02-30,5", "the date is"),
        ("a,,5", "the date is missing"),
        (",2019,5", "the area is missing"),
        ("", "no counts below it"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, said):
    with pytest.raises(UsageError, match=f"past.csv.*{said}"):
        read(tmp_path, f"area,date,count\n{row}\n")


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"where,when\na,2019\n", "needs the columns area, date and count"),
        (b"area,date,count,Count\n", "two columns"),
        ("area,date,count\nÎle,2019,5".encode("cp1252"), "not UTF-8"),
        (b"PK\x03\x04 cut short", "cannot be read"),
    ],
)
def test_a_bad_file_is_named(tmp_path, data, said):
    with pytest.raises(UsageError, match=f"past.csv.*{said}"):
        read(tmp_path, data)


def test_classes_add_up_only_where_all_were_counted(tmp_path):
    text = "area,date,class,count\na,2019,adult,10\na,2019,chick,4\na,2020,adult,9\n"
    totals = [visit for visit in read(tmp_path, text) if visit.label is None]
    assert plain(totals) == [("a", 2019, 14), ("a", 2020, None)]
