"""The options of an export."""

from datetime import date as Date
from typing import Literal

from pydantic import field_validator

from birdsurvey.settings import File, Parsed, option

Table = Literal["birds", "groups", "areas", "totals", "series", "plots", "images", "cells"]


class Options(Parsed):
    table: Table | None = option(None, "One table alone. Default: birds, or all that fit.", "NAME")
    overwrite: bool = option(False, "Replace a file that is at FILE.")
    image: str | None = option(
        None, "Pictures: the image or the group to draw. Default: the fullest.", "NAME"
    )
    longest_px: int | None = option(
        None, "Pictures: shrink to this length. Default: full size.", "PX", ge=100
    )
    images: File = option(None, "Pictures: where the images are, if they have moved.", "FOLDER")
    species: str | None = option(
        None,
        "Darwin Core: the scientific name, or 'class=name; class=name'.",
        "NAME",
        pattern=r"\S",
    )
    unit: str | None = option(
        None,
        "Darwin Core: individuals, nests, pairs. Default: as --target says.",
        "NAME",
        pattern=r"\S",
    )
    round_degrees: float = option(
        0.1, "Darwin Core: round locations to this. 0.1 is about 10 km.", "DEGREES", ge=1e-5, le=10
    )
    exact_locations: bool = option(False, "Darwin Core: do not round, and give each outline.")
    date: Date | None = option(None, "Darwin Core: for images with no date.", "YYYY-MM-DD")
    location: tuple[float, float] | None = option(
        None, "Darwin Core: for images with no place.", "LAT,LON"
    )
    creator: str | None = option(None, "Darwin Core: the organisation that publishes.", "NAME")
    license: Literal["CC0", "CC-BY", "CC-BY-NC"] | None = option(
        None, "Darwin Core: CC0, CC-BY or CC-BY-NC.", "NAME"
    )

    @field_validator("date", mode="before")
    @classmethod
    def _year_first(cls, date: object) -> Date | None:
        try:
            return None if date is None else Date.fromisoformat(str(date))
        except ValueError:
            raise ValueError("give the year first, such as 2025-06-30") from None

    @field_validator("location", mode="before")
    @classmethod
    def _on_earth(cls, location: object) -> tuple[float, float] | None:
        if location is None:
            return None
        try:
            lat, lon = map(float, str(location).strip("()[]").split(","))
        except ValueError:
            lat = lon = 999
        if not (abs(lat) <= 90 and abs(lon) <= 180):
            raise ValueError("give the latitude and the longitude in degrees, such as -62.96,-60.5")
        return lat, lon
