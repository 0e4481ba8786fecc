"""The maps that labelled dots stand for. Gaussians are separable, so each is one matrix product."""

import math

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

SIGMA = 0.17
"""A bird's Gaussian is this share of its size wide."""
DISC = 0.36
"""A bird's disc in the mask has this share of its size as its radius."""
COMPANY = 3
"""Birds within about this many of their own sizes are neighbours."""


def gaussians(birds: Tensor, sigma_px: Tensor | float, side: int, map_px: float) -> Tensor:
    """Batch × 1 × side × side density, in which each bird has a mass of 1."""
    sigma = torch.as_tensor(sigma_px, device=birds.device).expand(birds.shape[:2])
    return _bells(birds, sigma, map_px**2 / (2 * math.pi * sigma**2), side, map_px)


def density(birds: Tensor, side: int, map_px: float) -> Tensor:
    """Gaussians as wide as their birds call for."""
    return gaussians(birds, (birds[..., 2] * SIGMA).clamp_min(1.4), side, map_px)


def discs(birds: Tensor, side: int, map_px: float) -> tuple[Tensor, Tensor]:
    """A mask of a disc on each bird, and the log of the size of the bird at each of its pixels."""
    size = birds[..., 2].clamp_min(1)
    # A bell is cut at three sigmas, where its neighbours add little.
    sigma = (size * DISC).clamp_min(2.2) / 3
    height = _bells(birds, sigma, torch.ones_like(size), side, map_px)
    log_size = _bells(birds, sigma, size.log(), side, map_px) / height.clamp_min(1e-9)
    return (height > math.exp(-4.5)).float(), log_size


def loneliness(birds: Tensor, most_px: float, side: int, map_px: float) -> Tensor:
    """A map that is 1 over a bird with no neighbours, less over one with some, and 0 off birds."""
    size, real = birds[..., 2].clamp_min(1), birds[..., 2] > 0
    apart = torch.cdist(birds[..., :2], birds[..., :2]) / size[..., None]
    neighbours = (torch.exp(-0.5 * (apart / COMPANY) ** 2) * real[:, None]).sum(2).clamp_min(1)
    sigma = (size * 0.3).clamp_min(2.5)
    height = _bells(birds, sigma, torch.ones_like(size), side, map_px)
    alone = _bells(birds, sigma, (size <= most_px) / neighbours, side, map_px)
    return alone / height.clamp_min(0.25)


def uniform(mask: Tensor, gaussian: Tensor) -> Tensor:
    """PenNet's target: the birds of each connected region of the mask, spread evenly over it."""
    maps = []
    for on_birds, mass in zip(mask[:, 0].cpu().numpy(), gaussian[:, 0].cpu().numpy(), strict=True):
        regions, _ = ndimage.label(on_birds)
        even = np.bincount(regions.ravel(), mass.ravel()) / np.bincount(regions.ravel()).clip(1)
        even[0] = 0
        spread = even[regions]
        # The tails of the Gaussians lie outside the mask, and are birds too.
        maps.append(spread * mass.sum() / max(spread.sum(), 1e-9))
    return torch.from_numpy(np.stack(maps)[:, None]).to(gaussian)


def _bells(birds: Tensor, sigma: Tensor, height: Tensor, side: int, map_px: float) -> Tensor:
    centres = (torch.arange(side, device=birds.device) + 0.5) * map_px
    distance = (centres - birds[..., :2, None]) / sigma[..., None, None]
    across, down = (torch.exp(-0.5 * distance.clamp(-6, 6) ** 2) * (distance.abs() < 6)).unbind(2)
    return ((down * (height * (birds[..., 2] > 0))[..., None]).mT @ across)[:, None]
