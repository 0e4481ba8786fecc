"""`birdsurvey demo`."""

from typing import Annotated

import typer

Folder = Annotated[
    str, typer.Argument(metavar="[DIR]", help="Where the picture and its result are written.")
]


def demo(folder: Folder = "birdsurvey-demo") -> None:
    """Draw a georeferenced colony, count it on Ray, and compare the count with the truth."""
    from birdsurvey import count, storage
    from birdsurvey.results.summary import summary
    from birdsurvey.synthetic.demo import write_colony
    from birdsurvey.terminal import pixel_progress

    folder = storage.absolute(folder)
    picture, areas, truth = write_colony(folder)
    with pixel_progress() as progress:
        out = storage.join(folder, "result")
        survey = count(picture, out, areas=areas, ray="local", progress=progress)
    print(summary(survey))
    total = survey.record.total
    print(f"Drawn: {truth} birds. Counted: {total} ({total / truth - 1:+.1%}).")
