"""Times rounds of questions and answers: python -m benchmarks.rounds --help

The candidates are made up, as in benchmarks/joining.py.
"""

import resource
import tempfile
from pathlib import Path

import numpy as np
import typer

import birdsurvey
from benchmarks.joining import made_up, timed


def main(candidates: int = 100_000, images: int = 1, rounds: int = 3) -> None:
    """Four in ten candidates are birds. The first round also reads and judges them all."""
    birds = candidates * 2 // 5 // images
    with tempfile.TemporaryDirectory() as folder:
        with made_up(Path(folder, "in"), birds, birds / 200_000, images):
            survey = birdsurvey.count(Path(folder, "in"), Path(folder, "out"))
        print(f"{survey.total:,} birds in {images} images")
        for number in range(1, rounds + 1):
            with timed(f"round {number}"):
                asked = survey.questions(10)
                survey = survey.answer(asked.assign(answer=np.resize(["bird", "no"], len(asked))))
    print(f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000:,.0f} MB")


if __name__ == "__main__":
    typer.run(main)
