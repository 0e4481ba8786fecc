"""Small drops, for the watcher's tests."""

import json

from birdsurvey import storage
from tests.doubles import dotted

SMALL = {"width": 200, "height": 120}


def drop(service, name, birds=5, **profile):
    return dotted(f"{service.inbox}/{name}", birds=birds, seed=birds, **SMALL, **profile)


def names_started(service):
    return [storage.name(ticket.drop) for ticket in service.jobs.tickets.values()]


def polygon(name):
    """GeoJSON of a square around the pictures that are placed with UTM."""
    ring = [[499_990, 5_999_990], [500_010, 5_999_990], [500_010, 6_000_010], [499_990, 6_000_010]]
    shape = {"type": "Polygon", "coordinates": [[*ring, ring[0]]]}
    features = [{"type": "Feature", "properties": {"name": name}, "geometry": shape}]
    crs = {"type": "name", "properties": {"name": "EPSG:32633"}}
    return json.dumps({"type": "FeatureCollection", "features": features, "crs": crs}).encode()
