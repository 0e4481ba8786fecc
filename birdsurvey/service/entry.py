"""What runs on the cluster: `python -m birdsurvey.service.entry PAYLOAD`.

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

MODULE = "birdsurvey.service.entry"
DROP = "drop"
"""The watcher's own command. Every other first argument is a command of `birdsurvey`."""
TETHERED = "--tethered"
"""After the payload: stop when standard input closes, as it does when the watcher dies."""


def payload(arguments: Sequence[str]) -> str:
    return base64.b64encode(json.dumps(list(arguments)).encode()).decode()


def main() -> None:
    arguments = json.loads(base64.b64decode(sys.argv[1]))
    if TETHERED in sys.argv[2:]:
        threading.Thread(target=_stop_with_parent, daemon=True).start()
    if arguments[0] == DROP:
        from birdsurvey.service import drop_job

        drop_job.main(arguments[1])
    else:
        from birdsurvey import cli

        cli.main(arguments)


def _stop_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    main()
