"""`birdsurvey open`."""

from typing import Annotated

import typer

from birdsurvey.cli.review import Browser, Images, Observer, Port, run_workbench

What = Annotated[
    str | None,
    typer.Argument(metavar="[RESULT|IMAGES]", help="A result or images, local or on S3."),
]


def open(
    what: What = None,
    shortcut: Annotated[
        bool, typer.Option("--shortcut", help="Put a launcher on the desktop, and end.")
    ] = False,
    observer: Observer = None,
    images: Images = None,
    port: Port = 0,
    browser: Browser = True,
    launched: Annotated[bool, typer.Option("--launched", hidden=True)] = False,
) -> None:
    """Count, correct, check and report in the browser, with no more commands."""
    if not shortcut:
        run_workbench(what, observer, images, port, browser, launched=launched)
        return
    from birdsurvey.workbench.starting.shortcut import make_shortcut

    launcher, work = make_shortcut()
    print(f"Double-click {launcher} to start birdsurvey.\nIts new results go in {work}.")
