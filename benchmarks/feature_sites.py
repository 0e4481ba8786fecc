"""The counted surveys on which benchmarks/features.py works, with the files that a user brings."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
import PIL.Image
import rasterio
import shapely

import birdsurvey
from benchmarks import huge_result
from birdsurvey.results.birds import DOT_COLUMNS, dots_of, read_as_counted
from birdsurvey.results.ground import read_ground
from birdsurvey.results.sources import Sources
from birdsurvey.synthetic.drawing import colony

SQUARES_ACROSS, BIRDS_A_SQUARE = 10, 1100
PHOTOS, PHOTO_PX, BIRDS_A_PHOTO = 1000, 512, 50
PAST_YEARS = 10


@dataclass(frozen=True)
class Site:
    """A folder that holds `images`, their `result`, and the files that are named below."""

    folder: Path

    @property
    def images(self) -> Path:
        return self.folder / "images"

    @property
    def result(self) -> Path:
        return self.folder / "result"

    def file(self, stem: str) -> Path:
        """`another` image, `colonies`, `others`, `edited`, `named` or `past`."""
        (path,) = self.folder.glob(f"{stem}.*")
        return path

    @property
    def options(self) -> dict[str, str]:
        """Those with which it was counted."""
        settings = birdsurvey.open_survey(self.result).record.settings
        return {name: settings[name] for name in ("areas", "gsd") if settings[name]}


def small(site: Site, mosaic: Path) -> None:
    """A real mosaic, really counted."""
    shutil.copy(mosaic, site.images)
    _around(site, mosaic, 2)
    birdsurvey.count(site.images, site.result, areas=site.file("colonies"))
    _add_tables(site)


def large(site: Site) -> None:
    """A mosaic of one drawn square, repeated."""
    square = colony(huge_result.SQUARE_PX, huge_result.SQUARE_PX, BIRDS_A_SQUARE)[0]
    huge_result.write_mosaic(mosaic := site.images / "mosaic.tif", square, SQUARES_ACROSS)
    _around(site, mosaic, 10)
    find = huge_result.repeating(square, site.folder)
    huge_result.count_as_if(find, site.images, site.result, areas=site.file("colonies"))
    _add_tables(site)
    _keep_appearance(site)


def photos(site: Site) -> None:
    """A memory card. Each photo has other light, so that it is no copy, and the same findings."""
    rng, drawn = np.random.default_rng(0), colony(PHOTO_PX, PHOTO_PX, BIRDS_A_PHOTO)[0]
    PIL.Image.fromarray(drawn).save(another := site.folder / "another.jpg")
    for number in range(PHOTOS):
        light = cv2.resize(rng.integers(0, 256, (16, 16, 3), np.uint8), drawn.shape[:2])
        photo = PIL.Image.fromarray(cv2.addWeighted(drawn, 0.3, light, 0.7, 0))
        photo.save(site.images / f"{number:04}.jpg")
    for name, inset in (("colonies", 50), ("others", 100)):
        square = shapely.box(inset, inset, PHOTO_PX - inset, PHOTO_PX - inset)
        (site.folder / f"{name}.geojson").write_text(shapely.to_geojson(square))
    found = huge_result.findings_of(another, site.folder / "one"), b""
    options = {"areas": site.file("colonies"), "gsd": "2cm"}
    huge_result.count_as_if(lambda _: found, site.images, site.result, **options)
    _add_tables(site)
    _keep_appearance(site)


def _around(site: Site, mosaic: Path, colonies_across: int) -> None:
    """Two sets of polygons on a mosaic, and a tile of 1 MP beside it."""
    huge_result.write_colonies(site.folder / "colonies.gpkg", mosaic, colonies_across)
    huge_result.write_colonies(site.folder / "others.gpkg", mosaic, colonies_across + 1)
    with rasterio.open(mosaic) as raster:
        place = raster.crs, raster.transform * rasterio.Affine.translation(raster.width, 0)
    with rasterio.open(
        site.folder / "another.tif", "w", "GTiff", 1024, 1024, 3, *place, "uint8"
    ) as tile:
        tile.write(colony(1024, 1024, 100)[0].transpose(2, 0, 1))


def _add_tables(site: Site) -> None:
    """An export with one bird in a hundred removed, one with twenty named, and past counts."""
    import pandas

    survey = birdsurvey.open_survey(site.result)
    survey.export(site.folder / "edited.csv")
    birds = pandas.read_csv(site.file("edited"), dtype={"label": object})
    birds.drop(birds.index[::100]).to_csv(site.file("edited"), index=False)
    named = birds.sample(20, random_state=0).index
    birds.loc[named, "label"] = np.resize(["adult", "chick"], len(named))
    birds.to_csv(site.folder / "named.csv", index=False)
    rng, areas = np.random.default_rng(0), survey.areas.dropna(subset="count")
    past = [
        (name, 2024 - back, rng.poisson((count + 1) * 1.05**back))
        for name, count in areas.groupby("area_name")["count"].sum().items()
        for back in range(1, PAST_YEARS + 1)
    ]
    table = pandas.DataFrame(past, columns=["area", "date", "count"])
    table.to_csv(site.folder / "past.csv", index=False)


def _keep_appearance(site: Site) -> None:
    """As if each bird had been looked at for its class, which takes as long as a count."""
    from birdsurvey.survey import close_ups

    rng, features = np.random.default_rng(0), len(close_ups.appearance.PARTS)
    birds = dots_of(read_as_counted(str(site.result / "birds.parquet"), DOT_COLUMNS))
    with (
        mock.patch.object(Sources, "image"),
        mock.patch.object(close_ups, "close_ups", lambda _, own: [(slice(None), own)]),
        mock.patch.object(
            close_ups.appearance, "described", lambda own: rng.random((len(own), features), "f4")
        ),
    ):
        for ground in read_ground(str(site.result)):
            sources = Sources(None, False, None)
            close_ups.appearance_of(str(site.result), sources, ground, birds[ground.name])
