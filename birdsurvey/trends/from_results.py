"""A result as visits: one for each polygon, class and occasion."""

import re
import statistics
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from typing import Any

import shapely

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.imagery.grouping.occasions import grouped
from birdsurvey.results.areas import area_names, own_columns
from birdsurvey.results.classes import UNSURE
from birdsurvey.results.geoparquet import read_table
from birdsurvey.results.record import Record
from birdsurvey.results.sample import Design
from birdsurvey.results.survey import Survey
from birdsurvey.trends.cells import Dates
from birdsurvey.trends.visits import Site, UndatedError, Visit, When

Row = dict[str, Any]
WHOLE_SURVEY = "whole survey"
_IMAGE_COLUMNS = ["group", "image", "count", "gsd_m", "taken_at", "camera", "placed_by", "geometry"]
_DATE_IN_NAME = re.compile(
    r"(?<![\d])(?<!img.)(?<!dsc.)(?<!dji.)(?:19[5-9]|20[0-4])\d(?:([-_]?)[01]\d\1[0-3]\d)?(?!\d)",
    re.IGNORECASE,
)
_NEARLY_ALL = 0.9


class Result:
    """`notes` is whole once `visits` has been called."""

    def __init__(self, survey: Survey, name: str, given: When | None) -> None:
        self._survey, self._record, self._given = survey, survey.record, given
        self.name, self.notes = name, list[str]()
        images = read_table(survey.table_path("images"), _IMAGE_COLUMNS).to_pylist()
        self._images = [image for image in images if image["count"] is not None]
        self._groups = grouped(self._images, lambda image: image["group"])
        self._guess: When | None = None
        self._gsd_m = {group: _gsd_m(own) for group, own in self._groups.items()}
        self._method = _method(self._record)

    def visits(self) -> list[Visit]:
        if not self._images:
            self.notes.append(f"{self.name}: no image of it could be counted, so it is left out.")
            return []
        if self._record.expanded:
            return self._of_sample(self._record.expanded)
        areas = read_table(self._survey.table_path("areas")) if self._survey.has("areas") else None
        scope = "group" if areas is None else "area"
        rows = [row for row in self._totals(areas) if row["scope"] == scope]
        sites: dict[Any, Site]
        if areas is None:
            rows = [row for row in rows if row["group"] in self._groups]
            sites = self._sites_of_groups()
        else:
            sites = self._sites_of_polygons(areas)
        for row in rows:
            row["site"] = sites[row["group" if areas is None else "area_index"]]
        # A polygon in two mosaics of one survey is one visit, and so are the polygons of one name.
        apart = areas is None or self._record.total_kind == "sightings"
        together = grouped(rows, lambda row: (row["site"], row["label"], apart and row["group"]))
        visits = [self._visit(own) for own in together.values()]
        self._flag_unnamed(visits)
        return _daily_peaks(visits) if any(at["camera"] for at in self._images) else visits

    def _totals(self, areas: Any) -> list[Row]:
        if self._survey.has("totals"):
            return list(read_table(self._survey.table_path("totals")).to_pylist())
        blank = dict.fromkeys(("label", "estimate", "low", "high", "coverage", "seen_m2"))
        if areas is not None:  # birdsurvey 0.1 wrote it
            return [blank | row | {"scope": "area", "label": None} for row in areas.to_pylist()]
        return [
            blank | (at.estimate or {}) | {"scope": "group", "group": at.group, "count": at.total}
            for at in self._record.groups
        ]

    def _sites_of_polygons(self, areas: Any) -> dict[int, Site]:
        names = area_names(areas)
        shapes = shapely.from_wkb(areas["geometry"].to_pylist())
        outlines = dict(zip(areas["area_index"].to_pylist(), shapes, strict=True))
        theirs = own_columns(areas)
        chosen = self._record.settings.get("area_name") or "name" in map(str.casefold, theirs)
        given = {at for name in theirs for at in areas[name].to_pylist() if isinstance(at, str)}
        sites = {}
        for name, own in grouped(names, lambda index: names[index]).items():
            numbered = any(re.fullmatch(rf"{re.escape(at)} -?[\d.]+", name) for at in theirs)
            numbered &= not re.search("name|colony|site", name, re.IGNORECASE)
            made_up = name == f"area {own[0] + 1}" and name not in given
            if made_up or (not chosen and (numbered or len(own) > 1)):
                for index in own:
                    called = name if len(own) == 1 else f"area {index + 1}"
                    sites[index] = Site(self.name, called, False, outlines[index])
            else:
                sites |= dict.fromkeys(own, Site(self.name, name, True, _union(outlines, own)))
        return sites

    def _sites_of_groups(self) -> dict[str, Site]:
        sites, alike = {}, dict[str, Site]()
        for group, images in self._groups.items():
            footprints = shapely.from_wkb([image["geometry"] for image in images])
            outline = shapely.union_all(shapely.make_valid(footprints))
            name = WHOLE_SURVEY if len(self._groups) == 1 else _undated(group)
            site = Site(self.name, images[0]["camera"] or name, False, drawn=False)
            if outline.is_empty:
                site = alike.setdefault(site.name, site)
            else:
                site.outline = outline
            sites[group] = site
        return sites

    def _visit(self, rows: Sequence[Row]) -> Visit:
        site, seen = rows[0]["site"], [row for row in rows if row["count"] is not None]
        groups = [row["group"] for row in seen] or [row["group"] for row in rows]
        images = [at for group in dict.fromkeys(groups) for at in self._groups.get(group, ())]
        visit = Visit(site, rows[0]["label"], self._when(images or self._images), None)
        visit.method, visit.imagery = self._method, True
        visit.checked = bool(seen) and all(row["estimate"] is not None for row in seen)
        if seen:
            visit.count, visit.gsd_m = sum(row["count"] for row in seen), self._gsd_m.get(groups[0])
            visit.seen_m2 = sum(row["seen_m2"] or 0 for row in seen) or None
        if visit.checked:
            visit.by_model = sum(row.get("model_count", row["count"]) or 0 for row in seen)
            visit.estimate, visit.low, visit.high = (
                sum(row[name] for row in seen) for name in ("estimate", "low", "high")
            )
        elif seen and self._record.estimate:
            visit.flags += ("too few plots",)
        if site.drawn:
            visit.coverage = _coverage(rows)
        elif self._record.failures:
            visit.flags += ("images failed",)
        return visit

    def _of_sample(self, expanded: Row) -> list[Visit]:
        if self._survey.has("areas"):
            self.notes.append(
                f"{self.name}: its totals for the whole of --sample-of are used, "
                "and not its counts in --areas."
            )
        when, visits, gsd_m = self._when(self._images), [], _gsd_m(self._images)
        wholes = Design.read(self._survey.path).wholes
        for whole, area in zip(wholes, expanded["areas"] or [expanded], strict=True):
            named = whole.area is not None and not re.fullmatch(r"(area|f?id) \d+", whole.area)
            called, outline = whole.area or WHOLE_SURVEY, shapely.from_wkb(whole.outline)
            site = Site(self.name, called, named, outline, whole.area is not None)
            flags = () if area["reliable"] or not area["units"] else ("thin sample",)
            for row in [area, *area["labels"]]:
                numbers = {name: row[name] for name in ("estimate", "low", "high", "checked")}
                visit = Visit(site, row.get("label"), when, row["count"], self._method, **numbers)
                visit.imagery = visit.expanded = True
                visit.coverage, visit.gsd_m, visit.flags = area["coverage"], gsd_m, flags
                if visit.checked and (seen := self._record.estimate) and seen["estimate"]:
                    visit.by_model = visit.birds * self._record.model_count / seen["estimate"]
                visit.seen_m2 = None if site.drawn else whole.whole_m2
                visits.append(visit)
        self._flag_unnamed(visits)
        return visits

    def _when(self, images: Sequence[Row]) -> When:
        if self._given:
            return self._given
        if times := [image["taken_at"] for image in images if image["taken_at"]]:
            return When(min(times).date())
        mosaics = [image["image"] for image in images if image["placed_by"] == "georeference"]
        for name in [*mosaics[:1], storage.name(self._survey.path)]:
            for text, when in _dates_in(name):
                if when != self._guess:
                    self.notes.append(
                        f"{self.name}: its imagery has no date, so {text} is taken from a name."
                    )
                self._guess = when
                return when
        raise UndatedError(self._survey.path)

    @staticmethod
    def _flag_unnamed(visits: Sequence[Visit]) -> None:
        """A class that is counted among a part of the birds is no count of the colony."""
        for own in grouped(visits, lambda visit: (visit.site, visit.when)).values():
            classes = [at for at in own if at.label not in (None, UNSURE)]
            everyone = sum(at.count or 0 for at in own if at.label is None)
            if sum(at.count or 0 for at in classes) < _NEARLY_ALL * everyone:
                for visit in classes:
                    visit.flags += ("partly named",)


