"""From the stored candidates to the model's birds, in the rasters and tables of a result."""

import math
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from birdsurvey import storage
from birdsurvey.cluster.spread import Spread
from birdsurvey.decision.birds import tally, whole_peaks
from birdsurvey.decision.edits import xy_of
from birdsurvey.decision.exemplars import exemplars
from birdsurvey.decision.ground import on_ground
from birdsurvey.detection.scene import PEAK, Tally
from birdsurvey.geometry import Records
from birdsurvey.imagery import Image, Polygons, area_totals, seam_birds
from birdsurvey.imagery.place import polygonal
from birdsurvey.models.card import Card
from birdsurvey.results import tables
from birdsurvey.results.areas import area_table
from birdsurvey.results.density import write_density
from birdsurvey.results.geoparquet import table_writer, write_table
from birdsurvey.results.previews import preview_steps, samples_of
from birdsurvey.results.tables import ImageRow
from birdsurvey.settings import Settings
from birdsurvey.survey.candidates import Candidates
from birdsurvey.survey.parts import PieceResult
from birdsurvey.survey.plan import quads_of
from birdsurvey.survey.retry import retried

_IMAGES_AT_ONCE = 2000
_BUNDLE_IMAGES, _BUNDLE_PIXELS = 64, 256e6


@dataclass(frozen=True)
class _Source:
    image: Image
    id: str
    candidates: str
    preview_step_px: int


@dataclass(frozen=True)
class _Bundle:
    """One large image or many small ones, which are decided together."""

    sources: list[_Source]
    exemplars: Records | None = None


@dataclass
class Joined:
    """What became of some images, and by name, what is known of each that was counted."""

    rows: list[ImageRow] = field(default_factory=list)
    xy: dict[str, Any] = field(default_factory=dict)
    seen: dict[str, Any] = field(default_factory=dict)
    samples: dict[str, Records] = field(default_factory=dict)

    def add(self, other: "Joined") -> None:
        self.rows += other.rows
        self.xy |= other.xy
        self.seen |= other.seen
        self.samples |= other.samples


