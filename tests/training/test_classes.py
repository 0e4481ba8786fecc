import birdsurvey
from birdsurvey.labels import read_sets
from birdsurvey.models.file import ModelFile
from birdsurvey.training.classes import with_classes
from tests.teaching.sites import count, kinds_of, site


def test_the_classes_of_labels_go_into_the_model_and_name_another_survey(tmp_path):
    labels = site(tmp_path / "labels", ["a.tif"], placed=False).groupby("kind").head(6)
    labels.rename(columns={"kind": "label"}).assign(size=14).to_csv(tmp_path / "labels/labels.csv")
    bundled = ModelFile.load()
    assert with_classes(bundled, read_sets([tmp_path / "labels"], ["adult"])) is bundled
    model = with_classes(bundled, read_sets([tmp_path / "labels"], ["adult", "chick"]))
    (tmp_path / "site.safetensors").write_bytes(model.data)

    truth = site(tmp_path / "in", ["b.tif"], seed=1)
    count(tmp_path / "in", tmp_path / "out", model=tmp_path / "site.safetensors")
    birds = birdsurvey.open_survey(tmp_path / "out").birds
    birds = birds[kinds_of(birds, truth).isin(["adult", "chick"])]
    assert birds["label"].tolist() == kinds_of(birds, truth).tolist()
    assert len(birds) == 80
