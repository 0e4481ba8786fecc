"""Round numbers for the axes of charts and the scale bars of maps."""

import math

from birdsurvey.results.words import figure


def round_step(least: float) -> int:
    """The first of 1, 2, 5, 10, 20 and so on that is no smaller."""
    power = int(10 ** math.floor(math.log10(max(least, 1))))
    return next(power * digit for digit in (1, 2, 5, 10) if power * digit >= least)


def bar_length(most_m: float) -> tuple[float, str]:
    """The longest round length that fits, in metres and in words."""
    power = 10 ** math.floor(math.log10(most_m))
    length_m = max(power * digit for digit in (1, 2, 5) if power * digit <= 1.001 * most_m)
    return (
        length_m,
        f"{figure(length_m / 1000)} km" if length_m >= 1000 else f"{figure(length_m)} m",
    )
