"""Seconds, on the clock and of CPU, for one picture in a notebook and for each export.

python -m benchmarks.small_jobs PHOTO [RESULT]
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

import PIL.Image

import birdsurvey
from birdsurvey.results.exports.options import Options
from birdsurvey.results.exports.write import export
from birdsurvey.results.report import refresh_report


def timed(name: str, job: Callable[[], object]) -> None:
    clock, cpu = time.perf_counter(), time.process_time()
    job()
    print(f"{name}: {time.perf_counter() - clock:.2f} s ({time.process_time() - cpu:.2f} s of CPU)")


def main(photo: str, result: str | None = None) -> None:
    picture = PIL.Image.open(photo).resize((1152, 868))
    for call in ("first", "second"):
        timed(f"find_birds on 1 MP, {call} call", lambda: birdsurvey.find_birds(picture))
    timed("plot", partial(birdsurvey.plot, picture, birdsurvey.find_birds(picture)))
    if result:
        survey = birdsurvey.open_survey(result)
        print(f"{survey.record.pixels / 1e6:,.0f} MP, {survey.total:,} birds")
        timed("report, again", partial(refresh_report, survey.path, survey.record))
        with tempfile.TemporaryDirectory() as folder:
            for suffix in (".jpg", ".png", ".kml", ".xlsx"):
                timed(suffix, partial(export, survey, f"{folder}/a{suffix}", Options()))


if __name__ == "__main__":
    main(*sys.argv[1:])
