"""Distilling DAM into the scout: it learns to suspect only the birds that DAM finds."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from birdsurvey.models.dam import MAP_PX
from birdsurvey.models.file import ModelFile
from birdsurvey.models.layers import GREY, GREY_SPREAD
from birdsurvey.models.networks import Networks, counting_type, normalised
from birdsurvey.models.scout import SCOUT_PX
from birdsurvey.training import targets
from birdsurvey.training.crops import Batch, Crops
from birdsurvey.training.loop import Exercise, Learner
from birdsurvey.training.losses import labelled, scout_loss, scout_targets
from birdsurvey.training.recipe import Recipe
from birdsurvey.training.showings import shown

SEEN = 0.5
"""DAM finds a bird for certain where its mask reaches this."""


class Distiller(Learner):
    """Looking for birds that DAM would miss anyway only makes a scout pass clutter."""

    def __init__(
        self, networks: Networks, recipe: Recipe, device: torch.device, model: ModelFile
    ) -> None:
        """`model` has the DAM that the scout is to serve."""
        super().__init__(networks, recipe, device)
        self._dtype = counting_type(model.card, device)
        self._dam = Networks.load(model).frozen(model.card, device, self._dtype).dam

    def exercises(self, crops: Crops, loaders: int) -> Iterator[Exercise]:
        for squares in shown(crops, self.step, self.device, self._squares):
            yield partial(self._losses, *squares)

    def _squares(self, batch: Batch, x: Tensor) -> tuple[Tensor, Tensor]:
        mask, log_size = targets.discs(batch.birds, x.shape[-1] // MAP_PX, MAP_PX)
        holds_bird, weight = scout_targets(mask, log_size, labelled(batch))
        pixels = (x * GREY_SPREAD + GREY + 0.5).byte().contiguous(memory_format=torch.channels_last)
        with torch.no_grad():
            found = self._dam(normalised(pixels, self._dtype)).mask_logit.sigmoid()
        seen = functional.max_pool2d(found * mask, SCOUT_PX // MAP_PX)
        return holds_bird, weight * torch.where(holds_bird > 0, (seen / SEEN).clamp(max=1), 1)

    def _losses(self, x: Tensor, holds_bird: Tensor, weight: Tensor) -> dict[str, Tensor]:
        return {"scout": scout_loss(self.networks.scout(x), holds_bird, weight)}
