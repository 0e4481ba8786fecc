"""Distilling: a narrow DAM learns to give the maps of the wider one that it was cut from."""

from collections.abc import Iterator
from functools import lru_cache, partial

import torch
from torch import Tensor
from torch.nn import functional

from birdsurvey.models.dam import Dam, Maps
from birdsurvey.models.file import ModelFile
from birdsurvey.models.layers import GREY, GREY_SPREAD
from birdsurvey.models.networks import Networks, counting_type, normalised
from birdsurvey.training.colour import recoloured
from birdsurvey.training.crops import Crops
from birdsurvey.training.loop import Exercise, Learner
from birdsurvey.training.losses import deviance
from birdsurvey.training.recipe import Losses, Recipe

Features = tuple[Tensor, Tensor]
SHOWINGS, APART = 3, 40
"""A batch costs as much to make as to learn from, so it is shown again this many batches later."""
FEATURES = 2
"""The weight of the share of the mentor's features that the trunk's do not explain."""
SOFTENING = 2
"""Mask logits are divided by this, so that the mentor's small doubts are learnt too."""


class Mentor:
    """A trained DAM, whose maps stand in for labels."""

    def __init__(self, model: ModelFile, device: torch.device) -> None:
        self.dtype = counting_type(model.card, device)
        self.dam = Networks.load(model).frozen(model.card, device, self.dtype).dam

    def __call__(self, x: Tensor) -> tuple[Features, Maps]:
        pixels = (x * GREY_SPREAD + GREY + 0.5).byte().contiguous(memory_format=torch.channels_last)
        with torch.no_grad(), torch.autocast(x.device.type, enabled=False):
            features = self.dam.trunk.encode(normalised(pixels, self.dtype))
            return features, self.dam.decode(*features)


class Distiller(Learner):
    """Its DAM learns from a mentor's maps, and from no label."""

    def __init__(
        self, networks: Networks, recipe: Recipe, device: torch.device, mentor: ModelFile
    ) -> None:
        super().__init__(networks, recipe, device)
        self.mentor = Mentor(mentor, device)

    def exercises(self, crops: Crops, loaders: int) -> Iterator[Exercise]:
        for x in shown(crops, self.step, self.device):
            yield partial(mentored_losses, self.networks.dam, self.mentor, x, self.recipe.losses)


def shown(crops: Crops, start: int, device: torch.device) -> Iterator[Tensor]:
    """The pictures of each step from `start` on. Each showing is mirrored and lit anew."""
    recipe = crops.recipe

    @lru_cache(SHOWINGS * SHOWINGS * APART)
    def made(number: int) -> Tensor:
        torch.manual_seed(hash((recipe.seed, number)) % 2**63)
        return recoloured(crops[number].pixels.to(device), recipe.mixture.colour).half()

    for step in range(start, recipe.steps):
        number, showing = divmod(step, SHOWINGS)
        x = made(max(number - showing * APART, number % APART)).float()
        if showing:
            x = x.flip(3) if showing == 1 else x.transpose(2, 3).flip(2)
            light = torch.randn(2, len(x), 1, 1, 1, generator=torch.Generator().manual_seed(step))
            gain, offset = 0.15 * light.to(device)
            x = (x * gain.exp() + offset).clamp(-GREY / GREY_SPREAD, (255 - GREY) / GREY_SPREAD)
        yield x.contiguous(memory_format=torch.channels_last)


def mentored_losses(dam: Dam, mentor: Mentor, x: Tensor, weights: Losses) -> dict[str, Tensor]:
    """How far a DAM's maps and features are from its mentor's."""
    their_features, theirs = mentor(x)
    ours = dam.decode(*(features := dam.trunk.encode(x)))
    assert ours.mask_logit is not None and theirs.mask_logit is not None
    with torch.autocast(x.device.type, enabled=False):
        # One bird matters more where few stand around it.
        company = functional.avg_pool2d(theirs.density, 8, divisor_override=1)
        company = functional.avg_pool2d(company, 5, 1, 2, divisor_override=1)
        weight = functional.interpolate((1 + company / 2) ** -weights.crowd_power, scale_factor=8)
        soft = (theirs.mask_logit / SOFTENING).sigmoid()
        mask, least = (
            functional.binary_cross_entropy_with_logits(each / SOFTENING, soft, weight)
            for each in (ours.mask_logit, theirs.mask_logit)
        )
        size = (ours.log_size - theirs.log_size).abs() * theirs.density * weight
        birdlike = (soft + 0.02) * weight
        return {
            "mask": weights.mask * SOFTENING**2 * (mask - least),
            "shape": weights.shape
            * (deviance(ours.density, theirs.density) * weight).sum()
            / len(x),
            "size": weights.size * size.sum() / len(x),
            "features": FEATURES
            * sum(
                unexplained(*pair, birdlike) for pair in zip(features, their_features, strict=True)
            ),
        }


def unexplained(ours: Tensor, theirs: Tensor, weight: Tensor) -> Tensor:
    """The share of their features' variance that no linear mix of ours explains."""
    weight = functional.adaptive_avg_pool2d(weight, (ours.shape[2], ours.shape[3])).reshape(-1, 1)
    weight = weight / weight.sum()
    with torch.autocast(ours.device.type, enabled=False):
        rows = (each.permute(0, 2, 3, 1).flatten(0, 2).float() for each in (ours, theirs))
        x, y = ((each - weight.T @ each) * weight.sqrt() for each in rows)
        with torch.no_grad():
            own = x.T @ x
            own.diagonal().add_(1e-3 * own.diagonal().mean() + 1e-12)
            mix = torch.linalg.solve(own, x.T @ y)
        return (x @ mix - y).square().sum() / (y.square().sum() + 1e-12)
