from pathlib import Path

import numpy as np
import pytest
import shapely
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.evaluation.measures import ImageScore, measures
from birdsurvey.labels import read_sets
from birdsurvey.models.dam import Maps
from birdsurvey.training import targets
from birdsurvey.training.crops import Crops
from birdsurvey.training.holdout import hold_back
from birdsurvey.training.loop import Learner, new_networks
from birdsurvey.training.losses import Objective, dam_losses, deviance
from birdsurvey.training.pictures import LABELLED, Picture, make_pictures
from birdsurvey.training.recipe import Losses, Recipe, load_recipe
from tests.labelled import labelled_folder, png

RECIPES = sorted((Path(__file__).parents[2] / "jobs/recipes/papers").glob("*.yaml"))
REAL_ONLY = {"drawn": 0, "debris": 0, "speckle": 0, "plain": 0, "colour": 0}
REAL_ONLY |= {"strays": 0, "thinned": 0, "thermal": 0}
CPU = torch.device("cpu")


def small(**changes):
    return Recipe(**{"pretrained": False, "batch": 3, "crop_px": 64} | changes)


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sets")
    (labels,) = read_sets([labelled_folder(folder / "drawn")])
    return {"drawn": make_pictures(labels.images, folder, 1)}


@pytest.mark.parametrize("trunk", ["light", "csrnet", "can", "pennet"])
def test_each_trunk_learns_where_the_birds_are(sets, trunk):
    recipe = small(architecture={"trunk": trunk}, mixture=REAL_ONLY | {"on_birds": 1})
    networks, batch = new_networks(recipe), Crops(sets, recipe)[0]
    objective = Objective(networks, recipe)
    optimiser = torch.optim.Adam(networks.dam.parameters(), 3e-3, fused=True)
    misplaced = []
    for _ in range(12):
        losses = objective(batch)
        misplaced.append(losses["shape"].item())
        optimiser.zero_grad()
        sum(losses.values()).backward()
        optimiser.step()
    assert misplaced[-1] < 0.6 * misplaced[0]
    assert all(weights.grad is not None for weights in networks.parameters())


@pytest.mark.parametrize("file", RECIPES, ids=lambda file: file.stem)
def test_every_recipe_trains_all_its_weights(sets, file):
    recipe = load_recipe(str(file)).model_copy(
        update=dict(small(steps=1).model_dump(exclude_unset=True))
    )
    learner = Learner(new_networks(recipe), recipe, CPU)
    (report,) = learner.learn(sets)
    assert ("regression" in report.losses) == file.stem.startswith("regression")
    assert all(weights.grad is not None for weights in learner.networks.parameters())


@pytest.mark.parametrize("muon", [False, True])
def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(sets, muon):
    architecture = {"ccnn_channels": (32, 16)}
    recipe = small(steps=4, checkpoint_steps=2, muon=muon, architecture=architecture)
    unbroken, resumed = (Learner(new_networks(recipe), recipe, CPU) for _ in range(2))
    halfway, _ = (unbroken.state() for _ in unbroken.learn(sets))
    resumed.restore(halfway)
    assert [report.step for report in resumed.learn(sets)] == [4]
    for name, tensor in unbroken.networks.state_dict().items():
        assert torch.allclose(tensor, resumed.networks.state_dict()[name], atol=1e-5), name


def test_the_papers_losses_have_their_printed_weights():
    def row(*values):
        return torch.tensor(values).view(1, 1, 1, 2)

    maps = Maps(row(2.0, 0.0), row(0.0, 0.0), row(0.0, 0.0), row(0.5, 0.0), row(3.0, 0.1))
    paper = Losses(count=1, mask=1000, shape=0)
    losses = dam_losses(maps, row(1.0, 0.0), row(1.0, 0.0), row(1.0, 1.0), paper)
    assert losses["count"].item() == pytest.approx(0.5 + 2.1 + 2 * 1)
    assert losses["mask"].item() == pytest.approx(1000 * (np.log(2) + 0.1**2 / 2))


def test_the_shape_loss_is_least_at_the_mean_and_not_the_median():
    guesses, true = torch.linspace(0.01, 1, 100)[:, None], torch.tensor([0, 0, 0, 1.0])
    assert guesses[deviance(guesses, true).sum(1).argmin()].item() == pytest.approx(0.25)


def test_unlabelled_ground_adds_no_loss():
    ones = torch.ones(1, 1, 4, 4)
    losses = dam_losses(Maps(*[ones] * 5), ones * 0, ones * 0, ones * 0, Losses())
    assert [loss.item() for loss in losses.values()] == [0, 0, 0]


def test_a_uniform_target_is_flat_on_the_mask_and_sums_to_the_count():
    birds = torch.tensor([[[20, 20, 16], [24, 22, 16], [50, 50, 16.0]]])
    mask, _ = targets.discs(birds, 32, 2)
    uniform = targets.uniform(mask, targets.density(birds, 32, 2))
    assert uniform.sum().item() == pytest.approx(3, abs=0.01)
    assert len(uniform[mask > 0].unique()) == 2
    assert not uniform[mask == 0].any()


