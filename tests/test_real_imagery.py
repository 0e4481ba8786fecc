"""The bundled model on real pictures that it never saw. docs/model-card.md has the full scores."""

import birdsurvey
from birdsurvey.evaluation.evaluate import evaluate
from birdsurvey.labels import read_sets
from birdsurvey.settings import Settings


def test_the_large_chinstrap_colonies_have_a_bird_for_each_one_that_people_counted(
    shared, tmp_path
):
    colonies = shared / "orthomosaic/colonies.geojson"
    survey = birdsurvey.count(
        shared / "orthomosaic/chinstrap.tif", tmp_path / "out", areas=colonies
    )
    large = survey.areas[survey.areas["Count1"] > 50]
    # Their counts seem to be of nests; the model also finds the birds that stand.
    assert (large["count"] / large["Count1"]).between(1, 1.45).tolist() == [True, True]


def test_new_sites_are_counted_bird_by_bird(shared):
    sets = read_sets([shared / "unseen/aerial", shared / "unseen/ground"])
    assert min(evaluate(labels, Settings())["f1"] for labels in sets) >= 0.8
