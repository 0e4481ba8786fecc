import numpy as np
import pytest
import skfuzzy
from skfuzzy import control

from birdsurvey.models import fuzzy

TABLE_1 = [
    ("small", "up", 0),
    ("small", "middle", 0),
    ("small", "down", 1),
    ("average", "middle", 1),
    ("average", "down", 1),
    ("average", "up", 2),
    ("big", "up", 1),
    ("big", "down", 2),
    ("big", "middle", 2),
]


def variable(kind, universe, terms, name):
    made = kind(universe, name)
    for term, (centre, sigma) in terms.items():
        made[term] = skfuzzy.gaussmf(universe, centre, sigma)
    return made


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_inference_agrees_with_scikit_fuzzy():
    size = variable(control.Antecedent, np.linspace(2, 5.7, 741), fuzzy.SIZE, "size")
    height = variable(control.Antecedent, np.linspace(0, 1, 501), fuzzy.POSITION, "height")
    level = variable(control.Consequent, np.linspace(-1, 3, 401), fuzzy.LEVEL, "level")
    names = list(fuzzy.LEVEL)
    rules = [control.Rule(size[s] & height[h], level[names[n]]) for s, h, n in TABLE_1]
    system = control.ControlSystemSimulation(control.ControlSystem(rules))
    rng = np.random.default_rng(0)
    octaves, positions = rng.uniform(1, 7.5, 40), rng.random(40)
    expected = []
    for octave, position in zip(octaves, positions, strict=True):
        system.inputs({"size": octave, "height": position})
        system.compute()
        expected.append(system.output["level"])
    assert fuzzy.infer(2**octaves, positions) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(("size", "position", "level"), TABLE_1)
def test_each_printed_rule_decides_at_its_own_centre(size, position, level):
    assert fuzzy.patch_level(2 ** fuzzy.SIZE[size][0], fuzzy.POSITION[position][0]) == level


def test_from_above_larger_birds_never_get_a_smaller_patch():
    levels = fuzzy.patch_level(np.geomspace(1, 1000, 200))
    assert (np.diff(levels) >= 0).all()
    assert set(levels) == {0, 1, 2}
