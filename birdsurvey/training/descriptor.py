"""Giving DAM its descriptor: the main ways in which possible birds differ, to the trunk."""

import numpy as np
import torch
from torch.nn import functional

from birdsurvey.models.card import DESCRIPTOR
from birdsurvey.models.file import ModelFile
from birdsurvey.models.networks import Networks
from birdsurvey.training.colour import recoloured
from birdsurvey.training.crops import Crops

MOST_BATCHES, PLACES = 60, 3
SPREAD = 2
"""A descriptor's numbers have about this standard deviation, so they round to a few bits."""


def with_descriptor(model: ModelFile, crops: Crops, device: torch.device) -> ModelFile:
    """The model with the principal components of its trunk at the heaviest places of some crops."""
    dam = Networks.load(model).frozen(model.card, device, torch.float32).dam
    torch.manual_seed(crops.recipe.seed)
    rows = []
    with torch.inference_mode():
        for step in range(min(MOST_BATCHES, crops.recipe.steps)):
            x = recoloured(crops[step].pixels.to(device), 0)
            appearance = dam.trunk.encode(x)[1]
            height, width = appearance.shape[-2:]
            mass = functional.adaptive_avg_pool2d(dam(x).density, (height, width))
            places = mass.flatten(2).topk(PLACES).indices.expand(-1, appearance.shape[1], -1)
            rows.append(appearance.flatten(2).gather(2, places).mT.flatten(0, 1).cpu().numpy())
    features = np.vstack(rows).astype(float)
    mean = features.mean(0)
    variances, axes = np.linalg.eigh(np.cov(features.T))
    variances, axes = variances[-DESCRIPTOR:].clip(1e-12), axes[:, -DESCRIPTOR:]
    # Partly evened out, so that no one component rules the likeness of two birds.
    kernel = (axes * variances**-0.35).T * SPREAD / np.sqrt(np.mean(variances**0.3))
    weights = model.weights() | {
        "dam.descriptor.weight": np.ascontiguousarray(kernel[..., None, None], np.float32),
        "dam.descriptor.bias": (-kernel @ mean).astype(np.float32),
    }
    architecture = model.card.architecture.model_copy(update={"descriptor": True})
    return ModelFile.pack(model.card.model_copy(update={"architecture": architecture}), weights)
