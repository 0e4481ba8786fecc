import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from birdsurvey.results.geoparquet import encoded_corners


@pytest.mark.parametrize("each", [1, 4])
@given(st.data())
def test_corners_are_encoded_as_shapely_encodes_them(each, data):
    shape = (data.draw(st.integers(0, 4)), each, 2)
    corners = data.draw(arrays(float, shape, elements=st.floats(-90, 90) | st.just(np.nan)))
    shapes = [
        None
        if np.isnan(at).any()
        else shapely.Point(at[0])
        if each == 1
        else shapely.Polygon([*at, at[0]])
        for at in corners
    ]

    wkb, bounds = encoded_corners(corners)

    assert wkb.to_pylist() == [at and shapely.to_wkb(at, byte_order=1) for at in shapes]
    np.testing.assert_array_equal(bounds, shapely.bounds(np.array(shapes, object)).reshape(-1, 4))
