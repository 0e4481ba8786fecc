"""The files, polygons and model of a count, checked before any image is opened."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import shapely

from birdsurvey import storage
from birdsurvey.errors import ImageError, UsageError
from birdsurvey.imagery import Polygons, find_images, read_polygons
from birdsurvey.models.file import ModelFile
from birdsurvey.results.areas import names_from
from birdsurvey.results.folder import ResultFolder
from birdsurvey.results.tables import ImageRow
from birdsurvey.settings import POLYGON_OPTIONS, Counting, Settings
from birdsurvey.survey import models
from birdsurvey.survey.plan import digest
from birdsurvey.survey.retry import retried
from birdsurvey.survey.sample import Sampled

_NEWER_OPTIONS = ("threshold", "area_name", "gsd", "date")


class Request:
    """`adapted` is a model that takes the place of the one that counted this result."""

    def __init__(
        self,
        inputs: Sequence[storage.PathLike],
        out: storage.PathLike,
        settings: Settings,
        adapted: ModelFile | None = None,
    ) -> None:
        self.inputs = [usable_path(path) for path in inputs]
        self.folder = ResultFolder(usable_path(out))
        self.settings = settings
        if storage.stat(self.folder.path):
            raise UsageError(f"{self.folder.path}: this is a file. Give --out a folder.")
        self.listing = find_images(self.inputs, settings.confined)
        for path in (self.folder.path, *(file.source for file in self.listing.files)):
            if (readable := path.encode(errors="replace").decode()) != path:
                raise UsageError(f"{readable}: its name is not Unicode text. Rename it.")
        self.polygons = {
            name: read_polygons(path) if (path := getattr(settings, name)) else None
            for name in POLYGON_OPTIONS
        }
        self.sampled = Sampled.of(settings)
        if areas := self.polygons["areas"]:
            names_from(areas, settings.area_name)
        elif settings.area_name and not (self.sampled and self.sampled.polygons):
            raise UsageError("--area-name is a column of the polygons. Give those with --areas.")
        self.model = adapted or ModelFile.load(settings.model)
        if not (adapted or settings.overwrite):
            self.model = models.learnt_from(self.folder.path, self.model)

    def fingerprint(self, model_sha256: str) -> str:
        """Changes with anything but the images that could change the result."""
        counting = self.settings.model_dump(include=set(Counting.model_fields) - {"tile_size"})
        # Options that birdsurvey 0.1 lacked leave the fingerprints of its results as they were.
        counting = {k: v for k, v in counting.items() if v is not None or k not in _NEWER_OPTIONS}
        if self.sampled:
            counting["sample_of"] = [whole.model_dump() for whole in self.sampled.wholes]
        return digest([model_sha256, counting, *map(_contents, self.polygons.values())])

    def recorded_settings(self) -> dict[str, Any]:
        """With whole paths, since teaching needs the files again from any working folder."""
        paths = self.settings.files() | {"model": self.settings.model}
        return self.settings.model_dump(mode="json") | {
            name: storage.absolute(at)
            for name, at in paths.items()
            if at and at != "bundled" and (storage.is_s3(at) or os.path.lexists(at))
        }

    def changed_files(self) -> set[str]:
        """The names of the images that are no longer as they were listed."""
        listing = partial(find_images, self.inputs, self.settings.confined)
        now = {file.source: file.version for file in retried(listing, self.inputs[0]).files}
        files = self.listing.files
        return {at.name for at in files if now.get(at.source, at.version) != at.version}

    def check_some_can_be_read(self, uncounted: Mapping[str, ImageRow]) -> None:
        errors = {name: row.error for name, row in uncounted.items() if row.status == "failed"}
        if len(errors) == len(self.listing.files):
            lead = f"None of the {len(errors):,} images can be read. " if len(errors) > 1 else ""
            raise ImageError(f"{lead}{errors[min(errors)]}")


def usable_path(path: storage.PathLike) -> str:
    text = os.fspath(path)
    if not text or ("://" in text and not storage.is_s3(text)):
        raise UsageError(f"{text or 'An empty path'}: give a local path, or s3://bucket/folder.")
    return storage.absolute(text)


def _contents(polygons: Polygons | None) -> object:
    if polygons is None:
        return None
    shapes = polygons.pixels if polygons.lonlat is None else polygons.lonlat
    columns = polygons.table.drop(columns=polygons.table.geometry.name)
    return shapely.to_wkb(shapes, hex=True).tolist(), columns.to_csv()
