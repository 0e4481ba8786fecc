"""What a count may replace."""

import pytest

import birdsurvey
from birdsurvey import storage
from tests.doubles import count_dots, dotted, places, signatures


def test_the_same_count_again_does_no_work(tmp_path):
    dotted(tmp_path / "a.tif")
    first = count_dots(tmp_path / "a.tif", tmp_path / "out")

    again = count_dots(tmp_path / "a.tif", tmp_path / "out", journal=tmp_path / "journal")

    assert again.record == first.record
    assert signatures(tmp_path / "journal") == []


def test_more_photos_and_mended_ones_are_the_same_survey(tmp_path):
    dotted(tmp_path / "in/a.tif")
    (tmp_path / "in/b.tif").write_bytes(b"broken")
    assert count_dots(tmp_path / "in", tmp_path / "in/out").status == "partial"
    dotted(tmp_path / "in/b.tif", seed=1)
    dotted(tmp_path / "in/c.tif", seed=2)

    survey = count_dots(tmp_path / "in", tmp_path / "in/out")

    assert (survey.status, survey.total, len(survey.images)) == ("complete", 60, 3)


def test_a_different_survey_needs_overwrite(tmp_path):
    truth = dotted(tmp_path / "card/a.tif")
    count_dots(tmp_path / "card", tmp_path / "out")

    with pytest.raises(birdsurvey.UsageError, match=r"other settings.*--overwrite"):
        count_dots(tmp_path / "card", tmp_path / "out", method="dam")
    dotted(tmp_path / "card/a.tif", seed=1)
    with pytest.raises(birdsurvey.UsageError, match=r"other images.*--overwrite"):
        count_dots(tmp_path / "card", tmp_path / "out")
    assert places(birdsurvey.open_survey(tmp_path / "out")) == truth


def test_overwriting_removes_the_old_rasters_and_nothing_of_anybody_else(folder):
    dotted(f"{folder}/old.tif")
    truth = dotted(f"{folder}/new.tif", seed=1)
    count_dots(f"{folder}/old.tif", f"{folder}/out")
    theirs = [f"{folder}/out/{name}" for name in ("notes.txt", "density/my.tif", "review/answers")]
    for path in theirs:
        storage.write(path, b"mine")

    survey = count_dots(f"{folder}/new.tif", f"{folder}/out", overwrite=True)

    assert places(survey) == truth
    assert storage.stat(f"{folder}/out/density/old.tif.tif") is None
    assert [storage.read(path) for path in theirs] == [b"mine"] * 3


def test_the_old_result_stays_whole_while_the_new_one_is_counted(tmp_path):
    truth = dotted(tmp_path / "old.tif")
    dotted(tmp_path / "new.tif", seed=1)
    count_dots(tmp_path / "old.tif", tmp_path / "out")

    with pytest.raises(ZeroDivisionError):
        count_dots(
            tmp_path / "new.tif",
            tmp_path / "out",
            overwrite=True,
            progress=lambda a, b: 1 / (a - b),
        )

    assert places(birdsurvey.open_survey(tmp_path / "out")) == truth


@pytest.mark.parametrize("name", ["report.html", "survey.json", "density/a.tif.tif"])
def test_a_strangers_file_with_one_of_our_names_is_not_replaced(tmp_path, name):
    dotted(tmp_path / "a.tif")
    storage.write(f"{tmp_path}/out/{name}", b"{}")

    with pytest.raises(birdsurvey.UsageError, match=name):
        count_dots(tmp_path / "a.tif", tmp_path / "out")
    assert (tmp_path / "out" / name).read_bytes() == b"{}"


def test_rasters_of_an_unfinished_result_among_the_inputs_are_not_counted(tmp_path):
    dotted(tmp_path / "a.tif")
    count_dots(tmp_path, tmp_path / "out")
    for name in ("survey.json", "images.parquet"):
        (tmp_path / "out" / name).unlink()
    storage.write(f"{tmp_path}/out/.birdsurvey/written.json", b"[]")

    survey = count_dots(tmp_path, tmp_path / "out", overwrite=True)

    assert list(survey.images["image"]) == ["a.tif"]
