"""Cutting narrow networks from wide ones, and what the scout then learns from DAM."""

import pytest
import torch

from birdsurvey.labels import read_sets
from birdsurvey.models.card import Architecture, Card
from birdsurvey.models.file import ModelFile
from birdsurvey.models.layers import ConvNorm
from birdsurvey.models.networks import Networks, rescaled
from birdsurvey.training import showings
from birdsurvey.training.colour import recoloured
from birdsurvey.training.crops import Crops
from birdsurvey.training.distilling import Distiller
from birdsurvey.training.losses import scout_targets
from birdsurvey.training.narrowing import narrowed
from birdsurvey.training.pictures import make_pictures
from birdsurvey.training.recipe import Recipe
from tests.labelled import labelled_folder

CPU = torch.device("cpu")
PLAIN = {"drawn": 0, "debris": 0, "speckle": 0, "plain": 0, "colour": 0, "on_birds": 1}
PLAIN |= {"strays": 0, "thinned": 0, "thermal": 0}


def small(**changes):
    return Recipe(**{"batch": 4, "crop_px": 64, "mixture": PLAIN} | changes)


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sets")
    (labels,) = read_sets([labelled_folder(folder / "drawn", birds=40)])
    return {"drawn": make_pictures(labels.images, folder, 1)}


def alike(a, b):
    return torch.corrcoef(torch.stack([a.flatten(), b.flatten()]))[0, 1].item()


def test_networks_whose_spare_channels_do_nothing_are_cut_without_loss(sets):
    torch.manual_seed(0)
    narrow = Architecture(patches_px=(96,), ccnn_channels=(24, 16), scout_channels=(8, 8, 16, 16))
    wide = Networks(Architecture(patches_px=(96,), ccnn_channels=(64, 32))).eval()
    widths = dict(Networks(narrow).named_modules())
    for name, layer in wide.named_modules():
        if isinstance(layer, ConvNorm):
            torch.nn.init.kaiming_normal_(layer.conv.weight)
            layer.norm.weight.data[: layer.conv.out_channels - widths[name].conv.out_channels] = 0
    crops = Crops(sets, small(batch=8, crop_px=128))
    *seen, new = (recoloured(crops[step].pixels, 1) for step in range(5))
    cut = narrowed(wide, narrow, seen)
    with torch.no_grad():
        assert torch.equal(cut.dam(new).density, wide.dam(new).density)
        assert alike(cut.scout(new), wide.scout(new)) > 0.95
        assert alike(*(each.ccnn(0)(rescaled(new, 0.75)) for each in (cut, wide))) > 0.95


def test_a_new_scout_learns_from_dam_and_nothing_else_changes(sets):
    torch.manual_seed(0)
    architecture = Architecture(patches_px=(96,), scout_sizes=True)
    recipe = small(
        networks=["scout"],
        steps=18,
        checkpoint_steps=6,
        muon=True,
        learning_rate=2e-2,
        backbone_rate=1,
    )
    networks = Networks(architecture)
    before = networks.pack(Card(architecture=architecture)).weights()
    first, _, last = Distiller(networks, recipe, CPU, ModelFile.load()).learn(sets)
    assert sum(last.losses.values()) < 0.7 * sum(first.losses.values())
    after = networks.pack(Card(architecture=architecture)).weights()
    assert {name.split(".")[0] for name in after if (after[name] != before[name]).any()} == {
        "scout"
    }


def test_a_map_is_turned_with_its_picture_and_a_resumed_run_sees_the_same(sets, monkeypatch):
    monkeypatch.setattr(showings, "APART", 1)
    crops = Crops(sets, small(steps=12))

    def steps(start):
        return list(showings.shown(crops, start, CPU, lambda _, x: (x[:, :1],)))

    whole = steps(0)
    assert all(alike(x[0, 0], red[0]) > 0.95 for x, red in whole)
    assert len({red.numpy().tobytes() for _, red in whole}) == 7
    assert all(torch.equal(a[0], b[0]) for a, b in zip(whole[7:], steps(7), strict=True))


def test_only_a_large_bird_counts_for_the_look_from_afar():
    mask, log_size = torch.zeros(2, 1, 1, 16, 48)
    mask[..., 4, 4] = mask[..., 4, 20] = 1
    log_size[..., 4, 4], log_size[..., 4, 20] = torch.tensor([10, 30]).log()
    holds_bird, _ = scout_targets(mask, log_size, torch.ones_like(mask))
    assert holds_bird[0, :, 0].tolist() == [[1, 1, 0], [0, 1, 0]]
