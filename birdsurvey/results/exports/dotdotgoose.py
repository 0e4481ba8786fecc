"""DotDotGoose's point file."""

import json
from pathlib import Path

import numpy as np

from birdsurvey import storage
from birdsurvey.decision.edits import xy_of
from birdsurvey.imagery.io.orientation import upright_to_dotdotgoose
from birdsurvey.imagery.place import project
from birdsurvey.results.birds import DOT_COLUMNS, dots_of
from birdsurvey.results.editions import keep_edition
from birdsurvey.results.geoparquet import read_table
from birdsurvey.results.ground import read_ground
from birdsurvey.results.pictures import colours_of
from birdsurvey.results.survey import Survey


def write_pnt(path: Path, survey: Survey) -> list[str]:
    """Returns what the user should know. Birds with no name are of the class `--target`."""
    table, target = read_table(survey.table_path("birds"), DOT_COLUMNS), survey.record.target
    classes = list(
        dict.fromkeys([target, *sorted(table["label"].drop_null().unique().to_pylist())])
    )
    birds, points = dots_of(table), {}
    for ground in read_ground(survey.path):
        to_shown = upright_to_dotdotgoose(ground.name, ground.orientation, *ground.file_size_px)
        own = birds[ground.name]
        xy = project(to_shown, xy_of(own)).round(2)
        names = np.array([label or target for label in own["label"]], object)
        points[ground.name] = {
            name: [{"x": x, "y": y} for x, y in xy[names == name].tolist()] for name in classes
        }
    # The edition goes in one of the program's own fields, since it saves no others.
    survey_id = f"{storage.name(survey.path)} {keep_edition(survey.path, table)}"
    colours = colours_of(survey.record)
    content = {
        "classes": classes,
        "points": points,
        "colors": {
            name: list(bytes.fromhex(colours.get(name, colours[None])[1:])) for name in classes
        },
        "metadata": {"survey_id": survey_id, "coordinates": {}},
        "custom_fields": {"fields": [], "data": {}},
        "ui": {
            "grid": {"size": 200, "color": [255, 255, 255]},
            "point": {"radius": 6, "color": [255, 255, 0]},
        },
    }
    path.write_text(json.dumps(content), "ascii")
    notes = ["DotDotGoose looks for the images in the folder of this file."]
    if any("/" in name for name in points):
        notes += ["It cannot open those in subfolders. For them, count each folder on its own."]
    return notes
