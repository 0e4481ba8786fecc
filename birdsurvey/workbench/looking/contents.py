"""A result as it was last published, read into memory for the map."""

import collections
from typing import Any

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.results.areas import area_names
from birdsurvey.results.birds import BIRDS, as_counted
from birdsurvey.results.geoparquet import read_table
from birdsurvey.results.ground import read_ground
from birdsurvey.results.survey import open_survey
from birdsurvey.workbench.looking.birds import COLUMNS, Birds
from birdsurvey.workbench.looking.tally import Shapes, Tally
from birdsurvey.workbench.looking.views import View, views_of

_OF_AREAS = ["group", "area_index", "count", "estimate", "low", "high"]


class Contents:
    """The edits since then are applied to `birds`, and the polygons since then to `tally`."""

    def __init__(self, result: str) -> None:
        survey = open_survey(result)
        self.record, self.grounds = survey.record, read_ground(result)
        rows = read_table(survey.table_path("images"), ["image", "taken_at", "camera"]).to_pylist()
        self.taken_at = {row["image"]: row["taken_at"] for row in rows}
        self.cameras = {row["image"]: row["camera"] for row in rows}
        self.views = {view.key: view for view in views_of(self.grounds, self.taken_at)}
        self.groups: dict[str, list[str]] = collections.defaultdict(list)
        """The ids of each group's images."""
        for ground in self.grounds:
            self.groups[ground.group].append(ground.id)
        self.areas: dict[tuple[str, int], dict[str, Any]] = {}
        names = {}
        if survey.has("areas"):
            table = read_table(survey.table_path("areas"))
            names = area_names(table)
            for row in table.select(_OF_AREAS).to_pylist():
                self.areas[row["group"], row["area_index"]] = row
        self.shapes = Shapes({ground.id: ground.areas for ground in self.grounds}, names)
        table = read_table(storage.join(result, BIRDS), COLUMNS)
        table = as_counted(table, {ground.name: ground.to_stored for ground in self.grounds})
        classes = [each.name for each in self.record.classes if not each.left_out]
        self.birds = Birds(table, self.grounds, classes)
        self.tally = Tally(self.birds, self.shapes)
        self.trial: tuple[str, Any] | None = None
        """The birds at other thresholds, once asked for, with the revision that they are of."""

    def view(self, key: str) -> View:
        if key not in self.views:
            raise UsageError("That picture is no longer in the count. Load the page again.")
        return self.views[key]
