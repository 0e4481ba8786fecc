"""Labels that miss the birds are refused before anything learns from them."""

from dataclasses import replace

import numpy as np
import pandas
import PIL.Image
import pytest

from birdsurvey.errors import UsageError
from birdsurvey.labels import read_sets
from birdsurvey.models.file import ModelFile
from birdsurvey.training.label_check import check_labels
from birdsurvey.training.train import Options, Training
from tests.labelled import labelled_folder

WRONG = {
    "upside down": lambda rows: rows.assign(y=384 - rows.y),
    "swapped": lambda rows: rows.assign(x=rows.y, y=rows.x),
    "halved": lambda rows: rows.assign(x=rows.x / 2, y=rows.y / 2),
}


@pytest.mark.parametrize("fault", WRONG)
def test_labels_that_miss_the_birds_are_refused_with_a_picture(tmp_path, fault):
    data = labelled_folder(tmp_path / "data", birds=80, side=384)
    out, options = tmp_path / "site.safetensors", Options(start="bundled")
    Training([data], out, options)
    WRONG[fault](pandas.read_csv(f"{data}/labels.csv")).to_csv(f"{data}/labels.csv")

    with pytest.raises(UsageError, match=r"do not lie on the birds.*site\.labels\.png"):
        Training([data], out, options)

    drawn = np.array(PIL.Image.open(tmp_path / "site.labels.png"))
    assert (drawn == (255, 0, 255)).all(2).sum() > 1000
    assert Training([data], out, replace(options, trust_labels=True)).assignment.taught


def test_a_flock_that_was_read_as_one_mark_is_refused(tmp_path):
    data = labelled_folder(tmp_path / "data", birds=100, side=448)
    pandas.read_csv(f"{data}/labels.csv")[:1].assign(x=0, y=0).to_csv(f"{data}/labels.csv")

    with pytest.raises(UsageError, match="among 1 labels"):
        check_labels(read_sets([data]), ModelFile.load(), f"{tmp_path}/labels.png")


def test_in_a_real_colony_chance_does_not_hide_wrong_labels(shared, tmp_path):
    (labels,) = read_sets([shared / "val/penguins"])
    densest = max(labels.images, key=lambda each: len(each.birds))
    flipped = replace(densest, birds=densest.birds * (1, -1, 1) + (0, densest.image.height, 0))
    model, picture = ModelFile.load(), str(tmp_path / "labels.png")

    check_labels([replace(labels, images=[densest])], model, picture)
    with pytest.raises(UsageError, match="do not lie on the birds"):
        check_labels([replace(labels, images=[flipped])], model, picture)
