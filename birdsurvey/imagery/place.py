"""Where an image lies on the Earth."""

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray

from birdsurvey.geometry import Floats

if TYPE_CHECKING:
    import pyproj

Geometry: TypeAlias = Any
"""A shapely geometry or, where a docstring says so, an array of them."""


@dataclass(frozen=True, slots=True)
class Place:
    """A map from pixels, measured from the top-left corner, to a coordinate system."""

    crs: str
    """WKT or a PROJ string."""
    matrix: tuple[float, ...]
    """A homography, row by row. For a mosaic its last row is 0, 0, 1."""
    centre: tuple[float, float] = (0.0, 0.0)
    """The middle of the image, in pixels."""

    @classmethod
    def of(cls, crs: str, matrix: ArrayLike, width: int, height: int) -> Self:
        return cls(crs, tuple(np.ravel(matrix).tolist()), (width / 2, height / 2))

    @classmethod
    def plane(cls, lon: float, lat: float) -> Self:
        """A flat map whose "pixels" are metres east and north of a point."""
        crs = f"+proj=aeqd +lon_0={lon:.5f} +lat_0={lat:.5f} +datum=WGS84 +units=m"
        return cls.of(crs, np.eye(3), 0, 0)

    @property
    def homography(self) -> Floats:
        return np.reshape(self.matrix, (3, 3))

    @property
    def affine(self) -> Any:
        """The geotransform. For a photo, it is exact only in the middle."""
        from affine import Affine

        if self.matrix[6:] == (0, 0, 1):
            return Affine(*self.matrix[:6])
        middle, right, down = project(self.homography, np.add(self.centre, _STEPS))
        (a, d), (b, e) = right - middle, down - middle
        x, y = self.centre
        return Affine(a, b, middle[0] - a * x - b * y, d, e, middle[1] - d * x - e * y)

    @property
    def on_earth(self) -> bool:
        """False for a site grid, and for coordinates that cannot be in their stated system."""
        if _transformer(self.crs) is None:
            return False
        lon, lat = self._unwrapped(np.multiply(self.centre, [[0], [1], [2]])).T
        return bool(np.all(np.abs(lat) <= 90) and np.all(np.abs(lon) <= 361))

    def to_lonlat(self, x: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
        """Longitudes, from −180 to 180, and latitudes."""
        lonlat = self._unwrapped(np.stack([x, y], axis=-1))
        return _near(lonlat[..., 0], 0), lonlat[..., 1]

    def to_pixels(self, lon: ArrayLike, lat: ArrayLike) -> tuple[Floats, Floats]:
        lon = _near(np.asarray(lon, float), self._unwrapped(self.centre)[0])
        ground = np.stack(self._transform(lon, lat, "INVERSE"), axis=-1)
        pixels = project(np.linalg.inv(self.homography), ground)
        return pixels[..., 0], pixels[..., 1]

    def geometry_to_lonlat(self, shapes: Geometry) -> Geometry:
        """One shape or an array of them. A shape that crosses 180° is cut in two there."""
        moved = np.array(shapely.transform(shapes, self._unwrapped), dtype=object, ndmin=1)
        west, _, east, _ = shapely.bounds(moved).T
        wraps = (east - west > 300) & (east - west < 360)
        for index in np.flatnonzero((east - west > 180) & (shapely.get_dimensions(moved) == 2)):
            if capped := _over_the_pole(moved[index], self.crs):
                moved[index], wraps[index] = capped, False
        moved[wraps] = shapely.transform(
            moved[wraps], lambda lon, lat: (lon % 360, lat), interleaved=False
        )
        for index in np.flatnonzero(wraps | (west < -180) | (east > 180)):
            moved[index] = _cut_at_180(moved[index])
        return moved if np.ndim(shapes) else moved[0]

    def geometry_to_pixels(self, shapes: Geometry) -> Geometry:
        """One shape or an array of them, from longitude and latitude."""
        return shapely.transform(shapes, self.to_pixels, interleaved=False)

    def geometry_from(self, other: "Place", shapes: Geometry) -> Geometry:
        """One shape or an array of them, from the pixels of another place to those of this."""
        if other.crs == self.crs:
            return warp(np.linalg.inv(self.homography) @ other.homography, shapes)
        return self.geometry_to_pixels(shapely.transform(shapes, other._unwrapped))

    def pixel_m2(self, x: float, y: float) -> float:
        """The true area of one pixel, whatever the units and the distortion of the projection."""
        bearing, length = self._steps(x, y)
        return float(abs(length[0] * length[1] * np.sin(np.radians(bearing[1] - bearing[0]))))

    def pixel_sides_m(self) -> tuple[float, float]:
        """The true width and height of the middle pixel."""
        across, down = self._steps(*self.centre)[1].tolist()
        return across, down

    def _steps(self, x: float, y: float) -> tuple[Floats, Floats]:
        """The bearings and the metres of one pixel to the right, and of one down."""
        import pyproj

        lon, lat = self._unwrapped(np.add((x, y), _STEPS * 16)).T
        bearing, _, length = pyproj.Geod(ellps="WGS84").inv(
            lon[[0, 0]], lat[[0, 0]], lon[1:], lat[1:]
        )
        return bearing, length / 16

    def _unwrapped(self, pixels: ArrayLike) -> Floats:
        """Longitude and latitude, running on past 180° where the image does."""
        ground = project(self.homography, pixels)
        return np.stack(self._transform(ground[..., 0], ground[..., 1], "FORWARD"), axis=-1)

    def _transform(self, x: ArrayLike, y: ArrayLike, direction: str) -> tuple[Floats, Floats]:
        transformer: Any = _transformer(self.crs)
        # pyproj takes an array of one for a number, which numpy no longer allows.
        flat = [np.ravel(axis).tolist() if np.size(axis) == 1 else axis for axis in (x, y)]
        moved = transformer.transform(*flat, direction=direction)
        return np.reshape(moved[0], np.shape(x)), np.reshape(moved[1], np.shape(x))


_STEPS = np.array([[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]])


def project(homography: NDArray[np.floating], points: ArrayLike) -> Floats:
    """Points, with x and y on the last axis, moved by a homography."""
    moved = np.asarray(points, float) @ homography[:, :2].T + homography[:, 2]
    return np.asarray(moved[..., :2] / moved[..., 2:], float)


def warp(homography: NDArray[np.floating], shapes: Geometry) -> Geometry:
    """One shape or an array of them, moved by a homography."""
    return shapely.transform(shapes, functools.partial(project, homography))


def polygonal(shape: Geometry) -> Geometry:
    """The shape made valid, without the stray lines and points that cutting leaves."""
    parts = shapely.get_parts(shapely.make_valid(shape, method="structure", keep_collapsed=False))
    return shapely.union_all([shapely.Polygon(), *parts[shapely.get_dimensions(parts) == 2]])


@functools.lru_cache(maxsize=64)
def _transformer(crs: str) -> "pyproj.Transformer | None":
    import pyproj

    try:
        flat = pyproj.CRS(crs).to_2d()
        if not (flat.is_geographic or flat.is_projected):
            return None
        return pyproj.Transformer.from_crs(flat, "EPSG:4326", always_xy=True, force_over=True)
    except pyproj.exceptions.ProjError:
        return None


def _near(lon: Floats, middle: float) -> Floats:
    return lon - 360 * np.round((lon - middle) / 360)


def _over_the_pole(shape: Geometry, crs: str) -> Geometry | None:
    """A projected polygon whose longitudes jump at 180°. A ring round a pole is closed over it."""
    import pyproj

    def filled(ring: Geometry) -> Geometry:
        lon, lat = shapely.get_coordinates(ring).T
        lon = np.unwrap(lon, period=360)
        if abs(lon[-1] - lon[0]) > 180:
            lon, lat = np.append(lon, lon[[-1, 0]]), np.append(lat, [np.sign(lat.mean()) * 90] * 2)
        return _cut_at_180(polygonal(shapely.Polygon(np.column_stack([lon, lat]))))

    lon = shapely.get_coordinates(shape)[:, 0]
    if not pyproj.CRS(crs).is_projected or np.abs(np.diff(lon)).max() < 180:
        return None
    parts = [list(map(filled, shapely.get_rings(part))) for part in shapely.get_parts(shape)]
    whole = [
        rings[0] - shapely.union_all([shapely.Polygon(), *rings[1:]]) for rings in parts if rings
    ]
    return polygonal(shapely.union_all(whole))


def _cut_at_180(shape: Geometry) -> Geometry:
    turns = [
        shapely.transform(shape, lambda at, by=by: at + np.array([by, 0])) for by in (-360, 0, 360)
    ]
    return shapely.union_all(shapely.intersection(turns, shapely.box(-180, -90, 180, 90)))
