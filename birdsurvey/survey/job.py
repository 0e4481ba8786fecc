"""A count, from its inputs to its result."""

import logging
import os
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from typing import Any

import shapely

from birdsurvey import storage
from birdsurvey.cluster.spread import MANY_IMAGES, Spread
from birdsurvey.errors import BirdsurveyError, ImageError, UsageError
from birdsurvey.imagery import (
    Image,
    ImageFile,
    Layout,
    Polygons,
    describe,
    find_images,
    read_polygons,
)
from birdsurvey.imagery.grouping.groups import lay_out, place
from birdsurvey.imagery.io.squaring import squared
from birdsurvey.models.file import ModelFile
from birdsurvey.results.areas import names_from
from birdsurvey.results.folder import DifferentSurveyError, ResultFolder
from birdsurvey.results.record import Marked, Record, Work
from birdsurvey.results.survey import Survey
from birdsurvey.results.tables import ImageRow
from birdsurvey.results.totals import totals
from birdsurvey.settings import Counting, Settings
from birdsurvey.storage.claim import Claim, claimed
from birdsurvey.survey import models
from birdsurvey.survey.candidates import DETECTION_VERSION, candidate_key
from birdsurvey.survey.destination import destinations
from birdsurvey.survey.detected import Store
from birdsurvey.survey.earlier import Earlier, content_of
from birdsurvey.survey.execute import Execution, Progress
from birdsurvey.survey.finish import finish, has_marks, up_to_date
from birdsurvey.survey.joining import Joiner
from birdsurvey.survey.parts import LAYOUT
from birdsurvey.survey.placements import Placements
from birdsurvey.survey.plan import Block, digest, whole_quads
from birdsurvey.survey.retry import blamed_on, reading, retried
from birdsurvey.survey.sample import Sampled
from birdsurvey.survey.stated import with_stated
from birdsurvey.survey.worker import Network

_NEWER_OPTIONS = ("threshold", "area_name", "gsd", "date")
_FILES = ("areas", "within", "exclude", "sample_of", "model")
_LIBRARIES = ("birdsurvey", "torch", "ray", "rasterio", "numpy")

log = logging.getLogger(__name__)


def count(
    inputs: storage.PathLike | Iterable[storage.PathLike],
    out: storage.PathLike | None = None,
    *,
    progress: Progress | None = None,
    **options: Any,
) -> Survey:
    """Count the birds in images, folders or S3 prefixes, and write the result to `out`.

    With no `out`, that is a folder in the working one, named after the first input.

    The options are those of `birdsurvey count`, with underscores: see `Settings`. `progress` is
    called with the pixels done and their total. The same call resumes a count that was stopped.
    """
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    return run(paths, out, Settings.parse(**options), progress)


def run(
    inputs: Sequence[storage.PathLike],
    out: storage.PathLike | None,
    settings: Settings,
    progress: Progress | None = None,
) -> Survey:
    """With no `out`, no other survey is in the way, or is ever replaced."""
    if out is not None:
        return Job(inputs, out, settings).run(progress)
    if settings.overwrite:
        raise UsageError("--overwrite needs --out, to say which result it may replace.")
    folders = destinations(_usable(inputs[0] if inputs else ""))
    while True:
        try:
            return Job(inputs, folder := next(folders), settings).run(progress)
        except DifferentSurveyError:
            if has_marks(folder):
                log.warning(
                    "%s was counted with other images, settings or model, so this count goes to "
                    "a new folder, without its marks. To count with them, add --overwrite --out %s",
                    *(folder, storage.name(folder)),
                )


