import numpy as np
import pytest
import torch

from birdsurvey.decision.birds import tally
from birdsurvey.detection import apple
from birdsurvey.detection.counter import Counter
from birdsurvey.detection.engine import Engine
from birdsurvey.detection.scene import Scene
from birdsurvey.detection.spots import MOST_SPOTS, spots_over, work
from birdsurvey.evaluation.measures import matched, xy_of
from birdsurvey.imagery.io.sampling import photo_stretch
from birdsurvey.models.file import ModelFile
from birdsurvey.synthetic.drawing import colony

MODEL = ModelFile.load()


def test_every_suspected_square_is_in_a_spot_or_a_whole_cell():
    rng = np.random.default_rng(0)
    chances = rng.random((500, 8, 8)) ** rng.uniform(2, 20, (500, 1, 1))

    spots, whole = spots_over(chances, 0.5)

    covered = np.zeros(chances.shape, bool)
    for cell, y, x, side in (spots // (1, 32, 32, 32)).tolist():
        covered[cell, y : y + side, x : x + side] = True
    assert set(spots[:, 3]) == {32, 64}
    assert 50 < whole.sum() < 450
    assert not covered[whole].any()
    assert (covered | (chances < 0.5))[~whole].all()
    assert not whole[(chances >= 0.5).sum((1, 2)) <= MOST_SPOTS].any()
    assert np.bincount(spots[:, 0], work(spots)).max() <= 1


def seen(model, pixels):
    """The birds, and the batches that DAM was given."""
    counter, shapes = Counter(model), []
    counter.networks.dam.register_forward_pre_hook(lambda _, x: shapes.append(x[0].shape))
    return tally(counter.count([Scene.whole(pixels)])[0], model.card).birds, shapes


def test_scattered_birds_are_found_in_spots_for_far_less_work():
    pixels, ((x, y),) = colony(96, 96, 1)
    bird = pixels[int(y) - 16 : int(y) + 16, int(x) - 16 : int(x) + 16]
    picture = np.full((1024, 1024, 3), bird[0, 0])
    places = np.mgrid[60:1000:211, 40:1000:233].reshape(2, -1).T
    for left, top in places:
        picture[top - 16 : top + 16, left - 16 : left + 16] = bird
    no_spots = MODEL.changed(decisions=MODEL.card.decisions.model_copy(update={"spot": 0}))

    (birds, shapes), (_, whole_shapes) = seen(MODEL, picture), seen(no_spots, picture)

    assert len(birds) == matched(np.insert(places, 2, 18, 1), xy_of(birds)).sum() == len(places)
    assert sum(map(torch.Size.numel, shapes)) < 0.7 * sum(map(torch.Size.numel, whole_shapes))


def test_a_crowd_of_birds_that_stand_apart_is_not_counted_over():
    pictures = [colony(300, 300, 25, seed)[0] for seed in range(4)]
    stretched = [Scene.whole(photo_stretch(each).applied(each)) for each in pictures]
    counts = [len(tally(each, MODEL.card).birds) for each in Counter(MODEL).count(stretched)]
    assert counts == [25] * 4


@pytest.mark.parametrize("tile_px", [1024, 8192])
def test_batches_have_few_sizes_and_no_padding(tile_px):
    engine, sizes = Engine(MODEL.card, "cpu", tile_px), set()
    for count in range(1, 300):
        batches = list(engine.batches(np.arange(count), 512**2))
        assert np.concatenate(batches).tolist() == list(range(count))
        sizes |= set(map(len, batches))
    assert sizes == ({1} if tile_px == 1024 else {1, 4, 16, 64})


@pytest.mark.parametrize("fault", [None, "wrong sums", "no operator"])
def test_apples_gpu_counts_only_if_it_agrees_with_the_cpu(monkeypatch, caplog, fault):
    """A second name for the CPU stands in for it."""
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(apple, "DEVICE", "cpu:0")

    def spoilt(module, inputs, maps):
        if fault == "no operator":
            raise NotImplementedError("aten::gather is not implemented")
        return maps._replace(density=maps.density / 2)

    def counter(model, method="both", device="cpu", *rest):
        made = Counter(model, method, device, *rest)
        if fault and device != "cpu":
            made.networks.dam.register_forward_hook(spoilt)
        return made

    monkeypatch.setattr(apple, "Counter", counter)

    assert (apple.on_apple_gpu(MODEL, "both", 1024) is None) == bool(fault)
    assert ("failed its check" in caplog.text) == bool(fault)
