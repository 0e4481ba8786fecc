"""`birdsurvey submit count` and `birdsurvey submit train`."""

import inspect
import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from birdsurvey.cli.cluster_options import Address, SharedDisk, wait_for
from birdsurvey.cli.count import Inputs, Out
from birdsurvey.cli.options import AsJson, as_arguments, with_settings
from birdsurvey.cli.train import train as train_here
from birdsurvey.errors import UsageError
from birdsurvey.settings import Settings

if TYPE_CHECKING:
    from birdsurvey.service.submission import Submission

Wait = Annotated[
    bool, typer.Option("--wait", help="Show the job's log until it ends, and exit as it does.")
]

submit = typer.Typer(help="Run a count or a training on a Ray cluster, and print the job's id.")


@submit.command()
@with_settings
def count(
    inputs: Inputs,
    out: Out,
    address: Address,
    settings: Settings,
    wait: Wait = False,
    shared_disk: SharedDisk = False,
    as_json: AsJson = False,
) -> None:
    """Run `birdsurvey count` on a cluster."""
    submission = _submission(address, shared_disk, settings.ray)
    files = {name: submission.path(path) for name, path in settings.files().items()}
    settings = settings.model_copy(update=files | {"model": submission.model(settings.model)})
    paths = [*map(submission.path, inputs), f"--out={submission.path(out, must_exist=False)}"]
    _send(submission, ["count", *paths, *as_arguments(settings)], wait, as_json)


def _with_options_of_train(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the parameters of `birdsurvey train`, in place of its `**options`."""
    own = list(inspect.signature(command).parameters.values())[:-1]
    every = [*inspect.signature(train_here).parameters.values(), *own]
    every = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in every]
    command.__signature__ = inspect.Signature(every)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in every}
    return command


@submit.command()
@_with_options_of_train
def train(
    context: typer.Context,
    address: Address,
    wait: Wait = False,
    shared_disk: SharedDisk = False,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Run `birdsurvey train` on a cluster."""
    submission = _submission(address, shared_disk, options["ray"])
    arguments = ["train", *map(submission.path, options.pop("data"))]
    options["start"] = submission.model(options["start"])
    for name in ("config", "out", "checkpoints"):
        options[name] = options[name] and submission.path(options[name], name == "config")
    flags = {parameter.name: parameter.opts[0] for parameter in context.command.params}
    for name, given in options.items():
        for value in filter(None, given if isinstance(given, list) else [given]):
            arguments.append(flags[name] if value is True else f"{flags[name]}={value}")
    _send(submission, arguments, wait, as_json)


def _submission(address: str, shared_disk: bool, ray: str | None) -> "Submission":
    from birdsurvey.service.jobs_api import JobsApi
    from birdsurvey.service.submission import Submission

    if ray:
        raise UsageError("--ray is not for a job, which runs on the cluster at --address.")
    return Submission(JobsApi(address), shared_disk)


def _send(submission: "Submission", arguments: list[str], wait: bool, as_json: bool) -> None:
    job = submission.send(arguments)
    print(json.dumps({"job": job}) if as_json else job, flush=True)
    if wait:
        wait_for(submission.api, job)
