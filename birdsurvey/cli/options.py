"""Command-line options made from a settings class, so that each is declared once."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeVar, get_origin

import typer
from pydantic.fields import FieldInfo

from birdsurvey.settings import Parsed, Settings

Result = TypeVar("Result")

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def with_settings(command: Callable[..., Result]) -> Callable[..., Result]:
    """Give a command one option per field of its parameter `settings`, which gets their values."""
    parameters = dict(inspect.signature(command).parameters)
    model: type[Parsed] = parameters.pop("settings").annotation

    @functools.wraps(command)
    def parsing(**values: Any) -> Result:
        options = {name: values.pop(name) for name in model.model_fields}
        return command(**values, settings=model.parse(**options))

    every = [*parameters.values(), *map(_parameter, model.model_fields.items())]
    parsing.__signature__ = inspect.Signature(every)  # type: ignore[attr-defined]
    parsing.__annotations__ = {parameter.name: parameter.annotation for parameter in every}
    return parsing


def option(shown_as: str, about: str, *flag: str, **limits: Any) -> Any:
    """An option that is no setting of a count."""
    return typer.Option(*flag, metavar=shown_as, help=about, **limits)


def setting(name: str) -> Any:
    """One of the options of `count`, for a command that takes only some."""
    return _option(name, Settings.model_fields[name])


def as_arguments(settings: Parsed) -> list[str]:
    """The command-line arguments that give these settings."""
    arguments = []
    for name, value in settings.model_dump(exclude_defaults=True).items():
        text = ",".join(map(str, value)) if isinstance(value, tuple) else value
        arguments.append(_flag(name) if value is True else f"{_flag(name)}={text}")
    return arguments


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _option(name: str, field: FieldInfo) -> Any:
    choices = getattr(field.annotation, "__args__", ()) if get_origin(field.annotation) else ()
    shown_as = field.title or "|".join(choices) or None
    return typer.Option(_flag(name), help=field.description, metavar=shown_as)


def _parameter(item: tuple[str, FieldInfo]) -> inspect.Parameter:
    name, field = item
    # Values arrive as text, so that the settings class alone decides what is valid.
    kind: Any = bool if field.annotation is bool else str | None
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=field.default,
        annotation=Annotated[kind, _option(name, field)],
    )
