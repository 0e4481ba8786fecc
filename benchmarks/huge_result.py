"""A result of 10 gigapixels and a million birds, made in about a minute.

    python -m benchmarks.huge_result FOLDER [--overviews]

One drawn square is counted by the bundled model, and its tiles and candidates are repeated. All
after detection is the real count. The GeoTIFF's tiles share their bytes, so the file is small,
but each must still be decoded.
"""

import sys
import zlib
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import rasterio
import shapely
import tifffile

import birdsurvey
from birdsurvey.detection.scene import Findings
from birdsurvey.imagery import Image
from birdsurvey.results import previews
from birdsurvey.results.pictures import jpeg
from birdsurvey.results.record import Work
from birdsurvey.settings import Settings
from birdsurvey.survey.candidates import Candidates
from birdsurvey.survey.job import Job
from birdsurvey.survey.parts import PieceResult
from birdsurvey.survey.plan import quads_of
from birdsurvey.synthetic.drawing import colony

SQUARE_PX, BIRDS, ACROSS = 2048, 425, 49
TILE_PX, SCENE_PX, GSD_M = 256, 1024, 0.025
WEST, NORTH, CRS = 425_000, 6_005_000, "EPSG:32632"
COLONIES_ACROSS = 7


def write_mosaic(path: Path, square: np.ndarray, across: int, levels: int = 1) -> None:
    pages = []
    with tifffile.TiffWriter(path, bigtiff=True) as file:
        for level in range(levels):
            side, small = across * SQUARE_PX >> level, SQUARE_PX >> level
            pattern = cv2.resize(square, (small, small), interpolation=cv2.INTER_AREA)
            pattern = np.tile(pattern, (max(TILE_PX // small, 1),) * 2 + (1,))
            period, count = len(pattern) // TILE_PX, -(-side // TILE_PX)
            tiles = (
                zlib.compress(pattern[y * TILE_PX :, x * TILE_PX :][:TILE_PX, :TILE_PX].tobytes())
                if max(y, x) < period
                else b"-"
                for y, x in np.ndindex(count, count)
            )
            keys = 1, 1, 0, 3, 1024, 0, 1, 1, 1025, 0, 1, 1, 3072, 0, 1, int(CRS[5:])
            place = [
                (33550, "d", 3, (GSD_M, GSD_M, 0)),
                (33922, "d", 6, (0, 0, 0, WEST, NORTH, 0)),
                (34735, "H", len(keys), keys),
            ]
            layout = {"tile": (TILE_PX, TILE_PX), "compression": "zlib", "photometric": "rgb"}
            kind = {"subfiletype": 1} if level else {"extratags": place}
            file.write(tiles, shape=(side, side, 3), dtype="uint8", **layout, **kind)
            pages.append((period, count))
    with tifffile.TiffFile(path, mode="r+") as file:
        for page, (period, count) in zip(file.pages, pages, strict=True):
            first = np.ix_(*[np.arange(count) % period] * 2)
            for tag in (page.tags["TileOffsets"], page.tags["TileByteCounts"]):
                tag.overwrite(np.reshape(tag.value, (count, count))[first].ravel().tolist())


def repeated(records: np.ndarray, names: list[str], across: int) -> np.ndarray:
    every = np.tile(records, across**2)
    for axis, shift in zip("yx", np.indices((across, across)), strict=True):
        for name in names:
            every[name + axis] += np.repeat(shift.ravel() * SQUARE_PX, len(records))
    return every


def previews_of(square: np.ndarray, step_px: int, across: int) -> bytes:
    side, small = -(-SCENE_PX // step_px), {}
    for y, x in np.ndindex(2, 2):
        scene = square[y * SCENE_PX :, x * SCENE_PX :][:SCENE_PX, :SCENE_PX]
        small[y, x] = jpeg(cv2.resize(scene, (side, side), interpolation=cv2.INTER_AREA), 60)
    return b"".join(
        previews._HEAD.pack(x * SCENE_PX, y * SCENE_PX, SCENE_PX, SCENE_PX, len(data)) + data
        for y, x in np.ndindex(2 * across, 2 * across)
        for data in [small[y % 2, x % 2]]
    )


def write_colonies(path: Path, mosaic: Path, across: int = COLONIES_ACROSS) -> None:
    """Round ones, in rows all over a mosaic."""
    import geopandas

    with rasterio.open(mosaic) as raster:
        steps, move, crs = np.divide(raster.shape[::-1], across), raster.transform, raster.crs
    middles = (np.indices((across, across)).reshape(2, -1).T + 0.5) * steps
    shapes = geopandas.GeoSeries(shapely.buffer(shapely.points(middles), 0.4 * min(steps)), crs=crs)
    names = {"name": [f"colony {number + 1}" for number in range(len(shapes))]}
    geopandas.GeoDataFrame(names, geometry=shapes.affine_transform(move.to_shapely())).to_file(path)


def findings_of(image: Path, result: Path) -> Findings:
    birdsurvey.count(image, result, overwrite=True)
    (path,) = (result / "candidates").glob("*.bin")
    return Candidates.read(str(path)).found.findings


def count_as_if(
    find: Callable[[Image], tuple[Findings, bytes]], images: Path, result: Path, **options
) -> birdsurvey.Survey:
    """A count in which `find` gives each image's findings and previews, in the networks' place."""

    class Finding(Job):
        def _detect(self, blocks, store, *_):
            for image in store.images:
                findings, small = find(image)
                found = PieceResult(findings, shapely.box(0, 0, image.width, image.height), small)
                Candidates(quads_of(image), found).write(store.path(image), image)
            return Work()

    return Finding([images], result, Settings(overwrite=True, **options)).run()


def repeating(square: np.ndarray, folder: Path) -> Callable[[Image], tuple[Findings, bytes]]:
    """What a count finds in a mosaic of this square."""
    write_mosaic(folder / "square.tif", square, 1)
    own = findings_of(folder / "square.tif", folder / "square")

    def find(image: Image) -> tuple[Findings, bytes]:
        across, step_px = image.width // SQUARE_PX, previews.preview_steps([image])[image.name]
        cells, peaks = repeated(own.cells, [""], across), repeated(own.peaks, ["", "cell_"], across)
        return Findings(cells, peaks), previews_of(square, step_px, across)

    return find


def main(folder: Path, overviews: bool) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    square = colony(SQUARE_PX, SQUARE_PX, BIRDS)[0]
    write_mosaic(mosaic := folder / "mosaic.tif", square, ACROSS, 9 if overviews else 1)
    write_colonies(areas := folder / "colonies.gpkg", mosaic)
    survey = count_as_if(repeating(square, folder), mosaic, folder / "result", areas=areas)
    print(f"{survey.path}: {survey.record.pixels / 1e9:.1f} gigapixels, {survey.total:,} birds")


if __name__ == "__main__":
    main(Path(sys.argv[1]), "--overviews" in sys.argv)
