"""Drone photos of a flat picture, with metadata as wrong as asked for."""

import io
import math
from dataclasses import dataclass
from datetime import datetime, timedelta

import cv2
import numpy as np
import pyproj
from numpy.typing import NDArray
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from birdsurvey import storage

_GEOD = pyproj.Geod(ellps="WGS84")
_LENS_MM = 24


@dataclass(frozen=True)
class Flight:
    """A survey in strips from west to east, over a picture whose top is north."""

    gsd_m: float = 0.05
    corner: tuple[float, float] = (15.0, 54.0)
    """The longitude and latitude of the picture's top-left corner."""
    size: tuple[int, int] = (480, 360)
    overlap: float = 0.75
    gps_error_m: float = 2
    yaw_error_deg: float = 5
    altitude_error: float = 0.1
    """Each photo's stated altitude is off by this share, at random."""
    altitude_offset_m: float = 0
    start: datetime = datetime(2024, 6, 1, 9)
    seed: int = 0

    @property
    def focal_px(self) -> float:
        return _LENS_MM / math.hypot(36, 24) * math.hypot(*self.size)

    @property
    def altitude_m(self) -> float:
        return self.focal_px * self.gsd_m

    def lonlat(self, x: float, y: float) -> tuple[float, float]:
        """Where a pixel of the picture lies."""
        bearing, metres = math.degrees(math.atan2(x, -y)), math.hypot(x, y) * self.gsd_m
        return _GEOD.fwd(*self.corner, bearing, metres)[:2]

    def fly(self, ground: NDArray[np.uint8], folder: str) -> dict[str, NDArray[np.float64]]:
        """Write the photos. Returns, by name, the true homography from each to the picture."""
        rng, truth = np.random.default_rng(self.seed), {}
        for number, (x, y, yaw) in enumerate(self._waypoints(*ground.shape[1::-1])):
            yaw += rng.normal(0, 1)
            name = f"DJI_{self.start:%H%M}_{number:04}.JPG"
            truth[name] = self._view(x, y, yaw, rng)
            # OpenCV measures from the middle of the first pixel.
            half = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
            matrix = np.linalg.inv(half) @ truth[name] @ half
            flags = cv2.WARP_INVERSE_MAP | cv2.INTER_CUBIC
            photo = cv2.warpPerspective(
                ground, matrix, self.size, flags=flags, borderValue=(90,) * 3
            )
            off_x, off_y = rng.normal(0, self.gps_error_m / self.gsd_m, 2)
            altitude_m = self.altitude_m * (1 + rng.normal(0, self.altitude_error))
            save_drone_photo(
                f"{folder}/{name}",
                photo,
                self.start + timedelta(seconds=2 * number),
                self.lonlat(x + off_x, y + off_y),
                RelativeAltitude=altitude_m + self.altitude_offset_m,
                GimbalYawDegree=yaw + rng.normal(0, self.yaw_error_deg),
                GimbalPitchDegree=-90,
            )
        return truth

    def _waypoints(self, width: int, height: int) -> list[tuple[float, float, float]]:
        across, along = np.multiply(self.size, 1 - self.overlap)
        ys = np.arange(along, height, along)
        return [
            (x, y, 0.0 if strip % 2 else 180.0)
            for strip, x in enumerate(np.arange(across, width, across))
            for y in (ys[::-1] if strip % 2 else ys)
        ]

    def _view(
        self, x: float, y: float, yaw: float, rng: np.random.Generator
    ) -> NDArray[np.float64]:
        """The gimbal leans by a degree or so, and the drone does not hold its height exactly."""
        centred = np.array(
            [[1, 0, -self.size[0] / 2], [0, 1, -self.size[1] / 2], [0, 0, self.focal_px]]
        )
        lean = cv2.Rodrigues(np.radians([*rng.normal(0, 1, 2), 0]))[0]
        turn = cv2.Rodrigues(np.radians([0, 0, yaw]))[0]
        height = self.focal_px * (1 + rng.normal(0, 0.01))
        return np.array([[height, 0, x], [0, height, y], [0, 0, 1]]) @ turn @ lean @ centred


def save_drone_photo(
    path: str,
    pixels: NDArray[np.uint8],
    taken_at: datetime,
    lonlat: tuple[float, float] | None,
    **dji: float,
) -> None:
    """A JPEG with the EXIF and XMP that a DJI drone writes."""
    exif = Image.Exif()
    exif[IFD.Exif] = {
        Base.DateTimeOriginal: f"{taken_at:%Y:%m:%d %H:%M:%S}",
        Base.FocalLengthIn35mmFilm: _LENS_MM,
    }
    if lonlat:
        lon, lat = ((abs(at) // 1, abs(at) * 60 % 60 // 1, abs(at) * 3600 % 60) for at in lonlat)
        exif[IFD.GPSInfo] = {
            GPS.GPSLongitude: lon,
            GPS.GPSLongitudeRef: "EW"[lonlat[0] < 0],
            GPS.GPSLatitude: lat,
            GPS.GPSLatitudeRef: "NS"[lonlat[1] < 0],
        }
    tags = " ".join(f'drone-dji:{name}="{value:+.2f}"' for name, value in dji.items())
    xmp = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description {tags}/></x:xmpmeta>'
    data = io.BytesIO()
    Image.fromarray(pixels).save(data, "JPEG", quality=95, exif=exif, xmp=xmp.encode())
    storage.write(path, data.getvalue())
