"""Marks up to 150 birds of each set, runs `learn`, and scores the images that were not marked.

    uv run python -m benchmarks.learning DATA [SET...] [--marks whole|edits|some] [--steps N]

`whole` marks every bird of some images and says so, and `edits` does not say so. `some` marks
only a third of the birds, on three times the images, and removes none.
"""

import tempfile
import time

import numpy as np
import pandas

import birdsurvey
from benchmarks.teaching import arguments, counted, labels_of, scores


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--dots", type=int, default=150)
    parser.add_argument("--marks", choices=["whole", "edits", "some"], default="whole")
    parser.add_argument("--steps", type=int)
    options = parser.parse_intermixed_args()
    for name in options.sets or ["unseen/broilers", "unseen/feeder"]:
        with tempfile.TemporaryDirectory() as scratch:
            survey, others = marked(options, name, scratch)
            before, starts = scores(survey.birds, others), {}

            def note(stage: str, _: float, starts=starts) -> None:
                starts.setdefault(stage, (time.perf_counter(), time.process_time()))

            survey = birdsurvey.learn(survey.path, note, steps=options.steps)
            seconds = np.diff(list(starts.values()), axis=0)
            print(name, survey.record.learnt.message)
            print(
                *(
                    f"{at}: {s:.0f} s ({cpu:.0f} of CPU)."
                    for at, (s, cpu) in zip(starts, seconds, strict=False)
                )
            )
            print(
                "Count error / F1 on {} other images: {:.3f} / {:.3f}, then {:.3f} / {:.3f}".format(
                    len(others), *before, *scores(survey.birds, others)
                ),
                flush=True,
            )


def marked(options, name: str, scratch: str):
    """The corrected survey, and the labels of its other images."""
    survey, labels = counted(options, name, scratch), labels_of(options.data / name)
    share, points = 1 / 3 if options.marks == "some" else 1, []
    for image in np.random.default_rng(0).permutation(list(labels)):
        own = labels[image][labels[image].index % round(1 / share) == 0]
        if 0 < len(own) <= options.dots - sum(map(len, points)):
            points.append(own[["image", "x", "y"]])
            del labels[image]
    pandas.concat(points).to_csv(file := f"{scratch}/dots.csv", index=False)
    choice = {"whole": "complete", "edits": "whole", "some": "keep"}[options.marks]
    print(f"{name}: {sum(map(len, points))} dots on {len(points)} images")
    return birdsurvey.correct(survey.path, file, **{choice: True}).survey, labels


if __name__ == "__main__":
    main()
