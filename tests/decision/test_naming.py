import numpy as np

from birdsurvey.decision.naming import UNSURE, Namer, leanings, named


def drawn(rng, classes, apart=4):
    return (rng.normal(size=(len(classes), 6)) + apart * np.eye(6)[classes] / 2**0.5).astype("f4")


def fitted(rng, apart=4):
    classes = np.repeat([0, 1, 2], 30)
    return Namer(drawn(rng, classes, apart)[:, None], np.full(90, 16), classes, np.zeros(6, int))


def test_a_rare_class_is_not_swamped_by_slips_on_a_common_one():
    rng, shares, errors, recalls = np.random.default_rng(0), np.array([0.9, 0.08, 0.02]), [], []
    for _ in range(10):
        true = rng.choice(3, 2000, p=shares)
        chances = fitted(rng).chances(drawn(rng, true), np.full(2000, 16))
        found = named(chances, leanings(chances))
        errors.append([abs((each == 0).mean() - 0.9) for each in (found, chances.argmax(1))])
        recalls.append((found[true == 2] == 2).mean())
    tuned, plain = np.mean(errors, 0)
    assert tuned < min(0.04, 0.7 * plain)
    assert np.mean(recalls) > 0.7


def test_a_bird_like_no_example_is_unsure_and_not_of_the_commonest_class():
    chances = fitted(np.random.default_rng(0), 6).chances(np.full((1, 6), -30.0), np.array([16]))
    assert named(chances, np.array([0.9, 0.05, 0.05])).tolist() == [UNSURE]
