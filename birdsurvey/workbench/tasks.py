"""Long work, each piece in a process of its own, so that it can be stopped and slows no page."""

import asyncio
import json
import subprocess
import sys
from contextlib import suppress
from typing import Any

import psutil

from birdsurvey.errors import BirdsurveyError, StoppedError, UsageError

_PATIENCE_SECONDS = 20
_LONGEST_LINE = 1 << 26


class Task:
    """`kind` names a function of `task_process`, which gets the arguments."""

    def __init__(self, kind: str, **arguments: Any) -> None:
        self.kind, self.arguments = kind, arguments
        self.progress: dict[str, Any] = {}
        self._stopping = asyncio.Event()
        self.outcome = asyncio.create_task(self._run())
        self.outcome.add_done_callback(lambda over: over.cancelled() or over.exception())

    def stop(self) -> None:
        self._stopping.set()

    def as_json(self) -> dict[str, Any]:
        state, error = "stopping" if self._stopping.is_set() else "running", None
        if self.outcome.done():
            error = self.outcome.exception()
            state = "stopped" if isinstance(error, StoppedError) else "failed" if error else "done"
        return {
            "kind": self.kind,
            "state": state,
            "error": error and str(error),
            **self.progress,
        }

    async def _run(self) -> Any:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "birdsurvey.workbench.task_process"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            limit=_LONGEST_LINE,
            start_new_session=True,  # Ctrl-C is the server's, which then stops what may be stopped
        )
        assert process.stdin and process.stdout
        process.stdin.write(json.dumps([self.kind, self.arguments]).encode() + b"\n")
        stopper, last = asyncio.create_task(self._stop(process)), {}
        try:
            async for line in process.stdout:
                last = json.loads(line)
                self.progress = last.get("progress", self.progress)
            await process.wait()
        finally:
            stopper.cancel()
            process.stdin.close()
        if "outcome" in last:
            return last["outcome"]
        if self._stopping.is_set():
            raise StoppedError("Stopped.")
        if "error" in last:
            raise (UsageError if last["usage"] else BirdsurveyError)(last["error"])
        raise BirdsurveyError(
            f"The work ended early, with status {process.returncode}. The computer may have run "
            "out of memory. Close other programs, and try again."
        )

    async def _stop(self, process: asyncio.subprocess.Process) -> None:
        await self._stopping.wait()
        assert process.stdin
        process.stdin.close()
        if self.kind == "learn":  # which chooses a safe moment itself
            return
        await asyncio.sleep(_PATIENCE_SECONDS)
        with suppress(psutil.Error):
            for each in [*(own := psutil.Process(process.pid)).children(recursive=True), own]:
                each.kill()
