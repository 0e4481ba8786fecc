import re
import subprocess
import sys

import pytest

import birdsurvey


def test_the_demo_counts_its_colony_within_5_percent(tmp_path):
    command = [sys.executable, "-m", "birdsurvey", "demo"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    drawn = int(re.search(r"Drawn: (\d+)", printed.stdout)[1])
    survey = birdsurvey.open_survey(tmp_path / "birdsurvey-demo/result")
    assert drawn > 500
    assert survey.total == pytest.approx(drawn, rel=0.05)
    assert survey.areas["count"].sum() == survey.total
