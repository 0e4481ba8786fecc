"""`ground.parquet`: in each image's pixels, the ground that was counted and the user's polygons.

A review needs both. They cannot be worked out again without placing a flight anew.
"""

import collections
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import pyarrow as pa
import shapely

from birdsurvey import storage
from birdsurvey.imagery import Image, Place, Polygons
from birdsurvey.imagery.areas.bounds import Overlay
from birdsurvey.results.aliases import provisional_id
from birdsurvey.results.geoparquet import read_table, write_table
from birdsurvey.results.tables import Owner

GROUND = "ground.parquet"
_SCHEMA = pa.schema(
    [
        ("image", pa.string()),
        ("orientation", pa.int64()),
        ("seen_wkb", pa.binary()),
        ("area_indices", pa.list_(pa.int64())),
        ("areas_wkb", pa.list_(pa.binary())),
        ("crs", pa.string()),
        ("homography", pa.list_(pa.float64())),
        ("to_stored", pa.list_(pa.float64())),
    ]
)


class Copy(NamedTuple):
    """A file that shows the same picture as a counted image."""

    name: str
    size_px: tuple[int, int]


@dataclass(frozen=True, eq=False)
class Ground:
    """One counted image."""

    id: str
    name: str
    group: str
    source: str
    version: str
    width: int
    height: int
    orientation: int
    seen: Any
    place: Place | None = None
    areas: dict[int, Any] = field(default_factory=dict)
    """The user's polygons, by `area_index`."""
    to_stored: tuple[float, float] = (1, 1)
    """The factors from these pixels to the file's own. They differ where those are not square."""
    copies: dict[str, Copy] = field(default_factory=dict)
    """By their ids."""

    def as_copy(self, copy: Copy) -> "Ground":
        """The same ground, for points that were put on a copy."""
        to_copy = copy.size_px[0] / self.width, copy.size_px[1] / self.height
        return replace(self, name=copy.name, place=None, to_stored=to_copy, copies={})

    @property
    def file_size_px(self) -> tuple[int, int]:
        return round(self.width * self.to_stored[0]), round(self.height * self.to_stored[1])

    @property
    def owner(self) -> Owner:
        return Owner(self.id, self.name, self.group, self.place, self.to_stored)

    @cached_property
    def in_areas(self) -> Any:
        """The ground that is in any of the polygons."""
        return shapely.union_all([shapely.Polygon(), *self.areas.values()])

    @cached_property
    def on_earth(self) -> Any:
        """The counted ground in longitude and latitude, or None."""
        return self.place and self.place.geometry_to_lonlat(self.seen)


def write_ground(
    result: str, images: Sequence[Image], seen: Mapping[str, Any], areas: Polygons | None
) -> dict[str, Any]:
    """Returns the polygons that bear on each image, in its pixels and by `area_index`."""
    overlay = Overlay(areas, images) if areas else None
    rows, shapes = [], {}
    for image in images:
        if image.name in seen:
            if found := overlay.on(image) if overlay else None:
                shapes[image.name] = dict(zip(found[0].tolist(), found[1], strict=True))
            rows.append(
                {
                    "image": image.name,
                    "orientation": image.orientation,
                    "seen_wkb": seen[image.name].wkb,
                    "area_indices": found[0].tolist() if found else [],
                    "areas_wkb": shapely.to_wkb(found[1]).tolist() if found else [],
                    "crs": image.place and image.place.crs,
                    "homography": image.place and image.place.matrix,
                    "to_stored": image.stored_size and image.to_stored,
                }
            )
    write_table(storage.join(result, GROUND), pa.Table.from_pylist(rows, _SCHEMA))
    return shapes


def resampled(result: str) -> dict[str, list[float]]:
    """By name, `to_stored` of each image whose pixels were made square."""
    table = read_table(storage.join(result, GROUND), ["image", "to_stored"])
    if "to_stored" not in table.column_names:
        return {}
    return {row["image"]: row["to_stored"] for row in table.drop_null().to_pylist()}


def read_ground(result: str) -> list[Ground]:
    """The counted images, in order of name."""
    facts = ["image", "group", "source", "version", "width", "height"]
    facts += ["image_id", "stands_in"]
    images = read_table(storage.join(result, "images.parquet"), facts).to_pylist()
    copies: dict[str, dict[str, Copy]] = collections.defaultdict(dict)
    for image in images:
        if best := image.pop("stands_in", None):
            copies[best][image["image_id"]] = Copy(
                image["image"], (image["width"], image["height"])
            )
    by_name = {image["image"]: image for image in images}
    grounds = []
    for row in read_table(storage.join(result, GROUND)).to_pylist():
        image = by_name[row["image"]]
        across, down = image["to_stored"] = tuple(row.get("to_stored") or (1, 1))
        image |= {"width": round(image["width"] / across), "height": round(image["height"] / down)}
        place = None
        if row["crs"]:
            place = Place.of(row["crs"], row["homography"], image["width"], image["height"])
        areas = dict(zip(row["area_indices"], map(shapely.from_wkb, row["areas_wkb"]), strict=True))
        seen = shapely.from_wkb(row["seen_wkb"])
        image["name"] = image.pop("image")
        image["id"] = image.pop("image_id", None) or provisional_id(image["name"], image["version"])
        image["copies"] = copies[image["name"]]
        grounds.append(
            Ground(**image, orientation=row["orientation"], seen=seen, place=place, areas=areas)
        )
    return sorted(grounds, key=lambda ground: ground.name)
