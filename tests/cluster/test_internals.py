"""Ray's private names: each has a test of its own, which fails when a release drops it."""

import os
import re
from pathlib import Path

import pytest

from birdsurvey.cluster import internals
from birdsurvey.errors import ClusterError

PACKAGE = Path(internals.__file__).parents[1]


@pytest.mark.parametrize("key", internals.NAMES, ids=internals.NAMES.values())
def test_ray_still_has(key):
    assert internals.find(key) is not None


def test_a_name_that_is_gone_is_one_line_that_names_it(monkeypatch):
    monkeypatch.delattr("ray._private.node.Node.start_monitor")
    with pytest.raises(ClusterError, match=r"no .*start_monitor"), internals.bare_nodes():
        pass


def test_ray_is_left_as_it_was():
    before = dict(os.environ), [internals.find(key) for key in internals.NAMES]
    with internals.bare_nodes(logs=False):
        assert internals.find("dashboard_error") is ImportError
    assert (dict(os.environ), [internals.find(key) for key in internals.NAMES]) == before


def test_no_other_file_uses_them_and_none_uses_mocks():
    private = re.compile(r"\bray\.(_|autoscaler|core|experimental)|unittest")
    users = [file.name for file in PACKAGE.rglob("*.py") if private.search(file.read_text())]
    assert users == ["internals.py"]
