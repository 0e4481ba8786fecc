"""`birdsurvey learn`."""

import signal
import sys
import time
from typing import Annotated

import typer

from birdsurvey.cli.options import option
from birdsurvey.cli.review import Result
from birdsurvey.terminal import printable

LINE_SECONDS = 10


def learn(
    result: Result,
    out: Annotated[
        str | None, option("MODEL", "Also save all that was learnt as this file.", "--out")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace MODEL.")] = False,
    quick: Annotated[
        bool,
        typer.Option(
            "--quick", help="Take seconds: judge the candidates again, and train no network."
        ),
    ] = False,
    steps: Annotated[
        int | None, option("N", "How long to train. Default: what fits in two minutes.", min=1)
    ] = None,
    observer: Annotated[
        str | None, option("NAME", "Who teaches. Default: your login name.")
    ] = None,
    ray: Annotated[str | None, option("local|ADDRESS", "A Ray cluster, to count again on.")] = None,
) -> None:
    """Adapt the model to all that people have marked in a result, and count again."""
    import birdsurvey
    from birdsurvey.results.summary import summary
    from birdsurvey.survey.models import TAUGHT
    from birdsurvey.teaching.current import checked_path

    if out:
        checked_path(out, overwrite)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if quick:
        survey = birdsurvey.answer(result, None, observer)
    else:
        survey = birdsurvey.learn(result, _Narrator(), steps=steps, observer=observer, ray=ray)
        print(survey.record.learnt and survey.record.learnt.message, end="\n\n")
    model = survey.save_model(out, overwrite) if out else f"{survey.path}/{TAUGHT}"
    print(summary(survey, effort=False), printable(f"Model, for --model: {model}"), sep="\n")


class _Narrator:
    """Progress on standard error, in lines that suit both a terminal and a log."""

    def __init__(self) -> None:
        self.stage, self.printed = "", 0.0

    def __call__(self, stage: str, done: float) -> None:
        if stage != self.stage or time.monotonic() - self.printed > LINE_SECONDS:
            print(f"{done:4.0%} {stage}", file=sys.stderr, flush=True)
            self.stage, self.printed = stage, time.monotonic()
