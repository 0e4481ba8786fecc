"""A finished result, as Python sees it."""

import threading
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import birdsurvey
from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.results.record import RECORD, ClassTotal, GroupTotal, Record

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from pandas import DataFrame
    from PIL.Image import Image


class Survey:
    """A result folder. Each table is read when it is first used."""

    def __init__(self, path: str, record: Record) -> None:
        self.path = path
        self.record = record
        """All of `survey.json`."""

    def __repr__(self) -> str:
        return f"<Survey {self.path}: {self.total} {self.total_kind}, {self.status}>"

    @property
    def total(self) -> int | None:
        """The number of rows in `birds`, or None if no image could be counted.

        See `total_kind` before you call it a population.
        """
        return self.record.total if self.record.images.counted else None

    @property
    def total_kind(self) -> str:
        """`sightings` where groups may have seen the same birds, and otherwise `birds`."""
        return self.record.total_kind

    @property
    def status(self) -> str:
        """`complete`, or `partial` where some images failed."""
        return self.record.status

    @property
    def groups(self) -> list[GroupTotal]:
        return self.record.groups

    @cached_property
    def images(self) -> "GeoDataFrame":
        return self._table("images")

    @cached_property
    def cells(self) -> "GeoDataFrame":
        return self._table("cells")

    @cached_property
    def birds(self) -> "GeoDataFrame":
        return self._table("birds")

    @cached_property
    def areas(self) -> "GeoDataFrame | None":
        """None unless the count was given polygons to total."""
        return self._table("areas") if self.has("areas") else None

    @cached_property
    def plots(self) -> "GeoDataFrame | None":
        """None until the result is reviewed."""
        return self._table("plots") if self.has("plots") else None

    @cached_property
    def series(self) -> "DataFrame | None":
        """None unless there are frames from a fixed camera."""
        return self._plain("series")

    @cached_property
    def totals(self) -> "DataFrame | None":
        """Every total in one long table. None in a result of birdsurvey 0.1."""
        return self._plain("totals")

    def plot(self, image: str | None = None, longest_px: int | None = 2000) -> "Image":
        """An image or a group, by default the fullest, with its dots and total. See `export`."""
        from birdsurvey.results.exports.picture import survey_picture

        return survey_picture(self, image, longest_px)[0]

    def export(self, to: storage.PathLike, **options: Any) -> list[str]:
        """Write one file, with the options of `birdsurvey export`. Returns what to know of it."""
        from birdsurvey.results.exports.options import Options
        from birdsurvey.results.exports.write import export

        return export(self, to, Options.parse(**options))

    @property
    def classes(self) -> list[ClassTotal]:
        """Empty until some birds are named."""
        return self.record.classes

    @cached_property
    def answers(self) -> "DataFrame":
        """The answers that stand."""
        return birdsurvey.answers(self.path)

    def questions(self, count: int = 10) -> "DataFrame":
        """The candidates whose answers would change the counts most."""
        return birdsurvey.questions(self.path, count)

    def answer(self, answers: Any = None, observer: str | None = None) -> "Survey":
        """The survey after these answers, each "no", "bird", a class's name or "skip"."""
        return birdsurvey.answer(self.path, answers, observer)

    def take_back(self, rows: Any = None, observer: str | None = None) -> "Survey":
        """The survey without some answers. By default, without the last ones."""
        return birdsurvey.take_back(self.path, rows, observer)

    def set_class(
        self,
        name: str,
        left_out: bool | None = None,
        scientific_name: str | None = None,
        observer: str | None = None,
    ) -> "Survey":
        return birdsurvey.set_class(self.path, name, left_out, scientific_name, observer)

    def learn(
        self,
        progress: Callable[[str, float], None] | None = None,
        stop: threading.Event | None = None,
    ) -> "Survey":
        """The survey after adapting its model to all that people have marked."""
        return birdsurvey.learn(self.path, progress, stop)

    def save_model(self, path: storage.PathLike, overwrite: bool = False) -> str:
        """Write all that was learnt as one file, for `--model`."""
        return birdsurvey.save_model(self.path, path, overwrite)

    def settled(self) -> "Survey":
        """The survey with any corrections that were stored and not yet published."""
        return birdsurvey.settled(self.path)

    def _plain(self, name: str) -> "DataFrame | None":
        from birdsurvey.results.geoparquet import read_table

        return read_table(self.table_path(name)).to_pandas() if self.has(name) else None

    def table_path(self, name: str) -> str:
        return storage.join(self.path, f"{name}.parquet")

    def has(self, name: str) -> bool:
        """Whether the result holds this table."""
        return storage.stat(self.table_path(name)) is not None

    def _table(self, name: str) -> "GeoDataFrame":
        import geopandas

        with storage.local_copy(self.table_path(name)) as path:
            return geopandas.read_parquet(path)


def open_survey(result: storage.PathLike) -> Survey:
    """The result in a folder, local or on S3, as it was last written."""
    path = storage.absolute(result)
    if (record := Record.read(path)) is None:
        raise UsageError(
            f"{path}: there is no {RECORD} here, so this is not a whole result. "
            "Check the path, or run the count again to finish it."
        )
    return Survey(path, record)
