"""A counted colony whose true birds are known, and a faultless person to check it."""

import json
import subprocess
import sys
import urllib.request
from contextlib import contextmanager

import geopandas
import numpy as np
import shapely

from birdsurvey import open_survey, storage
from birdsurvey.models.file import ModelFile
from birdsurvey.review.publish import publish
from birdsurvey.review.scopes import SURVEY
from birdsurvey.review.session import Review
from tests.doubles import UTM, count_dots, dotted

WIDTH, HEIGHT = 1500, 1100
LEFT = shapely.box(0, 0, 700.25, HEIGHT)
CORNER = shapely.box(1400.25, 1000.25, WIDTH, HEIGHT)


def colony(folder, birds=2400, name="colony.tif", **profile):
    """Write a mosaic, and return its true birds: the model misses some, and makes up others."""
    seen = np.array(dotted(f"{folder}/{name}", WIDTH, HEIGHT, birds, **UTM | profile))
    rng = np.random.default_rng(1)
    missed = rng.uniform(1, (WIDTH - 1, HEIGHT - 1), (birds // 4, 2))
    return np.concatenate([seen[rng.random(birds) > 0.05], missed])


def save_areas(path, names=("left", "corner"), shapes=(LEFT, CORNER), **columns):
    frame = geopandas.GeoDataFrame({"name": names, **columns}, geometry=list(shapes))
    placed = frame.geometry.affine_transform(UTM["transform"].to_shapely())
    frame.set_geometry(placed, crs=UTM["crs"]).to_parquet(path)
    return path


def recount(folder, model_name=None, **options):
    """Count `folder`/in into `folder`/out. A name gives another model, which sees the same."""
    if model_name:
        options["model"] = f"{folder}/{model_name}.safetensors"
        storage.write(options["model"], ModelFile.load().changed(name=model_name).data)
    return count_dots(f"{folder}/in", f"{folder}/out", overwrite=True, **options)


def opened(result, seed=0):
    return Review(str(result), open_survey(result).record.model, seed)


def inside(shape, xy):
    return xy[shapely.intersects_xy(shape, xy)]


def check(review, truth, plots=None, focus=SURVEY):
    """Answer this many plots, or all that are left, and publish the totals."""
    for plot in review.queue(focus, plots).tolist():
        marks = inside(review.ground(review.question(plot, focus)), truth)
        review.answer(plot, marks.tolist(), "tester", focus)
    publish(review, open_survey(review.result).record, review.estimates())
    return open_survey(review.result)


@contextmanager
def serving(result, *options):
    """`birdsurvey review` as users start it: its process, and the review's own address."""
    command = [sys.executable, "-m", "birdsurvey", "review", str(result), "--no-browser", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, review_address(process.stdout.readline().strip())
        finally:
            process.kill()


def review_address(printed):
    """That of the review's own page, which the workbench shows in its step Check."""
    return printed.replace("#check", "check/")


def call(address, body=None, **headers):
    data = None if body is None else json.dumps(body).encode()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(urllib.request.Request(address, data, headers), timeout=60) as response:
        return json.load(response)
