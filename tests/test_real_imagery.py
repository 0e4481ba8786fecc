"""The bundled model on real pictures that it never saw. docs/model-card.md has the full scores."""

import numpy as np

import birdsurvey
from birdsurvey.settings import Settings
from birdsurvey.training.evaluation import evaluate
from birdsurvey.training.labels import read_sets


def test_the_chinstrap_colonies_are_counted_within_a_quarter(shared, tmp_path):
    colonies = shared / "orthomosaic/colonies.geojson"
    survey = birdsurvey.count(
        shared / "orthomosaic/chinstrap.tif", tmp_path / "out", areas=colonies
    )
    true = np.array([190, 16, 7, 70])
    assert np.abs(survey.areas["count"] - true).sum() / true.sum() <= 0.25


def test_new_sites_are_counted_bird_by_bird(shared):
    sets = read_sets([shared / "unseen/aerial", shared / "unseen/ground"])
    assert min(evaluate(labels, Settings())["f1"] for labels in sets) >= 0.8