def _dates_in(name: str) -> Iterator[tuple[str, When]]:
    """Without numbers that only look like one, such as that of `tiles_2048`."""
    for found in _DATE_IN_NAME.finditer(name):
        with suppress(UsageError):
            if (when := Dates([]).read(name, found[0])).day.year <= date.today().year:
                yield found[0], when


def _method(record: Record) -> str:
    """The model, and whatever else makes it count other things."""
    method, threshold = record.settings.get("method", "both"), record.settings.get("threshold")
    facts = [f"model {record.model.name} ({record.model.sha256[:6]})"]
    facts += [f"--method {method}"] * (method != "both")
    facts += [f"--threshold {threshold}"] * (threshold is not None)
    facts += ["taught"] * bool(record.taught and record.taught.lessons)
    return ", ".join(facts + [f"without {each.name}" for each in record.classes if each.left_out])


def _gsd_m(images: Sequence[Row]) -> float | None:
    sizes = [image["gsd_m"] for image in images if image["gsd_m"]]
    return statistics.median(sizes) if sizes else None


def _union(outlines: dict[int, Any], indices: Sequence[int]) -> Any:
    shapes = [outlines[index] for index in indices if outlines[index] is not None]
    return shapely.union_all(shapely.make_valid(shapes)) if shapes else None


