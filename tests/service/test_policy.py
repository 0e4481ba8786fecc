"""The IAM policy in docs/deploy.md, as MinIO enforces it."""

import json
import re

import boto3
import pytest

from birdsurvey import storage
from tests.conftest import ROOT
from tests.doubles import dotted


def test_the_documented_policy_is_enough_and_protects_the_imagery(service, bucket, monkeypatch):
    text = re.search("```json(.*?)```", (ROOT / "docs" / "deploy.md").read_text(), re.S)[1]
    name = storage.split(bucket)[0]
    policy = json.dumps(json.loads(text.replace("BUCKET", name)))
    role = {"RoleArn": "arn:aws:iam::000000000000:role/any", "RoleSessionName": "test"}
    keys = boto3.Session().client("sts").assume_role(**role, Policy=policy)["Credentials"]

    def count_with_the_policy():
        with monkeypatch.context() as patch:
            patch.setenv("AWS_ACCESS_KEY_ID", keys["AccessKeyId"])
            patch.setenv("AWS_SECRET_ACCESS_KEY", keys["SecretAccessKey"])
            patch.setenv("AWS_SESSION_TOKEN", keys["SessionToken"])
            service.start(options={"model": model})
            service.settle()
            with pytest.raises(storage.RefusedError):
                service.put("f/1.tif")
        return service.survey("f")["total"]

    model = f"{bucket}/models/site.safetensors"
    storage.write(model, (ROOT / "birdsurvey/models/bundled.safetensors").read_bytes())
    service.put("slow/READY")
    storage.client().create_multipart_upload(Bucket=name, Key="inbox/slow/large.tif")
    for birds in (3, 8):
        dotted(f"{service.inbox}/f/1.tif", 200, 120, birds)
        assert count_with_the_policy() == birds
    assert service.metric("drops", state="uploading") == 1
    assert service.metric("watcher_errors_total", dependency="storage") == 0
