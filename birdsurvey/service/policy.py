"""The watcher's options."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Policy:
    quiet_seconds: float = 600
    """A folder without READY is counted once it has not changed for this long."""
    poll_seconds: float = 5
    """The time between listings of a small inbox, with no queue."""
    catch_up_seconds: float = 900
    """The same with a queue, where a listing only finds what the events missed."""
    max_jobs: int = 1
    attempts: int = 6
    retry_seconds: float = 10
    job_hours: float = 48
    """A job that takes longer is stopped, and its next try resumes."""
    options: dict[str, Any] = field(default_factory=dict)
    """Settings for every count."""

    def pause_after(self, tries: int) -> float:
        """Three times as long after each try, and never more than 90 times the first."""
        return self.retry_seconds * min(90, int(3 ** min(tries - 1, 5)))
