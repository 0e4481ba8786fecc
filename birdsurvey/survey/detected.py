"""A result's store of candidates: what it lacks for a survey, and adding what was then detected."""

import collections
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from birdsurvey import storage
from birdsurvey.cluster.spread import Spread
from birdsurvey.imagery import Image
from birdsurvey.results.folder import CANDIDATES
from birdsurvey.results.previews import preview_steps
from birdsurvey.results.tables import ImageRow
from birdsurvey.survey.candidates import Candidates, detected_quads
from birdsurvey.survey.parts import PieceResult, part_path, read_parts
from birdsurvey.survey.plan import Block, Need, Quads, plan_blocks, quads_of
from birdsurvey.survey.retry import retried


@dataclass(frozen=True)
class _Addition:
    """One image in many parts, or many images in one."""

    needs: list[Need]
    paths: list[str]
    earlier: list[bool]
    parts: list[str]


class Store:
    """`keys` has the key of each image's candidates, by its name. Identical images share one."""

    def __init__(
        self,
        result: str,
        images: Sequence[Image],
        keys: Mapping[str, str],
        bird_px: Mapping[str, float | None],
    ) -> None:
        self._folder = storage.join(result, CANDIDATES)
        self.images, self._keys, self._bird_px = images, keys, bird_px
        self._needs: dict[str, Need] = {}
        self._earlier: set[str] = set()

    def path(self, image: Image) -> str:
        return storage.join(self._folder, f"{self._keys[image.name]}.bin")

    def plan(self, afresh: bool, spread: Spread) -> list[Block]:
        """The blocks that are still to be detected."""
        steps, wanted = preview_steps(self.images), dict[str, Need]()
        for image in self.images:
            key, step = self._keys[image.name], steps.get(image.name, 0)
            need = Need(image, key, quads_of(image), self._bird_px[image.name], step)
            same = wanted.get(key, need)
            wanted[key] = replace(same, quads=same.quads | need.quads)
        stored = set() if afresh else set(self._stored())
        known = [need for need in wanted.values() if self.path(need.image) in stored]
        tasks = [(self.path(need.image), need.image) for need in known]
        for need, done in zip(known, spread.map(_detected, tasks), strict=True):
            if done is not None:
                self._earlier.add(need.key)
                wanted[need.key] = replace(need, quads=need.quads & ~done)
        self._needs = {key: need for key, need in wanted.items() if need.quads.any()}
        pixels = sum(image.width * image.height for image in self.images)
        return plan_blocks(list(self._needs.values()), pixels)

    @property
    def reused(self) -> int:
        """The images that need no detection."""
        return sum(key in self._earlier and key not in self._needs for key in self._keys.values())

    def add(
        self, blocks: Iterable[Block], parts: str, crashed: Iterable[ImageRow], spread: Spread
    ) -> dict[str, ImageRow]:
        """Keep the findings of finished blocks. Returns the rows of the images that failed."""
        errors = {self._keys[row.image.name]: row.error or "" for row in crashed}
        paths = collections.defaultdict(list)
        for block in sorted(blocks, key=lambda block: block.key):
            keys = tuple(piece.key for piece in block.pieces)
            if keys[0] not in errors:
                paths[keys].append(part_path(parts, block.key))
        additions = []
        for keys, own in paths.items():
            needs = [self._needs[key] for key in keys]
            files = [self.path(need.image) for need in needs]
            additions.append(_Addition(needs, files, [key in self._earlier for key in keys], own))
        for failed in spread.stream(_add_patiently, additions, len(self._needs)):
            errors |= failed
        return {
            image.name: ImageRow(image, "failed", errors[key])
            for image in self.images
            if (key := self._keys[image.name]) in errors
        }

    def prune(self) -> None:
        """Remove the candidates of other images, models and options."""
        current = set(map(self.path, self.images))
        storage.delete(at for at in self._stored() if at.endswith(".bin") and at not in current)

    def _stored(self) -> list[str]:
        return retried(lambda: [at.path for at in storage.list_files(self._folder)], self._folder)


def _detected(task: tuple[str, Image]) -> Quads | None:
    return retried(partial(detected_quads, *task), task[0])


def _add_patiently(addition: _Addition) -> dict[str, str]:
    """Returns why images failed, by their keys. Nothing is kept of those."""
    parts = retried(partial(read_parts, addition.parts), addition.parts[0])
    errors = {}
    for at, (need, path) in enumerate(zip(addition.needs, addition.paths, strict=True)):
        pieces, quads = [part[at] for part in parts], need.quads
        if addition.earlier[at]:
            earlier = retried(partial(Candidates.read, path), path)
            pieces, quads = [earlier.found, *pieces], np.logical_or(quads, earlier.quads)
        found = PieceResult.join(pieces)
        if found.status == "failed":
            errors[need.key] = found.error or ""
        else:
            retried(partial(Candidates(quads, found).write, path, need.image), path)
    return errors
