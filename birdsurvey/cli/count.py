"""`birdsurvey count`."""

import atexit
import gc
import signal
import sys
from typing import Annotated

import typer

from birdsurvey.cli.options import AsJson, with_settings
from birdsurvey.settings import Settings
from birdsurvey.survey.startup import uncollected

Inputs = Annotated[
    list[str], typer.Argument(metavar="INPUT...", help="Images, folders or s3:// prefixes.")
]
Out = Annotated[
    str, typer.Option("--out", metavar="RESULT", help="The result's folder, local or on S3.")
]
OutOrHere = Annotated[
    str | None,
    typer.Option(
        "--out",
        metavar="RESULT",
        help="The result's folder, local or on S3. Default: one here, named after the input.",
    ),
]
SOME_FAILED = 3


@with_settings
def count(
    inputs: Inputs, settings: Settings, out: OutOrHere = None, as_json: AsJson = False
) -> None:
    """Count the birds in images, and write a result. The same command resumes a stopped count."""
    with uncollected():
        from birdsurvey.results.summary import summary
        from birdsurvey.survey.job import run
        from birdsurvey.terminal import pixel_progress

    # Python's last collection, over all of torch, takes longer than counting a photo.
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with pixel_progress() as progress:
            survey = run(inputs, out, settings, progress)
    except KeyboardInterrupt:
        print("Stopped. Run the same command to go on from here.", file=sys.stderr)
        raise
    print(survey.record.model_dump_json(indent=2) if as_json else summary(survey))
    if survey.status == "partial":
        raise typer.Exit(SOME_FAILED)
