"""`birdsurvey correct`."""

from typing import Annotated

import typer

from birdsurvey.cli.options import option, with_settings
from birdsurvey.cli.review import Result
from birdsurvey.correction.options import Options
from birdsurvey.errors import UsageError
from birdsurvey.survey.startup import short_lived
from birdsurvey.terminal import printable

File = Annotated[
    str | None,
    typer.Argument(metavar="[FILE]", help="An edited export, or points in any label format."),
]


@with_settings
@short_lived()
def correct(
    result: Result,
    settings: Options,
    file: File = None,
    listing: Annotated[bool, typer.Option("--list", help="List the corrections.")] = False,
    undo: Annotated[int | None, option("NUMBER", "Take this correction back.")] = None,
) -> None:
    """Take in birds that you added, removed, moved or named in another program."""
    if (file is not None) + listing + (undo is not None) != 1:
        raise UsageError("Give one of a FILE of points, --list and --undo.")
    if listing:
        _list(result)
        return
    from birdsurvey.correction import correct as corrections
    from birdsurvey.results.summary import summary

    if undo is None:
        done = corrections.correct(result, file or "", **settings.model_dump())
    else:
        done = corrections.undo(result, undo, settings.observer)
    lines = ["Nothing changed: 0 added, 0 removed, 0 moved, 0 named.", *done.notes]
    if made := done.correction:
        lines[0] = f"Correction {made.number}: {made.in_words()}."
        lines.append(f"--undo {made.number} takes this back.")
    print(*map(printable, lines), "", summary(done.survey, effort=False), sep="\n")


def _list(result: str) -> None:
    from birdsurvey.results.corrections import read_corrections, taken_back
    from birdsurvey.results.survey import open_survey

    every = read_corrections(open_survey(result).path)
    undone = taken_back(every)
    for each in every:
        words = each.in_words() + " (taken back)" * (each.number in undone)
        facts = [each.number, f"{each.made_at:%Y-%m-%d %H:%M} UTC", each.observer, words, each.file]
        print(printable("  ".join(str(fact) for fact in facts if fact)))
    if not every:
        print("There are no corrections.")
