"""`birdsurvey review`."""

from typing import Annotated

import typer

from birdsurvey.survey.startup import uncollected

Result = Annotated[str, typer.Argument(metavar="RESULT", help="A result, local or on S3.")]
Observer = Annotated[
    str | None, typer.Option(metavar="NAME", help="Who checks. Default: your login name.")
]
Images = Annotated[
    str | None, typer.Option(metavar="FOLDER", help="Where the images are now, if they have moved.")
]
Port = Annotated[
    int, typer.Option(min=0, max=65535, show_default=False, help="Default: any that is free.")
]
Browser = Annotated[bool, typer.Option(help="Open the page in your browser.")]


def review(
    result: Result,
    observer: Observer = None,
    images: Images = None,
    port: Port = 0,
    browser: Browser = True,
) -> None:
    """Check a sample of small plots in the browser, and get a total with a 95% interval."""
    run_workbench(result, observer, images, port, browser, for_review=True)


def run_workbench(
    path: str | None,
    observer: str | None,
    images: str | None,
    port: int,
    browser: bool,
    **how: bool,
) -> None:
    with uncollected():
        from birdsurvey.results.summary import summary
        from birdsurvey.results.survey import open_survey
        from birdsurvey.workbench.serving import Run, serve

    if result := serve(Run(path, observer, images, port, browser, **how)):
        print(summary(open_survey(result)))
