"""DotDotGoose's point file."""

import json
from pathlib import Path

from birdsurvey import storage
from birdsurvey.imagery.io.orientation import upright_to_dotdotgoose
from birdsurvey.imagery.place import project
from birdsurvey.results.birds import read_birds
from birdsurvey.results.ground import read_ground
from birdsurvey.results.survey import Survey


def write_pnt(path: Path, survey: Survey) -> list[str]:
    """Returns what the user should know."""
    target, birds, points = survey.record.target, read_birds(survey.table_path("birds")), {}
    for ground in read_ground(survey.path):
        to_shown = upright_to_dotdotgoose(
            ground.name, ground.orientation, ground.width, ground.height
        )
        xy = project(to_shown, birds[ground.name]).round(2).tolist()
        points[ground.name] = {target: [{"x": x, "y": y} for x, y in xy]}
    content = {
        "classes": [target],
        "points": points,
        "colors": {target: [255, 43, 214]},
        "metadata": {"survey_id": storage.name(survey.path), "coordinates": {}},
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