def _undated(group: str) -> str:
    plain = re.sub(r"\.\w{2,4}$|\d\d:\d\d| \(\d+\)$", "", _DATE_IN_NAME.sub("", group))
    return plain.strip(" -_/.") or WHOLE_SURVEY


def _coverage(rows: Sequence[Row]) -> float:
    """That of all the polygons of one name. One that was not seen is taken as of average size."""
    polygons = grouped(rows, lambda row: row["area_index"]).values()
    shares = [min(sum(row["coverage"] or 0 for row in own), 1) for own in polygons]
    seen_m2 = [sum(row["seen_m2"] or 0 for row in own) for own in polygons]
    sizes = [
        m2 / share if m2 and share else None for m2, share in zip(seen_m2, shares, strict=True)
    ]
    usual = statistics.fmean([size for size in sizes if size] or [1])
    return statistics.fmean(shares, [size or usual for size in sizes])


def _daily_peaks(visits: Sequence[Visit]) -> list[Visit]:
    """A fixed camera's frames of one day are one visit."""
    days: dict[tuple[Site, str | None, date], list[Visit]]
    days = grouped(visits, lambda visit: (visit.site, visit.label, visit.when.day))
    return [
        max(own, key=lambda visit: -1 if visit.count is None else visit.birds)
        for own in days.values()
    ]
