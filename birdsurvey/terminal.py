"""What a command shows while it runs, and text that is safe to show."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

_LOG_SECONDS = 10


def log_to_stderr() -> None:
    logging.basicConfig(format="%(message)s", level=logging.ERROR)
    logging.getLogger("birdsurvey").setLevel(logging.INFO)


def printable(line: str) -> str:
    """A file's name must not be able to steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in line)


@contextmanager
def pixel_progress() -> Iterator[Callable[[int, int], None]]:
    """A function to call with the pixels done and their total. The first call starts the clock.

    A terminal gets a bar, and a log a line now and then.
    """
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    console = Console(stderr=True)
    columns = TextColumn("Counting"), BarColumn(), TaskProgressColumn()
    bar = Progress(*columns, TextColumn("{task.description}"), console=console, transient=True)
    task = bar.add_task("", total=None)
    start: tuple[float, int] | None = None
    logged = time.monotonic()

    def update(done: int, total: int) -> None:
        nonlocal start, logged
        now = time.monotonic()
        start = start or (now, done)
        text = f"{done / 1e6:,.1f} of {total / 1e6:,.1f} MP"
        if done > start[1] and now > start[0]:
            rate = (done - start[1]) / (now - start[0])
            text += f", {rate / 1e6:,.1f} MP/s"
            text += f", {timedelta(seconds=(total - done) // rate)} left" if done < total else ""
        if console.is_terminal:
            bar.update(task, completed=done, total=total, description=text)
            bar.start()
        elif total and (now - logged > _LOG_SECONDS or done == total):
            print(f"Counting: {text}", file=sys.stderr, flush=True)
            logged = now

    try:
        yield update
    finally:
        if console.is_terminal:
            bar.stop()
