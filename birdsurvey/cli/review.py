"""`birdsurvey review`."""

import sys
from contextlib import suppress
from typing import Annotated

import typer

Result = Annotated[str, typer.Argument(metavar="RESULT", help="A result, local or on S3.")]


def review(
    result: Result,
    observer: Annotated[
        str | None, typer.Option(metavar="NAME", help="Who checks. Default: your login name.")
    ] = None,
    images: Annotated[
        str | None,
        typer.Option(metavar="FOLDER", help="Where the images are now, if they have moved."),
    ] = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, show_default=False, help="Default: any that is free.")
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in your browser.")] = True,
) -> None:
    """Check a sample of small plots in the browser, and get a total with a 95% interval."""
    import asyncio
    import getpass
    import threading
    import webbrowser

    from birdsurvey.results.summary import summary
    from birdsurvey.results.survey import open_survey
    from birdsurvey.workbench.review_api import open_review
    from birdsurvey.workbench.server import Server

    def announce(address: str) -> None:
        print(address, flush=True)
        print("Each answer is saved at once. Finish in the page, or with Ctrl-C.", file=sys.stderr)
        if browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    with (
        open_review(result, observer or getpass.getuser(), images) as api,
        suppress(KeyboardInterrupt),
    ):
        asyncio.run(Server(api).serve(port, announce))
    print(summary(open_survey(result)))
