"""The settings that a model file carries with it."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

FORMAT = 1

Trunk = Literal["light", "csrnet", "can", "pennet"]
Range = tuple[float, float]
Ranges = dict[str, tuple[Range, ...]]


class Strict(BaseModel):
    """Settings that cannot change, and that refuse a misspelt name."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class Architecture(Strict):
    """Which networks the model holds."""

    trunk: Trunk = "light"
    strong: bool = True
    """DAM's mask and intermediate decoders. Without them, one decoder gives the map."""
    weak: bool = True
    """DAM's weak decoder. With `strong` too, the attention module blends the two."""
    patches_px: tuple[int, ...] = (96, 192, 384)
    """One CCNN is trained per patch size: three sizes for A-CCNN, or one."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.strong or self.weak):
            raise ValueError("strong and weak cannot both be false")
        sizes = self.patches_px
        if len(sizes) not in (1, 3) or sorted(set(sizes)) != list(sizes):
            raise ValueError("patches_px takes one size, or three in rising order")
        if not set(sizes) <= {48, 72, 96, 144, 192, 288, 384}:
            raise ValueError("a patch size is one of 48, 72, 96, 144, 192, 288 and 384")
        return self


class Judge(Strict):
    """The weights of a logistic model of whether a peak is a bird. See decision/judge.py."""

    bias: float = -1.2
    mass: float = 0.66
    sure: float = 2.15
    """Mass times mask, squared."""
    large: float = 1.55
    """Mass, where the peak is large enough to show a bird's shape: from 24 px, fully at 48."""
    flock: float = 0.73
    """How many sure peaks of this size are around."""
    clarity: float = 2.7
    """The mean mass of all the peaks around."""
    smaller: float = -1.36
    """How much smaller this peak is than the sure ones around."""


class Decisions(Strict):
    """How maps become birds. Training fits these on labels that it held back."""

    scout: float = Field(0.0, ge=0, le=1)
    """A cell is empty where the scout's probability is below this. At 0, DAM sees every cell."""
    look_scales: tuple[float, float, float] = (1.0, 1.0, 0.5)
    """The scale of DAM's second look, for each patch size. At 1 there is none."""
    look_weights: tuple[float, float, float] = (0.5, 0.0, 1.0)
    """The second look's share of DAM's map."""
    accnn_weight: float = Field(0.0, ge=0, le=1)
    """A-CCNN's share of the blended map."""
    judge: Judge = Judge()
    least: float = Field(0.35, gt=0, lt=1)
    """A peak is a bird when the judge gives it at least this probability."""
    faintest: float = Field(0.25, ge=0)
    """A peak with less mass is no bird, whatever its company."""
    crowding: float = Field(1.0, gt=0)
    """A peak stands for its mass times this many birds, rounded, and at least one."""


class Card(Strict):
    """Everything about a model but its weights."""

    format: int = FORMAT
    name: str = "unnamed"
    architecture: Architecture = Architecture()
    decisions: Decisions = Decisions()
    ranges: Ranges = {}
    """For int8, the range of each layer's inputs and output. Without them, a CPU uses floats."""
    training: dict[str, JsonValue] = {}
    """The recipe, the data and the held-back scores, for the record."""
