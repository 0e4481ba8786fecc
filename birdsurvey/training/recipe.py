"""Every setting of a training run. A recipe file holds those that differ from the defaults."""

from typing import Any, Literal

import yaml
from pydantic import Field, PositiveFloat, ValidationError

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.models.card import Architecture, Strict


class Losses(Strict):
    """The weight of each loss. The paper's DAM is count 1, mask 1000 and shape 0."""

    count: float = Field(0.05, ge=0)
    """The absolute error of a crop's count, for the strong and weak maps, and twice their blend."""
    mask: float = Field(400, ge=0)
    """The paper's ω, on the mask's cross-entropy and on the weak map's square off the birds."""
    shape: float = Field(1, ge=0)
    """Poisson deviance from a Gaussian on each bird. It is unbiased, and gives each bird a peak."""
    regression: float = Field(0, ge=0)
    """Squared error from the target map, as in density regression."""
    target: Literal["gaussian", "uniform"] = "gaussian"
    size: float = Field(0.5, ge=0)
    crowd_power: float = Field(0.6, ge=0, le=1)
    """A crop of n birds weighs (1 + n / 15) to minus this power, so colonies do not rule."""
    lone: float = Field(3, ge=0)
    """A bird with no neighbours weighs this much more, so that it needs none to be found."""
    survivors: float = Field(1, ge=1)
    """The survivors of a thinned crop weigh what all its birds did, up to this many times more."""
    false_birds: float = Field(0, ge=0)
    """Sure mass off the birds, in crops with few. A real survey is mostly such ground."""
    lone_px: float = Field(22, gt=0)
    """Lone birds weigh more up to this size. Larger ones show their shape, and need no help."""


class Mixture(Strict):
    """What the crops show."""

    weights: dict[str, PositiveFloat] = Field(default_factory=dict)
    """How often to draw from each set, by its folder's name. The default is 1."""
    on_birds: float = Field(0.65, ge=0, le=1)
    """The share of a set's crops that are placed on a bird; the rest fall anywhere."""
    bird_px: tuple[float, float] = (5, 90)
    """Birds are shown at sizes in this range."""
    zoom: float = Field(2, ge=1)
    """Crops are enlarged or reduced by up to this factor."""
    halved: float = Field(0, ge=0, le=1)
    """In a set of large birds, the share of crops at the half scale of DAM's second look."""
    drawn: float = Field(0.5, ge=0, le=1)
    """The share of crops with few birds that get a flock."""
    pasted: float = Field(0.2, ge=0, le=1)
    """The share of those flocks that are real birds, cut out, rather than drawn ones."""
    portraits: float = Field(0.35, ge=0, le=1)
    """The share of those flocks that are photographs of single birds, where there are any."""
    strays: float = Field(0.45, ge=0, le=1)
    """The share of crops with few birds that get small birds of mixed kinds, each on its own."""
    dark: float = Field(0, ge=0, le=1)
    """The share of those that are dark and dull, as penguins, auks and shags are from above."""
    dark_flocks: float = Field(0, ge=0, le=1)
    """The share of flocks of small drawn birds, on pale ground, that are dark and dull too."""
    thinned: float = Field(0.4, ge=0, le=1)
    """The share of crops with several real birds in which most are painted out."""
    thermal: float = Field(0.08, ge=0, le=1)
    """The share of crops that are made to look like thermal frames."""
    debris: float = Field(0.3, ge=0, le=1)
    """The share of crops with few birds that get drawn things that are not birds."""
    speckle: float = Field(0.12, ge=0, le=1)
    """The share of bird-free crops that get a field of specks."""
    plain: float = Field(0.06, ge=0, le=1)
    """The share of crops on drawn water, sand or sky."""
    colour: float = Field(1, ge=0)
    """The strength of changes to colour, light and sharpness."""


class Recipe(Strict):
    architecture: Architecture = Architecture()
    """Ignored when training starts from a model, which has its own."""
    pretrained: bool = True
    """Start the trunk from ImageNet weights, which are downloaded from huggingface.co."""
    networks: tuple[Literal["scout", "dam", "ccnns"], ...] = Field(
        ("scout", "dam", "ccnns"), min_length=1
    )
    """The networks that learn. The others stay as they are."""
    steps: int = Field(3000, gt=0)
    batch: int = Field(32, ge=3)
    """Crops per step on each worker."""
    crop_px: int = Field(256, ge=64, multiple_of=64)
    learning_rate: float = Field(1.5e-3, gt=0)
    backbone_rate: float = Field(0.3, ge=0)
    """The ImageNet layers learn at this share of the rate."""
    weight_decay: float = Field(0.05, ge=0)
    muon: bool = False
    """Hidden kernels learn by Muon, and not by AdamW."""
    freeze_norms: bool = False
    """Keep batch normalisation's statistics, as small batches of one site must."""
    losses: Losses = Losses()
    mixture: Mixture = Mixture()
    hold_back: float = Field(0.1, ge=0, le=0.5)
    """The share of each set that is kept from training, to fit the decisions and score them."""
    leave_out: tuple[str, ...] = ()
    """Patterns of `set/image` that are held back whole, to stand for new sites."""
    lures: bool = False
    """Count the data with the starting model, and dwell on its false birds: the hard negatives."""
    searched_megapixels: float = Field(30, gt=0)
    """How much of each set is counted for that."""
    ground_zooms: tuple[PositiveFloat, ...] = ()
    """A set with no birds is also searched and shown at these zooms, where it fools anew."""
    checkpoint_steps: int = Field(500, gt=0)
    seed: int = Field(0, ge=0)


ADAPTING: dict[str, Any] = {
    "steps": 250,
    "batch": 8,
    "crop_px": 128,
    "learning_rate": 1e-3,
    "weight_decay": 0,
    "freeze_norms": True,
    # With few birds, showing them often would teach that anything like them is one.
    "losses": {"count": 0.3},
    "mixture": {"on_birds": 0.2, "zoom": 1.25, "halved": 0.5, "colour": 0.3}
    | {"drawn": 0.05, "debris": 0.1, "speckle": 0.03, "plain": 0.02, "thermal": 0, "strays": 0.05},
    "hold_back": 0.2,
    "lures": True,
    "checkpoint_steps": 125,
}
"""The defaults that differ when training starts from a model: a short run, close to the site."""


def load_recipe(path: str | None, adapting: bool = False) -> Recipe:
    """The defaults, with what a YAML file changes."""
    if path and storage.stat(path) is None:
        raise UsageError(f"{path}: there is no such recipe. Check the path.")
    try:
        changes = (yaml.safe_load(storage.read(path)) or {}) if path else {}
        return Recipe.model_validate(overlaid(ADAPTING if adapting else {}, changes))
    except yaml.YAMLError as error:
        raise UsageError(f"{path}: it is not valid YAML: {error}") from error
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(map(str, first["loc"])) or "the recipe"
        cause = "there is no such setting" if first["type"] == "extra_forbidden" else first["msg"]
        raise UsageError(f"{path}: {name}: {cause}. See docs/training.md.") from error


def overlaid(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {name: overlaid(base.get(name), value) for name, value in changes.items()}