@dataclass(frozen=True)
class Joiner:
    result: str
    card: Card
    settings: Settings

    def write(
        self,
        images: Sequence[Image],
        ids: Mapping[str, str],
        candidates: Mapping[str, str],
        uncounted: Mapping[str, ImageRow],
        areas: Polygons | None,
        spread: Spread,
    ) -> Joined:
        """Write the rasters and the tables. The mappings go by the name of the image."""
        joined = Joined(list(uncounted.values()))
        counted = [image for image in images if image.name not in uncounted]
        steps = preview_steps(counted)
        bundles = _bundles(
            [
                _Source(at, ids[at.name], candidates[at.name], steps.get(at.name, 0))
                for at in counted
            ]
        )
        if len(counted) > 1:  # One image has its own exemplars, and need not be read for them.
            surest = [np.empty(0, PEAK), *spread.stream(self._exemplars, bundles, len(images))]
            shown = exemplars(np.concatenate(surest))
            bundles = [replace(bundle, exemplars=shown) for bundle in bundles]
        with (
            table_writer(self._path("cells"), tables.CELLS) as add_cells,
            table_writer(self._path("birds"), tables.BIRDS) as add_birds,
        ):
            for some, cells, birds in spread.stream(self._join_patiently, bundles, len(images)):
                joined.add(some)
                add_cells(cells)
                add_birds(birds)
        rows = joined.rows
        rows.sort(key=lambda row: row.image.name)
        with table_writer(self._path("images"), tables.IMAGES) as add_images:
            for start in range(0, len(rows), _IMAGES_AT_ONCE):
                add_images(tables.image_table(rows[start : start + _IMAGES_AT_ONCE], ids))
        if areas:
            totals = area_totals(areas, images, joined.xy, joined.seen)
            write_table(self._path("areas"), area_table(areas, totals, self.settings.area_name))
        return joined

    def _exemplars(self, bundle: _Bundle) -> Records:
        def surest() -> list[Records]:
            return [exemplars(whole_peaks(found.findings)) for _, found in _read(bundle)]

        return exemplars(np.concatenate(retried(surest, self.result)))

    def _join_patiently(self, bundle: _Bundle) -> tuple[Joined, pa.Table, pa.Table]:
        return retried(partial(self._join, bundle), self.result)

    def _join(self, bundle: _Bundle) -> tuple[Joined, pa.Table, pa.Table]:
        joined, tallies, birds, rasters = Joined(), [], [], []
        threshold = self.settings.threshold
        # GDAL and PROJ release the interpreter, so rasters and tables are made side by side.
        with ThreadPoolExecutor(4) as threads:
            for source, found in _read(bundle):
                image = source.image
                if found.error:
                    joined.rows.append(ImageRow(image, found.status, found.error))
                    continue
                if found.seen.is_empty and image.all_may_be_masked:
                    joined.rows.append(ImageRow(image, "unusable", "it is all blank or masked"))
                    continue
                # The user's word on the birds' size overrides what the size of a pixel allows.
                gsd_m = None if self.settings.bird_size else image.gsd_m
                whole = tally(
                    found.findings, self.card, bundle.exemplars, gsd_m, threshold, found.seen
                )
                xy = xy_of(whole.birds)
                rasters.append(threads.submit(write_density, self.result, image, xy))
                owner = tables.Owner(
                    source.id, image.name, image.group, image.place, image.to_stored
                )
                tallies.append((owner, whole))
                birds.append((owner, whole.birds))
                joined.rows.append(self._row(image, whole, xy, found.seen))
                joined.xy[image.name], joined.seen[image.name] = xy, found.seen
                if len(samples := samples_of(found.previews, source.preview_step_px, found.seen)):
                    joined.samples[image.name] = samples
            if not tallies:
                return joined, tables.CELLS.empty_table(), tables.BIRDS.empty_table()
            cells, rows = (
                threads.submit(tables.cell_table, tallies),
                tables.bird_table(birds, "model"),
            )
            for raster in rasters:
                raster.result()
            return joined, cells.result(), rows

    def _row(self, image: Image, whole: Tally, xy: Any, seen: Any) -> ImageRow:
        sums = {
            f"count_{method}": math.fsum(np.nan_to_num(whole.cells[f"count_{method}"]))
            for method in ("dam", "accnn")
            if self.settings.method in (method, "both")
        }
        return ImageRow(
            image,
            "counted",
            count=len(whole.birds),
            count_dam=sums.get("count_dam"),
            count_accnn=sums.get("count_accnn"),
            area_m2=image.area_m2(seen),
            pixels=round(seen.area),
            seam_birds=seam_birds(image, xy),
        )

    def _path(self, table: str) -> str:
        return storage.join(self.result, f"{table}.parquet")


def _bundles(sources: Sequence[_Source]) -> list[_Bundle]:
    bundles, pixels = list[_Bundle](), math.inf
    for source in sorted(sources, key=lambda source: source.image.name):
        pixels += source.image.width * source.image.height
        if pixels > _BUNDLE_PIXELS or len(bundles[-1].sources) == _BUNDLE_IMAGES:
            bundles.append(_Bundle([]))
            pixels = source.image.width * source.image.height
        bundles[-1].sources.append(source)
    return bundles


def _read(bundle: _Bundle) -> Iterator[tuple[_Source, PieceResult]]:
    with ThreadPoolExecutor(8) as threads:
        yield from zip(bundle.sources, threads.map(_on_own_ground, bundle.sources), strict=True)


def _on_own_ground(source: _Source) -> PieceResult:
    """The findings of the ground that an image counts."""
    owned = source.image.owned
    if owned is not None and not quads_of(source.image).any():
        return PieceResult.join([])
    found = Candidates.read(source.candidates).found
    if owned is None or found.error:
        return found
    seen = polygonal(found.seen & owned)
    return replace(found, findings=on_ground(found.findings, owned, seen), seen=seen)
