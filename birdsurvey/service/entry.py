"""How a job is started, and the watcher's own: `python -m birdsurvey.service.entry PAYLOAD`.

Ray hands a job's command line to a shell, and expands `$NAME` in its variables. So the arguments
travel as one word of base64, which holds a JSON list.
"""

import base64
import json
import os
import signal
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress

MODULE = "birdsurvey.service.entry"
COMMAND_MODULE = "birdsurvey.cli.entry"
DROP = "drop"
"""The watcher's own command. Every other first argument is a command of `birdsurvey`."""
TETHERED = "--tethered"
"""After the payload: stop when standard input closes, as it does when the watcher dies."""


def payload(arguments: Sequence[str]) -> str:
    return base64.b64encode(json.dumps(list(arguments)).encode()).decode()


def unpacked(word: str) -> list[str]:
    return list(json.loads(base64.b64decode(word)))


def command(arguments: Sequence[str]) -> str:
    """The shell command that runs a drop, or `birdsurvey ARGUMENTS`."""
    return f"python -m {MODULE if arguments[0] == DROP else COMMAND_MODULE} {payload(arguments)}"


def arguments_in(shell_command: str) -> list[str]:
    """The arguments of `birdsurvey` that `command` was given. Any other command has none."""
    start, _, word = shell_command.rpartition(" ")
    with suppress(ValueError, TypeError):
        if start.endswith(COMMAND_MODULE):
            return list(map(str, unpacked(word)))
    return []


def main() -> None:
    if TETHERED in sys.argv[2:]:
        threading.Thread(target=_stop_with_parent, daemon=True).start()
    from birdsurvey.service import drop_job

    drop_job.main(unpacked(sys.argv[1])[1])


def _stop_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    main()
