"""What a camera wrote about a photo: when, where, and which way it looked."""

import math
import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from PIL.ExifTags import GPS, IFD, Base
from PIL.Image import Exif

from birdsurvey.imagery.io.dates import time_in

MAX_TILT_DEG = 25
"""A photo that looks further from straight down is oblique."""

_FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)
_MM_PER_UNIT = {2: 25.4, 3: 10.0, 4: 1.0}
_XMP_NUMBER = re.compile(
    rb"""([\w-]+:\w+)\s*(?:=\s*["']|>)\s*([-+]?\d+\.?\d*)(?:/([1-9]\d*))?\s*["'<]"""
)
_NESTED_ANGLES = re.compile(
    rb"CameraOrientationNED(.*?)(?:/>|</[\w-]+:CameraOrientationNED|$)", re.DOTALL
)
_UNSEEN_LIGHT = re.compile(
    rb"""ImageSource\s*(=\s*["']|>)(Infrared|IR)Camera"""
    rb"""|BandName\s*(=\s*["']|>)(Blue|Green|Red|Red ?Edge|NIR|LWIR)["'<]""",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Shot:
    """The camera's own account. Any of it may be missing, and some of it wrong."""

    camera: str = ""
    """Make, model and serial number."""
    lonlat: tuple[float, float] | None = None
    altitude_m: float | None = None
    """Above the take-off point, which need not be level with the ground below."""
    gps_altitude_m: float | None = None
    yaw_deg: float | None = None
    """Clockwise from north."""
    pitch_deg: float | None = None
    """0 is the horizon, and −90 is straight down."""
    roll_deg: float = 0.0
    focal: float | None = None
    """The focal length over the picture's diagonal, so that it survives resizing."""
    gimbal_all_zero: bool = False
    """A DJI Mini 2 writes that wherever it looks, so the angles are left out."""
    in_colour: bool = True
    """False for a thermal shot, and for one band of a multispectral camera."""
    sideless: bool = False
    """True where the GPS names no hemisphere, so that the photo could be in four places."""
    wild_fix: bool = False
    """True where the GPS leapt off the track, so that `lonlat` is only that of its neighbours."""

    @property
    def tilted(self) -> bool:
        return self.pitch_deg is not None and abs(self.pitch_deg + 90) > MAX_TILT_DEG

    @property
    def aerial(self) -> bool:
        """Whether a drone took it."""
        return self.pitch_deg is not None or self.altitude_m is not None

    @property
    def from_above(self) -> bool:
        """Whether it may be part of a mapping flight."""
        return self.lonlat is not None and not self.tilted


def orientation(exif: Exif) -> int:
    value = exif.get(Base.Orientation)
    return value if isinstance(value, int) and 1 <= value <= 8 else 1


def time_taken(exif: Exif) -> datetime | None:
    """The camera's clock. The plain DateTime tag is left out: editors overwrite it."""
    details = exif.get_ifd(IFD.Exif)
    return time_in(str(details.get(Base.DateTimeOriginal) or details.get(Base.DateTimeDigitized)))


def read_shot(exif: Exif, xmp: bytes, width: int, height: int) -> Shot:
    details, gps = exif.get_ifd(IFD.Exif), exif.get_ifd(IFD.GPSInfo)
    tags = {
        key.decode().lower(): float(value) / float(over or 1)
        for key, value, over in _XMP_NUMBER.findall(xmp)
    }
    # Skydio nests its camera's angles, and gives its airframe's under the same names.
    if nested := _NESTED_ANGLES.search(xmp):
        for key, value, _ in _XMP_NUMBER.findall(nested[1]):
            tags[f"skydio:camera{key.decode().lower().partition(':')[2]}degree"] = float(value)
    gimbal = [key for key in tags if re.search(":gimbal(roll|yaw|pitch)degree$", key)]
    if all_zero := len(gimbal) == 3 and not any(map(tags.get, gimbal)):
        tags = {key: value for key, value in tags.items() if key not in gimbal}
    maker = (exif.get(Base.Make), exif.get(Base.Model), details.get(Base.BodySerialNumber))

    def tag(*names: str) -> float | None:
        found = (value for name in names for key, value in tags.items() if key.endswith(name))
        return next(found, None)

    pitch = tag(":gimbalpitchdegree", ":camerapitchdegree")
    if pitch is None and "camera:pitch" in tags:
        pitch = tags["camera:pitch"] - 90  # in Pix4D's tags, 0 is straight down
    lonlat = _position(
        _degrees(gps.get(GPS.GPSLongitude), gps.get(GPS.GPSLongitudeRef)),
        _degrees(gps.get(GPS.GPSLatitude), gps.get(GPS.GPSLatitudeRef)),
    ) or _position(
        tag(":gpslongitude", ":gpslongtitude", "skydio:longitude"),
        tag(":gpslatitude", "skydio:latitude"),
    )
    gps_altitude = _number(gps.get(GPS.GPSAltitude))
    if gps_altitude is not None and gps.get(GPS.GPSAltitudeRef) in (1, b"\x01"):
        gps_altitude = -gps_altitude
    yaw = tag(":gimbalyawdegree", ":camerayawdegree", "camera:yaw", ":flightyawdegree")
    return Shot(
        camera=" ".join(str(part).strip("\0 ") for part in maker if part),
        lonlat=lonlat,
        altitude_m=tag(":relativealtitude", ":abovegroundaltitude"),
        gps_altitude_m=gps_altitude,
        yaw_deg=_number(gps.get(GPS.GPSImgDirection)) if yaw is None else yaw,
        pitch_deg=pitch,
        roll_deg=tag(":gimbalrolldegree", ":camerarolldegree", "camera:roll") or 0.0,
        focal=_focal(details, width, height),
        gimbal_all_zero=all_zero,
        in_colour=not _UNSEEN_LIGHT.search(xmp),
        sideless=lonlat is None
        and bool(_degrees(gps.get(GPS.GPSLatitude), "N"))
        and not all(_side(gps.get(at)) for at in (GPS.GPSLatitudeRef, GPS.GPSLongitudeRef)),
    )


def _focal(details: dict[int, Any], width: int, height: int) -> float | None:
    if equivalent_mm := _number(details.get(Base.FocalLengthIn35mmFilm)):
        # A 16:9 picture is cut from a 4:3 sensor, and the equivalent is that of the whole sensor.
        long, short = max(width, height), min(width, height)
        cut = 1.25 * long / math.hypot(long, short) if long > 1.6 * short else 1
        return cut * equivalent_mm / _FULL_FRAME_DIAGONAL_MM
    focal_mm = _number(details.get(Base.FocalLength))
    px_per_unit = _number(details.get(Base.FocalPlaneXResolution))
    mm_per_unit = _MM_PER_UNIT.get(details.get(Base.FocalPlaneResolutionUnit, 2))
    if not (focal_mm and px_per_unit and mm_per_unit):
        return None
    # The resolution is that of the picture as it was taken, before any resizing.
    taken = (_number(details.get(tag)) or 0 for tag in (Base.ExifImageWidth, Base.ExifImageHeight))
    return focal_mm * px_per_unit / mm_per_unit / (math.hypot(*taken) or math.hypot(width, height))


def _position(lon: float | None, lat: float | None) -> tuple[float, float] | None:
    # A receiver with no fix writes zeros.
    if lon is None or lat is None or abs(lon) > 180 or abs(lat) > 90 or lon == lat == 0:
        return None
    return lon, lat


def _degrees(value: object, side: object) -> float | None:
    parts = [_number(part) for part in (value if isinstance(value, tuple) else (value,))]
    if not parts or parts[0] is None or not _side(side):
        return None
    degrees = sum((part or 0) / 60**place for place, part in enumerate(parts))
    return float(-abs(degrees) if _side(side) in "SW" else degrees)


def _side(value: object) -> str:
    """N, S, E or W, or nothing."""
    letter = (value.decode("latin-1") if isinstance(value, bytes) else str(value or "")).strip()[:1]
    return letter.upper() if letter.upper() in ("N", "S", "E", "W") else ""


def _number(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError, ZeroDivisionError):
        return None
    return number if math.isfinite(number) else None
