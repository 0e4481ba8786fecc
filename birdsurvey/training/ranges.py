"""Measuring the range of every activation, which lets a CPU count in int8."""

import numpy as np
import torch

from birdsurvey.models import int8
from birdsurvey.models.file import ModelFile
from birdsurvey.models.networks import Networks, rescaled
from birdsurvey.training.colour import recoloured
from birdsurvey.training.crops import Crops
from birdsurvey.training.recipe import Recipe
from birdsurvey.training.scoring import Sets

MOST_BATCHES = 8


def with_ranges(model: ModelFile, sets: Sets, recipe: Recipe, device: torch.device) -> ModelFile:
    """The model, with ranges wide enough for training crops and for what it was measured on."""
    if model.card.architecture.trunk != "light":  # The others also compute between their layers.
        return model
    networks = Networks.load(model).frozen(model.card, device, torch.float32)
    crops = Crops(sets, recipe)
    torch.manual_seed(recipe.seed)
    with torch.inference_mode(), int8.measuring(networks, model.card.ranges) as ranges:
        for step in range(min(MOST_BATCHES, recipe.steps)):
            x = recoloured(crops[step].pixels.to(device), recipe.mixture.colour)
            for some in x.split(8):
                networks.scout(some)
                networks.dam(some)
                for ccnn in map(networks.ccnn, range(len(networks.ccnns))):
                    ccnn(rescaled(some, ccnn.scale))
    return model.changed(
        ranges={
            name: tuple(map(tuple, np.round(each, 3).tolist())) for name, each in ranges.items()
        }
    )
