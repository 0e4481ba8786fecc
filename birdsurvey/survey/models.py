"""The models in a result: the one that counted it, and that one with all it has been taught."""

from functools import lru_cache

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.models.file import BUNDLED, ModelFile
from birdsurvey.results.record import ClassTotal, Model, Record

TAUGHT = "model.safetensors"
_KEPT = "models"


def described(model: ModelFile) -> Model:
    """What a result's record says of the model that counts it."""
    labels = [each.label for each in model.card.examples]
    classes = [
        ClassTotal(**each.model_dump(), examples=labels.count(each.name))
        for each in model.card.classes
    ]
    return Model(name=model.name, sha256=model.sha256, classes=classes)


def model_of(result: str, record: Record) -> ModelFile:
    """The model that counted a result, or a UsageError."""
    given, sha256 = record.settings.get("model"), record.model.sha256
    for path in (kept_path(result, sha256), given, str(BUNDLED)):
        if path and (entry := storage.stat(path)):
            model, own = _loaded(path, entry.version)
            if own == sha256:
                return model
    raise UsageError(
        f"{given or result}: the model that counted this result, {record.model.name}, is gone or "
        "has changed. Put it back, or count again with --overwrite. What people marked is kept."
    )


def keep(result: str, model: ModelFile) -> str:
    """Put a copy of a model in a result, and return its path."""
    if storage.stat(path := kept_path(result, model.sha256)) is None:
        storage.write(path, model.data)
    return path


def kept_path(result: str, sha256: str) -> str:
    return storage.join(result, _KEPT, f"{sha256[:16]}.safetensors")


def learnt_from(result: str, model: ModelFile) -> ModelFile:
    """The model that `learn` made of this one for a result, or else this one."""
    record = Record.read(result)
    if record and storage.stat(path := kept_path(result, record.model.sha256)):
        kept = ModelFile.load(path)
        forebears = kept.card.training.get("learnt_from")
        if isinstance(forebears, list) and model.sha256 in forebears:
            return kept
    return model


@lru_cache(maxsize=3)
def _loaded(path: str, version: str) -> tuple[ModelFile, str]:
    model = ModelFile.load(path)
    return model, model.sha256
