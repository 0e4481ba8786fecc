"""A checked total as results hold it, and the words that must go with it."""

from collections.abc import Mapping
from typing import Any, NotRequired, TypedDict

ESTIMATES = "estimates.json"
SAMPLING_ERROR = (
    "The 95% interval is sampling error. It does not cover birds hidden from the camera."
)
IN_FULL = "counted in full"


class Estimate(TypedDict):
    estimate: float
    low: float
    high: float
    plots: int
    """The checked plots that were drawn for this estimate."""
    cannot_tell: int
    """Those of them in which the person could not tell."""
    known_plots: int
    """Plots of earlier rounds, which enter as known counts."""
    round: int
    model: str
    """The model that drew the plots. After a recount, the result's may be another."""
    model_sha256: str
    sway: list[float] | None
    """How much more was counted with the model's dots than without: the share, low and high."""
    interval: str
    classes: NotRequired[dict[str, dict[str, float]]]
    """By the name of a class, its own `estimate`, `low` and `high`."""


def best(total: Mapping[str, Any]) -> float | None:
    """The checked total of a row, or else its count."""
    return total.get("count") if total.get("estimate") is None else total.get("estimate")


def is_in_full(total: Mapping[str, Any] | None) -> bool:
    """Whether people counted all of the ground. A sample's interval always has some width."""
    return bool(total and total.get("low") is not None and total["low"] == total["high"])


def in_words(total: Mapping[str, Any]) -> str:
    if is_in_full(total):
        return f"{total['estimate']:,.0f} ({IN_FULL})"
    return "{estimate:,.0f} ({low:,.0f} to {high:,.0f})".format_map(total)
