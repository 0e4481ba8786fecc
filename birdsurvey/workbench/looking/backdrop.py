"""A rough picture of a whole view, from the previews that its count kept. It reads no imagery."""

import math

import numpy as np
import simplejpeg

from birdsurvey import storage
from birdsurvey.geometry import Window
from birdsurvey.imagery.io.colours import Rgb
from birdsurvey.results.folder import CANDIDATES
from birdsurvey.results.ground import Ground
from birdsurvey.results.pictures import jpeg
from birdsurvey.results.previews import scenes_of
from birdsurvey.survey.candidates import read_previews
from birdsurvey.workbench.looking.painting import blank, painted
from birdsurvey.workbench.looking.views import View

_PIXELS = 1_500_000


def backdrop_step(view: View) -> int:
    """The view's pixels to one of its backdrop's."""
    return math.ceil(math.sqrt(view.width * view.height / _PIXELS))


def backdrop(result: str, view: View) -> bytes | None:
    """A JPEG, or None where the count kept no previews."""
    files = storage.list_folder(storage.join(result, CANDIDATES))[0]
    paths = {storage.name(file.path).partition("-")[0]: file.path for file in files}
    previews = {
        member.ground.id: read_previews(path)
        for member in view.members
        if (path := paths.get(member.ground.id.partition("-")[0]))
    }
    if not any(previews.values()):
        return None

    def read(ground: Ground, window: Window, step: int) -> Rgb:
        return _pasted(previews.get(ground.id, b""), window, step)

    return jpeg(painted(view, read, Window(0, 0, view.width, view.height), backdrop_step(view)), 85)


def _pasted(previews: bytes, window: Window, step: int) -> Rgb:
    x, y = np.arange(window.x, window.bounds[2], step), np.arange(window.y, window.bounds[3], step)
    rgb = blank(len(x), len(y))
    for scene, data in scenes_of(previews):
        left, right = x.searchsorted(scene.bounds[::2])
        top, bottom = y.searchsorted(scene.bounds[1::2])
        if left < right and top < bottom:
            small = simplejpeg.decode_jpeg(data)
            rows = (y[top:bottom] - scene.y) * len(small) // scene.height
            columns = (x[left:right] - scene.x) * small.shape[1] // scene.width
            rgb[top:bottom, left:right] = small.take(rows, 0).take(columns, 1)
    return rgb
