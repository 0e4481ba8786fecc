"""A mosaic, a flight or a photo at full size, with its dots and its total."""

import collections
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import shapely

from birdsurvey.errors import UsageError
from birdsurvey.geometry import Floats
from birdsurvey.imagery import Place, Reader
from birdsurvey.imagery.place import project, warp
from birdsurvey.results.annotation import annotate
from birdsurvey.results.areas import area_names
from birdsurvey.results.birds import as_counted, rows_of
from birdsurvey.results.canvas import Canvas
from birdsurvey.results.estimates import IN_FULL, is_in_full
from birdsurvey.results.exports.options import Options
from birdsurvey.results.geoparquet import read_table
from birdsurvey.results.ground import Ground, read_ground
from birdsurvey.results.methods import is_excluding, is_marked
from birdsurvey.results.pictures import between, colours_of, joined, shifted
from birdsurvey.results.sources import Sources
from birdsurvey.results.survey import Survey
from birdsurvey.results.words import listed, many, of_target

_MOST_AREAS = 500


def write_picture(path: Path, survey: Survey, options: Options, lossless: bool) -> list[str]:
    """Returns what the user should know."""
    picture, notes = survey_picture(survey, options.image, options.longest_px, options.images)
    if lossless:
        picture.save(path, "PNG", compress_level=1)
    else:
        picture.save(path, "JPEG", quality=90, subsampling=0)
    return notes


def survey_picture(
    survey: Survey, name: str | None, longest_px: int | None, moved_to: str | None = None
) -> tuple[PIL.Image.Image, list[str]]:
    """The picture of an image or a group, by default the fullest, and what to know of it."""
    grounds = [ground for ground in read_ground(survey.path) if not ground.seen.is_empty]
    birds = read_table(survey.table_path("birds"), ["image", "x", "y", "size_px", "label"])
    birds = as_counted(birds, {ground.name: ground.to_stored for ground in grounds})
    rows = collections.defaultdict(lambda: np.empty(0, int), rows_of(birds))
    view = max(_views(survey, grounds, name), key=lambda own: sum(len(rows[at.name]) for at in own))
    title = view[0].group if len(view) > 1 else view[0].name

    moves = _moves(survey, view)
    frames = [warp(to, shapely.box(0, 0, at.width, at.height)) for at, to in moves.items()]
    left, top, right, bottom = shapely.total_bounds(frames)
    canvas = Canvas(title, right - left, bottom - top, longest_px)
    dots, pieces = [], collections.defaultdict(list)
    sources = Sources.of(survey.record, moved_to)
    every = np.column_stack([birds[column].to_numpy() for column in ("x", "y", "size_px")])
    for ground, move in moves.items():
        move = shifted(-left, -top) @ move
        with Reader(sources.image(ground)) as reader:
            canvas.paint(reader, move, ground.seen, only_seen=len(view) > 1)
        own = every[rows[ground.name]]
        dots.append(np.column_stack([project(move, own[:, :2]), own[:, 2]]) * canvas.scale)
        for area, shape in ground.areas.items():
            pieces[area].append(warp(np.diag([canvas.scale, canvas.scale, 1]) @ move, shape))

    labels = birds["label"].take(np.concatenate([rows[at.name] for at in view])).to_pylist()
    names = area_names(read_table(survey.table_path("areas"))) if pieces else {}
    areas = [(names[at], joined(own)) for at, own in pieces.items() if len(pieces) <= _MOST_AREAS]
    picture = annotate(
        canvas.picture,
        np.concatenate(dots),
        labels,
        _caption(survey, view, grounds, len(labels), title),
        [(area, shape) for area, shape in areas if not shape.is_empty],
        colours_of(survey.record),
    )
    notes = [f"{title}: {many(len(labels), 'dot')}, {picture.width:,} × {picture.height:,} pixels."]
    if len(view) < len(grounds) and not name:
        notes.append("That is the fullest part of the survey. --image chooses another.")
    return picture, notes


def _views(survey: Survey, grounds: Sequence[Ground], name: str | None) -> list[list[Ground]]:
    """The images that make one picture: those of a group that have a place, or else one alone."""
    if alone := [[ground] for ground in grounds if ground.name == name]:
        return alone
    views = collections.defaultdict(list)
    for ground in grounds:
        if name in (None, ground.group):
            views[ground.group, None if ground.place else ground.name].append(ground)
    if not grounds:
        raise UsageError(f"{survey.path}: no image was counted, so there is nothing to draw.")
    if not views:
        there = listed((ground.name for ground in grounds), 5)
        raise UsageError(f"--image {name}: no such image or group was counted. There are {there}.")
    return list(views.values())


def _moves(survey: Survey, view: Sequence[Ground]) -> dict[Ground, Floats]:
    """To the first file's own pixels or, for a flight, to the ground with north up."""
    plane, to_stored = view[0].place, np.diag([*view[0].to_stored, 1])
    if plane is None or len(view) == 1:
        return {view[0]: to_stored}
    if any(group.group == view[0].group and group.kind == "flight" for group in survey.groups):
        pixel_m = math.sqrt(plane.pixel_m2(*plane.centre))
        plane = Place.of(plane.crs, np.diag([pixel_m, -pixel_m, 1]), 0, 0)
    return {at: to_stored @ between(at.place, plane) for at in view if at.place}


def _caption(
    survey: Survey, view: Sequence[Ground], grounds: Sequence[Ground], dots: int, title: str
) -> list[str]:
    record, group = survey.record, next(at for at in survey.groups if at.group == view[0].group)
    is_all = len(view) == sum(ground.group == group.group for ground in grounds)
    total: Any = is_all and group.estimate
    if not total:
        marked = is_marked(record)
        check = "automatic, with any changes by a person" if marked else "automatic, not checked"
    elif is_in_full(total):
        check = IN_FULL
    else:
        check = "95% interval: {low:,.0f} to {high:,.0f}; ".format_map(total) + many(dots, "dot")
    if left_out := [each.name for each in record.classes if each.left_out]:
        check += f"; without {listed(left_out, 3)}"
    if record.settings.get("within") or is_excluding(record):
        title = f"part of {title}: dark ground was not counted"
    return [of_target(total["estimate"] if total else dots, record.target), check, title]
