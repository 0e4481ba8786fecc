"""Starting and ending the real programs that tests use. All listen on loopback."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest


def program(name):
    """The path of a program. Without it the test is skipped, except in CI, where it fails."""
    path = shutil.which(name) or shutil.which(name, path=Path(sys.executable).parent)
    if path is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not on PATH")
    return path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition, what, seconds=120):
    """The first true value that `condition` returns."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value


def kill_tree(pid):
    """Kill a process that a test started, and all of its descendants."""
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


@contextmanager
def running(command, log, env=None):
    """A process whose output goes to the file `log`, ended when the block ends."""
    with Path(log).open("ab") as output:
        process = subprocess.Popen(
            [str(part) for part in command],
            stdout=output,
            stderr=subprocess.STDOUT,
            env=os.environ | (env or {}),
        )
    try:
        yield process
    finally:
        if process.poll() is None:
            kill_tree(process.pid)
        process.wait()


def ray_home(folder):
    """Variables for `ray start --head`, or for anything else that starts Ray's dashboard.

    Unless it finds this file in its home, the dashboard calls the clouds' metadata addresses,
    even with usage statistics off.
    """
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
    return {"HOME": str(folder)}
