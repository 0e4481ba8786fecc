import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from birdsurvey.decision.birds import _pairs


@given(st.integers(0, 60), st.integers(0, 60), st.sampled_from([0, 19_000_000]), st.integers(0, 99))
def test_the_search_by_strips_finds_the_pairs_that_trying_every_one_does(n, m, corner, seed):
    rng = np.random.default_rng(seed)
    centres, others = (corner + rng.uniform(0, 400, (count, 2)) for count in (n, m))
    reach = rng.uniform(0, 150, n).astype(np.float32)
    within = np.linalg.norm(centres[:, None] - others, axis=2) <= reach[:, None]
    assert sorted(_pairs(centres, others, reach).T.tolist()) == np.argwhere(within).tolist()
