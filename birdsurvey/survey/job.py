"""The steps of a count, in their order: plan, detect, decide and publish."""

import logging
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from typing import Any

from birdsurvey import storage
from birdsurvey.cluster.spread import Spread
from birdsurvey.errors import BirdsurveyError, UsageError
from birdsurvey.imagery import (
    Layout,
)
from birdsurvey.models.file import ModelFile
from birdsurvey.results.folder import DifferentSurveyError
from birdsurvey.results.record import Marked, Record, Work
from birdsurvey.results.survey import Survey
from birdsurvey.results.tables import ImageRow
from birdsurvey.results.totals import totals
from birdsurvey.settings import Settings
from birdsurvey.storage.claim import Claim, claimed
from birdsurvey.survey import models
from birdsurvey.survey.arranging import arranged, crashed
from birdsurvey.survey.candidates import candidate_key
from birdsurvey.survey.destination import destinations
from birdsurvey.survey.detected import Store
from birdsurvey.survey.earlier import Earlier, content_of
from birdsurvey.survey.execute import Execution, Progress
from birdsurvey.survey.finish import finish, has_marks, up_to_date
from birdsurvey.survey.joining import Joiner
from birdsurvey.survey.parts import LAYOUT
from birdsurvey.survey.plan import Block, digest, whole_quads
from birdsurvey.survey.request import Request, usable_path
from birdsurvey.survey.retry import retried
from birdsurvey.survey.worker import Network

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
    folders = destinations(usable_path(inputs[0] if inputs else ""))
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
        self._request = request = Request(inputs, out, settings, adapted)
        self._folder, self._settings = request.folder, settings
        self._model = models.described(request.model)
        self._fingerprint = request.fingerprint(self._model.sha256)
        tile_px, device = whole_quads(settings.tile_size), settings.device
        self.network = Network(
            request.model, settings.method, tile_px, device == "cuda", device == "cpu"
        )

    def run(self, progress: Progress | None = None) -> Survey:
        folder, settings, files = self._folder, self._settings, self._request.listing.files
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
            again = earlier.record is not None and not settings.overwrite
            spread = stack.enter_context(Spread(settings.ray, claim.taken_over, again))
            with self._timed("plan"):
                plan = arranged(self._request, spread, earlier.unsquared_sizes())
                layout = plan.layout
                ids, unreadable = earlier.identify(layout.images, spread)
                uncounted = plan.uncounted | unreadable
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
                plan.placements.keep()
            return Survey(folder.path, record)

    def plan(self, spread: Spread) -> tuple[Layout, dict[str, ImageRow]]:
        """The images in their groups, and the rows of those that would not be counted."""
        plan = arranged(self._request, spread)
        return plan.layout, plan.uncounted

    def _store(self, layout: Layout, uncounted: dict[str, ImageRow], ids: dict[str, str]) -> Store:
        settings = self._settings
        images = [image for image in layout.images if image.name not in uncounted]
        sizes = {
            image.name: settings.bird_px(image.name, image.gsd_m) if settings.bird_size else None
            for image in images
        }
        network = self._model.sha256, settings.method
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
        # Blocks from two versions of one file would add up to a count of neither.
        if changed := self._request.changed_files():
            execution.discard(changed)
            raise BirdsurveyError(
                f"{min(changed)}: it changed while it was being counted. "
                "Run the same command again once it is whole."
            )
        retried(claim.confirm, claim.path)
        failed = [crashed(image) for image in store.images if image.name in execution.crashed]
        uncounted |= store.add(execution.finished, parts, failed, spread)
        retried(partial(storage.delete_folder, every_part), every_part)
        self._request.check_some_can_be_read(uncounted)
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
        folder, areas = self._folder, self._request.polygons["areas"]
        with self._timed("write"):
            retried(partial(folder.clear, [image.name for image in layout.images]), folder.path)
            retried(store.prune, folder.path)
            joiner = Joiner(folder.path, self.network.model.card, self._settings)
            candidates = {image.name: store.path(image) for image in store.images}
            joined = joiner.write(layout.images, ids, candidates, uncounted, areas, spread)
            if sampled := self._request.sampled:
                sampled.design(layout.images, joined.seen).write(folder.path)
        record = self._record(layout, joined.rows, work)
        with self._timed("report"):
            record = finish(folder.path, record, layout.images, joined.seen, joined.samples, areas)
        record.timings = self._clock()
        retried(partial(folder.seal, record), folder.path)
        return record

    def _record(self, layout: Layout, rows: list[ImageRow], work: Work) -> Record:
        request = self._request
        return Record(
            **totals(layout, rows),
            target=self._settings.target,
            notes=layout.notes + request.listing.notes,
            set_aside=request.listing.aside,
            marked=Marked(),
            inputs=request.inputs,
            settings=request.recorded_settings(),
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
