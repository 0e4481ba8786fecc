"""Times deciding and publishing a result: python -m benchmarks.joining --help

The candidates are made up, and no pixel is read, so a survey of any size takes seconds to set up.
"""

import resource
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import geopandas
import numpy as np
import pyarrow.csv
import rasterio
import shapely
import typer

import birdsurvey
from birdsurvey.detection.scene import CELL, CELL_PX, PEAK, Findings
from birdsurvey.survey.execute import Execution
from birdsurvey.survey.parts import PieceResult, part_path, write_part
from birdsurvey.survey.plan import Piece

CRS = "EPSG:32633"
GSD_M = 0.02
CORNER = (500_000, 6_000_000)


def main(birds: int = 1_000_000, polygons: int = 10_000, gigapixels: float = 10) -> None:
    """One mosaic with birds in a tenth of its cells, and polygons of 64 corners all over it.

    There are one and a half faint candidates for each bird.
    """
    rng = np.random.default_rng(0)
    with (
        tempfile.TemporaryDirectory() as folder,
        made_up(Path(folder, "in"), birds, gigapixels) as side,
    ):
        mosaic, areas, out, edited = (Path(folder, n) for n in ("in", "a.gpkg", "out", "a.csv"))
        centres = CORNER + rng.uniform(0, side * GSD_M, (max(polygons, 1), 2)) * (1, -1)
        shapes = shapely.buffer(shapely.points(centres), 10, quad_segs=16)
        geopandas.GeoDataFrame(geometry=shapes, crs=CRS).to_file(areas)

        survey = birdsurvey.count(mosaic, out)
        kept_mb = sum(at.stat().st_size for at in (out / "candidates").iterdir()) / 1e6
        print(f"{survey.total:,} birds, {side**2 / 1e9:.1f} gigapixels, {kept_mb:.0f} MB kept")
        with timed(f"{polygons:,} new polygons"):
            survey = birdsurvey.count(mosaic, out, areas=areas if polygons else None)
        survey.export(edited)
        rows = pyarrow.csv.read_csv(edited)
        pyarrow.csv.write_csv(rows.filter(rng.random(len(rows)) > 0.001), edited)
        with timed("a correction from a CSV of every bird"):
            birdsurvey.correct(out, edited)
        with timed("a new threshold, with those polygons and that correction"):
            birdsurvey.count(mosaic, out, areas=areas if polygons else None, threshold=0.5)
    print(f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000:,.0f} MB")


@contextmanager
def made_up(folder: Path, birds: int, gigapixels: float, mosaics: int = 1) -> Iterator[int]:
    """Writes empty mosaics in which a count finds so many birds each, and gives their side."""
    rng, side = np.random.default_rng(0), int((gigapixels * 1e9) ** 0.5) // CELL_PX * CELL_PX
    per_cell = birds / (side / CELL_PX) ** 2 * 10

    def make_up(execution: Execution, blocks: list, _: object) -> None:
        for block in blocks:
            results = [_result(piece, per_cell, rng) for piece in block.pieces]
            write_part(part_path(execution.parts, block.key), results)
        execution.finished = blocks

    folder.mkdir()
    for at in range(mosaics):
        west, options = (
            CORNER[0] + at * side * GSD_M,
            {"tiled": True, "sparse_ok": True, "bigtiff": "yes"},
        )
        transform = rasterio.transform.from_origin(west, CORNER[1], GSD_M, GSD_M)
        rasterio.open(
            folder / f"{at}.tif", "w", "GTiff", side, side, 3, CRS, transform, "uint8", **options
        ).close()
    with mock.patch.object(Execution, "run", make_up):
        yield side


@contextmanager
def timed(what: str) -> Iterator[None]:
    started, cpu = time.perf_counter(), time.process_time()
    yield
    seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
    print(f"{what}: {seconds:.1f} s, {cpu:.1f} s of CPU")


def _result(piece: Piece, per_cell: float, rng: np.random.Generator) -> PieceResult:
    squares = piece.window.cut(CELL_PX, CELL_PX)
    cells = np.array([(at.x, at.y, at.width, at.height, 0, 0, 12, 96) for at in squares], CELL)
    occupied = cells[rng.random(len(cells)) < 0.1]
    homes = np.repeat(occupied, rng.poisson(2.5 * per_cell, len(occupied)))
    peaks, clear = np.zeros(len(homes), PEAK), rng.random(len(homes)) < 0.4
    peaks["size_px"] = rng.uniform(10, 14, len(homes))
    for name in ("mass", "score"):
        peaks[name] = np.where(clear, 0.8, 0.1) + rng.uniform(0, 0.15, len(homes))
    peaks["descriptor"] = rng.integers(-4, 4, peaks["descriptor"].shape)
    for axis in "xy":
        peaks[axis] = homes[axis] + rng.uniform(0, CELL_PX, len(homes))
        peaks[f"cell_{axis}"] = homes[axis]
    findings = Findings(cells, peaks)
    return PieceResult(findings, shapely.box(*piece.window.bounds), b"")


if __name__ == "__main__":
    typer.run(main)
