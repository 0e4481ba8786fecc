"""What events and listings make of the inbox, and what they cost."""

import json
import random
from urllib.parse import quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from birdsurvey import storage
from birdsurvey.service import backlog
from birdsurvey.service.events import Events, paths_in
from birdsurvey.service.inbox import Inbox
from birdsurvey.storage import Entry
from tests.doubles import dotted

EVENTS = object()


def event(key):
    place = {"bucket": {"name": "b"}, "object": {"key": quote_plus(key, safe="/")}}
    return json.dumps({"Records": [{"eventName": "ObjectCreated:Put", "s3": place}]})


@given(st.text(st.characters(codec="utf-8")))
def test_a_key_comes_out_of_an_event_as_it_went_in(key):
    through_sns = json.dumps({"Type": "Notification", "Message": event(key)})
    assert paths_in(event(key)) == paths_in(through_sns) == [f"s3://b/{key}"]


@pytest.mark.parametrize("body", ["", "[]", "7", '{"Records": [1]}', '{"detail": {}}'])
def test_a_message_that_is_not_understood_stands_for_any_change(body):
    assert paths_in(body) == [None]


def test_the_test_event_is_no_change():
    assert paths_in('{"Service": "Amazon S3", "Event": "s3:TestEvent"}') == []


def test_the_queue_is_asked_in_its_own_region(monkeypatch):
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    events = Events("https://sqs.eu-north-1.amazonaws.com/123456789012/drops")
    assert events._sqs.meta.endpoint_url == "https://sqs.eu-north-1.amazonaws.com"


def test_events_may_be_repeated_reordered_stale_or_lost(service, wait):
    service.start(EVENTS)
    keys = ["a.tif", "f/1.tif", "f/2.tif"]
    for key in [*keys, "unheard.tif"]:
        dotted(f"{service.inbox}/{key}", 200, 120, birds=4, seed=len(key) + ord(key[2]))
    service.settle()
    assert not service.jobs.tickets
    heard = [f"{service.inbox}/{key}" for key in [*keys, "gone.tif", "../x.tif", "/x.tif"]] * 3
    heard += [f"{service.out}/a.tif/density/a.tif", f"{service.inbox}-old/a.tif"]
    random.Random(0).shuffle(heard)
    for path in heard:
        service.attempts.backlog.hear([path])
        service.settle()
    assert (len(service.jobs.tickets), service.metric("birds_total")) == (2, 12)
    wait(900)
    service.settle()
    assert (len(service.jobs.tickets), service.survey("unheard.tif")["total"]) == (3, 4)


def test_an_event_about_the_top_of_the_inbox_is_known_before_a_drop_starts(service):
    service.start(EVENTS)
    dotted(f"{service.inbox}/a.tif", 200, 120)
    service.put("survey.yaml", b"target: terns")
    service.attempts.backlog.hear(f"{service.inbox}/{name}" for name in ("a.tif", "survey.yaml"))
    service.settle()
    assert (service.survey("a.tif")["target"], len(service.jobs.tickets)) == ("terns", 1)


def test_a_listing_and_a_look_agree_on_a_version(folder):
    for name in ("a.tif", "a.tfw", "f/1.tif", "f/READY", "survey.yaml"):
        storage.write(f"{folder}/{name}", name.encode())
    inbox = Inbox(folder, f"{folder}/results")
    listed = {name: inbox.version(drop) for name, drop in inbox.sweep().items()}
    assert listed == {name: inbox.version(inbox.look(name)) for name in ("a.tif", "f")}
    assert inbox.look("b.tif") is None


@pytest.mark.parametrize(("events", "most_listings"), [(None, 13), (EVENTS, 5)])
def test_an_inbox_of_100_000_keys_is_listed_rarely_and_nothing_else_is_read(
    service_in, monkeypatch, wait, events, most_listings
):
    service = service_in("s3://large")
    monkeypatch.setattr(backlog, "REST_SECONDS_PER_KEY", 0.003)
    keys = [f"{service.inbox}/{n % 50}/{n}.jpg" for n in range(100_000)]
    stored = {service.inbox: [Entry(key, 1, "tag", 0) for key in keys]}
    listed = []

    def list_files(folder):
        listed.append(folder)
        return iter(stored.get(folder, []))

    monkeypatch.setattr(storage, "list_files", list_files)
    monkeypatch.setattr(storage.aws, "session", None)  # any other request would raise
    service.start(events, quiet_seconds=1e6, poll_seconds=5)
    for _ in range(360):
        wait(10)
        service.round()
    assert 4 <= listed.count(service.inbox) <= most_listings
    assert service.metric("drops", state="uploading") == 50
