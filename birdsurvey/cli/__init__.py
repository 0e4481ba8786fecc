"""The `birdsurvey` command. Each subcommand is the function of its own name in `cli/NAME.py`.

Those modules import heavy libraries inside their function, so that `--help` is quick.
"""

import importlib
import io
import sys
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

from birdsurvey.errors import BirdsurveyError
from birdsurvey.terminal import log_to_stderr, printable

COMMANDS = [
    "open",
    "demo",
    "count",
    "train",
    "evaluate",
    "review",
    "correct",
    "learn",
    "export",
    "trend",
    "submit",
    "status",
    "logs",
    "cancel",
    "watch",
]


def application() -> typer.Typer:
    app = typer.Typer(
        help="Count birds in aerial and colony imagery.",
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_before_any_command)
    for name in COMMANDS:
        command = getattr(importlib.import_module(f"{__name__}.{name}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, short_help=command.info.help)
        else:
            # Without this, the list of commands cuts each description short.
            app.command(name, short_help=command.__doc__.partition(". ")[0].rstrip(".") + ".")(
                command
            )
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command, and exit with its status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # On Windows, output that goes to a file has an encoding that lacks most letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        given = sys.argv[1:] if arguments is None else arguments
        status = application()(given or ["--help"], prog_name="birdsurvey", standalone_mode=False)
    except BirdsurveyError as error:
        _fail(str(error), error.exit_status)
    except typer.TyperException as error:
        _fail(f"{error.format_message().rstrip('.')}. See --help.".replace("?.", "?"), 2)
    sys.exit(status or 0)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("birdsurvey", version("birdsurvey"))
        raise typer.Exit


def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version, and exit.")
    ] = False,
) -> None:
    log_to_stderr()


def _fail(message: str, status: int) -> NoReturn:
    print("birdsurvey:", printable(message), file=sys.stderr)
    sys.exit(status)
