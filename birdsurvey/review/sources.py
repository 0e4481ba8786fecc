"""Moved to `birdsurvey.results.sources`."""

from birdsurvey.results.sources import Sources

__all__ = ["Sources"]
