"""All that people have marked in a result, as labels to learn from and labels to judge by."""

import collections
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from birdsurvey.decision.edits import USUAL_PX, dots, matched, reach_px, xy_of
from birdsurvey.decision.ground import inside
from birdsurvey.errors import TooFewMarksError
from birdsurvey.geometry import Records, Window
from birdsurvey.imagery.place import polygonal
from birdsurvey.labels import Labelled
from birdsurvey.models.card import Lesson
from birdsurvey.results.sources import Sources
from birdsurvey.results.words import many
from birdsurvey.survey.pool import Judged, Pool
from birdsurvey.survey.said import Said

LEAST_BIRDS, LEAST_MARKS = 20, 40
HELD_BACK = 0.25
MOST_PIXELS = 60e6
"""Of more checked ground than this, a random part is used. There is time for no more."""
FAINT_ODDS = -1.5
"""A candidate with higher odds may be a bird, so it is never taught as ground unless marked."""
_TILE_SIZES, _LEAST_TILE_PX, _TILES_A_PICTURE = 6, 128, 6


@dataclass(frozen=True)
class _Marked:
    """One image. Birds of the classes that are left out are still birds to the network."""

    judged: Judged
    birds: Records
    removed: Records
    whole: Any


class MarkedSurvey:
    """Building one checks that there are marks enough."""

    def __init__(self, result: str, said: Said, pool: Pool) -> None:
        marks, self._pool, self._images = said.all_marks, pool, list[_Marked]()
        for image in pool.images:
            if edits := marks.edits.get(image.ground.id):
                birds, seen = marks.said[image.ground.id], image.ground.seen
                taken = np.concatenate([edit.taken for edit in edits])
                # Where a bird was only moved, its old place may be on it too.
                taken = taken[matched(xy_of(taken), xy_of(birds), reach_px(taken)) < 0]
                whole = shapely.union_all([shapely.Polygon(), *(edit.ground for edit in edits)])
                self._images.append(_Marked(image, birds.copy(), taken, polygonal(whole & seen)))
        dotted = sum(len(each.birds) for each in self._images)
        marked = dotted + sum(len(each.removed) for each in self._images)
        if (more := max(LEAST_BIRDS - dotted, LEAST_MARKS - marked)) > 0:
            raise TooFewMarksError(
                f"{result}: it has {many(dotted, 'marked bird')}, too few to learn from and to "
                f"tell whether that helped. Mark {more:,} more, in answers, edits or plots.",
                more,
            )
        self._said = said
        self.size_px = self._fill_in_sizes()

    def labels(
        self, sources: Sources, tick: Callable[[float], None]
    ) -> tuple[list[Labelled], list[Labelled]]:
        """Those to learn from, and those that are held back."""
        from birdsurvey.teaching.bare_ground import Edited, bare_ground, discs

        images = [sources.image(each.judged.ground) for each in self._images]
        edited = []
        for each, image in zip(self._images, images, strict=True):
            places = xy_of(np.concatenate([each.birds, each.removed]))
            suspects = each.judged.peaks[self._pool.odds(each.judged) > FAINT_ODDS]
            suspects = dots(xy_of(suspects), suspects["size_px"])
            rest = each.judged.ground.seen - each.whole
            edited.append(Edited(image, each.birds, places[inside(rest, places)], rest, suspects))
        tiles, side = [], max(round(_TILE_SIZES * self.size_px), _LEAST_TILE_PX)
        for index, bare in enumerate(bare_ground(edited, self.size_px, tick)):
            each = self._images[index]
            # Only the middle of what was removed is surely no bird: one may stand beside it.
            known = [each.whole, bare, discs(each.birds, 0.5), discs(each.removed, 0.35)]
            tiles += _tiles(index, each, shapely.union_all(known) & each.judged.ground.seen, side)
        parts = collections.defaultdict(list)
        for tile, is_held in _split(tiles):
            block = (
                tile.window.x // (side * _TILES_A_PICTURE),
                tile.window.y // (side * _TILES_A_PICTURE),
            )
            parts[is_held, tile.image, block].append(tile.ground)
        labels: tuple[list[Labelled], list[Labelled]] = [], []
        for (is_held, index, _), grounds in sorted(parts.items()):
            ground, birds = shapely.union_all(grounds), self._images[index].birds
            rows = np.column_stack([xy_of(birds), birds["size_px"]])[inside(ground, xy_of(birds))]
            labels[is_held].append(Labelled(images[index], rows, ground))
        return labels

    def lessons_without(self, held: Sequence[Labelled]) -> tuple[Lesson, ...]:
        """What the model that counted would be taught by all the other marks."""
        edits = self._said.all_marks.edits
        verdicts = self._pool.verdicts(edits, self._said.questioned)
        for image in (each.judged for each in self._images):
            hidden = [at.ground for at in held if at.image.source == image.ground.source]
            own = verdicts[image.ground.id]
            places = xy_of(image.peaks[own["peak"]])
            verdicts[image.ground.id] = own[
                ~inside(shapely.union_all([shapely.Polygon(), *hidden]), places)
            ]
        return self._pool.lessons(verdicts, list(edits))

    def _fill_in_sizes(self) -> float:
        sizes = np.concatenate([each.birds["size_px"] for each in self._images])
        if not np.isfinite(sizes).any():
            sizes = np.concatenate(
                [at.peaks["size_px"][self._pool.odds(at) > 0] for at in self._pool.images]
            )
        usual = float(np.nanmedian(sizes)) if len(sizes) else USUAL_PX
        for each in self._images:
            for marks in (each.birds, each.removed):
                marks["size_px"] = np.nan_to_num(marks["size_px"], nan=usual)
        return usual


@dataclass(frozen=True)
class _Tile:
    image: int
    window: Window
    ground: Any
    marks: int
    lot: bytes
    """It depends on the place alone, so what was held back once mostly is again."""


def _tiles(index: int, marked: _Marked, known: Any, side: int) -> list[_Tile]:
    ground = marked.judged.ground
    if ground.width * ground.height < 2 * side**2:
        side = max(ground.width, ground.height)
    places, corners = xy_of(np.concatenate([dots(), marked.birds, marked.removed])), set()
    for part in shapely.get_parts(polygonal(known)) if known.area else ():
        left, top, right, bottom = (int(at // side) for at in part.bounds)
        corners |= {(x, y) for x in range(left, right + 1) for y in range(top, bottom + 1)}
    counts, tiles = collections.Counter(map(tuple, (places // side).tolist())), []
    for x, y in sorted(corners):
        window = Window(x * side, y * side, side, side)
        if (
            own := polygonal(shapely.make_valid(shapely.clip_by_rect(known, *window.bounds)))
        ).area >= 1:
            lot = hashlib.sha256(f"{ground.id} {x} {y}".encode()).digest()
            tiles.append(_Tile(index, window, own, counts[x, y], lot))
    return tiles


def _split(tiles: Sequence[_Tile]) -> list[tuple[_Tile, bool]]:
    """Each tile that is used, and whether it is held back: a share of the marks and of the rest."""
    found = []
    for has_marks in (True, False):
        own = sorted((at for at in tiles if bool(at.marks) == has_marks), key=lambda at: at.lot)
        pixels = np.cumsum([tile.ground.area for tile in own])
        own = own[: np.searchsorted(pixels, MOST_PIXELS / 2) + 1]
        weights = [tile.marks or 1 for tile in own]
        room = HELD_BACK * sum(weights)
        for tile, weight in zip(own, weights, strict=True):
            found.append((tile, is_held := weight / 2 < room and weight < sum(weights) / 2))
            room -= weight * is_held
    return found
