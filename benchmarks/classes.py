"""Names 30 birds of each class on some images, and scores the names of the birds on the others.

    uv run python -m benchmarks.classes DATA [SET...] [--examples 30] [--draws 3]

The scores are of the nearest counted bird to each label. An unsure bird counts as wrongly named.
"""

import tempfile

import numpy as np
import pandas

from benchmarks.teaching import arguments, counted, nearest_labels

SETS = {
    "eiders": ["train/eiders", "val/eiders"],
    "gulls": ["train/black-tailed-gulls", "val/black-tailed-gulls"],
    "feeder": ["unseen/feeder"],
}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--examples", type=int, default=30)
    parser.add_argument("--draws", type=int, default=3)
    options = parser.parse_intermixed_args()
    print("| Set | Mean recall | Worst error of a share | Unsure |")
    for name in options.sets or SETS:
        labels = _labels(options.data, SETS[name])
        with tempfile.TemporaryDirectory() as scratch:
            files = [options.data / each for each in labels["path"].unique()]
            whole = len(SETS[name]) == 1
            survey = counted(
                options,
                SETS[name][0] if whole else f"classes-{name}",
                scratch,
                None if whole else files,
            )
            images = survey.images.set_index("source")["image"]
            labels["image"] = [images[str(options.data.absolute() / at)] for at in labels["path"]]
            rows = [_draw(survey, labels, options.examples, at) for at in range(options.draws)]
        print("| {} | {:.3f} | {:.3f} | {:.3f} |".format(name, *np.mean(rows, 0)), flush=True)


def _labels(data, folders: list[str]) -> pandas.DataFrame:
    """`shown` is for the images that examples may come from."""
    tables = []
    for folder in folders:
        table = pandas.read_csv(data / folder / "labels.csv").dropna(subset="x")
        images = table["image"].unique()
        shown = folder.startswith("train")
        if len(folders) == 1:
            shown = table["image"].isin(np.random.default_rng(0).permutation(images)[::2])
        elif shown and len(images) > 100:  # Enough for the examples of the rarest class.
            rare = table[table["label"] == table["label"].value_counts().idxmin()]
            table = table[table["image"].isin([*rare["image"].unique()[::2], *images[::25]])]
        tables.append(table.assign(path=f"{folder}/" + table["image"], shown=shown))
    return pandas.concat(tables, ignore_index=True)


def _draw(survey, labels, each: int, seed: int) -> tuple[float, float, float]:
    chosen = labels[labels["shown"]].sample(frac=1, random_state=seed).groupby("label").head(each)
    survey = survey.answer(chosen[["image", "x", "y"]].assign(answer=chosen["label"]))
    others = dict(list(labels[~labels["shown"]].groupby("image")))
    birds = survey.birds[survey.birds["image"].isin(others)]
    birds = birds.assign(match=nearest_labels(birds, others)).query("match >= 0")
    true = labels.loc[birds["match"]].set_axis(birds.index)
    birds = birds.assign(
        true=true["label"], off=np.hypot(*(birds[["x", "y"]] - true[["x", "y"]]).T.values)
    )
    birds = birds.sort_values("off").drop_duplicates("match")
    survey.take_back()
    recall = (birds["label"] == birds["true"]).groupby(birds["true"]).mean()
    shares = birds["label"].value_counts(normalize=True).reindex(recall.index, fill_value=0)
    error = (shares - birds["true"].value_counts(normalize=True)).abs().max()
    print(" ", recall.round(2).to_dict(), f"{error:.3f}", flush=True)
    return recall.mean(), error, (birds["label"] == "unsure").mean()


if __name__ == "__main__":
    main()
