"""The settings that a model file carries with it."""

from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, PositiveInt, model_validator

FORMAT = 2
DESCRIPTOR = 16
"""How many small whole numbers say what a peak looks like."""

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
    ccnn_channels: tuple[PositiveInt, PositiveInt] = (1000, 400)
    """The widths of a CCNN's two 1 × 1 layers."""
    scout_channels: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt] = (32, 48, 80, 128)
    scout_sizes: bool = False
    """Whether the scout also says where birds are large, so that it passes less from afar."""
    descriptor: bool = False
    """Whether DAM also says what each place looks like. Training adds that as it ends."""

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
    """The weights of a logistic model of whether a peak is a bird. See decision/judge.py.

    Unfitted, it takes a peak with half a bird's mass for a bird.
    """

    bias: float = 2.0
    mass: float = 3.0
    mask: float = 0
    sure: float = 0
    tiny: float = 0
    tiny_mask: float = 0
    large: float = 0
    large_mass: float = 0
    far: float = 0
    clear: float = 0
    alike: float = 0
    peers: float = 0
    standing: float = 0
    smaller: float = 0
    larger: float = 0
    likeness: float = 0
    dim: float = 0
    familiar: float = 0


class NeighbourJudge(Strict):
    """The judge of a model of format 1. See decision/neighbours.py."""

    bias: float
    mass: float
    sure: float
    large: float
    flock: float
    clarity: float
    smaller: float


class Lesson(NamedTuple):
    """A candidate that a person judged. See decision/lessons.py."""

    image_id: str
    is_bird: bool
    doubt: float
    odds: float
    size_px: float
    descriptor: tuple[int, ...]


class BirdClass(Strict):
    """A species, a sex, an age, or anything else that is counted apart."""

    name: str
    scientific_name: str | None = None
    left_out: bool = False
    """Its members are in no count, as decoys are."""


class Example(Strict):
    """A bird that a person named. It is kept as pixels, which any weights can read."""

    image_id: str
    x: float
    y: float
    size_px: float
    usual_px: float
    """The size of the birds in its survey."""
    label: str
    png: str
    """Its close-up, in base 64."""


class Decisions(Strict):
    """How maps become birds. Training fits these on labels that it held back."""

    scout: float = Field(0.0, ge=0, le=1)
    """A cell is empty where the scout's probability is below this. At 0, DAM sees every cell."""
    spot: float = Field(0.0, ge=0, le=1)
    """In the other cells, DAM looks only around the squares that reach this. At 0, at them all."""
    far_scout: float = Field(0.0, ge=0, le=1)
    """The same as `scout` at quarter scale, for huge birds."""
    second_look: float = Field(0.5, ge=0, le=1)
    """The share of the look at half scale in the map of a big bird."""
    accnn_weight: float = Field(0.0, ge=0, le=1)
    """A-CCNN's say in how many birds a crowd holds. At 0 it is not run."""
    accnn_gains: tuple[float, float, float] = (1, 1, 1)
    """Each CCNN's map is multiplied by this, since birds that touch blur into fewer."""
    crowded: float = Field(0.0, ge=0)
    """A cell is a crowd where its birds' boxes add up to this share of it."""
    judge: Judge | NeighbourJudge = Judge()
    least: float = Field(0.5, ge=0, le=1)
    """A peak is a bird when the judge gives it at least this probability."""
    faintest: float = Field(0.0, ge=0)
    """A peak with less mass is no bird, whatever the judge says."""
    crowding: float = Field(1.0, gt=0)
    """A peak stands for its mass times this many birds, rounded, and at least one."""
    haze: float = Field(0.25, ge=0)
    """Where there is no judge, as for A-CCNN alone, a bird of average size must be this sure."""
    lessons: tuple[Lesson, ...] = ()
    """They move the judge's scores towards what people said of candidates like them."""

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, fields: Any) -> Any:
        if not (isinstance(fields, dict) and "look_scales" in fields):
            return fields
        rest = {name: value for name, value in fields.items() if not name.startswith("look_")}
        second_look = fields["look_weights"][2] * (fields["look_scales"][2] != 1)
        return rest | {"second_look": second_look, "far_scout": fields["scout"]}


class Card(Strict):
    """Everything about a model but its weights."""

    format: int = FORMAT
    name: str = "unnamed"
    architecture: Architecture = Architecture()
    decisions: Decisions = Decisions()
    ranges: Ranges = {}
    """For int8, the range of each layer's inputs and output. Without them, a CPU uses floats."""
    classes: tuple[BirdClass, ...] = ()
    examples: tuple[Example, ...] = ()
    """Those by which the birds are given their classes."""
    training: dict[str, JsonValue] = {}
    """The recipe, the data and the held-back scores, for the record."""

    def with_lessons(self, lessons: tuple[Lesson, ...]) -> Self:
        """Lessons speak of one model's descriptors, so new weights start with none."""
        decisions = self.decisions.model_copy(update={"lessons": lessons})
        return self.model_copy(update={"decisions": decisions})
