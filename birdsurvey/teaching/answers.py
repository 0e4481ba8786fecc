"""Answers, taking them back, and the settings of classes. Each call is stored as a correction."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas
import pyarrow as pa
from scipy.spatial import KDTree

from birdsurvey import storage
from birdsurvey.correction.correct import stored, undo
from birdsurvey.correction.rows import beside
from birdsurvey.decision.differences import SAME_PX
from birdsurvey.decision.edits import dots, matched, snapped, xy_of
from birdsurvey.decision.ground import inside
from birdsurvey.errors import UsageError
from birdsurvey.geometry import Floats
from birdsurvey.results.birds import BIRDS, read_birds
from birdsurvey.results.classes import UNSURE, folded, spelt
from birdsurvey.results.corrections import ROWS, read_corrections, standing
from birdsurvey.results.ground import Ground, read_ground
from birdsurvey.results.survey import Survey, open_survey
from birdsurvey.review.publish import holding
from birdsurvey.storage.claim import lent
from birdsurvey.survey.deciding import settled
from birdsurvey.survey.models import model_of
from birdsurvey.survey.pool import Pool

Row = dict[str, Any]
_WORDS = {
    **dict.fromkeys(["no", "n", "false", "0", "0.0", "not a bird", "no bird", "not bird"], "no"),
    **dict.fromkeys(["bird", "birds", "yes", "y", "true", "1", "1.0"], "yes"),
    **dict.fromkeys(["skip", "", "?", UNSURE, "not sure", "cannot tell", "can't tell"], "skip"),
}
_LISTED = ["image", "image_id", "x", "y", "size_px", "answer", "observer", "made_at", "correction"]


def answer(result: storage.PathLike, answers: Any = None, observer: str | None = None) -> Survey:
    """Learn from a table of `image`, `x`, `y` and `answer`, and from all edits and checked plots.

    An answer is "no", "bird", a class's name, or "skip".
    """
    with holding(result) as (survey, claim):
        grounds, card = read_ground(survey.path), model_of(survey.path, survey.record).card
        pool = Pool.of(survey.path, survey.record, grounds, card)
        rows = [] if answers is None else list(_answered(survey, pool, answers))
        stored(survey, claim, pa.Table.from_pylist([*rows, {"change": "teach"}], ROWS), observer)
        return settled(survey)


def answers(result: storage.PathLike) -> pandas.DataFrame:
    """The answers that stand, in the order in which they were given."""
    path = open_survey(result).path
    grounds, rows = {ground.id: ground for ground in read_ground(path)}, []
    for each in standing(read_corrections(path)):
        facts = {"observer": each.observer, "made_at": each.made_at, "correction": each.number}
        for row in each.answers.to_pylist():
            if ground := grounds.get(row["image_id"]):
                across, down = ground.to_stored
                row |= {"image": ground.name, "x": row["x"] * across, "y": row["y"] * down}
            word = row["label"] or ("bird" if row["change"] == "yes" else row["change"])
            rows.append(row | facts | {"answer": word})
    return pandas.DataFrame(rows, columns=_LISTED)


def take_back(result: storage.PathLike, rows: Any = None, observer: str | None = None) -> Survey:
    """Forget the answers at the `image`, `x` and `y` of some rows. By default, the last ones."""
    with holding(result) as (survey, claim), lent(claim):
        given = [each for each in standing(read_corrections(survey.path)) if len(each.answers)]
        if not given:
            raise UsageError(f"{survey.path}: there is no answer to take back.")
        if rows is None:
            return undo(survey.path, given[-1].number, observer).survey
        every = [row for each in given for row in each.answers.to_pylist()]
        retracted = []
        for ground, xy, table in _by_image(survey, read_ground(survey.path), rows, ()):
            own = [row for row in every if row["image_id"] == ground.id]
            places = np.reshape([(row["x"], row["y"]) for row in own], (-1, 2))
            for place, (number, _) in zip(xy, table.iterrows(), strict=True):
                if not len(same := np.flatnonzero(np.hypot(*(places - place).T) < SAME_PX)):
                    raise UsageError(
                        f"Row {number}: no answer stands at that place of {ground.name}. "
                        "Take the rows from `survey.answers`."
                    )
                retracted += [own[at] | {"change": "retract", "label": None} for at in same]
        if retracted:
            stored(survey, claim, pa.Table.from_pylist(retracted, ROWS), observer)
        return settled(survey)


def set_class(
    result: storage.PathLike,
    name: str,
    left_out: bool | None = None,
    scientific_name: str | None = None,
    observer: str | None = None,
) -> Survey:
    """Make a class, or change one. What is not given stays as it is."""
    with holding(result) as (survey, claim):
        if folded(name) in {*_WORDS, folded(survey.record.target)}:
            raise UsageError(f"{name!r} is an answer, and cannot be a class. Choose another name.")
        (label,) = spelt([name], [each.name for each in survey.classes])
        rows = pa.Table.from_pylist([{"change": "class", "label": label}], ROWS)
        scientific_name = scientific_name and " ".join(scientific_name.split())
        stored(survey, claim, rows, observer, left_out=left_out, scientific_name=scientific_name)
        return settled(survey)


def _answered(survey: Survey, pool: Pool, answers: Any) -> Iterator[Row]:
    images = {image.ground.id: image for image in pool.images}
    parts = list(_by_image(survey, [at.ground for at in pool.images], answers, ["answer"]))
    words = _WORDS | {folded(survey.record.target): "yes"}
    words |= {folded(each.name): "" for each in survey.classes if each.name != UNSURE}
    texts = [table["answer"].astype("string").fillna("").tolist() for *_, table in parts]
    names = [text for own in texts for text in own if not words.get(folded(text))]
    labels = dict(zip(names, spelt(names, [each.name for each in survey.classes]), strict=True))
    birds = read_birds(storage.join(survey.path, BIRDS))
    for (ground, xy, table), said in zip(parts, texts, strict=True):
        if not (counted := inside(ground.seen, snapped(xy, ground.seen))).all():
            raise UsageError(
                f"Row {table.index[~counted][0]}: that place is not on the counted ground of "
                f"{ground.name}. Give pixels from its top-left corner, as `questions` does."
            )
        peaks, whose = images[ground.id].peaks, {"image_id": ground.id, "image": ground.name}
        sizes = pandas.to_numeric(table.get("size_px", np.nan), errors="coerce")
        placed = dots(snapped(xy, ground.seen), sizes)
        if len(peaks) and (unsized := ~(placed["size_px"] > 0)).any():
            tree = KDTree(xy_of(peaks), balanced_tree=False, compact_nodes=False)
            placed["size_px"][unsized] = peaks["size_px"][tree.query(xy[unsized])[1]]
        for (x, y, size_px), text in zip(placed[["x", "y", "size_px"]].tolist(), said, strict=True):
            change = words.get(folded(text)) or "yes"
            yield whose | {
                "change": change,
                "x": x,
                "y": y,
                "size_px": size_px,
                "label": labels.get(text),
            }
        for x, y in _beside(placed, birds[ground.name]).tolist():
            yield whose | {"change": "beside", "x": x, "y": y}


def _beside(placed: Any, birds: Floats) -> Floats:
    """The other birds near some answers, which those must not be taken to speak of."""
    birds = birds[beside(placed, birds)]
    return birds[matched(birds, xy_of(placed), SAME_PX) < 0]


def _by_image(
    survey: Survey, grounds: Sequence[Ground], rows: Any, more: Sequence[str]
) -> Iterator[tuple[Ground, Floats, pandas.DataFrame]]:
    """A user's table by image, with its places in the pixels that were counted."""
    table = pandas.DataFrame([rows] if isinstance(rows, pandas.Series) else rows)
    needed = ["image", "x", "y", *more]
    if lacking := [name for name in needed if name not in table and len(table)]:
        raise UsageError(f"The table has no column `{lacking[0]}`. It needs {', '.join(needed)}.")
    by_name = {ground.name: ground for ground in grounds}
    for name, own in table.groupby("image", sort=False, dropna=False) if len(table) else ():
        if (ground := by_name.get(str(name))) is None:
            raise UsageError(
                f"{name}: no image of this name is counted in {survey.path}. "
                "Use the names in `survey.images`."
            )
        xy = own[["x", "y"]].apply(pandas.to_numeric, errors="coerce").to_numpy(float)
        if not (numbers := np.isfinite(xy).all(1)).all():
            raise UsageError(f"Row {own.index[~numbers][0]}: x and y must be numbers of pixels.")
        yield ground, xy / ground.to_stored, own
