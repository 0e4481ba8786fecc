"""Small drops, for the watcher's tests."""

from birdsurvey import storage
from tests.doubles import dotted

SMALL = {"width": 200, "height": 120}


def drop(service, name, birds=5, **profile):
    return dotted(f"{service.inbox}/{name}", birds=birds, seed=birds, **SMALL, **profile)


def names_started(service):
    return [storage.name(ticket.drop) for ticket in service.jobs.tickets.values()]
