"""Every setting of a training run. A recipe file holds those that differ from the defaults."""

from typing import Literal

from pydantic import Field

from birdsurvey.models.card import Architecture, Decisions, Strict


class Losses(Strict):
    """The weight of each loss. The paper's DAM is count 1, mask 1000 and shape 0."""

    count: float = Field(0.05, ge=0)
    """The absolute error of a crop's count: for the strong and weak maps, and twice for the blend."""
    mask: float = Field(1000, ge=0)
    """The paper's ω, on the mask's cross-entropy and on the weak map's square off the birds."""
    shape: float = Field(1, ge=0)
    """Poisson deviance from a Gaussian on each bird. It is unbiased, and gives each bird a peak."""
    regression: float = Field(0, ge=0)
    """Squared error from the target map, as in density regression."""
    target: Literal["gaussian", "uniform"] = "gaussian"
    size: float = Field(0.5, ge=0)
    crowd_power: float = Field(0.6, ge=0, le=1)
    """A crop of n birds weighs (1 + n / 15) to minus this power, so colonies do not rule."""


class Mixture(Strict):
    """What the crops show."""

    weights: dict[str, float] = {}
    """How often to draw from each set, by its folder's name. The default is 1."""
    on_birds: float = Field(0.65, ge=0, le=1)
    """The share of a set's crops that are placed on a bird; the rest fall anywhere."""
    bird_px: tuple[float, float] = (5, 90)
    """Birds are shown at sizes in this range."""
    zoom: float = Field(2, ge=1)
    """Crops are enlarged or reduced by up to this factor."""
    drawn: float = Field(0.5, ge=0, le=1)
    """The share of crops with few birds that get a flock."""
    pasted: float = Field(0.2, ge=0, le=1)
    """The share of those flocks that are real birds, cut out, rather than drawn ones."""
    debris: float = Field(0.35, ge=0, le=1)
    """The share of crops with few birds that get drawn things that are not birds."""
    plain: float = Field(0.06, ge=0, le=1)
    """The share of crops on drawn water, sand or sky."""
    colour: float = Field(1, ge=0)
    """The strength of changes to colour, light and sharpness."""


class Recipe(Strict):
    architecture: Architecture = Architecture()
    """Ignored when training starts from a model, which has its own."""
    pretrained: bool = True
    """Start the trunk from ImageNet weights, which are downloaded from huggingface.co."""
    steps: int = Field(3000, gt=0)
    batch: int = Field(32, ge=3)
    """Crops per step on each worker."""
    crop_px: int = Field(256, ge=64, multiple_of=64)
    learning_rate: float = Field(1.5e-3, gt=0)
    backbone_rate: float = Field(0.3, ge=0)
    """The ImageNet layers learn at this share of the rate."""
    weight_decay: float = Field(0.05, ge=0)
    freeze_norms: bool = False
    """Keep batch normalisation's statistics, as small batches of one site must."""
    losses: Losses = Losses()
    mixture: Mixture = Mixture()
    decisions: Decisions = Decisions()
    """Used as they are where too few labels can be held back to fit them."""
    hold_back: float = Field(0.1, ge=0, le=0.5)
    checkpoint_steps: int = Field(500, gt=0)
    seed: int = Field(0, ge=0)
