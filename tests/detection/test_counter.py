from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cv2
import numpy as np
import pytest
import torch

from birdsurvey.decision.birds import tally
from birdsurvey.detection.counter import Counter
from birdsurvey.detection.passes import NetworkPass
from birdsurvey.detection.scene import MARGIN_PX, Findings, Scene
from birdsurvey.evaluation.measures import matched, xy_of
from birdsurvey.geometry import Window
from birdsurvey.imagery.masks import part
from birdsurvey.models.file import ModelFile
from birdsurvey.synthetic.drawing import colony, plain_ground

MODEL = ModelFile.load()
PIXELS, TRUE = colony(700, 560, 120)


@pytest.fixture(scope="module")
def counter():
    return Counter(MODEL)


@pytest.fixture(scope="module")
def whole(counter):
    return counted(counter, Scene.whole(PIXELS))


def counted(counter, *scenes):
    return tally(Findings.join(counter.count(scenes)), MODEL.card)


def hits(result, true, size_px=18):
    return matched(np.insert(true, 2, size_px, axis=1), xy_of(result.birds)).sum()


def test_birds_are_found_where_they_were_drawn(whole):
    assert len(whole.birds) == pytest.approx(len(TRUE), rel=0.05)
    assert hits(whole, TRUE) >= 0.95 * len(TRUE)
    assert np.median(whole.birds["size_px"]) == pytest.approx(18, rel=0.2)


def test_everything_adds_up(whole):
    assert whole.cells["count_dam"].sum() == pytest.approx(len(TRUE), rel=0.15)
    assert whole.counts.sum() == len(whole.birds)
    assert (whole.cells["width"] * whole.cells["height"]).sum() == 700 * 560


def test_a_ccnn_runs_in_crowds_and_nowhere_else(counter):
    crowd, few = colony(256, 256, 60), colony(256, 256, 2)
    cells = counted(counter, Scene.whole(np.hstack([crowd[0], few[0]]))).cells
    assert cells["count_dam"] == pytest.approx([len(crowd[1]), 2], rel=0.15)
    assert cells["count_accnn"][0] == pytest.approx(len(crowd[1]), rel=0.5)
    assert np.isnan(cells["count_accnn"][1])


def test_cutting_an_image_into_scenes_or_batches_moves_no_bird(whole):
    windows = [
        Window(x, y, min(512, 700 - x), min(512, 560 - y)) for x in (512, 0) for y in (512, 0)
    ]
    scenes = [Scene(PIXELS[part(w.grown(MARGIN_PX, 700, 560))], w, 700, 560) for w in windows]
    cut = counted(Counter(MODEL, tile_px=4096), *scenes)
    assert xy_of(cut.birds) == pytest.approx(xy_of(whole.birds), abs=0.1)


def test_birds_on_the_edges_and_corners_of_cells_count_once(counter):
    pixels, ((x, y),) = colony(96, 96, 1)
    bird = pixels[int(y) - 16 : int(y) + 16, int(x) - 16 : int(x) + 16]
    picture = np.empty((600, 600, 3), np.uint8)
    picture[:] = bird[0, 0]
    places = [(512, 512), (256, 256), (256, 512)]
    places += [(512 + step % 5 - 2, 40 + 44 * step) for step in range(10)]
    for left, top in places:
        picture[top - 16 : top + 16, left - 16 : left + 16] = bird
    result = counted(counter, Scene.whole(picture))
    assert len(result.birds) == hits(result, np.array(places, float)) == len(places)


@pytest.mark.parametrize("mask", ["valid", "wanted"])
def test_masked_ground_has_no_birds_and_no_cells(counter, mask):
    left = np.zeros((560, 700), bool)
    left[:, :300] = True
    result = counted(counter, Scene.whole(PIXELS, **{mask: left}))
    # A bird that the mask cuts through may be placed on either side.
    assert (TRUE[:, 0] < 291).sum() <= len(result.birds) <= (TRUE[:, 0] < 309).sum()
    assert result.birds["x"].max() < 300
    assert set(result.cells["x"]) == {0, 256}


def test_the_scout_spares_dam_the_empty_ground():
    sea = plain_ground(np.random.default_rng(1), 600, 600, (70, 100, 120)).astype(np.uint8)
    counter = Counter(MODEL)
    result = counted(counter, Scene.whole(sea))
    assert len(result.birds) == 0
    assert "dam" not in counter.seconds
    assert (result.cells["count_dam"] == 0).all()


