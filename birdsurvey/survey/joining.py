"""From finished parts to the rasters and tables of a result."""

import collections
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from birdsurvey import storage
from birdsurvey.cluster.spread import Spread
from birdsurvey.decision.birds import tally, whole_peaks
from birdsurvey.decision.exemplars import exemplars
from birdsurvey.detection.scene import PEAK, Tally
from birdsurvey.geometry import Records
from birdsurvey.imagery import Image, Polygons, area_totals, seam_birds, series
from birdsurvey.models.card import Card
from birdsurvey.results import tables
from birdsurvey.results.areas import area_table
from birdsurvey.results.density import write_density
from birdsurvey.results.geoparquet import table_writer, write_table
from birdsurvey.results.tables import ImageRow
from birdsurvey.survey.parts import PieceResult, part_path, read_parts
from birdsurvey.survey.plan import Block
from birdsurvey.survey.retry import retried

_IMAGES_AT_ONCE = 2000


@dataclass(frozen=True)
class _Bundle:
    """Images with all their parts: one image in many parts, or many images in one."""

    images: list[Image]
    parts: list[str] = field(default_factory=list)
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
    parts: str
    card: Card
    method: str

    def write(
        self,
        images: Sequence[Image],
        blocks: Iterable[Block],
        uncounted: Mapping[str, ImageRow],
        areas: Polygons | None,
        spread: Spread,
    ) -> Joined:
        """Write the rasters and the tables."""
        joined = Joined(list(uncounted.values()))
        bundles = self._bundles([image for image in images if image.name not in uncounted], blocks)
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
                add_images(tables.image_table(rows[start : start + _IMAGES_AT_ONCE]))
        totals = area_totals(areas, images, joined.xy, joined.seen) if areas else None
        if areas:
            write_table(self._path("areas"), area_table(areas.table, totals))
        if any(image.camera for image in images):
            counts = {row.image.name: row.count for row in rows if row.count is not None}
            days = pa.Table.from_pandas(series(images, counts, totals), preserve_index=False)
            write_table(self._path("series"), days)
        return joined

    def _bundles(self, images: Sequence[Image], blocks: Iterable[Block]) -> list[_Bundle]:
        names = {image.name for image in images}
        bundles: dict[str, _Bundle] = {}
        for block in sorted(blocks, key=lambda block: block.key):
            within = [piece.image for piece in block.pieces]
            if within[0].name in names:
                bundle = bundles.setdefault(within[0].name, _Bundle(within))
                bundle.parts.append(part_path(self.parts, block.key))
        names -= {image.name for bundle in bundles.values() for image in bundle.images}
        # An image whose ground all belongs to others, or lies outside --within, has no blocks.
        bundles |= {image.name: _Bundle([image]) for image in images if image.name in names}
        return [bundles[name] for name in sorted(bundles)]

    def _exemplars(self, bundle: _Bundle) -> Records:
        outcomes = retried(lambda: list(_outcomes(bundle)), self.result)
        return exemplars(np.concatenate([whole_peaks(each.findings) for _, each in outcomes]))

    def _join_patiently(self, bundle: _Bundle) -> tuple[Joined, pa.Table, pa.Table]:
        return retried(partial(self._join, bundle), self.result)

    def _join(self, bundle: _Bundle) -> tuple[Joined, pa.Table, pa.Table]:
        joined, tallies, rasters = Joined(), [], []
        # GDAL and PROJ release the interpreter, so rasters and tables are made side by side.
        with ThreadPoolExecutor(4) as threads:
            for image, outcome in _outcomes(bundle):
                if outcome.error:
                    joined.rows.append(ImageRow(image, outcome.status, outcome.error))
                    continue
                whole = tally(outcome.findings, self.card, bundle.exemplars, image.gsd_m)
                rasters.append(threads.submit(write_density, self.result, image, whole.density))
                tallies.append((image, whole))
                xy = np.column_stack([whole.birds["x"], whole.birds["y"]])
                joined.rows.append(self._row(image, whole, xy, outcome.seen))
                joined.xy[image.name], joined.seen[image.name] = xy, outcome.seen
                if len(outcome.samples):
                    joined.samples[image.name] = outcome.samples
            if not tallies:
                return joined, tables.CELLS.empty_table(), tables.BIRDS.empty_table()
            cells, birds = threads.submit(tables.cell_table, tallies), tables.bird_table(tallies)
            for raster in rasters:
                raster.result()
            return joined, cells.result(), birds

    def _row(self, image: Image, whole: Tally, xy: Any, seen: Any) -> ImageRow:
        sums = {
            f"count_{method}": math.fsum(np.nan_to_num(whole.cells[f"count_{method}"]))
            for method in ("dam", "accnn")
            if self.method in (method, "both")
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


def _outcomes(bundle: _Bundle) -> Iterator[tuple[Image, PieceResult]]:
    """Each image of a bundle, with its parts put together."""
    outcomes = collections.defaultdict(list)
    for part in read_parts(bundle.parts):
        for image, outcome in zip(bundle.images, part, strict=True):
            outcomes[image.name].append(outcome)
    for image in bundle.images:
        yield image, PieceResult.join(outcomes.pop(image.name, []))
