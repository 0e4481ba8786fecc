"""Training through Ray Train, as `birdsurvey train` runs it."""

import io
import json
import os
import signal

import pandas
import psutil
import pytest

from birdsurvey import storage
from birdsurvey.cli import main
from birdsurvey.errors import UsageError
from birdsurvey.models.file import ModelFile
from birdsurvey.training.job import run_name
from birdsurvey.training.loop import Report
from birdsurvey.training.pictures import make_pictures
from birdsurvey.training.train import Options, Training
from tests.labelled import labelled_folder
from tests.review import reviewing

TINY = {"batch": 3, "crop_px": 64, "pretrained": False}


def recipe(folder, **settings):
    storage.write(path := f"{folder}/recipe.yaml", json.dumps(TINY | settings).encode())
    return path


def own_train_workers():
    for child in psutil.Process().children(recursive=True):
        if child.status() != psutil.STATUS_ZOMBIE and "RayTrainWorker" in " ".join(child.cmdline()):
            yield child.pid


@pytest.mark.usefixtures("ray_cluster_with_s3")
def test_two_workers_train_on_s3_and_go_on_from_a_checkpoint_when_one_is_killed(bucket):
    data, classes = labelled_folder(f"{bucket}/data"), ["adult", "chick"]
    labels = pandas.read_csv(io.BytesIO(storage.read(f"{data}/labels.csv")))
    labels["label"] = [classes[row % 2] for row in labels.index]
    storage.write(f"{data}/labels.csv", labels.to_csv(index=False).encode())
    # With no birds added or taken away, the losses of few steps can be compared.
    mixture = {"drawn": 0, "strays": 0, "thinned": 0, "plain": 0, "on_birds": 1}
    config = recipe(bucket, steps=30, checkpoint_steps=10, mixture=mixture)
    options = Options(
        config=config, classes=classes, workers=2, checkpoints=f"{bucket}/checkpoints"
    )
    news, killed = [], []

    def listen(item):
        news.append(item)
        if isinstance(item, Report) and item.step == 20 and not killed:
            killed.append(next(own_train_workers()))
            os.kill(killed[0], signal.SIGKILL)

    trained = Training([data], f"{bucket}/site.safetensors", options).run(listen)

    assert news[0].startswith("Training on 2 CPU worker")
    assert {"Resuming from step 10", "Resuming from step 20"} & {
        n for n in news if isinstance(n, str)
    }
    assert [report.step for report in trained.history] == [10, 20, 30]
    assert trained.history[-1].losses["shape"] < trained.history[0].losses["shape"]
    card = ModelFile.load(f"{bucket}/site.safetensors").card
    assert card.training["birds"] == {"data": len(labels)}
    assert [each.name for each in card.classes] == classes
    assert sorted(each.label for each in card.examples) == sorted(labels["label"])
    assert card.ranges.keys() == ModelFile.load().card.ranges.keys()
    assert storage.read(f"{bucket}/site.losses.csv").count(b"\n") == 4
    assert b"<polyline" in storage.read(f"{bucket}/site.losses.svg")
    saved = [entry.path for entry in storage.list_files(f"{bucket}/checkpoints")]
    assert any(path.endswith("step-0000030/learner.safetensors") for path in saved)


@pytest.mark.usefixtures("ray_cluster_with_s3")
def test_adapting_never_hands_back_a_worse_model(tmp_path, capsys):
    data, out = labelled_folder(tmp_path / "data", birds=70, side=400), tmp_path / "m.safetensors"
    ruinous = recipe(tmp_path, steps=3, learning_rate=0.02, lures=False, freeze_norms=False)
    with pytest.raises(SystemExit, match="0"):
        main(["train", data, "--from", "bundled", "--config", ruinous, "--out", str(out)])
    printed = capsys.readouterr().out
    assert "data, before" in printed and "data, after" in printed and "scored worse" in printed
    assert ModelFile.load(out).sha256 == ModelFile.load().sha256
    assert not (tmp_path / "m.checkpoints").exists()


def test_a_run_goes_on_from_an_old_one_only_when_asked(tmp_path):
    folder = str(tmp_path)
    (tmp_path / (old := run_name(folder, "same", resume=False))).mkdir()
    assert run_name(folder, "same", resume=False) != old
    assert run_name(folder, "same", resume=True) == old
    with pytest.raises(UsageError, match="no stopped run"):
        run_name(folder, "other", resume=True)


@pytest.mark.parametrize(
    ("out", "options", "message"),
    [
        ("old.safetensors", Options(), "--overwrite"),
        ("model.pt", Options(), r"ends in \.safetensors"),
        ("new.safetensors", Options(start="gone.safetensors"), "no such model"),
        ("new.safetensors", Options(config="gone.yaml"), "no such recipe"),
    ],
)
def test_a_wrong_option_is_refused_before_any_work(tmp_path, out, options, message):
    (tmp_path / "old.safetensors").write_text("mine")
    with pytest.raises(UsageError, match=message):
        Training([labelled_folder(tmp_path / "data")], tmp_path / out, options)
    assert (tmp_path / "old.safetensors").read_text() == "mine"


def test_a_review_teaches_its_checked_plots_and_no_other_ground(tmp_path):
    truth = reviewing.colony(tmp_path / "in")
    reviewing.recount(tmp_path)
    plots = reviewing.check(reviewing.opened(tmp_path / "out"), truth, 12).plots
    options = Options(start="bundled")
    assignment = Training([tmp_path / "out"], tmp_path / "site.safetensors", options).assignment
    pieces = [each for labels in (*assignment.taught, *assignment.held) for each in labels.images]
    pictures = make_pictures(pieces, tmp_path, 1)
    assert sum(len(picture.birds) for picture in pictures) == plots["count"].sum()
    assert (
        sum(picture.labelled_px for picture in pictures) == (plots["width"] * plots["height"]).sum()
    )
