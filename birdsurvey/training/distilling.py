"""Distilling: a narrow DAM and the scout learn from the maps of a wider DAM, their mentor."""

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
from birdsurvey.training.losses import deviance, labelled, scout_loss, scout_targets
from birdsurvey.training.recipe import Recipe
from birdsurvey.training.showings import shown, turned, turned_back

DAM_SHOWINGS, SCOUT_SHOWINGS = 3, 6
APPEARANCE = 3
"""The weight of the share of the mentor's appearance that the trunk's does not explain."""
SEEN = 0.5
"""The mentor finds a bird for certain where its mask reaches this."""
SOFTENING = 2
"""Mask logits are divided by this, so that the mentor's small doubts are learnt too."""


class Mentor:
    """A trained DAM, whose maps stand in for labels."""

    def __init__(self, model: ModelFile, device: torch.device) -> None:
        self.dtype = counting_type(model.card, device)
        self.dam = Networks.load(model).frozen(model.card, device, self.dtype).dam

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Its density, log size and mask logit as three channels, and its trunk's appearance."""
        pixels = (x * GREY_SPREAD + GREY + 0.5).byte().contiguous(memory_format=torch.channels_last)
        with torch.no_grad():
            features, appearance = self.dam.trunk.encode(normalised(pixels, self.dtype))
            maps = self.dam.decode(features, appearance)
        assert maps.mask_logit is not None
        return torch.cat([maps.density, maps.log_size, maps.mask_logit], 1), appearance


class Distiller(Learner):
    """Its DAM learns from no label. Its scout learns only the birds that the mentor finds."""

    def __init__(
        self, networks: Networks, recipe: Recipe, device: torch.device, mentor: ModelFile
    ) -> None:
        super().__init__(networks, recipe, device)
        self.mentor = Mentor(mentor, device)

    def exercises(self, crops: Crops, loaders: int) -> Iterator[Exercise]:
        if self.recipe.networks == ("scout",):
            for squares in shown(crops, self.step, self.device, SCOUT_SHOWINGS, self._squares):
                yield partial(self._scout_losses, *squares)
            return
        for x, maps, *appearances in shown(crops, self.step, self.device, DAM_SHOWINGS, self._maps):
            yield partial(self._dam_losses, x, maps, appearances[self.step % DAM_SHOWINGS])

    def _maps(self, _: Batch, x: Tensor) -> tuple[Tensor, ...]:
        """The mean of the mentor's maps over all showings, and its appearance in each.

        That mean is better than any one of them, which makes up for the narrow trunk.
        """
        seen = (
            [turned_back(each, showing) for each in self.mentor(turned(x, showing))]
            for showing in range(DAM_SHOWINGS)
        )
        maps, appearances = zip(*seen, strict=True)
        return torch.stack(maps).mean(0), *appearances

    def _dam_losses(self, x: Tensor, maps: Tensor, appearance: Tensor) -> dict[str, Tensor]:
        dam, weights = self.networks.dam, self.recipe.losses
        features, own_appearance = dam.trunk.encode(x)
        ours, (density, log_size, mask_logit) = (
            dam.decode(features, own_appearance),
            maps.split(1, 1),
        )
        assert ours.mask_logit is not None
        with torch.autocast(x.device.type, enabled=False):
            # One bird matters more where few stand around it.
            company = functional.avg_pool2d(density, 8, divisor_override=1)
            company = functional.avg_pool2d(company, 5, 1, 2, divisor_override=1)
            weight = functional.interpolate(
                (1 + company / 2) ** -weights.crowd_power, scale_factor=8
            )
            soft = (mask_logit / SOFTENING).sigmoid()
            mask, least = (
                functional.binary_cross_entropy_with_logits(each / SOFTENING, soft, weight)
                for each in (ours.mask_logit, mask_logit)
            )
            shape = deviance(ours.density, density) * weight
            size = (ours.log_size - log_size).abs() * density * weight
            return {
                "mask": weights.mask * SOFTENING**2 * (mask - least),
                "shape": weights.shape * shape.sum() / len(x),
                "size": weights.size * size.sum() / len(x),
                "appearance": APPEARANCE
                * unexplained(own_appearance, appearance, (soft + 0.02) * weight),
            }

    def _squares(self, batch: Batch, x: Tensor) -> tuple[Tensor, Tensor]:
        """Looking for birds that DAM would miss anyway only makes a scout pass clutter."""
        mask, log_size = targets.discs(batch.birds, x.shape[-1] // MAP_PX, MAP_PX)
        holds_bird, weight = scout_targets(mask, log_size, labelled(batch))
        mask_logit = self.mentor(x)[0][:, 2:]
        seen = functional.max_pool2d(mask_logit.sigmoid() * mask, SCOUT_PX // MAP_PX)
        return holds_bird, weight * torch.where(holds_bird > 0, (seen / SEEN).clamp(max=1), 1)

    def _scout_losses(self, x: Tensor, holds_bird: Tensor, weight: Tensor) -> dict[str, Tensor]:
        return {"scout": scout_loss(self.networks.scout(x), holds_bird, weight)}


def unexplained(ours: Tensor, theirs: Tensor, weight: Tensor) -> Tensor:
    """The share of their features' variance that no linear mix of ours explains."""
    weight = functional.adaptive_avg_pool2d(weight, (ours.shape[2], ours.shape[3])).reshape(-1, 1)
    weight = weight / weight.sum()
    rows = (each.permute(0, 2, 3, 1).flatten(0, 2).float() for each in (ours, theirs))
    x, y = ((each - weight.T @ each) * weight.sqrt() for each in rows)
    with torch.no_grad():
        own = x.T @ x
        own.diagonal().add_(1e-3 * own.diagonal().mean() + 1e-12)
        mix: Tensor = torch.linalg.solve(own, x.T @ y)
    return (x @ mix - y).square().sum() / (y.square().sum() + 1e-12)
