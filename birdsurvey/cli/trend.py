"""`birdsurvey trend`."""

from typing import Annotated

import typer

from birdsurvey.cli.options import option, with_settings
from birdsurvey.errors import UsageError
from birdsurvey.survey.startup import short_lived
from birdsurvey.terminal import printable
from birdsurvey.trends.options import Options

Inputs = Annotated[
    list[str],
    typer.Argument(metavar="RESULT|CSV...", help="Results, and tables of past counts."),
]
Out = Annotated[str, option("FOLDER", "Where the trend goes, local or on S3.", "--out")]
Dates = Annotated[
    list[str] | None,
    option("RESULT=DAY", "The day or the year of a result. Repeat it for others.", "--date"),
]


@with_settings
@short_lived()
def trend(inputs: Inputs, out: Out, settings: Options, dates: Dates = None) -> None:
    """Say how fast each colony is growing or declining."""
    from birdsurvey.trends.job import run

    given = {}
    for each in dates or ():
        result, _, day = each.rpartition("=")
        if not result:
            raise UsageError(f"--date {each}: name the result too, as in --date RESULT={each}.")
        given[result] = day
    print(*map(printable, run(inputs, out, settings, given).summary()), sep="\n")
