import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.service.instructions import DropOptions, options_for, read_options
from birdsurvey.service.names import POLYGON_ROLES
from birdsurvey.settings import Counting, Settings

CLEAN = "target: Adélie penguins\nbird_size: 45cm\nbands: 3,2,1\naltitude: 60\n"
MEANT = {"target": "Adélie penguins", "bird_size": "45cm", "bands": (3, 2, 1), "altitude": 60}


def read(folder, data):
    (folder / "survey.yaml").write_bytes(data if isinstance(data, bytes) else data.encode())
    return read_options(storage.stat(f"{folder}/survey.yaml"))


@pytest.mark.parametrize(
    "data",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("bird_size", "Bird-Size").replace("45cm", "45 cm  # adults"),
        CLEAN.replace("bird_size", "--bird-size"),
        CLEAN.replace("3,2,1", "[3, 2, 1]").replace("60", "060") + "view:\n",
        CLEAN.replace(": ", ":\t").replace("\n", "\t\n"),
        CLEAN.replace(": ", ":\N{NO-BREAK SPACE}"),
    ],
)
def test_survey_yaml_means_the_same_however_it_was_typed(tmp_path, data):
    assert read(tmp_path, data) == MEANT


def test_only_the_options_about_machines_and_the_model_are_kept_from_a_drop():
    kept = Settings.model_fields.keys() - DropOptions.model_fields.keys() - set(POLYGON_ROLES)
    assert kept == {"model", "ray", "workers", "device", "overwrite", "confined"}


def test_a_sample_is_of_a_size_or_of_polygons_and_not_of_both(tmp_path):
    folder = folder_of(tmp_path, "sample_of.gpkg")
    assert options_for(folder, []) == {"sample_of": f"{folder}/sample_of.gpkg"}
    assert read(tmp_path, "sample-of: 4 Ha") == {"sample_of": "4 ha"}
    with pytest.raises(UsageError, match="cannot both apply"):
        options_for(folder, [])


@pytest.mark.parametrize("day", ["2024-06-15", "2024/06/15", "2024-06-15T10:30:00Z"])
def test_a_date_starts_with_its_year(tmp_path, day):
    assert read(tmp_path, f"date: {day}") == {"date": "2024-06-15"}


def test_a_choice_may_be_in_capitals(tmp_path):
    assert read(tmp_path, "View: Nadir") == {"view": "nadir"}


def test_values_stay_text_and_an_empty_file_sets_nothing(tmp_path):
    assert read(tmp_path, "target: no") == {"target": "no"}
    assert read(tmp_path, "# later\n") == {}


@pytest.mark.parametrize("name", ["out", *(Settings.model_fields.keys() - Counting.model_fields)])
def test_survey_yaml_can_name_no_file_output_or_machine(tmp_path, name):
    with pytest.raises(UsageError, match=r"survey\.yaml: .*(no option|cannot name a file)"):
        read(tmp_path, f"{name}: {tmp_path}/other")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("target: !!python/object/apply:os.getpid []", "line 1 is not a plain option"),
        ("bands: &a [*a]", "not a plain option"),
        ("target: terns\nTarget: gulls", "given twice"),
        ("target: terns\n  view: nadir", "line 2"),
        ("bird-size 45cm", "not a list of options"),
        ("bird-size: 45", "with its unit"),
        ("sample-of: 4", "such as 4ha"),
        ("date: 2024-06-155", "the month and the day"),
        ("date: 06/07/2024", "the month and the day"),
        ("target: Adélie".encode("cp1252"), "UTF-8"),
        pytest.param("[" * 5000, "not a list of options", id="deep"),
        pytest.param("#" * 20_000, "longer than", id="long"),
    ],
)
def test_a_wrong_survey_yaml_is_refused_with_its_cause(tmp_path, data, cause):
    with pytest.raises(UsageError, match=cause):
        read(tmp_path, data)


@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from([*Counting.model_fields, *":-[]{}&*!|>#'\"\n\t,?", ": ", "a", "1", "cls"])
    )
)
def test_any_text_gives_counting_options_or_a_clear_refusal(tmp_path_factory, words):
    try:
        options = read(tmp_path_factory.getbasetemp(), "".join(words))
    except UsageError as error:
        assert "survey.yaml: " in str(error)
    else:
        assert options.keys() <= Counting.model_fields.keys()


def folder_of(tmp_path, *names):
    for name in names:
        storage.write(f"{tmp_path}/{name}", b"")
    return tmp_path.as_posix()


def test_the_polygons_are_told_from_their_parts_and_from_an_earlier_result(tmp_path):
    parts = ["areas.shp", "areas.dbf", "areas.shp.xml", "areas.jpg", "exclude.kml"]
    folder = folder_of(tmp_path, *parts, "old/survey.json", "old/areas.parquet")
    found = options_for(folder, [f"{tmp_path}/gone/survey.yaml"])
    assert found == {"areas": f"{folder}/areas.shp", "exclude": f"{folder}/exclude.kml"}


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["areas.gpkg", "areas.kml"], "cannot both apply"),
        (["survey.yaml", "survey.yml"], "cannot both apply"),
        (["areas.dbf"], "not a whole file of polygons"),
        (["gis/areas.gpkg"], "subfolder"),
    ],
)
def test_instructions_are_never_guessed_or_ignored(tmp_path, names, cause):
    with pytest.raises(UsageError, match=cause):
        options_for(folder_of(tmp_path, *names), [])


@pytest.mark.parametrize(("link", "target"), [("drop", "."), ("drop/a.tif", "a.tif")])
def test_a_link_in_a_local_inbox_is_not_followed(tmp_path, link, target):
    private = folder_of(tmp_path / "private", "a.tif")
    (tmp_path / "inbox" / link).parent.mkdir(parents=True)
    (tmp_path / "inbox" / link).symlink_to(f"{private}/{target}")
    with pytest.raises(UsageError, match="links are not followed"):
        options_for(f"{tmp_path}/inbox/drop", [])
