"""Showing each batch several times, since making one costs more than a step of the scout."""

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


def shown(
    crops: Crops,
    start: int,
    device: torch.device,
    targets: Callable[[Batch, Tensor], tuple[Tensor, ...]],
) -> Iterator[tuple[Tensor, ...]]:
    """The pictures of each step from `start` on, and maps of them, turned and lit anew."""
    recipe, showings = crops.recipe, len(_TURNS)

    @lru_cache(showings * (APART + 2))
    def made(number: int) -> tuple[Tensor, ...]:
        torch.manual_seed(hash((recipe.seed, number)) % 2**63)
        batch = Batch(*(part.to(device) for part in crops[number]))
        x = recoloured(batch.pixels, recipe.mixture.colour)
        return x.half(), *targets(batch, x)

    for step in range(start, recipe.steps):
        number, showing = divmod(step, showings)
        transposed, axes = _TURNS[showing]
        x, *maps = (
            (each.mT if transposed else each).flip(axes)
            for each in made(max(number - showing * APART, number % APART))
        )
        x = x.float()
        if showing:
            light = torch.randn(2, len(x), 1, 1, 1, generator=torch.Generator().manual_seed(step))
            gain, offset = 0.15 * light.to(device)
            x.mul_(gain.exp()).add_(offset).clamp_(-GREY / GREY_SPREAD, (255 - GREY) / GREY_SPREAD)
        yield x.contiguous(memory_format=torch.channels_last), *maps
