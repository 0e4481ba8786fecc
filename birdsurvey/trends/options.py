"""The options of a trend."""

from typing import Literal

from birdsurvey.settings import Parsed, option


class Options(Parsed):
    season: Literal["peak", "mean", "median", "first", "last"] = option(
        "peak", "Which count stands for a season with several visits."
    )
    season_start: int | None = option(
        None, "The month in which a season begins. Default: worked out.", "1..12", ge=1, le=12
    )
    same_method: bool = option(
        False, "Compare counts as they are, though their methods, models or resolutions differ."
    )
