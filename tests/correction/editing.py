"""What a person does in other programs, and a check that every number of a result agrees."""

import json
import re

import geopandas
import numpy as np
import pandas
import pytest
import rasterio
import shapely

import birdsurvey
from birdsurvey import storage
from birdsurvey.results.exports.options import Options
from birdsurvey.results.exports.write import export
from tests.doubles import UTM


def exported(result, path):
    export(birdsurvey.open_survey(result), path, Options(overwrite=True))
    return path


def on_map(xy):
    x, y = UTM["transform"] @ tuple(np.reshape(xy, (-1, 2)).T)
    return geopandas.GeoSeries(shapely.points(x, y), crs=UTM["crs"]).to_crs(4326).to_numpy()


def in_qgis(path, remove=(), add=(), move=None, name=None):
    """Edit the birds of a GeoPackage in place. Birds go by x and y, which a move leaves alone."""
    birds = geopandas.read_file(path, layer="birds")

    def at(xy):
        (row,) = birds.index[birds.geometry.to_numpy() == nearest(xy)]
        return row

    def nearest(xy):
        return birds.geometry.iloc[shapely.distance(birds.geometry.to_numpy(), on_map(xy)).argmin()]

    for xy, label in (name or {}).items():
        birds.loc[at(xy), "label"] = label
    for xy, to in (move or {}).items():
        birds.loc[at(xy), "geometry"] = on_map(to)[0]
    birds = birds.drop([at(xy) for xy in remove])
    new = geopandas.GeoDataFrame(geometry=on_map(add), crs=birds.crs)
    pandas.concat([birds, new]).to_file(path, layer="birds")
    return path


def save_points(path, xy, image="colony.tif"):
    pandas.DataFrame(np.reshape(xy, (-1, 2)), columns=["x", "y"]).assign(image=image).to_csv(path)
    return path


def spots(result, image=None):
    birds = birdsurvey.open_survey(result).birds
    birds = birds if image is None else birds[birds["image"] == image]
    return sorted(map(tuple, birds[["x", "y"]].round(2).to_numpy().tolist()))


def adds_up(result):
    """Asserts that each table, raster and picture holds the birds of birds.parquet."""
    survey = birdsurvey.open_survey(result)
    birds, images, totals = survey.birds, survey.images.dropna(subset="count"), survey.totals
    totals = totals[totals["label"].isna()]
    assert survey.total == len(birds) == sum(group.total or 0 for group in survey.groups)
    assert survey.record.model_count == images["model_count"].sum()
    for image in images.itertuples():
        own = birds[birds["image"] == image.image]
        assert image.count == len(own)
        cells = survey.cells[survey.cells["image"] == image.image].query("count > 0")
        assert cells.set_index(["x", "y"])["count"].to_dict() == dict(
            own.groupby([own["x"] // 256 * 256, own["y"] // 256 * 256]).size()
        )
        data = storage.read(f"{survey.path}/density/{image.image}.tif")
        with rasterio.MemoryFile(data) as file, file.open() as raster:
            density = raster.read(1)
        assert density.sum() == pytest.approx(len(own))
        assert density[(own["y"] // 16).astype(int), (own["x"] // 16).astype(int)].all()
    assert list(totals.query("scope == 'survey'")["count"]) == [survey.total]
    assert totals.query("scope == 'group'")["count"].sum() == survey.total
    if survey.areas is not None and birds.geometry.notna().all():
        for area in survey.areas.dropna(subset="count").itertuples():
            assert area.count == birds[birds["group"] == area.group].within(area.geometry).sum()
        assert totals.query("scope == 'area'")["count"].sum() == survey.areas["count"].sum()
        outside = ~birds.within(survey.areas.union_all())
        assert totals.query("scope == 'outside any area'")["count"].sum() == outside.sum()
    page = storage.read(f"{survey.path}/report.html").decode()
    if "the model's birds alone" not in page and len(images) <= 6:
        shown = re.findall(r"</b>[^<:]*: ([\d,]+) dots?\.", page)
        assert sum(int(each.replace(",", "")) for each in shown) == survey.total
    assert json.loads(storage.read(f"{survey.path}/survey.json"))["total"] == survey.total
    return survey
