"""Count birds in aerial and colony imagery."""

import importlib
from typing import TYPE_CHECKING, Any

from birdsurvey.errors import BirdsurveyError, StorageError, UsageError

if TYPE_CHECKING:
    from birdsurvey.correction.correct import correct, undo
    from birdsurvey.results.survey import Survey
    from birdsurvey.review.current import open_survey
    from birdsurvey.survey.job import count
    from birdsurvey.survey.one_picture import find_birds, plot

__all__ = [
    "BirdsurveyError",
    "StorageError",
    "Survey",
    "UsageError",
    "correct",
    "count",
    "find_birds",
    "open_survey",
    "plot",
    "undo",
]

# Loaded on first use, since every command imports this package, `--help` included.
_HOMES = {
    "correct": "correction.correct",
    "undo": "correction.correct",
    "count": "survey.job",
    "find_birds": "survey.one_picture",
    "plot": "survey.one_picture",
    "open_survey": "review.current",
    "Survey": "results.survey",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