@settings(max_examples=30)
@given(st.integers(0, 10_000))
def test_labels_follow_their_birds_through_any_turn_and_zoom(tmp_path_factory, step):
    birds = np.array([[70.0, 90.0, 40], [130.0, 120.0, 40]])
    pixels = np.zeros((200, 220, 4), np.uint8)
    pixels[..., 3] = LABELLED
    for x, y, _ in birds.astype(int):
        pixels[y - 5 : y + 5, x - 5 : x + 5, :3] = 255
    np.save(file := tmp_path_factory.mktemp("picture") / "picture.npy", pixels)
    recipe = small(crop_px=128, mixture=REAL_ONLY | {"on_birds": 1})
    batch = Crops({"set": [Picture("a", file, birds, 200 * 220)]}, recipe)[step]
    for crop, marks in zip(batch.pixels[..., 0].numpy(), batch.birds.numpy(), strict=True):
        for x, y, size in marks[(marks[:, :2] > 18).all(1) & (marks[:, :2] < 110).all(1)]:
            rows, columns = np.mgrid[:128, :128] + 0.5
            near = crop * (np.hypot(columns - x, rows - y) < size / 3)
            centre = [np.average(axis, weights=near) for axis in (columns, rows)]
            assert centre == pytest.approx([x, y], abs=0.3)


def test_only_the_chosen_networks_learn(sets):
    recipe = small(steps=2, networks=["ccnns"])
    before, learner = new_networks(recipe).state_dict(), Learner(new_networks(recipe), recipe, CPU)
    list(learner.learn(sets))
    after = learner.networks.state_dict()
    changed = {name.split(".")[0] for name in before if not before[name].equal(after[name])}
    assert changed == {"ccnns"}


def test_a_lone_small_bird_weighs_most_and_bare_ground_least():
    flock = [[20 + 10 * i, 20 + 10 * j, 10] for i in range(3) for j in range(3)]
    birds = torch.tensor([[*flock, [200, 200, 10], [200, 40, 40.0]]])
    weights = targets.loneliness(birds, 22, 128, 2)[0, 0]
    assert weights[100, 100] == pytest.approx(1, abs=0.01)
    assert 0 < weights[15, 15] < 0.15
    assert weights[20, 100] == weights[100, 20] == 0


def test_the_users_mask_replaces_the_discs(tmp_path):
    folder = labelled_folder(tmp_path / "set")
    storage.write(f"{folder}/masks/0.png", png(np.full((192, 192), 255, np.uint8)))
    pictures = make_pictures(read_sets([folder])[0].images, tmp_path, 1)
    batch = Crops({"set": pictures}, small(mixture={"plain": 0}))[0]
    on_picture = batch.pixels[:, ::2, ::2, 3] == LABELLED
    assert on_picture.any()
    assert (batch.masks[on_picture] == 1).all()


@pytest.mark.parametrize("images", [1, 12])
def test_no_bird_or_ground_is_both_taught_and_held_back(tmp_path, images):
    (labels,) = read_sets([labelled_folder(tmp_path, images, birds=60 // images + 5, side=400)])
    (taught,), (held,) = hold_back([labels], small(hold_back=0.25))
    total, kept = (sum(len(each.birds) for each in s.images) for s in (labels, held))
    assert kept == pytest.approx(total / 4, abs=1)
    assert kept + sum(len(each.birds) for each in taught.images) == total
    for a in taught.images:
        for b in (b for b in held.images if b.image == a.image):
            assert a.ground.intersection(b.ground).area == 0
            assert shapely.intersects_xy(b.ground, *b.birds[:, :2].T).all()


def test_too_few_labels_are_all_taught(tmp_path):
    labels = read_sets([labelled_folder(tmp_path, birds=20)])
    assert hold_back(labels, small(hold_back=0.2)) == (labels, [])


@pytest.mark.parametrize(
    ("text", "message"),
    [("step: 3", "step: there is no such setting"), ("batch: 1", "batch: .* 3"), ("[", "YAML")],
)
def test_a_wrong_recipe_names_the_setting(tmp_path, text, message):
    (file := tmp_path / "recipe.yaml").write_text(text)
    with pytest.raises(UsageError, match=rf"recipe\.yaml: .*{message}"):
        load_recipe(str(file))


def test_the_measures_follow_their_definitions():
    # A greedy match would give the first count to the second bird, and leave the other unmatched.
    true = np.array([[0, 0, 4], [8, 0, 4.0]])
    first = ImageScore.of("a", true, np.array([[4.5, 0], [12, 0], [50, 50]]))
    second = ImageScore.of("b", np.array([[0, 0, 40.0]] * 3), np.array([[29, 0.0]]))
    assert measures([first, second]) == pytest.approx(
        {"true": 5, "counted": 4, "count_error": 3 / 5, "mae": 1.5, "rmse": 2.5**0.5}
        | {"precision": 3 / 4, "recall": 3 / 5, "f1": 6 / 9}
    )
