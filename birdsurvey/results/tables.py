"""The rows of `images.parquet`, `cells.parquet` and `birds.parquet`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import shapely

from birdsurvey.detection.scene import Tally
from birdsurvey.geometry import Floats, Records
from birdsurvey.imagery import Image, ImageFile, Place
from birdsurvey.results.geoparquet import Encoded, encoded, encoded_corners, geo_schema, geo_table


def _fields(kind: pa.DataType, names: str) -> list[tuple[str, pa.DataType]]:
    return [(name, kind) for name in names.split()]


_WHOSE = _fields(pa.string(), "group image")
IMAGES = geo_schema(
    [
        *_WHOSE,
        *_fields(pa.string(), "source status error"),
        *_fields(pa.int64(), "width height count"),
        *_fields(pa.float64(), "count_dam count_accnn gsd_m area_m2"),
        ("placed_by", pa.string()),
        ("place_error_m", pa.float64()),
        ("taken_at", pa.timestamp("us")),
        *_fields(pa.string(), "time_source camera version image_id stands_in"),
        ("model_count", pa.int64()),
    ]
)
CELLS = geo_schema(
    [
        *_WHOSE,
        *_fields(pa.int64(), "x y width height count"),
        *_fields(pa.float32(), "count_dam count_accnn bird_px patch_px"),
        ("model_count", pa.int64()),
    ]
)
BIRDS = geo_schema(
    [
        *_WHOSE,
        *_fields(pa.float64(), "x y"),
        *_fields(pa.float32(), "size_px score"),
        *_fields(pa.string(), "label source image_id"),
    ],
    "Point",
)
_FROM_IMAGE = "group source version gsd_m placed_by place_error_m taken_at"
_FROM_IMAGE += " time_source camera stands_in"


@dataclass(frozen=True, slots=True)
class ImageRow:
    """What became of one image."""

    image: Image | ImageFile
    """Only a file, where its header could not be read."""
    status: Literal["counted", "unusable", "failed"]
    error: str | None = None
    count: int | None = None
    count_dam: float | None = None
    count_accnn: float | None = None
    area_m2: float | None = None
    pixels: int = 0
    seam_birds: int = 0


class Owner(NamedTuple):
    """What a bird's or a cell's row says of its image."""

    id: str
    name: str
    group: str
    place: Place | None
    to_stored: tuple[float, float]


def image_table(rows: Sequence[ImageRow], ids: Mapping[str, str]) -> pa.Table:
    columns: dict[str, Any] = {"image": [row.image.name for row in rows]}
    for name in ("status", "error", "count", "count_dam", "count_accnn", "area_m2"):
        columns[name] = [getattr(row, name) for row in rows]
    for name in _FROM_IMAGE.split():
        columns[name] = [getattr(row.image, name, None) for row in rows]
    sizes = [getattr(row.image, "file_size_px", (None, None)) for row in rows]
    columns |= {"width": [size[0] for size in sizes], "height": [size[1] for size in sizes]}
    columns |= {"model_count": columns["count"], "image_id": list(map(ids.get, columns["image"]))}
    return geo_table(IMAGES, columns, [getattr(row.image, "footprint", None) for row in rows])


def bird_table(birds: Sequence[tuple[Owner, Records]], source: str) -> pa.Table:
    """The records are in the pixels that were counted, and the rows in the file's own."""
    points = [_lonlat(image, at["x"][:, None], at["y"][:, None]) for image, at in birds]
    sources = pa.repeat(source, sum(map(len, points)))
    in_file = {
        axis: np.concatenate([at[axis].astype(float) * image.to_stored[n] for image, at in birds])
        for n, axis in enumerate("xy")
    }
    return _table(BIRDS, birds, encoded_corners(np.concatenate(points)), source=sources, **in_file)


def cell_table(tallies: Sequence[tuple[Owner, Tally]]) -> pa.Table:
    cells = [(image, tally.cells) for image, tally in tallies]
    counts = np.concatenate([tally.counts for _, tally in tallies])
    corners = np.concatenate([_lonlat(image, *_corners(at)) for image, at in cells])
    if not (np.ptp(corners[..., 0], axis=1) > 180).any():
        return _table(CELLS, cells, encoded_corners(corners), count=counts, model_count=counts)
    # The antimeridian cuts some cells in two.
    outlines = [
        image.place.geometry_to_lonlat(shapely.polygons(np.dstack(_corners(at))))
        if image.place and len(at)
        else np.full(len(at), None)
        for image, at in cells
    ]
    return _table(CELLS, cells, encoded(np.concatenate(outlines)), count=counts, model_count=counts)


def _corners(cells: Records) -> tuple[Any, Any]:
    x = cells["x"][:, None] + cells["width"][:, None] * np.array([0.0, 0, 1, 1])
    return x, cells["y"][:, None] + cells["height"][:, None] * np.array([0.0, 1, 1, 0])


def _lonlat(image: Owner, x: Any, y: Any) -> Floats:
    if not image.place or not len(x):
        return np.full((*x.shape, 2), np.nan)
    return np.column_stack(image.place.to_lonlat(x.ravel(), y.ravel())).reshape(*x.shape, 2)


def _table(
    schema: pa.Schema, records: Sequence[tuple[Owner, Records]], geometry: Encoded, **more: Any
) -> pa.Table:
    joined = np.concatenate([rows for _, rows in records])
    owner = np.repeat(np.arange(len(records)), [len(rows) for _, rows in records])
    columns = {name: np.ascontiguousarray(joined[name]) for name in joined.dtype.names or ()}
    for column, fact in (("group", "group"), ("image", "name"), ("image_id", "id")):
        values = [getattr(image, fact) for image, _ in records]
        columns[column] = pa.array(values, pa.string()).take(owner)
    return geo_table(schema, columns | more, geometry)
