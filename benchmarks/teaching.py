"""Answers questions from each set's labels, and prints count error and F1 before and after.

    uv run benchmarks/teaching.py DATA [SET...] [--wrong 0.1] [--edits [--together]] [--keep FOLDER]

DATA is a folder with the `val` and `unseen` sets of docs/model-card.md. A question is answered
"bird" if a label lies within matching reach of it. "Unasked" leaves out of the scores each
candidate that was asked about, and the label that it stood for.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas
from scipy.spatial import KDTree

import birdsurvey
from birdsurvey.evaluation.measures import ImageScore, matched, measures, reach_px

SETS = [
    *(f"val/{name}" for name in ("penguins", "waterfowl", "eiders", "gull-camera", "wetland")),
    *("val/black-tailed-gulls", "unseen/broilers"),
]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--answers", type=int, default=40)
    parser.add_argument("--round", type=int, default=10, help="questions at a time")
    parser.add_argument("--wrong", type=float, default=0, help="the share of wrong answers")
    parser.add_argument("--edits", action="store_true", help="mend mistakes, and ask nothing")
    parser.add_argument("--together", action="store_true", help="mend those of one spot")
    options, rows = parser.parse_intermixed_args(), []
    print("| Set | Before | After | Unasked, before | Unasked, after |")
    for name in options.sets or SETS:
        with tempfile.TemporaryDirectory() as scratch:
            survey, labels = counted(options, name, scratch), labels_of(options.data / name)
            first = survey.birds
            teach = _edited if options.edits else _answered
            survey, asked = teach(survey, labels, options)
            rows.append(
                [scores(b, labels, left) for left in (None, asked) for b in (first, survey.birds)]
            )
        _print(name, rows[-1])
    _print("Mean", np.mean(rows, 0))


def arguments(about: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=about.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", help="only these")
    parser.add_argument("--keep", type=Path, help="a folder in which the counts are kept")
    return parser


def counted(options: argparse.Namespace, name: str, scratch: str, inputs=None) -> birdsurvey.Survey:
    """A copy of the set's count, in which each image stands alone, as it does in its labels."""
    kept = (options.keep or Path(scratch, "kept")) / name.replace("/", "-")
    birdsurvey.count(inputs or options.data / name, kept, group_by="image")
    return birdsurvey.open_survey(shutil.copytree(kept, Path(scratch, "result")))


def labels_of(folder: Path) -> dict[str, pandas.DataFrame]:
    table = pandas.read_csv(folder / "labels.csv")
    return {image: own.dropna(subset="x") for image, own in table.groupby("image")}


def nearest_labels(rows: pandas.DataFrame, labels: dict[str, pandas.DataFrame]) -> list[int]:
    """For each row, the index of the nearest label if that is within reach, or else -1."""
    found = []
    for image, x, y in rows[["image", "x", "y"]].itertuples(index=False):
        true = labels[image][["x", "y", "size"]].to_numpy(float)
        distance, at = KDTree(true[:, :2]).query((x, y))
        found.append(
            labels[image].index[at] if len(true) and distance <= reach_px(true)[at] else -1
        )
    return found


def scores(birds, labels, asked=None) -> tuple[float, float]:
    gone = []
    if asked is not None:
        gone = nearest_labels(asked, labels)
        marked = birds[["image", "x", "y"]].merge(
            asked[["image", "x", "y"]], "left", indicator=True
        )
        birds = birds[(marked["_merge"] == "left_only").to_numpy()]
    found = measures(
        [
            ImageScore.of(
                image,
                true.drop(gone, errors="ignore")[["x", "y", "size"]].to_numpy(float),
                birds.loc[birds["image"] == image, ["x", "y"]].to_numpy(),
            )
            for image, true in labels.items()
        ]
    )
    return found["count_error"], found["f1"]


def _answered(survey, labels, options):
    rng = np.random.default_rng(0)
    wrong = rng.permutation(options.answers) < options.wrong * options.answers
    for slips in np.split(wrong, range(options.round, options.answers, options.round)):
        asked = survey.questions(len(slips))
        is_bird = (np.array(nearest_labels(asked, labels)) >= 0) ^ slips[: len(asked)]
        survey = survey.answer(asked.assign(answer=np.where(is_bird, "bird", "no")))
    return survey, survey.answers


def _edited(survey, labels, options):
    """Removes false birds and adds missed ones, each chosen at random, and then teaches."""
    birds, mistakes = survey.birds[["image", "x", "y", "size_px"]], []
    for image, true in labels.items():
        own = birds[birds["image"] == image]
        mistakes.append(
            own[~matched(true[["x", "y", "size"]].to_numpy(float), own[["x", "y"]].to_numpy())]
        )
        missed = ~matched(
            own[["x", "y", "size_px"]].to_numpy(float), true[["x", "y"]].to_numpy(float)
        )
        mistakes.append(true[missed][["image", "x", "y"]].set_axis([-1] * missed.sum()))
    mended = pandas.concat(mistakes).sample(frac=1, random_state=0)
    if options.together:  # Those nearest to the first, and then those of the next images.
        image = pandas.factorize(mended["image"], sort=True)[0]
        xy = mended[["x", "y"]].to_numpy(float)
        order = np.hypot(*(xy - xy[0]).T), (image - image[0]) % (image.max() + 1)
        mended = mended.iloc[np.lexsort(order)]
    mended = mended[: options.answers]
    points = pandas.concat([birds.drop(mended.index, errors="ignore"), mended[mended.index < 0]])
    empty = pandas.DataFrame({"image": sorted(set(labels) - set(points["image"]))})
    pandas.concat([points, empty])[["image", "x", "y"]].to_csv(
        file := f"{survey.path}.csv", index=False
    )
    return birdsurvey.correct(survey.path, file, whole=True).survey.answer(), mended


def _print(name: str, row) -> None:
    print(
        f"| {name} |", " | ".join(f"{error:.3f} / {f1:.3f}" for error, f1 in row), "|", flush=True
    )


if __name__ == "__main__":
    main()
