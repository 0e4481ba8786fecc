"""The manual's examples, run as they are printed, on files of the names that they use."""

import re
import shlex
import webbrowser
from pathlib import Path

import duckdb
import geopandas
import pytest
import shapely
import torch
import typer

import birdsurvey
from benchmarks.flight_simulation import Flight
from birdsurvey import storage
from birdsurvey.cli import application, main
from birdsurvey.service.instructions import read_options
from birdsurvey.synthetic import demo
from birdsurvey.synthetic.drawing import colony
from birdsurvey.training import recipe, train
from birdsurvey.training.run import WorkerContext, run
from tests.imagery.fixtures import save_photo, save_raster, utm
from tests.labelled import labelled_folder
from tests.review.reviewing import call, inside, review_address

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
PIXELS, BIRDS = colony(448, 448, 80)
ON_A_CLUSTER = ("submit", "status", "logs", "cancel", "watch")
RUN_HERE = sorted(set(PAGES) - {"model-card.md"})
"""The model card's commands train the bundled model."""


def blocks(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[name].read_text(), re.M | re.S)


def commands(name):
    """The arguments of each `birdsurvey` line. What is in [brackets] is given too."""
    text = "".join(blocks(name, "sh")).replace("\\\n", " ")
    lines = re.findall(r"^birdsurvey (.*)", re.sub(r"[][]", "", text), re.M)
    return [shlex.split(line, comments=True) for line in lines]


def accept_every_plot(address):
    """Stands in for the browser and the person. They see what the model saw."""
    if address.startswith("file://"):
        address = re.search(r'url=(.*)"', Path(address.removeprefix("file://")).read_text())[1]
    if not address.endswith("#check"):
        call(address.partition("#")[0] + "quit", {})
        return
    address, birds = review_address(address), birdsurvey.open_survey("result").birds
    try:
        while ahead := call(address + "queue")["ahead"]:
            marks, ground = ahead[0]["marks"], shapely.Polygon(ahead[0]["outline"][0])
            if not ahead[0]["dots_shown"]:
                own = birds[birds["image"] == ahead[0]["image"]]
                marks = inside(ground, own[["x", "y"]].to_numpy()).tolist()
            call(address + "answer", {"plot": ahead[0]["plot"], "marks": marks})
    finally:
        call(address + "finish", {})


def train_here(lesson, folder, *_):
    context = WorkerContext(torch.device("cpu"), 2, True, lambda _: None, lambda *_: None)
    return run(lesson, context, Path(folder), None)


@pytest.fixture
def api(tmp_path, monkeypatch):
    """A working folder with all the files that the examples name."""
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"):  # for the launcher
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setattr(webbrowser, "open", accept_every_plot)
    monkeypatch.setitem(recipe.ADAPTING, "steps", 2)
    monkeypatch.setitem(recipe.ADAPTING, "learning_rate", 1e-6)
    save_raster(tmp_path / "mosaic.tif", PIXELS, **utm())
    left = shapely.affinity.affine_transform(
        shapely.box(0, 0, 200, 448), utm()["transform"].to_shapely()
    )
    geopandas.GeoDataFrame({"name": ["left"]}, geometry=[left], crs=utm()["crs"]).to_file(
        "colonies.gpkg"
    )
    Path("past.csv").write_text("area,date,count\nleft,2019,52\nleft,2020,\nleft,2021,44\n")
    Path("ledges.geojson").write_text(shapely.to_geojson(shapely.box(0, 0, 200, 448)))
    Flight(corner=(15, 54.14810), size=(320, 240), overlap=0.6).fly(PIXELS, f"{tmp_path}/DCIM")
    save_photo(tmp_path / "survey/a.jpg", PIXELS)
    for day in (1, 2, 3):
        save_photo(tmp_path / f"cameras/2024-06-0{day}.jpg", PIXELS)
    for name in ("my-dots", "other-dots"):
        labelled_folder(tmp_path / name)
    return tmp_path


def needs_a_cluster(arguments):
    return arguments[0] in ON_A_CLUSTER or any("s3://BUCKET" in each for each in arguments)


@pytest.mark.parametrize("name", [name for name in PAGES if commands(name)])
def test_every_command_has_only_options_that_exist(name):
    for arguments in commands(name):
        command = typer.main.get_command(application())
        while hasattr(command, "commands"):
            command = command.commands[arguments.pop(0)]
        context = command.make_context(
            "birdsurvey",
            ["--address=x"] * ("address" in {p.name for p in command.params}) + arguments,
        )
        assert context.args == []


@pytest.mark.parametrize(
    "name", [name for name in RUN_HERE if not all(map(needs_a_cluster, commands(name)))]
)
def test_a_pages_commands_run_one_after_another(name, api, monkeypatch, request):
    # Ray Train takes half a minute to start, and tests/training runs it.
    monkeypatch.setattr(train, "train_on_ray", train_here)
    if "result" in commands(name)[0][:2]:  # The page starts from a result.
        birdsurvey.count("mosaic.tif", "result", areas="colonies.gpkg")
    for arguments in commands(name):
        if any("s3://surveys" in each for each in arguments):
            bucket = request.getfixturevalue("bucket")
            save_raster(f"{bucket}/june/mosaic.tif", PIXELS, **utm())
            arguments = [each.replace("s3://surveys", bucket) for each in arguments]
        with pytest.raises(SystemExit) as ended:
            main(arguments)
        assert ended.value.code == 0, arguments
        if arguments[-2:] == ["--to", "birds.gpkg"]:  # The reader edits it, and takes out a bird.
            geopandas.read_file("birds.gpkg", layer="birds")[1:].to_file(
                "birds.gpkg", layer="birds"
            )
    survey = birdsurvey.open_survey("result")
    drawn = demo.BIRDS if name == "tutorial.md" else len(BIRDS)
    totals = [group.total for group in survey.groups]
    assert totals == pytest.approx([drawn] * max(len(totals), 1), rel=0.1)
    if ["review", "result"] in commands(name):
        estimate, checked = survey.record.estimate, sum(survey.birds["source"] == "person")
        assert checked == estimate["low"] <= estimate["estimate"] <= estimate["high"]
        assert estimate["estimate"] == pytest.approx(drawn, rel=0.1)


@pytest.mark.usefixtures("api")
def test_the_python_and_the_sql_run(capsys):
    for name in PAGES:
        for code in blocks(name, "python"):
            exec(code, {})
    total = birdsurvey.open_survey("result").total
    assert capsys.readouterr().out == f"{total} birds\na.jpg folder 1\n"
    (query,) = blocks("results.md", "sql")
    assert duckdb.sql(query).fetchall() == [("mosaic.tif", total)]


def test_the_service_reads_the_example_of_a_survey_yaml(tmp_path):
    (options,) = blocks("service.md", "yaml")
    storage.write(path := f"{tmp_path}/survey.yaml", options.encode())
    assert read_options(storage.stat(path)) == {"target": "chinstrap penguins", "bird_size": "45cm"}


@pytest.mark.parametrize("name", PAGES)
def test_every_link_leads_somewhere(name):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[name].read_text()):
        target = PAGES[name].parent / path if path else PAGES[name]
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}
