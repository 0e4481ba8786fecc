"""Finding and drawing the birds of one picture, with no Ray and no files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import PIL.Image
import shapely

from birdsurvey import storage
from birdsurvey.cluster.spread import cpu_count
from birdsurvey.decision.birds import tally
from birdsurvey.detection.scene import Findings
from birdsurvey.errors import UsageError
from birdsurvey.geometry import Window
from birdsurvey.imagery import Reader, UnusableError, arrange, describe, find_images, seen
from birdsurvey.imagery.io.arrays import ArrayReader
from birdsurvey.models.file import ModelFile
from birdsurvey.results.annotation import annotate
from birdsurvey.results.canvas import NOTEBOOK_PX, Canvas
from birdsurvey.results.words import of_target
from birdsurvey.settings import Settings
from birdsurvey.survey.packing import packed, unpacked
from birdsurvey.survey.plan import Piece, quads_of, scene_windows, whole_quads
from birdsurvey.survey.stated import with_gsd
from birdsurvey.survey.worker import Counts, Network

if TYPE_CHECKING:
    from pandas import DataFrame

_OPTIONS = ("model", "threshold", "bird_size", "method", "view", "bands", "gsd", "device")
_KEPT: dict[tuple[object, ...], Counts] = {}


def find_birds(picture: Any, **options: Any) -> "DataFrame":
    """A row for each bird that `count` would find: `x`, `y`, `size_px`, `score` and `label`.

    The picture is a path, an array or a PIL image. The options are those of `count` that bear on
    one picture: model, threshold, bird_size, method, view, bands, gsd and device.
    """
    import pandas

    if strange := options.keys() - set(_OPTIONS):
        raise UsageError(f"There is no option {min(strange)}. Choose from: {', '.join(_OPTIONS)}.")
    settings = Settings.parse(**options)
    model = ModelFile.load(settings.model)
    with _opened(picture, settings) as reader:
        image = reader.image
        findings, ground = _detected(reader, model, settings)
        gsd_m = None if settings.bird_size else image.gsd_m
        birds = tally(findings, model.card, None, gsd_m, settings.threshold, ground).birds
        labels = np.full(len(birds), None, object)
        if model.card.examples and len(birds):
            from birdsurvey.survey.naming import names_in

            labels = names_in(reader.read()[0], birds, model)
    x, y = (birds[axis].astype(float) * by for axis, by in zip("xy", image.to_stored, strict=True))
    facts = {name: birds[name].astype(np.float32) for name in ("size_px", "score")}
    found = pandas.DataFrame(
        {"x": x, "y": y, **facts, "label": pandas.Series(labels, dtype=object)}
    )
    left_out = [each.name for each in model.card.classes if each.left_out]
    return found[~found["label"].isin(left_out)].reset_index(drop=True)


def plot(picture: Any, birds: Any = None, longest_px: int | None = NOTEBOOK_PX) -> PIL.Image.Image:
    """The picture with a dot on each bird, and their total. A notebook shows it.

    `birds` is a table with `x` and `y`, and by default what `find_birds` gives. With no
    `longest_px`, the picture keeps its full size.
    """
    import pandas

    birds = pandas.DataFrame(find_birds(picture) if birds is None else birds)
    if not {"x", "y"} <= set(birds):
        raise UsageError("The birds must be a table with the columns x and y, as find_birds gives.")
    with _opened(picture, Settings()) as reader:
        canvas = Canvas(reader.image.name, *reader.image.file_size_px, longest_px)
        canvas.paint(reader, np.diag([*reader.image.to_stored, 1]))
    birds = birds.reindex(columns=["x", "y", "size_px", "label"])
    labels = [None if pandas.isna(label) else str(label) for label in birds["label"]]
    dots = birds[["x", "y", "size_px"]].to_numpy(float) * canvas.scale
    return annotate(canvas.picture, dots, labels, [of_target(len(birds), "birds")])


def _opened(picture: Any, settings: Settings) -> Reader:
    if not isinstance(picture, str | os.PathLike):
        if settings.bands:
            raise UsageError("bands is for files. Of an array, give the three bands themselves.")
        reader = ArrayReader(picture)
        oblique = settings.view == "oblique"
        reader.image = with_gsd(replace(reader.image, oblique=oblique), settings.gsd_m)
        return reader
    path = storage.absolute(picture)
    if len(files := find_images([path]).files) != 1 or storage.stat(path) is None:
        raise UsageError(f"{path}: this is not one picture. For a folder, use birdsurvey.count.")
    (image,) = arrange([describe(files[0], settings.bands)], view=settings.view).images
    return Reader(with_gsd(image, settings.gsd_m))


def _detected(reader: Reader, model: ModelFile, settings: Settings) -> tuple[Findings, Any]:
    """The findings, and the ground that has data."""
    image, tile_px = reader.image, whole_quads(settings.tile_size)
    bird_px = settings.bird_px(image.name, image.gsd_m)
    whole = Piece(image, "", Window(0, 0, image.width, image.height), quads_of(image), bird_px, 0)
    network = Network(model, settings.method, tile_px, settings.device == "cuda")
    found, grounds = [], [shapely.Polygon()]
    try:
        if image.unusable:
            raise UnusableError(image.unusable)
        with _counter(network, settings.device != "cpu") as counter:
            for window in scene_windows(whole, tile_px):
                if scene := reader.scene(window, bird_px):
                    found += counter.count([scene])
                    grounds.append(seen(scene))
        if not found:
            raise UnusableError("it is all blank or masked")
    except UnusableError as error:
        raise UnusableError(f"{image.name}: it cannot be counted, since {error}.") from None
    # Rounded as a count stores them.
    every = Findings.join(found)
    cells, peaks = (unpacked(packed(each), each.dtype) for each in (every.cells, every.peaks))
    return Findings(cells, peaks), shapely.union_all(grounds)


@contextmanager
def _counter(network: Network, gpu: bool) -> Iterator[Counts]:
    """The last one is kept, so that the next picture need not wait for the networks to load."""
    import torch

    # The counter's own threads fill the cores, and the calling program may use torch too.
    theirs = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        if (key := (network.model.sha256, network.method, network.needs_gpu, gpu)) not in _KEPT:
            _KEPT.clear()
            _KEPT[key] = network.load(gpu, cpu_count())[0]
        yield _KEPT[key]
    finally:
        torch.set_num_threads(theirs)
