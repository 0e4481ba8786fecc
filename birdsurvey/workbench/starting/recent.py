"""The results that this user opened lately, and the counts that they left unfinished."""

from contextlib import suppress
from typing import Any

from birdsurvey import storage
from birdsurvey.errors import BirdsurveyError
from birdsurvey.results.record import Record
from birdsurvey.workbench.starting.notes import read_note, write_note

_MOST = 12


def remember(path: str, count: dict[str, Any] | None = None) -> None:
    """`count` has the arguments that would go on with it."""
    others = [each for each in read_note("recent") or [] if each["path"] != path]
    write_note("recent", [{"path": path, "count": count}, *others][:_MOST])


def listed() -> list[dict[str, Any]]:
    """The latest first. One on S3 is only named, since there may be no network."""
    found = []
    for each in read_note("recent") or []:
        facts = {"path": each["path"], "name": storage.name(each["path"])}
        with suppress(BirdsurveyError):
            if not storage.is_s3(each["path"]) and (record := Record.read(each["path"])):
                found.append(facts | {"about": _about(record)})
            elif each["count"] or storage.is_s3(each["path"]):
                found.append(facts | {"unfinished": each["count"]})
    return found


def _about(record: Record) -> str:
    noun = "sightings" if record.total_kind == "sightings" else record.target
    best = record.estimate["estimate"] if record.estimate else record.total
    checked = ", checked" if record.estimate else ""
    return f"{best:,.0f} {noun}{checked} · counted {record.finished_at.astimezone():%d %b %Y}"
