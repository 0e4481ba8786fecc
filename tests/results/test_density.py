from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from birdsurvey.detection.scene import CELL_PX, DENSITY, DENSITY_PX
from birdsurvey.results import density


@settings(max_examples=50)
@given(st.integers(1, 9000), st.integers(1, 9000), st.sampled_from([20, 3000, 10**6]), st.data())
def test_mass_stays_under_its_bird_at_any_resolution(width, height, most_pixels, data):
    x, y = data.draw(st.integers(0, width - 1)), data.draw(st.integers(0, height - 1))
    cell = np.zeros(1, DENSITY)
    cell["x"], cell["y"] = x - x % CELL_PX, y - y % CELL_PX
    cell["map"][0, y % CELL_PX // DENSITY_PX, x % CELL_PX // DENSITY_PX] = 3

    with mock.patch.object(density, "MOST_PIXELS", most_pixels):
        raster, step = density.stitched(cell, width, height)

    assert raster.size <= most_pixels
    assert raster[y // step, x // step] == raster.sum() == pytest.approx(3)
