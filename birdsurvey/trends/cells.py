"""Dates and counts, as people type them and spreadsheets save them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta

from birdsurvey.errors import UsageError
from birdsurvey.trends.visits import When

YEARS = range(1700, 2200)
MOST_BIRDS = 1e10
_MISSED = {"", "na", "n/a", "#n/a", "nan", "null", "none", "nd", "nc", "-", "–", "—", "?", "."}
_MISSED |= {"not counted", "no count", "no data", "missed", "missing", "not visited"}
_CLOCK = re.compile(r"(t|,?\s+)\d{1,2}:\d\d.*$")
_YEAR_LAST = re.compile(r"(\d\d?)([/.-]) ?(\d\d?)\2 ?(\d{4}|\d\d)\.?")
_TWO_YEARS = re.compile(r"(\d{4}) ?([/_–-]) ?(\d{4}|\d\d?)")
_WORDED = ("%Y %m %d", "%Y %m", "%m %Y", "%d %b %Y", "%b %d %Y", "%b %Y", "%Y %b %d", "%d %b %y")
_EXCEL_DAY_0 = date(1899, 12, 30)


def is_blank(text: str) -> bool:
    return text.lower() in _MISSED


class Dates:
    """Reads the dates of one table. Together they often show what one alone leaves open."""

    def __init__(self, texts: Iterable[str]) -> None:
        plain = {_CLOCK.sub("", text.lower()) for text in texts}
        triples = [found for text in plain if (found := _YEAR_LAST.fullmatch(text))]
        self._day_first = any(int(each[1]) > 12 or each[2] == "." for each in triples)
        self._month_first = any(int(each[3]) > 12 for each in triples)
        pairs = [found for text in plain if (found := _TWO_YEARS.fullmatch(text))]
        self._seasons = all(_follows(each) for each in pairs)

    def read(self, where: str, text: str) -> When:
        with suppress(ValueError):
            if (when := self._when(where, _CLOCK.sub("", text.lower()))).day.year in YEARS:
                return when
        raise UsageError(
            f"{where}: the date is {text!r}. Write a year such as 2019, a season such as 2019/20, "
            "or a day such as 2019-06-15."
        )

    def _when(self, where: str, text: str) -> When:
        if found := re.fullmatch(r"([12])[,. ]?(\d{3})([.,]0+)?", text):
            return When.in_year(int(found[1] + found[2]))
        if found := re.fullmatch(r"([1-6]\d{4})([.,]\d+)?", text):
            return When(_EXCEL_DAY_0 + timedelta(int(found[1])))
        if re.fullmatch(r"\d{8}", text):
            return When(date.fromisoformat(text))
        pair = _TWO_YEARS.fullmatch(text)
        if pair and _follows(pair) and (self._seasons or int(pair[3]) > 12):
            return When.in_year(int(pair[1]), spans_new_year=True)
        if found := _YEAR_LAST.fullmatch(text):
            day, month = int(found[1]), int(found[3])
            if day != month and self._day_first == self._month_first and max(day, month) <= 12:
                raise UsageError(
                    f"{where}: in {text}, the day or the month could come first. Write the dates "
                    "year first, such as 2019-06-15, or give only the years."
                )
            if month > 12 or (self._month_first and day <= 12):
                day, month = month, day
            text = f"{day} {date(2000, month, 1):%b} {found[4]}".lower()
        # The first three letters of a month do, and "15th" is 15.
        words = " ".join(re.findall(r"\d+|\b[a-z]{3}|(?<=\d)[a-z]{3}", text))
        for layout in _WORDED:
            with suppress(ValueError):
                day_read = datetime.strptime(words, layout).date()
                if "%y" in layout and day_read.year > date.today().year + 1:
                    day_read = day_read.replace(year=day_read.year - 100)
                return When(day_read)
        raise ValueError(text)


def _follows(pair: re.Match[str]) -> bool:
    return pair[3] in (str(int(pair[1]) + 1), str(int(pair[1]) + 1)[2:])


class Numbers:
    """Reads the counts of one table. `decimal` is the mark that its kind of file usually has."""

    def __init__(self, texts: Iterable[str], decimal: str) -> None:
        texts = set(texts)
        self._shown = {
            mark
            for mark in ".,"
            for text in texts
            if re.fullmatch(rf".*\d[{mark}](\d\d?|\d{{4,}})|(0|\d{{4,}})[{mark}]\d+", text)
        }
        self._usual = decimal

    def read(self, where: str, text: str) -> float | None:
        """None for a visit that was missed."""
        if is_blank(text):
            return None
        digits = re.sub(r"(?<=\d)[\s'\u2019](?=\d{3}\b)", "", text)
        if grouped := re.fullmatch(r"[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*([.,]\d+)?", digits):
            mark, is_sure = grouped[1], grouped[2] or grouped[3]
            if not (is_sure or self._shown) and mark == self._usual:
                raise UsageError(
                    f"{where}: in the count {text}, the mark could stand for thousands or for "
                    "decimals. Save the counts as whole numbers, with no separators."
                )
            if is_sure or mark not in self._shown:
                digits = digits.replace(mark, "")
        with suppress(ValueError):
            if 0 <= (number := float(digits.replace(",", "."))) <= MOST_BIRDS:
                return number
        raise UsageError(
            f"{where}: the count is {text!r}. Give one number of birds, 0 or more, "
            "or leave it empty for a visit that was missed."
        )
