"""The recipe of the bundled model, run in small on drawn birds."""

import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from birdsurvey.errors import UsageError
from birdsurvey.models.card import Judge
from birdsurvey.models.file import BUNDLED, ModelFile
from birdsurvey.training import bundle, fitting
from tests.labelled import labelled_folder
from tests.servers import program

RECIPE = Path(__file__).parents[2] / "jobs/recipes/bundled.yaml"


def test_the_bundled_model_was_made_by_the_recipe_as_it_stands():
    record = ModelFile.load().card.training
    assert record["recipe"] == yaml.safe_load(RECIPE.read_text())
    assert record["manifest"] == RECIPE.with_suffix(".manifest").read_text().splitlines()


def test_the_manifest_lists_the_real_imagery(shared):
    assert bundle.manifest(shared) == RECIPE.with_suffix(".manifest").read_text()


@pytest.fixture
def small(tmp_path, monkeypatch):
    """A clone with a recipe of three short stages, and its data."""
    labelled_folder(tmp_path / "data/train/drawn", birds=60, side=256)
    (tmp_path / "birdsurvey/models").mkdir(parents=True)
    shutil.copy(BUNDLED, tmp_path / "birdsurvey/models")
    for command in ("init", "add birdsurvey", "-c user.name=a -c user.email=a@b commit -m a"):
        subprocess.run([program("git"), *command.split()], cwd=tmp_path, check=True)
    plan = {
        "name": "again",
        "missed_bird": 1,
        "accnn_weights": [0.3],
        "start": {"commit": "HEAD", "sha256": ModelFile.load().sha256},
        "every_stage": {"steps": 1, "batch": 3, "crop_px": 64, "hold_back": 0.4}
        | {"learning_rate": 1e-5, "freeze_norms": True},
        "stages": [
            {"networks": ["dam"], "lures": True},
            {"networks": ["ccnns"], "architecture": {"ccnn_channels": [48, 32]}},
            {"networks": ["scout"], "distil": True, "muon": True},
        ],
    }
    (recipe := tmp_path / "recipe.yaml").write_text(yaml.safe_dump(plan))
    recipe.with_suffix(".manifest").write_text(bundle.manifest(tmp_path / "data"))
    monkeypatch.setattr(fitting, "LEAST_BIRDS", 10)
    monkeypatch.setattr(bundle, "DRAWS", 1)
    monkeypatch.setattr(bundle, "MADE_UP", 2)
    return lambda: bundle.bundle(tmp_path / "data", recipe, tmp_path / "work", 2)


def test_one_call_trains_each_stage_and_fits_every_decision_anew(small, tmp_path):
    card = small().card
    assert len(list(tmp_path.glob("work/*.safetensors"))) == 3
    assert card.architecture.ccnn_channels == (48, 32)
    assert card.decisions.judge not in (Judge(), ModelFile.load().card.decisions.judge)
    assert (card.name, card.architecture.descriptor, card.decisions.scout > 0) == ("again", 1, 1)


def test_other_data_is_refused_by_its_folder(small, tmp_path):
    with (tmp_path / "data/train/drawn/labels.csv").open("a") as labels:
        labels.write("\n0.png,1,1,2")
    with pytest.raises(UsageError, match="train/drawn: its files are not those"):
        small()
