"""`survey.json`: what was counted, how, and with what outcome."""

import json
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, field_serializer, field_validator, model_validator

from birdsurvey import storage
from birdsurvey.errors import UsageError

FORMAT = 1
RECORD = "survey.json"


class _Open(BaseModel):
    """Keeps the fields that a later release adds to this format."""

    model_config = ConfigDict(extra="allow", protected_namespaces=())


class _Totalled(_Open):
    @model_validator(mode="before")
    @classmethod
    def _with_model_count(cls, fields: Any) -> Any:
        """Until people change it, and in birdsurvey 0.1, the total is the model's."""
        return {"model_count": fields.get("total"), **fields} if type(fields) is dict else fields


class GroupTotal(_Totalled):
    group: str
    kind: str
    total: int | None
    """Null where no image of the group could be counted."""
    model_count: int | None = None
    estimate: Any = None
    images: int
    overlap: float
    """The share of the images' ground that another image of the group also shows."""
    seam_birds: int
    """Birds so near a seam between photos that they may be counted twice or missed."""


class Failure(_Open):
    image: str
    error: str


class ClassTotal(_Open):
    name: str
    scientific_name: str | None = None
    left_out: bool = False
    examples: int = 0
    """How many birds people gave this name, here or where the model was taught."""
    count: int = 0
    """For a class that is left out, how many birds it keeps out of the total."""


class Model(_Open):
    name: str
    sha256: str
    classes: list[ClassTotal] = []
    """Those that came with the model."""


class Taught(_Open):
    """What the model's birds were last decided with."""

    digest: str = ""
    lessons: int = 0
    """The candidates that people's marks spoke of."""
    unread: str | None = None
    """Why some birds could not be looked at for their class."""


class Learnt(_Open):
    """The outcome of the last `learn`. Each score has a `count_error` and an `f1`."""

    kept: Literal["before", "after"]
    before: dict[str, Any]
    after: dict[str, Any]
    message: str


class ImageCounts(_Open):
    counted: int
    unusable: int
    failed: int


class Marked(_Open):
    """What people have marked, all of which is in the result's numbers."""

    plots: int = 0
    corrections: int = 0
    answers: int = 0
    left_out: int = 0
    """The plots and corrections that are kept, but lie wholly or partly on no counted ground."""
    digest: str = ""


class Work(_Open):
    """What the run that finished the result did. Resumed blocks add no pixels or seconds."""

    blocks: int = 0
    resumed_blocks: int = 0
    reused_images: int = 0
    """Those whose candidates were all there from an earlier count."""
    pixels: int = 0
    workers: int = 0
    devices: list[str] = []
    retries: int = 0
    worker_deaths: int = 0
    peak_gpu_bytes: int = 0
    stage_seconds: dict[str, float] = {}
    """Summed over workers and threads."""


class Record(_Totalled):
    format: int = FORMAT
    status: Literal["complete", "partial"]
    total: int
    model_count: int = 0
    total_kind: Literal["birds", "sightings"]
    estimate: Any = None
    """For the whole survey, once it is reviewed."""
    expanded: Any = None
    """With `--sample-of`, the birds on the whole ground. Every other number is of that seen."""
    marked: Marked | None = None
    """None in a result of birdsurvey 0.1, whose birds are the model's alone."""
    taught: Taught | None = None
    learnt: Learnt | None = None
    classes: list[ClassTotal] = []
    target: str
    groups: list[GroupTotal]
    images: ImageCounts
    pixels: int
    """The ground that was counted, without what was masked or left to another image."""
    failures: list[Failure]
    set_aside: dict[str, str] = {}
    """The other files among the inputs, each with the reason why it is not counted."""
    notes: list[str]
    inputs: list[str]
    settings: dict[str, Any]
    fingerprint: str
    """A digest of the model, and of the settings and polygons that can change the tables."""
    model: Model
    versions: dict[str, str]
    finished_at: datetime
    timings: dict[str, float]
    """Seconds on the clock."""
    work: Work

    @field_serializer("total", "model_count", when_used="json")
    def _null_if_unseen(self, birds: int) -> int | None:
        """Where no image could be counted, a 0 in the file would read as an empty colony."""
        return birds if self.images.counted else None

    @field_validator("total", "model_count", mode="before")
    @classmethod
    def _no_rows_if_null(cls, birds: object) -> object:
        return 0 if birds is None else birds

    @classmethod
    def read(cls, result: str) -> Self | None:
        """The record in a result folder, or None if there is none."""
        path = storage.join(result, RECORD)
        try:
            fields = json.loads(storage.read(path))
            if fields["format"] > FORMAT:
                raise UsageError(f"{path}: a newer birdsurvey wrote this. Upgrade to use it.")
            return cls.model_validate(fields)
        except storage.MissingError:
            return None
        except (KeyError, TypeError, ValueError) as error:
            raise UsageError(
                f"{path}: this file is not as birdsurvey writes it. "
                "Move it away, or use another folder."
            ) from error

    def write(self, result: str) -> None:
        storage.write(storage.join(result, RECORD), self.model_dump_json(indent=2).encode())
