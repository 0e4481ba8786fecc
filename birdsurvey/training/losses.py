"""What each network is trained to lower."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from birdsurvey.models import fuzzy
from birdsurvey.models.dam import MAP_PX, Maps
from birdsurvey.models.networks import Networks, rescaled
from birdsurvey.models.scout import LARGE_PX, SCOUT_PX
from birdsurvey.training import targets
from birdsurvey.training.colour import recoloured
from birdsurvey.training.crops import FEW_BIRDS, Batch
from birdsurvey.training.pictures import UNLABELLED
from birdsurvey.training.recipe import Losses, Recipe

SIZES_PX = np.geomspace(2, 200, 400)
LEVEL_STARTS_PX = SIZES_PX[1:][np.diff(fuzzy.patch_level(SIZES_PX)) > 0].tolist()
FAINT = 1e-6
"""A map pixel with less true density is off every bird."""


class Objective(nn.Module):
    """The losses of all the networks on one batch. They share no weights, so they just add up."""

    def __init__(self, networks: Networks, recipe: Recipe) -> None:
        super().__init__()
        self.networks, self.recipe = networks, recipe

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        x = recoloured(batch.pixels, self.recipe.mixture.colour)
        side = x.shape[-1] // MAP_PX
        known = labelled(batch)
        with torch.autocast(x.device.type, enabled=False):
            density = targets.density(batch.birds, side, MAP_PX)
            mask, log_size = targets.discs(batch.birds, side, MAP_PX)
        birds = _sum(density * known)
        weight = (1 + birds / 15) ** -self.recipe.losses.crowd_power
        learning, weights, losses = self.recipe.networks, self.recipe.losses, {}
        if "dam" in learning:
            with torch.autocast(x.device.type, enabled=False):
                lonely = targets.loneliness(batch.birds, weights.lone_px, side, MAP_PX)
            survivors = batch.thinned.clamp(max=weights.survivors).view(-1, 1, 1, 1)
            stress = 1 + (weights.lone + survivors - 1) * lonely
            given, maps = batch.masks[:, None], self.networks.dam(x)
            true_mask = torch.where(given < 0, mask, given)
            terms = dam_losses(maps, density, true_mask, known, weights, stress)
            size_error = _sum((maps.log_size - log_size).abs() * density * mask * known)
            terms["size"] = weights.size * size_error
            if weights.false_birds and maps.mask_logit is not None:
                sure = maps.density * maps.mask_logit.sigmoid() * (density < FAINT) * known
                terms["false_birds"] = weights.false_birds * _sum(sure) * (birds < FEW_BIRDS)
            losses = {name: (term * weight).mean() for name, term in terms.items()}
        if "scout" in learning:
            losses["scout"] = scout_loss(
                self.networks.scout(x), *scout_targets(mask, log_size, known)
            )
        if "ccnns" in learning:
            losses["ccnn"] = self._ccnn_loss(x, batch.birds, known, weight)
        return losses

    def _ccnn_loss(self, x: Tensor, birds: Tensor, known: Tensor, weight: Tensor) -> Tensor:
        """Each CCNN learns from the crops whose birds the fuzzy system would give it."""
        count = (birds[..., 2] > 0).sum(1)
        size = birds[..., 2].sum(1) / count.clamp_min(1)
        ccnns, total = len(self.networks.ccnns), x.new_zeros(())
        for level in range(ccnns):
            ccnn = self.networks.ccnn(level)
            low, high = [0, *LEVEL_STARTS_PX, 1e9][level : level + 2] if ccnns > 1 else (0, 1e9)
            # The bands overlap, since a cell's size is only an estimate.
            suits = ((size > low / 1.3) & (size < high * 1.3) & (count > 0)).float()
            suits = suits + 0.5 * (count == 0)
            # A fixed share of the batch keeps the shapes the same from step to step.
            chosen = (suits + torch.rand_like(suits) * 0.8).topk(len(x) // ccnns).indices
            found = ccnn(rescaled(x[chosen], ccnn.scale))
            side = found.shape[-1]
            with torch.autocast(x.device.type, enabled=False):
                true = targets.gaussians(birds[chosen], ccnn.sigma_px, side, x.shape[-1] / side)
            error = deviance(found, true) * functional.adaptive_avg_pool2d(known[chosen], side)
            total = total + (_sum(error) * (weight * (suits > 0))[chosen]).mean()
        return total


def dam_losses(
    maps: Maps,
    density: Tensor,
    mask: Tensor,
    known: Tensor,
    weights: Losses,
    stress: Tensor | float = 1,
) -> dict[str, Tensor]:
    """The paper's equations 2 to 7 and our shape loss, for each crop, over its known pixels.

    `stress` weighs each pixel in the mask and shape losses.
    """
    true = _sum(density * known)
    both = maps.strong is not None and maps.weak is not None
    counted = [(maps.strong, 1), (maps.weak, 1), (maps.density if both else None, 2)]
    errors = [n * (_sum(each * known) - true).abs() for each, n in counted if each is not None]
    off_birds = []
    if maps.mask_logit is not None:
        off_birds.append(
            functional.binary_cross_entropy_with_logits(maps.mask_logit, mask, reduction="none")
        )
    if maps.weak is not None:
        off_birds.append((1 - mask) * maps.weak**2)
    losses = {
        "count": weights.count * torch.stack(errors).sum(0),
        "mask": weights.mask * (torch.stack(off_birds).sum(0) * known * stress).mean((1, 2, 3)),
    }
    if weights.shape:
        losses["shape"] = weights.shape * _sum(deviance(maps.density, density) * known * stress)
    if weights.regression:
        target = targets.uniform(mask, density) if weights.target == "uniform" else density
        losses["regression"] = weights.regression * _sum((maps.density - target) ** 2 * known)
    return losses


def labelled(batch: Batch) -> Tensor:
    """1 at each map pixel whose birds are known. Ground with no data has none."""
    band = batch.pixels[:, None, ::MAP_PX, ::MAP_PX, 3]
    return ((band > UNLABELLED + 32) | (band == 0)).float()


def scout_targets(mask: Tensor, log_size: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    """Whether each square holds a bird, and a large one, and what each answer weighs.

    A missed bird costs far more than a needless look.
    """
    square, large = SCOUT_PX // MAP_PX, mask * (log_size > math.log(LARGE_PX))
    holds_bird = functional.max_pool2d(torch.cat([mask, large], 1), square)
    return holds_bird, functional.avg_pool2d(known, square) * (1 + 4 * holds_bird)


def scout_loss(logits: Tensor, holds_bird: Tensor, weight: Tensor) -> Tensor:
    """Cross-entropy, for each output that the scout has."""
    holds_bird, weight = (each[:, : logits.shape[1]] for each in (holds_bird, weight))
    return 10 * functional.binary_cross_entropy_with_logits(logits.float(), holds_bird, weight)


def deviance(found: Tensor, true: Tensor) -> Tensor:
    """Half the Poisson deviance at each pixel. It is least where `found` is the mean of `true`."""
    return found - true + true * ((true + 1e-9) / (found + 1e-9)).log()


def _sum(maps: Tensor) -> Tensor:
    return maps.sum((1, 2, 3))
