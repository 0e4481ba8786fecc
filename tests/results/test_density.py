from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from birdsurvey.results import density


@settings(max_examples=50)
@given(st.integers(1, 9000), st.integers(1, 9000), st.sampled_from([20, 3000, 10**6]), st.data())
def test_mass_stays_under_its_bird_at_any_resolution(width, height, most_pixels, data):
    x, y = data.draw(st.integers(0, width - 1)), data.draw(st.integers(0, height - 1))

    with mock.patch.object(density, "MOST_PIXELS", most_pixels):
        raster, step = density.binned(np.full((3, 2), (x + 0.5, y + 0.5)), width, height)

    assert raster.size <= most_pixels
    assert raster[y // step, x // step] == raster.sum() == pytest.approx(3)
