"""Opening a result with every lesson in its numbers, and saving what it has learnt."""

from contextlib import suppress

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.results import survey
from birdsurvey.results.survey import Survey
from birdsurvey.review import current
from birdsurvey.storage.claim import BusyError


def open_survey(result: storage.PathLike) -> Survey:
    """The result in a folder, local or on S3."""
    opened = survey.open_survey(result)
    with suppress(BusyError, storage.RefusedError, UsageError):
        if opened.record.marked and not current.is_current(opened.path, opened.record):
            return settled(opened.path)
    return current.open_survey(opened.path)


def settled(result: storage.PathLike) -> Survey:
    """The result, after putting into it whatever was stored and not yet published."""
    from birdsurvey.review.publish import holding
    from birdsurvey.survey import deciding

    with holding(result) as (held, _):
        return deciding.settled(held)


def save_model(result: storage.PathLike, path: storage.PathLike, overwrite: bool = False) -> str:
    """Write the result's model with its lessons and classes, for `--model`. Returns the path."""
    from birdsurvey.survey.models import TAUGHT, model_of

    out, opened = checked_path(path, overwrite), open_survey(result)
    if opened.record.taught and storage.stat(taught := storage.join(opened.path, TAUGHT)):
        storage.write(out, storage.read(taught))
    elif opened.record.taught and opened.record.marked and opened.record.marked.digest:
        raise UsageError(f"{opened.path}: its {TAUGHT} is gone. Teach it again to write that.")
    else:
        storage.write(out, model_of(opened.path, opened.record).data)
    return out


def checked_path(path: storage.PathLike, overwrite: bool) -> str:
    if not (out := storage.absolute(path)).endswith(".safetensors"):
        raise UsageError(f"{out}: give a file name that ends in .safetensors.")
    if storage.stat(out) and not overwrite:
        raise UsageError(f"{out}: it exists. Give another name, or add --overwrite.")
    return out
