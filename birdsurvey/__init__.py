"""Count birds in aerial and colony imagery."""

import importlib
from typing import TYPE_CHECKING, Any

from birdsurvey.errors import BirdsurveyError, StorageError, UsageError

if TYPE_CHECKING:
    from birdsurvey.correction.correct import correct, undo
    from birdsurvey.results.survey import Survey
    from birdsurvey.survey.job import count
    from birdsurvey.survey.one_picture import find_birds, plot
    from birdsurvey.teaching.answers import answer, answers, set_class, take_back
    from birdsurvey.teaching.current import open_survey, save_model, settled
    from birdsurvey.teaching.learning import learn
    from birdsurvey.teaching.questions import questions
    from birdsurvey.trends.job import trend

__all__ = [
    "BirdsurveyError",
    "StorageError",
    "Survey",
    "UsageError",
    "answer",
    "answers",
    "correct",
    "count",
    "find_birds",
    "learn",
    "open_survey",
    "plot",
    "questions",
    "save_model",
    "set_class",
    "settled",
    "take_back",
    "trend",
    "undo",
]

# Loaded on first use, since every command imports this package, `--help` included.
_HOMES = {
    "correct": "correction.correct",
    "undo": "correction.correct",
    "count": "survey.job",
    "find_birds": "survey.one_picture",
    "plot": "survey.one_picture",
    **dict.fromkeys(("open_survey", "save_model", "settled"), "teaching.current"),
    **dict.fromkeys(("answer", "answers", "set_class", "take_back"), "teaching.answers"),
    "questions": "teaching.questions",
    "learn": "teaching.learning",
    "trend": "trends.job",
    "Survey": "results.survey",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
