"""Drawing, renaming and removing the polygons of a count. Each change writes a new file."""

import json
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from birdsurvey import storage
from birdsurvey.correction.placing import as_image
from birdsurvey.errors import UsageError
from birdsurvey.imagery import Image, Polygons, read_polygons
from birdsurvey.imagery.areas.bounds import Overlay
from birdsurvey.imagery.place import warp
from birdsurvey.results.areas import names_from
from birdsurvey.results.sources import Sources
from birdsurvey.workbench.editing.pending import FOLDER
from birdsurvey.workbench.looking.contents import Contents
from birdsurvey.workbench.looking.tally import Shapes
from birdsurvey.workbench.looking.views import View

Kind = Literal["areas", "exclude"]
Options = Mapping[str, Any]

_STEMS = {"areas": "colonies", "exclude": "left-out"}
_LONLAT = "EPSG:4326"
_CORNERS = 64


class PolygonFile:
    """The polygons of one option of a count. Each change returns the options that it needs."""

    def __init__(self, result: str, contents: Contents, options: Options, kind: Kind) -> None:
        self._result, self._kind, self._images = result, kind, images_of(contents)
        self._features: list[dict[str, Any]] = []
        self._on_map: bool | None = None
        self._column = "name"
        if path := options.get(kind):
            self._read(read_polygons(path), options.get("area_name") if kind == "areas" else None)

    def with_drawn(self, view: View, shape: Any, name: str, sources: Sources) -> Options:
        if not (members := view.under(shape)):
            raise UsageError("That outline lies off the picture. Draw it on the picture.")
        member = min(members, key=lambda at: at.frame.centroid.distance(shape.centroid))
        ground, on_map = member.ground, member.ground.place is not None
        mixed = len({image.place is None for image in self._images}) > 1
        if self._on_map not in (None, on_map) or (mixed and self._kind == "exclude"):
            raise UsageError(
                "Some of these images have a place on Earth and some have none, and one set of "
                "polygons cannot lie on both. Count the two kinds apart."
            )
        if self._kind == "areas":
            self._check_free(name)
        shape = warp(member.from_view, shape.segmentize(shape.length / _CORNERS))
        facts = {self._column: name}
        if ground.place:
            shape = ground.place.geometry_to_lonlat(shape)
        elif grid := sources.image(ground).site_grid:
            shape = warp(grid.homography, shape)
        else:
            facts["image"] = ground.name
        self._on_map = on_map
        self._features.append(_feature(shape, facts))
        return self._written()

    def changed(self, index: int, was: str, name: str | None) -> Options:
        """With one polygon renamed or, for no name, removed."""
        if [at["properties"][self._column] for at in self._features[index : index + 1]] != [was]:
            raise UsageError(f"{was} is no longer there. It may have been changed in another tab.")
        feature = self._features.pop(index)
        if name is not None:
            self._check_free(name)
            feature["properties"][self._column] = name
            self._features.insert(index, feature)
        return self._written()

    def _read(self, polygons: Polygons, named_by: str | None) -> None:
        self._on_map = not polygons.in_pixels(self._images)
        shapes = polygons.lonlat if self._on_map else polygons.pixels
        if not self._on_map and not any(polygons.drawn_on):  # They may be on a site's own grid.
            shapes = polygons.as_saved
        theirs = polygons.table.drop(columns=polygons.table.geometry.name)
        rows = json.loads(theirs.to_json(orient="records", date_format="iso")) or [{}] * len(shapes)
        names = names_from(polygons, named_by)
        for column in (each for each in map(str, theirs) if each.lower() == "name"):
            self._column = column if [row[column] for row in rows] == names else "colony_name"
        self._features = [
            _feature(shape, {self._column: name, **row} | {self._column: name})
            for shape, name, row in zip(shapes, names, rows, strict=True)
        ]

    def _check_free(self, name: str) -> None:
        if not name:
            raise UsageError("Give the colony a name.")
        if name.casefold() in (at["properties"][self._column].casefold() for at in self._features):
            raise UsageError(f"There is already a colony called {name}. Choose another name.")

    def _written(self) -> Options:
        path = None
        if self._features:
            file = f"{_STEMS[self._kind]}-{secrets.token_hex(3)}.geojson"
            path = storage.join(self._result, FOLDER, file)
            crs = {"crs": {"type": "name", "properties": {"name": _LONLAT}}} if self._on_map else {}
            document = {"type": "FeatureCollection", **crs, "features": self._features}
            storage.write(path, json.dumps(document).encode())
        named_by = {"area_name": path and self._column} if self._kind == "areas" else {}
        return {self._kind: path, **named_by}


def loaded(contents: Contents, kind: Kind, path: str) -> Options:
    """The options that put a user's own file in the place of the present polygons."""
    if not any(laid(contents, read_polygons(path)).values()):
        raise UsageError(
            f"{storage.name(path)}: none of its polygons touches the imagery. Check that it is the "
            "right file, and that its CRS is right."
        )
    return {kind: storage.absolute(path)} | ({"area_name": None} if kind == "areas" else {})


def shapes_for(contents: Contents, options: Options, counted: Options) -> Shapes:
    """What the totals need, to follow polygons that the last count did not have."""
    shapes = contents.shapes
    if any(options.get(name) != counted.get(name) for name in ("areas", "area_name")):
        shapes = Shapes({}, {})
        if options["areas"]:
            polygons = read_polygons(options["areas"])
            names = dict(enumerate(names_from(polygons, options.get("area_name"))))
            shapes = Shapes(laid(contents, polygons), names)
    if options["exclude"] and options["exclude"] != counted["exclude"]:
        shapes = replace(shapes, left_out=laid(contents, read_polygons(options["exclude"])))
    return shapes


def laid(contents: Contents, polygons: Polygons) -> dict[str, dict[int, Any]]:
    """By the id of each image, the polygons that bear on it, in its pixels."""
    images = images_of(contents)
    overlay = Overlay(polygons, images)
    return {
        ground.id: dict(zip(found[0].tolist(), found[1], strict=True))
        for ground, image in zip(contents.grounds, images, strict=True)
        if (found := overlay.on(image))
    }


def images_of(contents: Contents) -> Sequence[Image]:
    return [replace(as_image(at), camera=contents.cameras[at.name]) for at in contents.grounds]


def _feature(shape: Any, facts: Mapping[str, Any]) -> dict[str, Any]:
    return {"type": "Feature", "properties": dict(facts), "geometry": shape.__geo_interface__}