@pytest.mark.parametrize("shape", [(1, 1), (3, 513), (8, 8)])
def test_a_sliver_is_covered_by_cells(counter, shape):
    result = counted(counter, Scene.whole(np.zeros((*shape, 3), np.uint8)))
    assert (result.cells["width"] * result.cells["height"]).sum() == shape[0] * shape[1]
    assert len(result.birds) == 0


@pytest.mark.parametrize(("scale", "patch_px"), [(0.4, 96), (1, 144), (3.5, 288)])
def test_the_size_of_the_birds_chooses_the_patch(counter, scale, patch_px):
    pixels, true = colony(220, 220, 14)
    pixels = cv2.resize(
        pixels,
        None,
        fx=scale,
        fy=scale,
        interpolation=cv2.INTER_CUBIC if scale > 1 else cv2.INTER_AREA,
    )
    result = counted(counter, Scene.whole(pixels))
    assert np.median(result.cells["patch_px"][result.counts > 0]) == patch_px
    assert hits(result, true * scale, 18 * scale) >= 0.8 * len(true)


@pytest.mark.parametrize(("size_px", "given"), [(80, None), (130, None), (290, None), (160, 160)])
def test_very_large_birds_count_once_each(counter, size_px, given):
    (pixels, true), zoom = colony(130, 130, 10), size_px / 18
    pixels = cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    result = counted(counter, Scene.whole(pixels, bird_px=given))
    assert len(true) - 1 <= hits(result, true * zoom, size_px) <= len(result.birds) <= len(true) + 1


def test_birds_far_from_the_size_that_was_given_are_left_out(counter, whole):
    assert len(counted(counter, Scene.whole(PIXELS, bird_px=100)).birds) == 0 < len(whole.birds)


def test_height_in_the_frame_counts_only_in_an_oblique_view(counter):
    tall = np.vstack([PIXELS[100:356, 100:356]] * 4)
    above, oblique = (
        counter.count([Scene.whole(tall, bird_px=18, oblique=view)])[0].cells["patch_px"]
        for view in (False, True)
    )
    assert list(above) == [144] * 4
    assert list(oblique) == [288, 144, 144, 144]


@pytest.mark.parametrize(
    ("method", "other", "error"), [("dam", "accnn", 0.05), ("accnn", "dam", 0.6)]
)
def test_one_method_alone_leaves_the_other_column_null(method, other, error):
    result = counted(Counter(MODEL, method), Scene.whole(PIXELS))
    assert np.isnan(result.cells[f"count_{other}"]).all()
    assert len(result.birds) == pytest.approx(len(TRUE), rel=error)


def test_the_batch_shrinks_until_it_fits_the_device(monkeypatch, whole):
    look = NetworkPass.at

    def cramped(self, canvas, cells, engine):
        if engine.batch_px > 512**2:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return look(self, canvas, cells, engine)

    monkeypatch.setattr(NetworkPass, "at", cramped)
    result = counted(Counter(MODEL, tile_px=4096), Scene.whole(PIXELS))
    assert xy_of(result.birds) == pytest.approx(xy_of(whole.birds), abs=0.1)


def test_a_device_that_fits_nothing_is_an_error_and_not_a_count_of_zero(monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(NetworkPass, "at", full)
    with pytest.raises(torch.OutOfMemoryError):
        Counter(MODEL).count([Scene.whole(PIXELS)])


def test_threads_that_share_a_counter_move_no_bird(whole):
    counter = Counter(MODEL, threads=3)
    with ThreadPoolExecutor(2) as callers:
        for result in callers.map(partial(counted, counter), [Scene.whole(PIXELS)] * 2):
            assert xy_of(result.birds) == pytest.approx(xy_of(whole.birds), abs=0.1)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_the_types_of_other_devices_find_the_same_birds(monkeypatch, counter, dtype):
    pixels, _ = colony(200, 200, 16)
    expected = xy_of(counted(counter, Scene.whole(pixels)).birds)
    monkeypatch.setattr("birdsurvey.detection.engine.counting_type", lambda *_: dtype)
    result = counted(Counter(MODEL), Scene.whole(pixels))
    assert len(result.birds) == hits(result, expected) == len(expected) > 0
