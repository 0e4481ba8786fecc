"""The model file: safetensors weights, with the card in its header. Nothing is unpickled."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.models.card import FORMAT, Card

BUNDLED = Path(__file__).with_name("bundled.safetensors")
CARD_KEY = "birdsurvey"


@dataclass(frozen=True)
class ModelFile:
    """A model as it is stored. Using one does not load torch."""

    card: Card
    data: bytes = field(repr=False)

    @classmethod
    def load(cls, path: str | Path | None = None) -> Self:
        """The model at a local or S3 path. None and "bundled" are the bundled model."""
        path = str(BUNDLED if path in (None, "bundled") else path)
        if storage.stat(path) is None:
            raise UsageError(f"{path}: there is no such model file. Check the path.")
        return cls.parse(storage.read(path), path)

    @classmethod
    def parse(cls, data: bytes, path: str) -> Self:
        """The model in the bytes of a file."""
        try:
            safetensors.deserialize(data)
            header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
            card = json.loads(header["__metadata__"][CARD_KEY])
            if card["format"] > FORMAT:
                raise UsageError(f"{path}: a newer birdsurvey wrote this model. Upgrade to use it.")
            return cls(Card.model_validate(card), data)
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
            raise UsageError(
                f"{path}: this is not a whole birdsurvey model. "
                "Give a file that `birdsurvey train` wrote, or copy it again."
            ) from error

    @classmethod
    def pack(cls, card: Card, weights: Mapping[str, NDArray[Any]]) -> Self:
        """A model file of these weights."""
        card = card.model_copy(update={"format": max(card.format, FORMAT)})
        metadata = {CARD_KEY: card.model_dump_json()}
        return cls(card, safetensors.numpy.save(dict(weights), metadata))

    def changed(self, **fields: Any) -> Self:
        """The same weights, with some fields of the card replaced."""
        return self.pack(self.card.model_copy(update=fields), self.weights())

    def halfway_to(self, other: "ModelFile") -> Self:
        """This card, with the mean of two models' weights. One must have grown from the other."""
        theirs = other.weights()
        means = {
            name: np.asarray(ours / 2 + theirs[name] / 2, ours.dtype)
            for name, ours in self.weights().items()
        }
        return self.pack(self.card, means)

    def weights(self) -> dict[str, NDArray[Any]]:
        """Every tensor, by name."""
        return safetensors.numpy.load(self.data)

    @property
    def name(self) -> str:
        return self.card.name

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.data).hexdigest()
