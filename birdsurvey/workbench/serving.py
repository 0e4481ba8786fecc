"""One run of the workbench, from the command to its end."""

import asyncio
import getpass
import sys
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.workbench.bench import Bench, is_result
from birdsurvey.workbench.server import Server
from birdsurvey.workbench.starting import running
from birdsurvey.workbench.starting.browser import shown_in_browser

_IDLE_SECONDS = 1800


@dataclass(frozen=True)
class Run:
    path: str | None
    """A result, or images to count."""
    observer: str | None
    moved_to: str | None
    port: int
    browser: bool
    for_review: bool = False
    launched: bool = False
    """True with no terminal, where it must end by itself, and never start twice."""


def serve(run: Run) -> str | None:
    """Until it is told to end. Returns the result that was open last."""
    if run.launched and (address := running.launched_address()):
        with shown_in_browser(address):
            time.sleep(30)
        return None
    with suppress(KeyboardInterrupt):
        return asyncio.run(_serve(run))
    return None


async def _serve(run: Run) -> str | None:
    bench = Bench(run.observer or getpass.getuser(), run.for_review)
    server = Server(bench)
    try:
        step = await _begin(bench, run)
        # On the last run's port, a page finds any edits that the browser kept for it.
        port = await server.start(run.port, running.last_port())
        address = server.address(step)
        running.note(port, address if run.launched else None)
        print(address, flush=True)
        print(
            "All that you do is saved at once. Quit in the page, or with Ctrl-C.", file=sys.stderr
        )
        with ExitStack() as stack:
            if run.browser:
                stack.enter_context(shown_in_browser(address))
            await _until_over(bench, run.launched)
        return bench.result.path if bench.result else None
    finally:
        bench.over.set()
        try:
            await bench.close()
        finally:
            await server.stop()


async def _begin(bench: Bench, run: Run) -> str:
    """Returns the step to show."""
    if run.path is None:
        return "start"
    path = storage.absolute(run.path)
    if run.for_review or (not storage.stat(path) and is_result(path)):
        result = await bench.open(path, run.moved_to)
        if run.for_review:
            await result.review(lambda _: None)  # What stops a review is better told of here.
        return "check" if run.for_review else "look"
    if not (storage.stat(path) or any(storage.list_folder(path))):
        raise UsageError(f"{path}: there is no such file, or the folder is empty. Check the path.")
    bench.chosen = path
    return "start"


async def _until_over(bench: Bench, ends_when_idle: bool) -> None:
    while not bench.over.is_set():
        with suppress(TimeoutError):
            await asyncio.wait_for(bench.over.wait(), 60)
        idle = time.monotonic() - bench.asked_at > _IDLE_SECONDS and not bench.is_counting
        if ends_when_idle and idle:
            return
