import numpy as np
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from birdsurvey.geometry import Window
from birdsurvey.imagery.masks import rasterize, trace
from birdsurvey.imagery.place import polygonal

WINDOW = Window(10, 20, 40, 30)
HALVES = st.integers(0, 140).map(lambda half: half / 2)
SHAPES = (
    st.lists(st.tuples(HALVES, HALVES), min_size=3, max_size=8).map(shapely.Polygon).map(polygonal)
)


def filled(shape):
    mask = rasterize(shape, WINDOW)
    return np.ones((30, 40), bool) if mask is None else mask


@settings(max_examples=300)
@given(SHAPES)
def test_a_pixel_is_inside_where_its_middle_is(shape):
    y, x = np.mgrid[20:50, 10:50] + 0.5
    clear = ~shapely.dwithin(shape.boundary, shapely.points(x, y), 1e-6)

    np.testing.assert_array_equal(filled(shape)[clear], shapely.contains_xy(shape, x, y)[clear])


@given(st.integers(10, 50), st.integers(20, 50))
def test_a_line_through_the_middles_of_pixels_gives_each_to_one_side(x, y):
    for first, second in (
        (shapely.box(0, 0, x + 0.5, 99), shapely.box(x + 0.5, 0, 99, 99)),
        (shapely.box(0, 0, 99, y + 0.5), shapely.box(0, y + 0.5, 99, 99)),
    ):
        assert (filled(first) ^ filled(second)).all()


def test_tracing_a_mask_gives_back_its_shape_with_holes_and_islands():
    ring = shapely.box(10, 20, 45, 50) - shapely.box(15, 25, 40, 45)
    shape = ring | shapely.box(22, 30, 30, 38)

    traced = trace(filled(shape), WINDOW)

    assert traced.hausdorff_distance(shape) <= 1
    np.testing.assert_allclose(traced.area, shape.area, rtol=0.1)
