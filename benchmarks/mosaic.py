"""A mosaic of any size, out of real pixels that the bundled model was not trained on."""

import csv
import warnings
import zlib
from pathlib import Path

import cv2
import numpy as np
import rasterio
import tifffile
from rasterio.transform import from_origin

CELL_PX = 256
GROUND = "val/empty-ground"
BIRDS = ("val/penguins", "val/waterfowl", "val/eiders", "val/gull-camera", "unseen/aerial")
COLONY_CELLS = 3
"""Birds come in squares of this many cells, each from one set, wherever they fall on the grid."""


def write_mosaic(
    path: Path,
    data: Path,
    megapixels: float,
    share: float,
    sets: tuple[str, ...] = BIRDS,
    ground: str = GROUND,
) -> tuple[float, float]:
    """Write a tiled deflate GeoTIFF. Returns its megapixels, and the share of cells with birds."""
    rng, side = np.random.default_rng(0), round(megapixels**0.5 * 1000 / CELL_PX)
    grounds = [_grid(_read(file)) for file in sorted((data / ground).glob("*.[jJ][pP][gG]"))]
    colonies = [_bird_cells(data / name) for name in sets]
    kind = np.full((side, side), -1)
    if share == 1:
        kind = rng.integers(len(sets), size=(side, side)).repeat(4, 0).repeat(4, 1)[:side, :side]
    missing = share * side**2 - (kind >= 0).sum()
    while missing > 0:
        row, column = rng.integers(side, size=2)
        colony = kind[row : row + COLONY_CELLS, column : column + COLONY_CELLS]
        missing -= (colony < 0).sum()
        colony[:] = rng.integers(len(sets))

    def tile(row: int, column: int) -> bytes:
        if kind[row, column] >= 0:
            cells = colonies[kind[row, column]]
            return cells[rng.integers(len(cells))]
        photo = grounds[row // len(grounds[0]) % len(grounds)]
        return photo[row % len(photo)][column % len(photo[0])]

    # The few hundred different tiles are compressed once, so ten gigapixels take seconds.
    tifffile.imwrite(
        path,
        (tile(row, column) for row in range(side) for column in range(side)),
        shape=(side * CELL_PX, side * CELL_PX, 3),
        dtype="uint8",
        tile=(CELL_PX, CELL_PX),
        compression="zlib",
        photometric="rgb",
        bigtiff=True,
    )
    with warnings.catch_warnings(action="ignore"), rasterio.open(path, "r+") as raster:
        raster.crs, raster.transform = "EPSG:32632", from_origin(425_000, 6_005_000, 0.02, 0.02)
    return (side * CELL_PX) ** 2 / 1e6, float((kind >= 0).mean())


def _read(file: Path) -> np.ndarray:
    return cv2.imread(str(file), cv2.IMREAD_COLOR_RGB)


def _tile(picture: np.ndarray, x: int, y: int) -> bytes:
    return zlib.compress(picture[y : y + CELL_PX, x : x + CELL_PX].tobytes())


def _grid(picture: np.ndarray) -> list[list[bytes]]:
    ys, xs = (range(0, length - CELL_PX + 1, CELL_PX) for length in picture.shape[:2])
    return [[_tile(picture, x, y) for x in xs] for y in ys]


def _bird_cells(folder: Path, count: int = 40) -> list[bytes]:
    """Cells that each hold at least one labelled bird."""
    with (folder / "labels.csv").open() as file:
        birds = [row for row in csv.DictReader(file) if row["x"]]
    chosen = birds[:: max(1, len(birds) // count)]
    pictures = {name: _read(folder / name) for name in {bird["image"] for bird in chosen}}
    cells = []
    for bird in chosen:
        picture = pictures[bird["image"]]
        corner = np.array([float(bird["x"]), float(bird["y"])]).astype(int) - CELL_PX // 2
        cells.append(_tile(picture, *corner.clip(0, np.array(picture.shape[1::-1]) - CELL_PX)))
    return cells
