"""Which model a run hands back."""

import numpy as np
import pytest
import torch

from birdsurvey.models.file import ModelFile
from birdsurvey.training import run, scoring
from birdsurvey.training.outputs import write_outputs
from birdsurvey.training.train import Options, Training
from tests.labelled import labelled_folder

BUNDLED = ModelFile.load()
HEAD = "dam.mask.1.bias"


def trained(folder, data):
    (folder / "recipe.yaml").write_text("{steps: 2, batch: 3, crop_px: 64}")
    options = Options(start="bundled", config=str(folder / "recipe.yaml"))
    assignment = Training([data], folder / "site.safetensors", options).assignment
    context = run.WorkerContext(torch.device("cpu"), 2, True, lambda _: None, lambda *_: None)
    return run.run(assignment, context, folder, None)


@pytest.mark.parametrize(("unmarked", "kept"), [(0, "before"), (1, "after")])
def test_a_few_dots_change_the_model_only_if_it_had_one_wrong(tmp_path, unmarked, kept):
    data = labelled_folder(tmp_path / "data", birds=8)
    rows = (tmp_path / "data/labels.csv").read_text().splitlines()
    (tmp_path / "data/labels.csv").write_text("\n".join(rows[: len(rows) - unmarked]))

    result = trained(tmp_path, data)
    write_outputs(result, f"{tmp_path}/site.safetensors")

    assert result.scores["kept"] == kept
    assert (ModelFile.load(tmp_path / "site.safetensors").data == BUNDLED.data) == (not unmarked)


def test_half_the_change_is_kept_where_it_scores_best(tmp_path, monkeypatch):
    seen = []

    def scored(sets, model, device):
        seen.append(model.weights()[HEAD])
        return {"data": {"true": 14, "count_error": [0.3, 0.1, 0.2][len(seen) - 1], "f1": 1}}

    monkeypatch.setattr(scoring, "scored", scored)
    result = trained(tmp_path, labelled_folder(tmp_path / "data", birds=70, side=400))

    whole, _, start = seen
    assert (whole != start).any()
    np.testing.assert_allclose(result.model.weights()[HEAD], (whole + start) / 2)
    assert result.scores["after"]["data"]["count_error"] == 0.1
