"""What is done to crops so that the networks need no neighbours, colour or view from above."""

import cv2
import numpy as np
import pytest

from birdsurvey.evaluation.thinning import thin
from birdsurvey.synthetic.drawing import colony
from birdsurvey.synthetic.portraits import usable
from birdsurvey.training.crops import Crops
from birdsurvey.training.pictures import LABELLED, Picture
from birdsurvey.training.recipe import Recipe
from birdsurvey.training.thinning import thinned

NOTHING = dict.fromkeys(
    ("drawn", "debris", "speckle", "plain", "colour", "strays", "thinned", "thermal"), 0
)


def cut_out(draw):
    bgra = np.zeros((80, 80, 4), np.uint8)
    draw(bgra)
    return cv2.imencode(".png", bgra)[1].tobytes()


RED_BIRD = cut_out(lambda it: cv2.ellipse(it, (40, 40), (35, 12), 30, 0, 360, (0, 0, 255, 255), -1))


def crops_of_bare_ground(folder, **mixture):
    np.save(folder / "ground.npy", np.full((600, 600, 4), (120, 130, 110, LABELLED), np.uint8))
    ground = {"set": [Picture("a", folder / "ground.npy", np.empty((0, 3)), 600**2)]}
    crops = Crops(ground, Recipe(crop_px=128, mixture=NOTHING | mixture), portraits=[RED_BIRD])
    made = [crops.crop(np.random.default_rng(step), step) for step in range(30)]
    return [crop for crop in made if (crop.pixels[..., 3] == LABELLED).all()]


def contrast(rgb, birds):
    """For each bird, how far its middle is at most from the picture's usual colour."""
    unlike = np.abs(rgb[..., :3] - np.median(rgb[..., :3], (0, 1))).max(2)
    return cv2.dilate(unlike, np.ones((5, 5)))[*birds[:, 1::-1].astype(int).T]


def by_covers(rng, rgb, birds):
    picture, kept = thin(rng, rgb, birds, 0.2)
    return picture, birds[kept]


@pytest.mark.parametrize("method", [thinned, by_covers])
@pytest.mark.parametrize("seed", range(3))
def test_thinning_leaves_the_survivors_untouched_and_no_trace_of_the_rest(method, seed):
    rgb, xy = colony(256, 256, 40)
    birds = np.insert(xy, 2, 18, axis=1)
    picture, left = method(np.random.default_rng(seed), rgb, birds)
    gone = birds[~np.isin(birds[:, 0], left[:, 0])]
    assert 0 < len(left) < len(gone)
    for x, y in left[:, :2].astype(int):
        assert (picture == rgb)[y - 6 : y + 7, x - 6 : x + 7].all()
    assert contrast(picture, gone).max() < 45 < contrast(rgb, gone).min()


@pytest.mark.parametrize(
    "mixture", [{"strays": 1}, {"strays": 1, "dark": 1}, {"drawn": 1, "portraits": 1}]
)
def test_each_added_label_is_on_a_bird_that_can_be_seen(tmp_path, mixture):
    crops = [c for c in crops_of_bare_ground(tmp_path, **mixture) if len(c.birds)]
    seen = np.concatenate([contrast(crop.pixels, crop.birds) for crop in crops])
    assert len(seen) > 20
    assert (seen > 20).mean() > 0.9


def test_strays_stand_apart(tmp_path):
    pairs = [c.birds for c in crops_of_bare_ground(tmp_path, strays=1) if len(c.birds) == 2]
    assert min(np.hypot(*(a - b)[:2]) / min(a[2], b[2]) for a, b in pairs) > 3


def test_most_thermal_frames_are_grey_with_birds_that_stand_out(tmp_path):
    crops = crops_of_bare_ground(tmp_path, thermal=1)
    grey = [crop for crop in crops if not np.ptp(crop.pixels[..., :3], axis=2).any()]
    assert len(crops) > len(grey) > len(crops) / 2
    assert np.median(np.concatenate([contrast(c.pixels, c.birds) for c in grey])) > 35


def test_a_cut_out_of_two_birds_or_of_a_wall_is_not_used():
    two = cut_out(lambda it: [cv2.circle(it, (x, 40), 15, (9, 9, 9, 255), -1) for x in (20, 60)])
    wall = cut_out(lambda it: it.fill(255))
    assert usable([two, RED_BIRD, wall]) == [RED_BIRD]
