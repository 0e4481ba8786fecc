import shutil
import threading

import numpy as np
import pandas
import pytest
import shapely

import birdsurvey
from birdsurvey import storage
from birdsurvey.cli import main
from birdsurvey.errors import StoppedError, TooFewMarksError
from birdsurvey.models.file import ModelFile
from birdsurvey.results.sources import Sources
from birdsurvey.survey.pool import Pool
from birdsurvey.survey.said import Said
from birdsurvey.synthetic.drawing import colony
from birdsurvey.teaching import adapting
from birdsurvey.teaching.marked import MarkedSurvey
from tests.imagery.fixtures import save_photo

SIDE = 448


def blind():
    """The bundled model, whose maps hold no mass."""
    model = ModelFile.load()
    heads = ("dam.weak.1.bias", "dam.intermediate.1.bias")
    return model.pack(
        model.card, {k: v - 12 if k in heads else v for k, v in model.weights().items()}
    )


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Two photos, counted with a model that misses every bird."""
    folder, rows = tmp_path_factory.mktemp("site"), []
    for seed, name in enumerate(["a.png", "b.png"]):
        pixels, xy = colony(SIDE, SIDE, 90, seed=seed)
        save_photo(folder / "in" / name, pixels)
        rows.append(pandas.DataFrame(xy, columns=["x", "y"]).assign(image=name, size=18))
    (folder / "blind.safetensors").write_bytes(blind().data)
    assert recount(folder, folder / "out").total == 0
    return folder, pandas.concat(rows, ignore_index=True)


def recount(folder, out):
    return birdsurvey.count(folder / "in", out, model=folder / "blind.safetensors")


def marked(site, tmp_path, rows, **options):
    site[1].query("image == 'a.png'")[rows].to_csv(tmp_path / "dots.csv")
    out = shutil.copytree(site[0] / "out", tmp_path / "out")
    return birdsurvey.correct(out, tmp_path / "dots.csv", **options).survey


def test_with_too_few_marks_it_says_how_many_more(site, tmp_path):
    with pytest.raises(TooFewMarksError, match=r"12 marked birds.*Mark 28 more") as refused:
        marked(site, tmp_path, np.s_[:12]).learn()
    assert refused.value.more == 28


def test_an_unmarked_bird_is_not_taught_as_ground(site, tmp_path):
    survey = marked(site, tmp_path, np.s_[::2])
    said = Said(survey.path, survey.record.model)
    pool = Pool(survey.path, survey.record, said.grounds, blind().card)
    taught, held = MarkedSurvey(survey.path, said, pool).labels(Sources(None, False, None), float)
    ground = [shapely.union_all([each.ground for each in part]) for part in (taught, held)]
    assert (ground[0] & ground[1]).area < 1
    assert 5 <= sum(len(each.birds) for each in held) <= 20
    unmarked = site[1].query("image == 'a.png'")[1::2][["x", "y"]].to_numpy()
    assert shapely.contains_xy(shapely.union_all(ground), unmarked).sum() <= 1
    assert shapely.union_all(ground).area > SIDE**2 / 3


def test_a_better_model_counts_again_and_stays_in_use(site, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(adapting, "trained", lambda *_: ModelFile.load())
    survey = marked(site, tmp_path, np.s_[:], complete=True)
    with pytest.raises(SystemExit, match="0"):
        main(["learn", survey.path, "--out", f"{tmp_path}/site.safetensors"])
    said = capsys.readouterr()
    assert "counted again with the adapted model" in said.out
    assert "Learning" in said.err
    learnt, true = birdsurvey.open_survey(survey.path), site[1]["image"].value_counts()
    assert learnt.images["count"].tolist() == [
        true["a.png"],
        pytest.approx(true["b.png"], rel=0.15),
    ]
    assert recount(site[0], survey.path).record.model == learnt.record.model
    later = birdsurvey.count(
        site[0] / "in", tmp_path / "later", model=tmp_path / "site.safetensors"
    )
    assert later.total == learnt.record.model_count


def test_a_result_on_s3_learns_from_imagery_on_s3(site, tmp_path, bucket, monkeypatch):
    monkeypatch.setattr(adapting, "trained", lambda *_: ModelFile.load())
    for name in ("in/a.png", "in/b.png", "blind.safetensors"):
        storage.write(f"{bucket}/{name}", (site[0] / name).read_bytes())
    out = f"{bucket}/out"
    birdsurvey.count(f"{bucket}/in", out, model=f"{bucket}/blind.safetensors")
    site[1].query("image == 'a.png'").to_csv(tmp_path / "dots.csv")
    birdsurvey.correct(out, tmp_path / "dots.csv", complete=True)
    with pytest.raises(SystemExit, match="0"):
        main(["learn", out, "--out", f"{bucket}/site.safetensors"])
    learnt = birdsurvey.open_survey(out)
    assert learnt.record.learnt.kept == "after"
    assert learnt.total == pytest.approx(len(site[1]), rel=0.1)
    assert ModelFile.load(f"{bucket}/site.safetensors").name.endswith("adapted, taught")


def test_training_ends_on_time_and_a_model_no_better_is_not_kept(site, tmp_path, monkeypatch):
    monkeypatch.setattr(adapting, "SECONDS", 0)
    monkeypatch.setattr(adapting, "RECIPE", adapting.RECIPE | {"batch": 3, "crop_px": 64})
    survey, shares = marked(site, tmp_path, np.s_[:], complete=True), []
    learnt = survey.learn(lambda _, share: shares.append(share))
    assert learnt.record.learnt.kept == "before"
    assert (learnt.record.model, learnt.total) == (survey.record.model, survey.total)
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_stopping_leaves_the_result_as_it_was(site, tmp_path, monkeypatch):
    monkeypatch.setattr(adapting, "trained", lambda *_: ModelFile.load())
    survey, stop = marked(site, tmp_path, np.s_[:], complete=True), threading.Event()
    with pytest.raises(StoppedError):
        survey.learn(lambda now, _: now == "Counting again" and stop.set(), stop)
    assert birdsurvey.open_survey(survey.path).record == survey.record


def test_finding_more_marked_birds_by_counting_far_more_is_no_gain():
    def model(recall, everywhere):
        return adapting.Scored(None, {"recall": recall}, everywhere)

    assert model(0.95, 140).is_lavish_beside(model(0.75, 64))
    assert not model(0.9, 74).is_lavish_beside(model(0.75, 64))
    assert not model(0.9, 74).is_lavish_beside(model(0, 0))
