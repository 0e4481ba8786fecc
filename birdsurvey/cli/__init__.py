"""The `birdsurvey` command. Each subcommand is the function of its own name in `cli/NAME.py`.

Those modules import heavy libraries inside their function, so that `--help` is quick.
"""

import importlib
import logging
import sys
from collections.abc import Sequence

import typer

from birdsurvey.errors import BirdsurveyError

COMMANDS: list[str] = []


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command, and exit with its status."""
    app = typer.Typer(
        help="Count birds in aerial and colony imagery.",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_log_to_stderr)
    for name in COMMANDS:
        command = getattr(importlib.import_module(f"{__name__}.{name}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    try:
        app(arguments, prog_name="birdsurvey")
    except BirdsurveyError as error:
        print("birdsurvey:", *str(error).splitlines(), file=sys.stderr)
        sys.exit(error.exit_status)


def _log_to_stderr() -> None:
    logging.basicConfig(format="%(message)s", level=logging.ERROR)
    logging.getLogger("birdsurvey").setLevel(logging.INFO)
