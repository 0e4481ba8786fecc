import json

import numpy as np
import pytest
import torch

from birdsurvey.cli import main
from birdsurvey.labels import read_sets
from birdsurvey.models.file import ModelFile
from birdsurvey.models.networks import Networks
from birdsurvey.training import fitting, scoring
from birdsurvey.training.loop import Learner
from birdsurvey.training.pictures import make_pictures
from birdsurvey.training.recipe import load_recipe
from tests.labelled import labelled_folder

MODEL = ModelFile.load()


def pictures_of(folder, keep=lambda line: line):
    header, *lines = (folder / "labels.csv").read_text().splitlines()
    (folder / "labels.csv").write_text("\n".join([header, *filter(None, map(keep, lines))]))
    return make_pictures(read_sets([folder])[0].images, folder, 1)


def score(model, sets):
    return scoring.scores(sets, scoring.look_over(sets, model, "cpu"), model.card)


def test_dots_get_the_size_that_the_model_sees_and_unmarked_birds_become_hard_negatives(tmp_path):
    labelled_folder(tmp_path, birds=20, side=300)
    pictures = pictures_of(tmp_path, lambda line: float(line.split(",")[1]) < 150 and line[:-2])
    (picture,) = scoring.studied(pictures, MODEL, "cpu", load_recipe(None, adapting=True))
    assert picture.birds[:, 2] == pytest.approx(18, rel=0.2)
    assert len(np.unique(picture.hard_negatives, axis=0)) == pytest.approx(
        20 - len(picture.birds), abs=2
    )
    assert picture.hard_negatives[:, 0].min() > 149


def test_adapting_learns_birds_that_the_model_could_not_see(tmp_path):
    def faded(pixels):
        pixels = (pixels * 0.012 + 110).astype(np.uint8)
        pixels[:3], pixels[-3:] = 0, 255  # or the reader would stretch it back
        return pixels

    labelled_folder(tmp_path, images=1, birds=40, side=256, change=faded)
    sets = {"faded": pictures_of(tmp_path)}
    recipe = load_recipe(None, adapting=True).model_copy(
        update={"steps": 40, "batch": 3, "crop_px": 64}
    )
    learner = Learner(Networks.load(MODEL), recipe, torch.device("cpu"))
    assert len(list(learner.learn(sets))) == 2
    before, after = (score(m, sets)["faded"] for m in (MODEL, learner.networks.pack(MODEL.card)))
    assert after["f1"] > before["f1"] + 0.2


def test_fitting_repairs_bad_decisions(tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "LEAST_BIRDS", 10)
    labelled_folder(tmp_path, birds=40, side=256)
    sets, decisions = {"drawn": pictures_of(tmp_path)}, MODEL.card.decisions
    timid = decisions.judge.model_copy(update={"bias": decisions.judge.bias - 20})
    bad = MODEL.changed(decisions=decisions.model_copy(update={"judge": timid, "scout": 1}))
    assert score(bad, sets)["drawn"]["f1"] < 0.1
    assert score(fitting.fitted(bad, sets, "cpu"), sets)["drawn"]["f1"] > 0.9


def test_evaluate_prints_the_measures_of_each_set(tmp_path, capsys):
    data = labelled_folder(tmp_path / "drawn", images=2, birds=25, side=300)
    with (tmp_path / "drawn/labels.csv").open("a") as file:
        file.writelines(f"\n0.png,{1 + 4 * step},1,2" for step in range(10))
    with pytest.raises(SystemExit, match="0"):
        main(["evaluate", data, "--audit", "30", "--json"])
    (scores,) = json.loads(capsys.readouterr().out)["sets"]
    assert [(each["image"], each["true"]) for each in scores["images"]] == [
        ("0.png", 35),
        ("1.png", 25),
    ]
    assert scores["name"] == "drawn"
    assert scores["count_error"] == pytest.approx(10 / 60, abs=0.04)
    assert scores["recall"] == pytest.approx(50 / 60, abs=0.04)
    assert scores["audit_coverage"] >= 0.95
