"""The workbench's last run: its port, and whether the launcher's is still going."""

from contextlib import suppress

import psutil

from birdsurvey.workbench.starting.notes import read_note, write_note


def note(port: int, launched_at: str | None) -> None:
    write_note("port", port)
    if launched_at:
        own = psutil.Process()
        write_note("launched", {"address": launched_at, "pid": own.pid, "began": own.create_time()})


def last_port() -> int:
    return int(read_note("port") or 0)


def launched_address() -> str | None:
    with suppress(psutil.Error):
        last = read_note("launched")
        if last and abs(psutil.Process(last["pid"]).create_time() - last["began"]) < 2:
            return str(last["address"])
    return None
