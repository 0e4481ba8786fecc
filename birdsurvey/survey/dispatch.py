"""Feeding blocks to Ray actors, as they come, go and die."""

import collections
import logging
import queue
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ray.exceptions import OutOfMemoryError, RayActorError, RayTaskError

from birdsurvey.errors import BirdsurveyError
from birdsurvey.survey.fleet import Fleet
from birdsurvey.survey.plan import Block
from birdsurvey.survey.worker import Receipt

CRASHES_ALONE = 2
"""An image fails once it has been alone in this many workers when they died."""
MOST_CRASHED = 20
"""Beyond this many such images, and more of them than finished blocks, the machine is at fault."""
_DEATHS_BEFORE_STARTING = 3
_RESIZE_SECONDS = 0.5
_EMPTY_CLUSTER_SECONDS = 1200

log = logging.getLogger(__name__)


@dataclass(eq=False)
class _ActorLoad:
    """An actor, and the blocks that it holds."""

    actor: Any
    ready: bool = False
    on_trial: bool = False
    blocks: dict[str, Block] = field(default_factory=dict)


class Dispatcher:
    """A block whose worker dies is a suspect. Suspects run alone, to find the image at fault."""

    def __init__(self, fleet: Fleet, blocks: Iterable[Block], needed: list[str]) -> None:
        """`needed` are files that every actor must be able to see."""
        self._needed = needed
        self.crashed: set[str] = set()
        """The images that kept killing their worker."""
        self.deaths = 0
        self.most_workers = 0
        self._fleet = fleet
        self._waiting = collections.deque(blocks)
        self._pixels_left = sum(block.pixels for block in self._waiting)
        self._suspects: collections.deque[Block] = collections.deque()
        self._strikes: collections.Counter[str] = collections.Counter()
        self._loads: set[_ActorLoad] = set()
        self._answers: queue.SimpleQueue[tuple[_ActorLoad, Block | None, Future[Any]]]
        self._answers = queue.SimpleQueue()
        self._failed_starts = self._finished = 0
        self._last_staffed = time.monotonic()
        self._told_of_wait = False

    def run(self) -> Iterator[tuple[Block, Receipt]]:
        """Each block as it is finished. A suspect of several images comes back in pieces."""
        resized = -_RESIZE_SECONDS
        try:
            while self._waiting or self._suspects or any(load.blocks for load in self._loads):
                if time.monotonic() - resized >= _RESIZE_SECONDS:
                    self._resize()
                    resized = time.monotonic()
                with suppress(queue.Empty):
                    yield from self._hear(*self._answers.get(timeout=_RESIZE_SECONDS))
        finally:
            for load in list(self._loads):
                self._dismiss(load)

    def _hear(
        self, load: _ActorLoad, block: Block | None, answer: Future[Any]
    ) -> Iterator[tuple[Block, Receipt]]:
        if load not in self._loads:
            return
        try:
            receipt = answer.result()
        except RayTaskError as error:
            if isinstance(error.cause, BirdsurveyError):
                raise error.cause from None
            # No image is blamed: on a sick GPU, one after another would be.
            cause = f"{type(error.cause).__name__}: {str(error.cause).strip().rstrip('.')}"
            raise BirdsurveyError(
                f"A worker failed ({cause}). The same command goes on from the finished blocks."
            ) from error
        except (RayActorError, OutOfMemoryError) as error:
            self._bury(load, error)
            return
        if block:
            del load.blocks[block.key]
            self._pixels_left -= block.pixels
            self._finished += 1
        else:
            load.ready, self._failed_starts = True, 0
            self.most_workers = max(self.most_workers, sum(each.ready for each in self._loads))
        self._feed(load)
        if block:
            yield block, receipt

    def _feed(self, load: _ActorLoad) -> None:
        if not load.blocks:
            load.on_trial = bool(self._suspects)
            if source := self._suspects or self._waiting:
                self._give(load, source.popleft())
        # The last blocks are kept for whichever actor is free first.
        while (
            not load.on_trial
            and len(load.blocks) < self._fleet.depth
            and len(self._waiting) >= len(self._loads) * max(len(load.blocks), 1)
        ):
            self._give(load, self._waiting.popleft())
        if not load.blocks:
            self._dismiss(load)

    def _give(self, load: _ActorLoad, block: Block) -> None:
        load.blocks[block.key] = block
        self._await(load, block, load.actor.count.remote(block))

    def _await(self, load: _ActorLoad, block: Block | None, call: Any) -> None:
        # The callback holds the call, or Ray would drop its result.
        call.future().add_done_callback(
            lambda answer, _=call: self._answers.put((load, block, answer))
        )

    def _bury(self, load: _ActorLoad, error: Exception) -> None:
        self._dismiss(load)
        self.deaths += 1
        log.debug("A worker died: %s", error)
        if not load.ready:
            self._failed_starts += 1
            if self._failed_starts >= _DEATHS_BEFORE_STARTING * (len(self._loads) + 1):
                cause = str(error).strip().splitlines()[-1]
                raise BirdsurveyError(f"The Ray workers cannot start: {cause}") from error
        elif load.blocks:
            log.info("A worker died. Its blocks will be counted again.")
        blameless = not load.on_trial or getattr(error, "preempted", False)
        for block in load.blocks.values():
            self._strikes[block.key] += not blameless
            if self._strikes[block.key] < CRASHES_ALONE:
                self._suspects.extend(block.split())
            else:
                self._give_up(block.pieces[0].image.name)

    def _give_up(self, name: str) -> None:
        self.crashed.add(name)
        if len(self.crashed) > max(MOST_CRASHED, self._finished):
            raise BirdsurveyError(
                f"The workers die on most images, such as {name}. They may be short of memory: "
                "lower --workers or --tile-size, or give them more."
            )
        for blocks in (self._waiting, self._suspects):
            others = [block for block in blocks if block.pieces[0].image.name != name]
            blocks.clear()
            blocks.extend(others)

    def _resize(self) -> None:
        useful = len(self._waiting) + len(self._suspects)
        useful += sum(bool(load.blocks) for load in self._loads)
        wanted = min(useful, self._fleet.wanted(self._pixels_left))
        # An actor that is still waiting for a node would make the cluster grow for nothing.
        if len(self._loads) > max(wanted, self._fleet.capacity()):
            for load in [load for load in self._loads if not load.ready][:1]:
                self._dismiss(load)
        for _ in range(wanted - len(self._loads)):
            load = _ActorLoad(self._fleet.hire())
            self._loads.add(load)
            self._await(load, None, load.actor.ready.remote(self._needed))
        if any(load.ready for load in self._loads):
            self._last_staffed, self._told_of_wait = time.monotonic(), False
        waited = time.monotonic() - self._last_staffed
        kind = "GPU" if self._fleet.gpu else "CPU"
        if waited > 30 and not self._told_of_wait:
            log.info("Waiting for a free %s on the cluster.", kind)
            self._told_of_wait = True
        if waited > _EMPTY_CLUSTER_SECONDS and not self._fleet.capacity():
            raise BirdsurveyError(
                f"The cluster has lost all its {kind} nodes. Bring one back, and run this again."
            )

    def _dismiss(self, load: _ActorLoad) -> None:
        self._loads.remove(load)
        self._fleet.dismiss(load.actor)
