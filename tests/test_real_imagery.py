"""The bundled model on real pictures that it never saw. docs/model-card.md has the full scores."""

import numpy as np
import PIL.Image
import pytest

import birdsurvey
from birdsurvey.decision.birds import tally
from birdsurvey.detection.counter import Counter
from birdsurvey.detection.scene import Scene
from birdsurvey.evaluation.evaluate import evaluate
from birdsurvey.evaluation.measures import matched, xy_of
from birdsurvey.evaluation.thinning import thin
from birdsurvey.imagery.io.sampling import photo_stretch
from birdsurvey.labels import LabelSet
from birdsurvey.models.file import ModelFile
from birdsurvey.settings import Settings
from birdsurvey.training.bundle import every_class


def test_every_chinstrap_colony_is_counted(shared, tmp_path):
    colonies = shared / "orthomosaic/colonies.geojson"
    survey = birdsurvey.count(
        shared / "orthomosaic/chinstrap.tif", tmp_path / "out", areas=colonies
    )
    # People counted 190, 16, 7 and 70, it seems of nests. The model also finds birds that stand.
    assert list(survey.areas["count"]) == pytest.approx([267, 6, 2, 78], rel=0.08, abs=2)


@pytest.mark.parametrize(
    ("folder", "step", "error", "f1"),
    [
        ("unseen/aerial", 1, 0.1, 0.9),
        ("unseen/ground", 1, 0.12, 0.88),
        ("unseen/broilers", 4, 0.2, 0.75),
        ("unseen/feeder", 10, 0.55, 0.6),
        ("val/black-tailed-gulls", 12, 0.3, 0.8),
    ],
)
def test_new_sites_are_counted_bird_by_bird(shared, folder, step, error, f1):
    scores = evaluate(LabelSet(folder, every_class(shared / folder).images[::step]), Settings())
    assert scores["count_error"] <= error
    assert scores["f1"] >= f1


@pytest.mark.parametrize("share", [0.4, 0.15, 0.05])
def test_the_survivors_of_a_thinned_colony_are_still_found(shared, share):
    colony = max(every_class(shared / "unseen/aerial").images, key=lambda each: len(each.birds))
    rgb, model = np.array(PIL.Image.open(colony.image.source)), ModelFile.load()
    counter, rng, found, left = Counter(model), np.random.default_rng(0), 0, 0
    for _ in range(8):
        picture, kept = thin(rng, rgb, colony.birds, share)
        scene = Scene.whole(photo_stretch(picture).applied(picture))  # as a count reads it
        birds = tally(counter.count([scene])[0], model.card).birds
        found, left = found + matched(colony.birds[kept], xy_of(birds)).sum(), left + len(kept)
    assert found / left >= 0.7
