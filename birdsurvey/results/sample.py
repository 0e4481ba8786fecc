"""`sample.parquet`: how the counted ground falls into the units and the polygons of a sample."""

import json
from dataclasses import dataclass
from typing import Any, Self

import pyarrow as pa
import shapely
from pydantic import BaseModel

from birdsurvey import storage
from birdsurvey.results.geoparquet import read_table, write_table

SAMPLE = "sample.parquet"
_SCHEMA = pa.schema(
    [
        ("image", pa.string()),
        ("area_index", pa.int64()),
        ("unit", pa.int64()),
        ("seen_m2", pa.float64()),
        ("ground_wkb", pa.binary()),
    ]
)


class Whole(BaseModel):
    """One polygon of `--sample-of`, or the size that was given in its place."""

    area: str | None
    whole_m2: float
    outline: str | None = None
    """Hexadecimal WKB, in longitude and latitude."""
    seen_once: float = 1
    """The ground seen, as a share of the images' sum. It is less where groups overlap."""
    spread: bool = True
    """False where the imagery lies in one stretch or one corner."""


@dataclass(frozen=True, slots=True)
class Piece:
    """The ground of one image in one unit and one polygon."""

    image: str
    whole: int
    unit: int
    seen_m2: float
    pixels: Any


@dataclass(frozen=True)
class Design:
    wholes: list[Whole]
    pieces: list[Piece]
    unit: str
    """What a unit is: a transect, a photo, a folder, or a patch of a mosaic."""
    notes: list[str]

    def write(self, result: str) -> None:
        rows = [(at.image, at.whole, at.unit, at.seen_m2, at.pixels.wkb) for at in self.pieces]
        wholes = [whole.model_dump() for whole in self.wholes]
        facts = json.dumps({"wholes": wholes, "unit": self.unit, "notes": self.notes})
        named = [dict(zip(_SCHEMA.names, row, strict=True)) for row in rows]
        table = pa.Table.from_pylist(named, _SCHEMA.with_metadata({"design": facts}))
        write_table(storage.join(result, SAMPLE), table)

    @classmethod
    def read(cls, result: str) -> Self:
        table = read_table(storage.join(result, SAMPLE))
        facts = json.loads(table.schema.metadata[b"design"])
        *columns, wkb = (table[name].to_pylist() for name in _SCHEMA.names)
        pieces = list(map(Piece, *columns, shapely.from_wkb(wkb)))
        wholes = [Whole(**whole) for whole in facts["wholes"]]
        return cls(wholes, pieces, facts["unit"], facts["notes"])
