"""S3 events from an SQS queue.

An event only says where to look. So it does not matter if one is repeated, late or lost.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote_plus, urlsplit

from birdsurvey import storage
from birdsurvey.errors import BirdsurveyError, UsageError

_AWS_HOST = re.compile(r"sqs\.([a-z0-9-]+)\.amazonaws\.com(\.cn)?")
_MOST_BATCHES = 50


class QueueError(BirdsurveyError):
    """The queue cannot be read."""


class Events:
    def __init__(self, url: str) -> None:
        import boto3

        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
            raise UsageError(
                "--queue: give the queue's URL, as https://sqs.REGION.amazonaws.com/ACCOUNT/NAME."
            )
        self._url = url
        # The URL says where the queue is, which need not be where the bucket is.
        if aws := _AWS_HOST.fullmatch(parts.hostname):
            place = {"region_name": aws[1]}
        else:
            region = storage.client().meta.region_name
            place = {"region_name": region, "endpoint_url": f"{parts.scheme}://{parts.netloc}"}
        self._sqs = boto3.Session().client("sqs", **place)

    def receive(self, wait_s: int) -> set[str | None]:
        """The paths that have changed. None stands for a message that was not understood."""
        paths: set[str | None] = set()
        with self._explained():
            for batch in range(_MOST_BATCHES):
                messages = self._sqs.receive_message(
                    QueueUrl=self._url,
                    MaxNumberOfMessages=10,
                    WaitTimeSeconds=0 if batch else wait_s,
                ).get("Messages", [])
                if not messages:
                    break
                paths.update(path for each in messages for path in paths_in(each["Body"]))
                # Should the watcher die now, the listing at its next start finds these.
                receipts = [
                    {"Id": str(index), "ReceiptHandle": message["ReceiptHandle"]}
                    for index, message in enumerate(messages)
                ]
                self._sqs.delete_message_batch(QueueUrl=self._url, Entries=receipts)
        return paths

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield
        except (BotoCoreError, ClientError) as error:
            raise QueueError(
                f"{self._url}: the queue cannot be read, so the inbox is listed instead. {error}"
            ) from error


def paths_in(body: str) -> list[str | None]:
    """The paths in one message, from S3 itself or by way of SNS."""
    try:
        event: Any = json.loads(body)
        if event.get("Type") == "Notification":
            event = json.loads(event["Message"])
        if event.get("Event") == "s3:TestEvent":
            return []
        return [
            f"s3://{record['s3']['bucket']['name']}/{unquote_plus(record['s3']['object']['key'])}"
            for record in event["Records"]
        ]
    except (AttributeError, KeyError, TypeError, ValueError):
        return [None]
