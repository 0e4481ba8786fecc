"""`birdsurvey export`."""

import sys
from typing import Annotated

import typer

from birdsurvey.cli.options import with_settings
from birdsurvey.cli.review import Result
from birdsurvey.results.exports.options import Options
from birdsurvey.survey.startup import short_lived

To = Annotated[
    str,
    typer.Option(
        "--to",
        metavar="FILE",
        help="A .xlsx, .csv, .jpg, .png, .gpkg, .kml, .geojson, .pnt or, for Darwin Core, .zip.",
    ),
]


@with_settings
@short_lived()
def export(result: Result, to: To, settings: Options) -> None:
    """Write a result as a picture, or for a spreadsheet, a GIS, DotDotGoose or GBIF."""
    from birdsurvey.results.exports import write
    from birdsurvey.teaching.current import open_survey

    survey = open_survey(result)
    is_named = any(each.scientific_name for each in survey.record.classes)
    if to.lower().endswith(".zip") and not (settings.species or is_named) and sys.stdin.isatty():
        species = typer.prompt("The scientific name of what was counted", err=True)
        settings = settings.model_copy(update={"species": species})
    print(*write.export(survey, to, settings), sep="\n", file=sys.stderr)
    print(to)
