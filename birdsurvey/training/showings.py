"""Showing each batch several times, since making one costs more than a narrow network's step."""

from collections.abc import Callable, Iterator
from functools import lru_cache

import torch
from torch import Tensor

from birdsurvey.models.layers import GREY, GREY_SPREAD
from birdsurvey.training.colour import recoloured
from birdsurvey.training.crops import Batch, Crops

APART = 40
"""A batch comes again after this many new ones."""
_TURNS = ((False, ()), (False, (3,)), (True, (2,)), (False, (2, 3)), (True, ()), (False, (2,)))
"""For each showing, whether it is transposed, and the axes that are then flipped."""


def turned(maps: Tensor, showing: int) -> Tensor:
    """A copy of a batch, as one showing has it."""
    transposed, axes = _TURNS[showing]
    return (maps.mT if transposed else maps).flip(axes)


def turned_back(maps: Tensor, showing: int) -> Tensor:
    transposed, axes = _TURNS[showing]
    return maps.flip(axes).mT if transposed else maps.flip(axes)


def shown(
    crops: Crops,
    start: int,
    device: torch.device,
    showings: int,
    targets: Callable[[Batch, Tensor], tuple[Tensor, ...]],
) -> Iterator[tuple[Tensor, ...]]:
    """The pictures of each step from `start` on, and maps of them, turned and lit anew."""
    recipe = crops.recipe

    @lru_cache(showings * (APART + 2))
    def made(number: int) -> tuple[Tensor, ...]:
        torch.manual_seed(hash((recipe.seed, number)) % 2**63)
        batch = Batch(*(part.to(device) for part in crops[number]))
        x = recoloured(batch.pixels, recipe.mixture.colour)
        return x.half(), *targets(batch, x)

    for step in range(start, recipe.steps):
        number, showing = divmod(step, showings)
        x, *maps = (
            turned(each, showing) for each in made(max(number - showing * APART, number % APART))
        )
        x = x.float()
        if showing:
            light = torch.randn(2, len(x), 1, 1, 1, generator=torch.Generator().manual_seed(step))
            gain, offset = 0.15 * light.to(device)
            x.mul_(gain.exp()).add_(offset).clamp_(-GREY / GREY_SPREAD, (255 - GREY) / GREY_SPREAD)
        yield x.contiguous(memory_format=torch.channels_last), *maps
