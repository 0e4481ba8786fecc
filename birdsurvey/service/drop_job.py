"""The job that counts one drop. Running it again counts nothing again."""

import logging
import signal
import sys
from typing import Any

from birdsurvey import storage
from birdsurvey.errors import BirdsurveyError, ClusterError, ImageError, UsageError
from birdsurvey.imagery.io.formats import ARCHIVE_SUFFIXES, suffix_of
from birdsurvey.models.file import ModelFile
from birdsurvey.results.record import Record
from birdsurvey.results.summary import summary
from birdsurvey.results.survey import Survey
from birdsurvey.service.instructions import options_for
from birdsurvey.service.ledger import JobOutcome, Ticket
from birdsurvey.settings import POLYGON_OPTIONS, Settings
from birdsurvey.storage.claim import BusyError
from birdsurvey.survey.job import Job
from birdsurvey.survey.models import learnt_from
from birdsurvey.survey.retry import retried
from birdsurvey.terminal import log_to_stderr, pixel_progress

log = logging.getLogger(__name__)


def main(ticket: str) -> None:
    log_to_stderr()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        outcome = run(Ticket.model_validate_json(ticket))
    except KeyboardInterrupt:
        sys.exit("Stopped.")
    sys.exit(outcome.error or 0)


def run(ticket: Ticket) -> JobOutcome:
    """Count the drop, and leave the outcome where the watcher looks for it."""
    try:
        log.info("%s", summary(_count(ticket)))
        outcome = JobOutcome(kind="counted")
    except BusyError as error:
        outcome = JobOutcome(kind="busy", error=str(error))
    except BirdsurveyError as error:
        theirs = isinstance(error, UsageError | ImageError) and not isinstance(error, ClusterError)
        outcome = JobOutcome(kind="bad" if theirs else "fault", error=str(error))
    text = outcome.model_dump_json().encode()
    retried(lambda: storage.write(ticket.outcome, text), ticket.outcome)
    return outcome


def _count(ticket: Ticket) -> Survey:
    try:
        model = ModelFile.load(ticket.options.get("model"))
    except UsageError as error:
        raise ClusterError(str(error)) from error
    drop = ticket.drop
    if suffix_of(drop) in ARCHIVE_SUFFIXES and storage.stat(drop):
        raise UsageError(f"{drop}: archives are not opened. Unpack it, and copy the folder.")
    options = options_for(drop, ticket.shared) | ticket.options | {"confined": True}
    earlier = Record.read(ticket.result)
    if earlier and earlier.inputs != [drop]:
        raise UsageError(
            f"{ticket.result}: another survey is already kept under this name. "
            "Give the drop a different name."
        )
    if earlier:
        options |= _drawn(ticket.result, earlier, options)
    with pixel_progress() as progress:
        try:
            # Without `overwrite`, a result that is up to date comes back as it is.
            return Job([drop], ticket.result, Settings.parse(**options)).run(progress)
        except UsageError:
            if earlier is None:
                raise
        # Nobody asked for this overwrite, so it must not undo what `learn` did for the result.
        model = learnt_from(ticket.result, model)
        settings = Settings.parse(**options, overwrite=True)
        return Job([drop], ticket.result, settings, model).run(progress)


def _drawn(result: str, earlier: Record, options: dict[str, Any]) -> dict[str, Any]:
    """The polygons that a person drew on the result, unless the drop has since brought its own."""
    kept = {}
    for name in POLYGON_OPTIONS:
        path = earlier.settings.get(name) or ""
        if path.startswith(storage.join(result, "")) and (drawn := storage.stat(path)):
            own = storage.stat(options[name]) if name in options else None
            if own is None or own.modified <= drawn.modified:
                kept[name] = path
    return kept | ({"area_name": earlier.settings.get("area_name")} if "areas" in kept else {})
