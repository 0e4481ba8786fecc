"""The demo's inputs: a drawn colony as a GeoTIFF, two polygons over it, and past counts."""

import json

import rasterio
import shapely
from rasterio.transform import from_origin

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.synthetic.drawing import colony

WIDTH, HEIGHT, BIRDS = 2048, 1536, 600
GSD_M = 0.025
CRS, WEST, NORTH = "EPSG:32632", 425_000, 6_005_000
PAST = {"west": (365, 340, 311, 290), "east": (286, 301, 299, 320)}
"""Made-up ground counts, for the four years from 2020."""
DATE = "2024-06-15"


def write_colony(folder: str) -> tuple[str, str, int]:
    """The paths of the picture and the polygons, and the number of birds that were drawn."""
    pixels, birds = colony(WIDTH, HEIGHT, BIRDS)
    with rasterio.MemoryFile() as memory:
        place = {"crs": CRS, "transform": from_origin(WEST, NORTH, GSD_M, GSD_M)}
        layout = {"tiled": True, "compress": "deflate", "photometric": "RGB"}
        with memory.open("GTiff", WIDTH, HEIGHT, 3, dtype="uint8", **place, **layout) as raster:
            raster.write(pixels.transpose(2, 0, 1))
        picture = _written(storage.join(folder, "colony.tif"), memory.read())
    half, south = WIDTH * GSD_M / 2, NORTH - HEIGHT * GSD_M
    halves = [
        {
            "type": "Feature",
            "properties": {"name": name},
            "geometry": shapely.box(left, south, left + half, NORTH).__geo_interface__,
        }
        for name, left in (("west", WEST), ("east", WEST + half))
    ]
    rows = [
        f"{name},{2020 + at},{n}\n" for name, counts in PAST.items() for at, n in enumerate(counts)
    ]
    _written(storage.join(folder, "past.csv"), "".join(["area,date,count\n", *rows]).encode())
    crs = {"type": "name", "properties": {"name": CRS}}
    polygons = json.dumps({"type": "FeatureCollection", "crs": crs, "features": halves})
    return picture, _written(storage.join(folder, "areas.geojson"), polygons.encode()), len(birds)


def _written(path: str, data: bytes) -> str:
    if not storage.create(path, data) and storage.read(path) != data:
        raise UsageError(f"{path}: another file has this name. Give the demo a new folder.")
    return path
