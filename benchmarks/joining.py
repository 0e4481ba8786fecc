"""Times the joining and writing of a result: python -m benchmarks.joining --help

The parts are made up, and no pixel is read, so a survey of any size takes seconds to set up.
"""

import json
import resource
import tempfile
from pathlib import Path
from unittest import mock

import geopandas
import numpy as np
import rasterio
import shapely
import typer

import birdsurvey
from birdsurvey.detection.scene import CELL, CELL_PX, DENSITY, PEAK, Findings
from birdsurvey.results.previews import SAMPLE
from birdsurvey.survey.execute import Execution
from birdsurvey.survey.parts import PieceResult, part_path, write_part
from birdsurvey.survey.plan import Piece

CRS = "EPSG:32633"
GSD_M = 0.02
CORNER = (500_000, 6_000_000)


def main(birds: int = 1_000_000, polygons: int = 10_000, gigapixels: float = 10) -> None:
    """One mosaic with birds in a tenth of its cells, and polygons of 64 corners all over it."""
    rng, side = np.random.default_rng(0), int((gigapixels * 1e9) ** 0.5) // CELL_PX * CELL_PX
    per_cell = birds / (side / CELL_PX) ** 2 * 10

    def make_up(execution: Execution, blocks: list, _: object) -> None:
        for block in blocks:
            outcomes = [_outcome(piece, per_cell, rng) for piece in block.pieces]
            write_part(part_path(execution.parts, block.key), outcomes)
        execution.finished = blocks

    with tempfile.TemporaryDirectory() as folder, mock.patch.object(Execution, "run", make_up):
        mosaic, areas = Path(folder, "mosaic.tif"), Path(folder, "areas.gpkg")
        transform = rasterio.transform.from_origin(*CORNER, GSD_M, GSD_M)
        options = {"tiled": True, "sparse_ok": True, "bigtiff": "yes"}
        rasterio.open(
            mosaic, "w", "GTiff", side, side, 3, CRS, transform, "uint8", **options
        ).close()
        centres = CORNER + rng.uniform(0, side * GSD_M, (max(polygons, 1), 2)) * (1, -1)
        shapes = shapely.buffer(shapely.points(centres), 10, quad_segs=16)
        geopandas.GeoDataFrame(geometry=shapes, crs=CRS).to_file(areas)
        survey = birdsurvey.count(mosaic, Path(folder, "out"), areas=areas if polygons else None)
    timings = survey.record.timings
    print(f"{survey.total:,} birds, {polygons:,} polygons, {side**2 / 1e9:.1f} gigapixels")
    print(f"{timings['total'] - timings['count']:.1f} s without the counting:", json.dumps(timings))
    print(f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000:,.0f} MB")


def _outcome(piece: Piece, per_cell: float, rng: np.random.Generator) -> PieceResult:
    window = piece.window
    squares = window.cut(CELL_PX, CELL_PX)
    cells = np.array([(at.x, at.y, at.width, at.height, 0, 0, 12, 96) for at in squares], CELL)
    occupied = cells[rng.random(len(cells)) < 0.1]
    homes = np.repeat(occupied, rng.poisson(per_cell, len(occupied)))
    peaks, density = np.zeros(len(homes), PEAK), np.zeros(len(occupied), DENSITY)
    peaks["size_px"], peaks["mass"], peaks["score"] = 12, 1, 1
    density["map"] = rng.random(density["map"].shape)
    for axis in "xy":
        peaks[axis] = homes[axis] + rng.uniform(0, CELL_PX, len(homes))
        peaks[f"cell_{axis}"], density[axis] = homes[axis], occupied[axis]
    step = piece.preview_step_px or CELL_PX
    right, bottom = window.x + window.width, window.y + window.height
    y, x = np.mgrid[
        window.y + -window.y % step : bottom : step, window.x + -window.x % step : right : step
    ]
    samples = np.zeros(x.size, SAMPLE)
    samples["x"], samples["y"], samples["rgb"] = x.flat, y.flat, rng.integers(256, size=(x.size, 3))
    ground = shapely.box(window.x, window.y, right, bottom)
    return PieceResult(Findings(cells, peaks, density), ground, samples)


if __name__ == "__main__":
    typer.run(main)
