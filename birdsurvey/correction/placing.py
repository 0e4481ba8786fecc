"""Putting each of a file's points on one counted image."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import shapely

from birdsurvey import storage
from birdsurvey.correction.files import PointFile
from birdsurvey.decision.differences import SAME_PX
from birdsurvey.decision.edits import dots, matched, xy_of
from birdsurvey.decision.ground import inside
from birdsurvey.errors import UsageError
from birdsurvey.geometry import Floats, Indices, Records
from birdsurvey.imagery import Image, ImageFile
from birdsurvey.labels.marks import ImageIndex, plain
from birdsurvey.results.ground import Ground

_OVER_THE_EDGE_PX = 2


@dataclass(frozen=True)
class Placed:
    """The mappings go by the id of each image that the file names or has a point on."""

    points: dict[str, Records]
    origins: dict[str, Floats]
    """Where an export says that each point stood, or NaN."""
    on_map: bool
    astray: int
    """The points that lie on no counted ground."""


def as_image(ground: Ground) -> Image:
    file = ImageFile(ground.name, ground.source, 0, ground.version)
    return Image(
        file, ground.width, ground.height, orientation=ground.orientation, place=ground.place
    )


def place_points(
    file: PointFile,
    grounds: Sequence[Ground],
    exported: Mapping[str, Records],
    target: str,
    group: str | None,
) -> Placed:
    """`exported` are the birds whose places the file's columns x and y may still hold."""
    folder = storage.parent(file.path) if storage.stat(file.path) else file.path
    counted, taken = grounds, {ground.name for ground in grounds}
    copies = [at.as_copy(c) for at in counted for c in at.copies.values() if c.name not in taken]
    index, grounds = _Names(folder, counted, copies), [*counted, *copies]
    rows = file.with_marks(index)
    absent = {"image": "", "image_id": "", "group": "", "where": file.path}
    absent |= dict.fromkeys(("x", "y", "size", "lon", "lat"), np.nan)  # type: ignore[arg-type]
    rows = rows.assign(**{name: gap for name, gap in absent.items() if name not in rows})
    home = _homes(rows, grounds, index, by_id=not file.edition)
    given, lonlat = (rows[pair].to_numpy(float) for pair in (["x", "y"], ["lon", "lat"]))
    has_pixels, on_map = (np.isfinite(each).all(1) for each in (given, lonlat))
    if len(counted) == 1:
        home[has_pixels & ~on_map & (home < 0)] = 0
    partly = ~on_map & np.isfinite(given).any(1) & ~(has_pixels & (home >= 0))
    if len(halves := np.flatnonzero(partly)):
        raise UsageError(f"{rows['where'].iloc[halves[0]]}: give an image with both x and y.")

    if len(halves := np.flatnonzero(np.isfinite(lonlat).any(1) & ~on_map & ~has_pixels)):
        raise UsageError(f"{rows['where'].iloc[halves[0]]}: give both longitude and latitude.")
    given = given / np.array([*(ground.to_stored for ground in grounds), (1, 1)])[home]

    xy, origins, loose = given.copy(), np.full_like(given, np.nan), on_map & (home < 0)
    for at, own in _rows_by(home).items():
        ground, own = grounds[at], own[on_map[own]]
        if ground.place is None or not len(own):
            loose[own[~has_pixels[own]]] = True
            continue
        there = np.column_stack(ground.place.to_pixels(*lonlat[own].T))
        apart = ~(np.hypot(*(there - given[own]).T) < SAME_PX)
        stood = np.zeros(len(own), bool)
        birds = xy_of(exported.get(ground.id, dots()))
        stood[apart] = matched(given[own[apart]], birds, SAME_PX) >= 0
        if not file.from_map:
            # Either pair of columns may have been edited, and a spreadsheet may round degrees.
            origins[own[apart & ~stood]] = there[apart & ~stood]
            rounded = stood.sum() > max(len(own) / 2, 3)
            apart &= ~has_pixels[own] | (stood & ~rounded)
        origins[own] = np.where(np.isnan(origins[own]), given[own], origins[own])
        xy[own[apart]] = there[apart]
        loose[own[apart]] = ~inside(ground.seen, there[apart])
    named = set(home[home >= 0].tolist())
    if loose.any():
        wished = np.where(
            home >= 0, np.array([at.group for at in grounds], object)[home], rows["group"]
        )
        groups = {group} if group else {grounds[each].group for each in named}
        home[loose], xy[loose] = _on_the_map(
            rows[loose], lonlat[loose], wished[loose], grounds, groups
        )
        origins[loose] = np.nan

    points = dots(xy, rows["size"].to_numpy(float), _labels(rows, target, bool(file.edition)))
    found = {at: own[np.isfinite(xy[own]).all(1)] for at, own in _rows_by(home).items()}
    found = {at: found.get(at, np.empty(0, np.int64)) for at in sorted(named | set(found))}
    for at, own in found.items():
        _check_inside(rows, own[~on_map[own]], xy, grounds[at])
    by_id = _on_one_copy(file, found, grounds, ~loose)
    return Placed(
        {image: points[own] for image, own in by_id.items()},
        {image: origins[own] for image, own in by_id.items()},
        bool(on_map.any()),
        int((loose & (home < 0)).sum()),
    )


