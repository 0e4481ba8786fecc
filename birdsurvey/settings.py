"""The options of a count, declared once for the command line, Python, jobs and the watcher."""

import os
import re
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from birdsurvey.errors import UsageError

_SIZE = re.compile(r"(\d+\.?\d*|\.\d+)\s*(px|mm|cm|m)")
_METRES = {"mm": 0.001, "cm": 0.01, "m": 1.0}
_GROUND = re.compile(r"(\d+\.?\d*|\.\d+)\s*(m2|ha|km2|acre)s?")
_SQUARE_METRES = {"m2": 1.0, "ha": 1e4, "km2": 1e6, "acre": 4046.8564224}
BIRD_PX_LIMITS = (2, 500)
POLYGON_OPTIONS = ("areas", "within", "exclude")

File = Annotated[
    str | None, BeforeValidator(lambda at: os.fspath(at) if isinstance(at, os.PathLike) else at)
]


def option(default: Any, about: str, shown_as: str | None = None, **limits: Any) -> Any:
    return Field(default, title=shown_as, description=about, **limits)


class Parsed(BaseModel):
    """Options as a user gives them."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, **options: Any) -> Self:
        """These options, checked. A wrong one raises UsageError."""
        try:
            return cls(**options)
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0])
            if first["type"] == "extra_forbidden":
                known = ", ".join(cls.model_fields)
                raise UsageError(f"There is no option {name}. Choose from: {known}.") from None
            cause = first["msg"].removeprefix("Value error, ").replace("Input", "it", 1)
            raise UsageError(f"--{name.replace('_', '-')} {first['input']}: {cause}.") from None


class Counting(Parsed):
    """How to count. None of these names a file or a machine, so anybody may be let to set them."""

    target: str = option(
        "birds", "What is being counted, in your own words.", "NAME", min_length=1, max_length=200
    )
    threshold: float | None = option(
        None,
        "The least score of a bird. Lower finds more. Default: the model's.",
        "0..1",
        ge=0,
        le=1,
    )
    area_name: str | None = option(
        None, "The column that names each polygon. Default: name, or one that differs.", "COLUMN"
    )
    method: Literal["both", "dam", "accnn"] = option("both", "Which networks count.")
    bird_size: str | None = option(
        None, "The birds' size, such as 45cm or 20px. Default: estimated.", "SIZE"
    )
    view: Literal["auto", "nadir", "oblique"] = option(
        "auto", "Whether the camera looks straight down."
    )
    group_by: Literal["auto", "folder", "image", "all"] = option(
        "auto", "Which images are one occasion, in which ground counts once."
    )
    bands: tuple[int, ...] | None = option(
        None, "The red, green and blue bands, such as 3,2,1. Default: as the file says.", "R,G,B"
    )
    altitude: float | None = option(
        None, "A drone's height above the ground. Default: worked out.", "METRES", gt=0
    )
    gsd: str | None = option(
        None, "The ground under one pixel, such as 2.5cm, for photos with no place.", "SIZE"
    )
    date: str | None = option(
        None, "The day of the survey, such as 2024-06-15. Default: as the images say.", "DAY"
    )
    tile_size: int = option(
        1024,
        "How much is counted at once. Changes speed and memory.",
        "PX",
        gt=0,
        le=8192,
    )

    @field_validator("bird_size", mode="before")
    @classmethod
    def _has_a_unit(cls, size: object) -> str | None:
        if size is None:
            return None
        match = _SIZE.fullmatch(str(size).strip().lower())
        if not match or float(match[1]) == 0:
            raise ValueError("give a size with its unit, such as 45cm or 20px")
        return f"{float(match[1]):f}".rstrip("0").rstrip(".") + match[2]

    @field_validator("gsd", mode="before")
    @classmethod
    def _is_a_length(cls, size: object) -> str | None:
        if size is None:
            return None
        match = _SIZE.fullmatch(re.sub(r"\s*(/|per)\s*(px|pixel)$", "", str(size).strip().lower()))
        if not match or not 1e-4 <= float(match[1]) * _METRES.get(match[2], 0) <= 10:
            raise ValueError("give a length from 0.1mm to 10m with its unit, such as 2.5cm")
        return f"{float(match[1]):g}{match[2]}"

    @field_validator("date", mode="before")
    @classmethod
    def _is_a_day(cls, day: object) -> str | None:
        if day is None:
            return None
        try:
            typed = str(day).strip().upper().replace("/", "-")
            return datetime.fromisoformat(typed).date().isoformat()
        except ValueError:
            raise ValueError("give the year, the month and the day, such as 2024-06-15") from None

    @property
    def gsd_m(self) -> float | None:
        match = _SIZE.fullmatch(self.gsd or "")
        return float(match[1]) * _METRES[match[2]] if match else None

    @field_validator("bands", mode="before")
    @classmethod
    def _one_or_three(cls, bands: object) -> tuple[int, ...] | None:
        if bands is None:
            return None
        numbers = re.split(r"[\s,]+", str(bands).strip(" ,()[]"))
        if len(numbers) not in (1, 3) or not all(re.fullmatch(r"[1-9]\d*", n) for n in numbers):
            raise ValueError("give three band numbers from 1 up, such as 3,2,1, or one for grey")
        return tuple(map(int, numbers))

    def bird_px(self, image: str, gsd_m: float | None) -> float | None:
        """The size that the user gave, in the pixels of one image."""
        if not (match := _SIZE.fullmatch(self.bird_size or "")):
            return None
        size, unit = float(match[1]), match[2]
        if unit != "px":
            if gsd_m is None:
                raise UsageError(
                    f"{image}: the size of its pixels on the ground is not known, so --bird-size "
                    f"{self.bird_size} cannot be used. Give it in pixels, such as 20px, "
                    "or add --gsd."
                )
            size *= _METRES[unit] / gsd_m
        low, high = BIRD_PX_LIMITS
        if not low <= size <= high:
            raise UsageError(
                f"{image}: --bird-size {self.bird_size} is {size:.3g} pixels here, and birds of "
                f"{low} to {high} pixels can be counted. Check the size and its unit."
            )
        return size


class Settings(Counting):
    """Everything about a count except its inputs and its output."""

    areas: File = option(None, "Polygons to total.", "FILE")
    within: File = option(None, "Polygons to count inside.", "FILE")
    exclude: File = option(None, "Polygons to leave out.", "FILE")
    sample_of: File = option(
        None, "The imagery is a sample of these polygons, or of this much ground.", "FILE|4ha"
    )
    model: File = option(None, "A model from `learn` or `train`. Default: the bundled one.", "FILE")
    ray: str | None = option(
        None,
        "A Ray cluster. Default: an embedded one, or none for a small survey.",
        "local|ADDRESS",
    )
    workers: int | None = option(
        None, "How many Ray actors count. Default: one per GPU, or enough for the CPUs.", "N", gt=0
    )
    device: Literal["auto", "cpu", "cuda"] = option("auto", "What the networks run on.")
    overwrite: bool = option(
        False, "Replace a different survey at RESULT. People's marks are kept."
    )
    confined: bool = option(
        False, "Follow no VRT or sidecar out of the inputs. For files from strangers."
    )

    @property
    def sample_of_m2(self) -> float | None:
        """None unless `sample_of` is a size."""
        return ground_m2(self.sample_of or "")

    def files(self) -> dict[str, str]:
        """The files of polygons that are given, by option."""
        names = POLYGON_OPTIONS if self.sample_of_m2 else (*POLYGON_OPTIONS, "sample_of")
        return {name: path for name in names if (path := getattr(self, name))}


def ground_m2(size: str) -> float | None:
    """None unless this is the size of some ground, such as 4ha."""
    match = _GROUND.fullmatch(size.strip().lower().replace("²", "2"))
    return (float(match[1]) * _SQUARE_METRES[match[2]] or None) if match else None
