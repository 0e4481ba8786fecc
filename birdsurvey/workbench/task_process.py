"""The process that does a task. It reads one line of JSON, and answers in lines of JSON.

When its input ends, because the person pressed Stop or the server died, it stops if that is safe.
"""

import _thread
import collections
import json
import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from birdsurvey.cluster.spread import Spread
from birdsurvey.errors import BirdsurveyError, UsageError
from birdsurvey.results.survey import open_survey
from birdsurvey.settings import Settings
from birdsurvey.survey.job import Job, run
from birdsurvey.survey.startup import short_lived
from birdsurvey.terminal import log_to_stderr
from birdsurvey.workbench.editing.pending import clear_pending

Json = dict[str, Any]
_MOST_GROUPS = 200


class Server:
    """The other end."""

    def __init__(self) -> None:
        # Ray and other libraries print, so the answers get a channel of their own.
        self._channel = os.fdopen(os.dup(1), "w", buffering=1)
        os.dup2(2, 1)
        self.kind, self.arguments = json.loads(sys.stdin.readline())
        self._start: tuple[float, float] | None = None

    def tell(self, **facts: Any) -> None:
        with suppress(OSError):
            print(json.dumps(facts), file=self._channel)

    def progress(self, stage: str, share: float | None = None) -> None:
        left = None
        if share is not None:
            self._start = began, then = self._start or (time.monotonic(), share)
            if share > then:
                left = (time.monotonic() - began) * (1 - share) / (share - then)
        self.tell(progress={"stage": stage, "share": share, "secondsLeft": left})

    def counted(self, done: int, total: int) -> None:
        if done < total:
            self.progress("Counting", done / total)
        else:
            self.progress("Adding up, and writing the report")

    def on_stop(self, action: Callable[[], None]) -> None:
        def wait() -> None:
            os.read(0, 1)
            action()

        threading.Thread(target=wait, daemon=True).start()


def find(server: Server, inputs: list[str], options: Json) -> Json:
    """What a count would count, and in which groups."""
    server.on_stop(_interrupt)
    with tempfile.TemporaryDirectory() as out, Spread(None) as spread:
        layout, uncounted = Job(inputs, out, Settings.parse(**options)).plan(spread)
    members = collections.defaultdict(list)
    for image in layout.images:
        members[image.camera or image.group].append(image)
    kinds = {group.name: group.kind for group in layout.groups}
    groups = [
        {
            "name": name,
            "kind": kinds[own[0].group],
            "images": len(own),
            "megapixels": sum(image.width * image.height for image in own) / 1e6,
            "days": sorted({str(at.taken_at.date()) for at in own if at.taken_at}),
        }
        for name, own in members.items()
    ]
    return {
        "groups": groups[:_MOST_GROUPS],
        "moreGroups": len(groups[_MOST_GROUPS:]),
        "sightings": layout.total_kind == "sightings",
        "notes": layout.notes + [row.error for row in uncounted.values() if row.status == "failed"],
    }


def count(server: Server, inputs: list[str], out: str, options: Json) -> str:
    server.on_stop(_interrupt)
    server.progress("Reading the images, and placing them")
    return run(inputs, out, Settings.parse(**options), server.counted).path


@short_lived()
def count_again(server: Server, inputs: list[str], out: str, options: Json) -> None:
    """Never stopped, since the result is not whole while it is being written."""
    settings = Settings.parse(**options | {"overwrite": False, "ray": None, "workers": None})
    run(inputs, out, settings, server.counted)
    clear_pending(out)


def learn(server: Server, out: str, observer: str) -> Json:
    from birdsurvey.teaching import learning

    stop, before = threading.Event(), open_survey(out).record.total
    server.on_stop(stop.set)
    after = learning.learn(out, server.progress, stop, observer=observer).record.total
    return {"before": before, "after": after}


def _interrupt() -> None:
    if sys.platform == "win32":
        _thread.interrupt_main()
    else:  # which also wakes a thread that waits
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)


def main() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    log_to_stderr()
    server = Server()
    tasks: dict[str, Callable[..., Any]] = {
        at.__name__: at for at in (find, count, count_again, learn)
    }
    try:
        server.tell(outcome=tasks[server.kind](server, **server.arguments))
    except BirdsurveyError as error:
        server.tell(error=str(error), usage=isinstance(error, UsageError))
    except KeyboardInterrupt:
        pass
    except Exception as error:
        server.tell(error=f"birdsurvey met a fault of its own: {error!r}", usage=False)
        raise


if __name__ == "__main__":
    main()