class _Names(ImageIndex):
    """A name that fits several copies of a picture means the one that is counted."""

    def __init__(self, folder: str, counted: Sequence[Ground], copies: Sequence[Ground]) -> None:
        super().__init__(folder, [_as_stored(ground) for ground in (*counted, *copies)])
        self._counted = ImageIndex(folder, [_as_stored(ground) for ground in counted])

    def find(self, name: str, where: str, suffix: bool = True) -> ImageFile:
        try:
            return super().find(name, where, suffix)
        except UsageError:
            with suppress(UsageError):
                return self._counted.find(name, where, suffix)
        raise UsageError(
            f"{where}: {name} is not one of the result's counted images, or could be several. "
            "Give its name as images.parquet has it, or remove its points."
        )


def _on_one_copy(
    file: PointFile, found: Mapping[int, Indices], grounds: Sequence[Ground], by_name: Any
) -> dict[str, Indices]:
    """The rows by the id of their picture. `by_name` says which of them named their image."""
    rows: dict[str, Indices] = {}
    marked: dict[str, str] = {}
    for at, own in found.items():
        image, name = grounds[at].id, grounds[at].name
        if by_name[own].any() and marked.setdefault(image, name) != name:
            raise UsageError(
                f"{file.path}: it has points on {marked[image]} and on {name}, which are copies "
                "of one picture. Keep the points of only one."
            )
        rows[image] = np.concatenate([rows.get(image, own[:0]), own])
    return rows


def _as_stored(ground: Ground) -> Image:
    """Labelling programs show a file's own pixels, square or not."""
    width, height = ground.file_size_px
    return replace(as_image(ground), width=width, height=height)


def _homes(rows: Any, grounds: Sequence[Ground], index: ImageIndex, by_id: bool) -> Indices:
    """The position of the image that each row names, or -1."""
    ids = {ground.id: at for at, ground in reversed(list(enumerate(grounds)))}
    names = {ground.name: at for at, ground in enumerate(grounds)}
    home = np.full(len(rows), -1)
    for (name, image_id), own in rows.groupby(["image", "image_id"], sort=False).indices.items():
        if image_id in ids and (by_id or name not in names):
            home[own] = ids[image_id]
        elif name in names:
            home[own] = names[name]
        elif name:
            home[own] = names[index.find(name, rows["where"].iloc[own[0]]).name]
    return home


def _rows_by(home: Indices) -> dict[int, Indices]:
    order = np.argsort(home, kind="stable")
    values, starts = np.unique(home[order], return_index=True)
    parts = zip(values.tolist(), np.split(order, starts[1:]), strict=False)
    return {at: own for at, own in parts if at >= 0}


def _on_the_map(
    rows: Any, lonlat: Floats, wished: Any, grounds: Sequence[Ground], likely: set[str]
) -> tuple[Indices, Floats]:
    """For each place, the image that counts that ground and the pixel there, or -1 and NaN."""
    tree = shapely.STRtree([ground.on_earth for ground in grounds])
    point, image = tree.query(shapely.points(lonlat))
    choices: list[dict[str, tuple[int, Floats]]] = [{} for _ in lonlat]
    for at, own in _rows_by(image).items():
        ground = grounds[at]
        assert ground.place
        xy = np.column_stack(ground.place.to_pixels(*lonlat[point[own]].T))
        on_it = inside(ground.seen, xy)
        for row, pixel in zip(point[own][on_it], xy[on_it], strict=True):
            choices[row][ground.group] = at, pixel
    home, xy = np.full(len(lonlat), -1), np.full(lonlat.shape, np.nan)
    for row, groups in enumerate(choices):
        fitting = ({wished[row]} & set(groups)) or (likely & set(groups)) or set(groups)
        if len(fitting) > 1:
            visits = " or ".join(sorted(fitting)[:3])
            raise UsageError(
                f"{rows['where'].iloc[row]}: this point could be on {visits}. "
                "Fill in its column `image` or `group`, or give --group."
            )
        if fitting:
            home[row], xy[row] = groups[fitting.pop()]
    return home, xy


def _labels(rows: Any, target: str, is_export: bool) -> Any:
    """A class that only says "a bird" is no name. In an export, a blank takes a name away."""
    if "label" not in rows:
        return None
    nameless = {word.removesuffix("s") for word in (plain(target), "birds", "")}
    # Tools that number their classes give one to every point.
    classes = set(rows["label"].unique()) - {""}
    if not is_export and len(classes) == 1 and re.fullmatch(r"(?i)(type ?)?[01]", min(classes)):
        return None
    names = {
        label: ("" if is_export else None) if plain(label).removesuffix("s") in nameless else label
        for label in rows["label"].unique()
    }
    return np.array([names[label] for label in rows["label"].tolist()], object)


def _check_inside(rows: Any, own: Indices, xy: Floats, ground: Ground) -> None:
    if len(own) > 2 and 0 < np.ptp(xy[own], axis=0).max() < SAME_PX:
        raise UsageError(
            f"{rows['where'].iloc[own[0]]}: all the points on {ground.name} lie within one pixel. "
            "If x and y are degrees, call those columns longitude and latitude."
        )
    far = np.add((ground.width, ground.height), _OVER_THE_EDGE_PX)
    if len(off := own[((xy[own] < -_OVER_THE_EDGE_PX) | (xy[own] > far)).any(1)]):
        (x, y), (width, height) = xy[off[0]] * ground.to_stored, ground.file_size_px
        raise UsageError(
            f"{rows['where'].iloc[off[0]]}: the point {x:g}, {y:g} lies "
            f"outside {ground.name}, which is {width} × {height} pixels. "
            "Give pixels from its top-left corner."
        )