class Job:
    """Building a job checks all that can be checked without opening an image."""

    def __init__(
        self,
        inputs: Sequence[storage.PathLike],
        out: storage.PathLike,
        settings: Settings,
        adapted: ModelFile | None = None,
    ) -> None:
        """`adapted` is a model that takes the place of the one that counted this result."""
        self._is_adapted = adapted is not None
        self._started = time.perf_counter()
        self._timings: dict[str, float] = {}
        self._inputs = [_usable(path) for path in inputs]
        self._folder = ResultFolder(_usable(out))
        self._settings = settings
        if storage.stat(self._folder.path):
            raise UsageError(f"{self._folder.path}: this is a file. Give --out a folder.")
        self._listing = find_images(self._inputs, settings.confined)
        for path in (self._folder.path, *(file.source for file in self._listing.files)):
            if (readable := path.encode(errors="replace").decode()) != path:
                raise UsageError(f"{readable}: its name is not Unicode text. Rename it.")
        self._polygons = {
            name: read_polygons(path) if (path := getattr(settings, name)) else None
            for name in ("areas", "within", "exclude")
        }
        self._sampled = Sampled.of(settings)
        if areas := self._polygons["areas"]:
            names_from(areas, settings.area_name)
        elif settings.area_name and not (self._sampled and self._sampled.polygons):
            raise UsageError("--area-name is a column of the polygons. Give those with --areas.")
        model = adapted or ModelFile.load(settings.model)
        if not (adapted or settings.overwrite):
            model = models.learnt_from(self._folder.path, model)
        self._model = models.described(model)
        tile_px = whole_quads(settings.tile_size)
        self.network = Network(
            model, settings.method, tile_px, settings.device == "cuda", settings.device == "cpu"
        )
        counting = settings.model_dump(include=set(Counting.model_fields) - {"tile_size"})
        # Options that birdsurvey 0.1 lacked leave the fingerprints of its results as they were.
        counting = {k: v for k, v in counting.items() if v is not None or k not in _NEWER_OPTIONS}
        if self._sampled:
            counting["sample_of"] = [whole.model_dump() for whole in self._sampled.wholes]
        self._fingerprint = digest(
            [self._model.sha256, counting, *map(_contents, self._polygons.values())]
        )

    def run(self, progress: Progress | None = None) -> Survey:
        folder, settings, files = self._folder, self._settings, self._listing.files
        with ExitStack() as stack:
            stack.callback(folder.tidy)
            claim = stack.enter_context(claimed(folder.work))
            earlier = Earlier(folder.path)
            same = earlier.is_of(files, self._fingerprint)
            if earlier.record and same and not settings.overwrite:
                return up_to_date(Survey(folder.path, earlier.record))
            if not settings.overwrite:
                earlier.check_settings(settings, None if self._is_adapted else self._model.sha256)
                if earlier.record is None:
                    folder.refuse_strangers(files)
            spread = stack.enter_context(Spread(settings.ray, isolated=claim.taken_over))
            with self._timed("plan"):
                layout, uncounted = self.plan(spread, earlier.unsquared_sizes())
                ids, unreadable = earlier.identify(layout.images, spread)
                uncounted |= unreadable
                if not settings.overwrite:
                    earlier.check_images(files, layout.images, ids)
                store = self._store(layout, uncounted, ids)
                blocks = store.plan(same, spread)
            with self._timed("count"):
                work = self._detect(blocks, store, uncounted, claim, spread, progress)
            retried(claim.confirm, claim.path)
            earlier.note_unsquared(layout.images)
            earlier.note_ids(store.images, ids, store.path)
            record = self._write(layout, ids, store, uncounted, work, spread)
            if record.status == "complete":
                self._placements.keep()
            return Survey(folder.path, record)

    def plan(
        self, spread: Spread, keep_sizes: Collection[tuple[int, int]] = ()
    ) -> tuple[Layout, dict[str, ImageRow]]:
        """The images in their groups, and the rows of those that will not be counted."""
        settings = self._settings
        if len(self._listing.files) >= MANY_IMAGES:
            log.info("Reading the headers of %s images.", f"{len(self._listing.files):,}")
        described = spread.map(partial(_describe, settings.bands), self._listing.files, _crashed)
        uncounted = {each.image.name: each for each in described if isinstance(each, ImageRow)}
        self._check_some_can_be_read(_errors(uncounted))
        images = [each for each in described if isinstance(each, Image)]
        files = [polygons for polygons in self._polygons.values() if polygons]
        options = settings.group_by, settings.view, settings.altitude
        drawn_on = [sorted(set(each.drawn_on)) for each in files if each.in_pixels(images)]
        sizes = sorted(
            {(at.width, at.height) for at in images if squared(at) is not at} & {*keep_sizes}
        )
        key = digest([images, options, drawn_on, sizes, version("birdsurvey"), DETECTION_VERSION])
        self._placements = Placements(self._folder.path, key)
        work_out = partial(place, images, *options, files, spread.map, keep_sizes)
        placed, groups = self._placements.get(work_out, settings.overwrite)
        layout = lay_out(placed, groups, settings.altitude, **self._polygons)
        layout = with_stated(layout, settings)
        if self._sampled:
            self._sampled.check(layout.images)
        for image in layout.images:
            if image.fault:
                uncounted[image.name] = ImageRow(image, "failed", image.fault)
            elif image.unusable:
                uncounted[image.name] = ImageRow(image, "unusable", image.unusable)
        return layout, uncounted

    def _store(self, layout: Layout, uncounted: dict[str, ImageRow], ids: dict[str, str]) -> Store:
        images = [image for image in layout.images if image.name not in uncounted]
        sizes = {image.name: self._bird_px(image) for image in images}
        network = self._model.sha256, self._settings.method
        keys = {
            image.name: candidate_key(
                image, content_of(ids[image.name]), sizes[image.name], network
            )
            for image in images
        }
        return Store(self._folder.path, images, keys, sizes)

    def _detect(
        self,
        blocks: list[Block],
        store: Store,
        uncounted: dict[str, ImageRow],
        claim: Claim,
        spread: Spread,
        progress: Progress | None,
    ) -> Work:
        """Add the blocks' findings to the candidates, and the images that fail to `uncounted`."""
        every_part = storage.join(self._folder.work, "parts")
        recipe = digest([self.network.tile_px, version("birdsurvey"), LAYOUT])
        parts = storage.join(every_part, recipe)
        execution = Execution(self._settings, self.network, parts, claim.path, spread)
        execution.run(blocks, progress or (lambda *_: None))
        self._check_unchanged(execution)
        retried(claim.confirm, claim.path)
        crashed = [_crashed(image) for image in store.images if image.name in execution.crashed]
        uncounted |= store.add(execution.finished, parts, crashed, spread)
        retried(partial(storage.delete_folder, every_part), every_part)
        self._check_some_can_be_read(_errors(uncounted))
        return execution.work.model_copy(update={"reused_images": store.reused})

    def _write(
        self,
        layout: Layout,
        ids: dict[str, str],
        store: Store,
        uncounted: dict[str, ImageRow],
        work: Work,
        spread: Spread,
    ) -> Record:
        """Replace what was in the folder by the whole result."""
        folder, areas = self._folder, self._polygons["areas"]
        with self._timed("write"):
            retried(partial(folder.clear, [image.name for image in layout.images]), folder.path)
            retried(store.prune, folder.path)
            joiner = Joiner(folder.path, self.network.model.card, self._settings)
            candidates = {image.name: store.path(image) for image in store.images}
            joined = joiner.write(layout.images, ids, candidates, uncounted, areas, spread)
            if self._sampled:
                self._sampled.design(layout.images, joined.seen).write(folder.path)
        record = self._record(layout, joined.rows, work)
        with self._timed("report"):
            record = finish(folder.path, record, layout.images, joined.seen, joined.samples, areas)
        record.timings = self._clock()
        retried(partial(folder.seal, record), folder.path)
        return record

    def _bird_px(self, image: Image) -> float | None:
        settings = self._settings
        return settings.bird_px(image.name, image.gsd_m) if settings.bird_size else None

    def _check_some_can_be_read(self, errors: dict[str, str]) -> None:
        if len(errors) == len(self._listing.files):
            lead = f"None of the {len(errors):,} images can be read. " if len(errors) > 1 else ""
            raise ImageError(f"{lead}{errors[min(errors)]}")

    def _check_unchanged(self, execution: Execution) -> None:
        """Blocks from two versions of one file would add up to a count of neither."""
        listing = partial(find_images, self._inputs, self._settings.confined)
        now = {file.source: file.version for file in retried(listing, self._inputs[0]).files}
        files = self._listing.files
        if changed := {at.name for at in files if now.get(at.source, at.version) != at.version}:
            execution.discard(changed)
            raise BirdsurveyError(
                f"{min(changed)}: it changed while it was being counted. "
                "Run the same command again once it is whole."
            )

    def _record(self, layout: Layout, rows: list[ImageRow], work: Work) -> Record:
        return Record(
            **totals(layout, rows),
            target=self._settings.target,
            notes=layout.notes + self._listing.notes,
            set_aside=self._listing.aside,
            marked=Marked(),
            inputs=self._inputs,
            settings=_with_whole_paths(self._settings.model_dump(mode="json")),
            fingerprint=self._fingerprint,
            model=self._model,
            versions={name: version(name) for name in _LIBRARIES},
            finished_at=datetime.now(UTC),
            timings=self._clock(),
            work=work,
        )

    def _clock(self) -> dict[str, float]:
        return self._timings | {"total": round(time.perf_counter() - self._started, 3)}

    @contextmanager
    def _timed(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._timings[stage] = round(time.perf_counter() - started, 3)


def _usable(path: storage.PathLike) -> str:
    text = os.fspath(path)
    if not text or ("://" in text and not storage.is_s3(text)):
        raise UsageError(f"{text or 'An empty path'}: give a local path, or s3://bucket/folder.")
    return storage.absolute(text)


def _with_whole_paths(settings: dict[str, Any]) -> dict[str, Any]:
    """Teaching needs the files again, from whatever folder it is run in."""
    paths = {name: settings.get(name) for name in _FILES}
    return settings | {
        name: storage.absolute(at)
        for name, at in paths.items()
        if at and at != "bundled" and (storage.is_s3(at) or os.path.lexists(at))
    }


def _describe(bands: tuple[int, ...] | None, file: ImageFile) -> Image | ImageRow:
    try:
        with blamed_on(file.name):
            return reading(partial(describe, file, bands), file.source)
    except ImageError as error:
        return ImageRow(file, "failed", str(error))


def _crashed(image: Image | ImageFile) -> ImageRow:
    error = (
        f"{image.name}: reading it crashed the worker every time. The file may be damaged, or too "
        "large for the memory. Save it again as a tiled GeoTIFF."
    )
    return ImageRow(image, "failed", error)


def _errors(rows: dict[str, ImageRow]) -> dict[str, str]:
    return {name: row.error or "" for name, row in rows.items() if row.status == "failed"}


def _contents(polygons: Polygons | None) -> object:
    if polygons is None:
        return None
    shapes = polygons.pixels if polygons.lonlat is None else polygons.lonlat
    columns = polygons.table.drop(columns=polygons.table.geometry.name)
    return shapely.to_wkb(shapes, hex=True).tolist(), columns.to_csv()
