"""Deciding a counted survey again, with people's lessons and names."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from birdsurvey import storage
from birdsurvey.decision.edits import USUAL_PX, Edit, dots, matched, near, reach_px, xy_of
from birdsurvey.errors import UsageError
from birdsurvey.geometry import Indices, Records
from birdsurvey.models.card import BirdClass, Example, Lesson
from birdsurvey.models.file import ModelFile
from birdsurvey.results.classes import UNSURE
from birdsurvey.results.model_tables import as_named, read_model_birds, write_model_birds
from birdsurvey.results.record import Record, Taught
from birdsurvey.results.sources import Sources
from birdsurvey.results.survey import Survey
from birdsurvey.review.publish import republished
from birdsurvey.survey import models
from birdsurvey.survey.examples import PLAIN, classes_told_apart, some_of_each
from birdsurvey.survey.pool import Pool, is_judged
from birdsurvey.survey.said import Said


def settled(survey: Survey) -> Survey:
    """The result with all that people have said. The caller holds it."""
    if survey.record.marked is None:  # Publishing brings one of birdsurvey 0.1 up to date.
        survey = republished(survey)
    return republished(Survey(survey.path, decided(survey.path, survey.record)))


def decided(result: str, record: Record) -> Record:
    """Writes the model's birds again if lessons or names are new. Publishing must follow."""
    said, before = Said(result, record.model), record.taught or Taught()
    if said.digest == before.digest and not before.unread:
        return record
    model, lessons = None, tuple[Lesson, ...]()
    try:
        model = models.model_of(result, record)
        lessons = model.card.decisions.lessons
    except UsageError:  # Names alone need only the birds.
        if said.taught_at or before.lessons or record.model.classes:
            raise
    if model and (said.taught_at or before.lessons) and is_judged(record, model.card):
        pool = Pool.of(result, record, said.grounds, model.card)
        lessons = said.lessons(pool)
        birds = [as_named(each) for each in pool.birds(lessons)]
    else:
        birds = read_model_birds(result, said.grounds)
    names = _Naming(result, record, said, birds, model)
    if model and (said.corrections or said.plots):
        _save(result, record, model, lessons, names)
    write_model_birds(result, said.grounds, *names.parted())
    own = {ground.id for ground in said.grounds} if said.taught_at else set()
    taught = Taught(
        digest=said.digest,
        lessons=sum(each.image_id in own for each in lessons),
        unread=names.unread,
    )
    return record.model_copy(update={"taught": taught})


@dataclass(frozen=True)
class _Marked:
    """The birds that people vouch for on one image."""

    dots: Records
    """Each has the place and the size of the model's bird, where it has one."""
    partner: Indices
    """That bird, or -1."""
    as_marked: Records

    @classmethod
    def of(cls, marked: Records, birds: Records, usual_px: float) -> "_Marked":
        found = as_named(marked)
        found["size_px"] = np.nan_to_num(found["size_px"], nan=usual_px)
        if not len(found):
            return cls(found, np.empty(0, np.int64), found)
        close, partner = np.flatnonzero(near(birds, [Edit(marked)])), np.full(len(found), -1)
        at = matched(xy_of(found), xy_of(birds[close]), reach_px(found))
        partner[at >= 0] = close[at[at >= 0]]
        for name in ("x", "y", "size_px"):
            found[name][partner >= 0] = birds[name][partner[partner >= 0]]
        return cls(found, partner, as_named(marked))


class _Naming:
    """Fills in the labels of the model's birds, and of those that people left without one."""

    def __init__(
        self, result: str, record: Record, said: Said, birds: list[Records], model: ModelFile | None
    ) -> None:
        self.said, self._birds = said, birds
        self.examples: list[Example] = []
        self.unread: str | None = None
        self._sizes = np.concatenate([np.empty(0), *(each["size_px"] for each in birds)])
        self._usual_px = float(np.median(self._sizes)) if len(self._sizes) else USUAL_PX
        self._guesses = [as_named(dots())] * len(birds)
        # A plot's names must not change the model's birds while its review goes on.
        told = said.marks(said.named_at, corrections=said.corrections).said
        carried = [at for at in (model.card.examples if model else ()) if at.image_id not in told]
        self._marked = [
            _Marked.of(told.get(ground.id, dots()), own, self._usual_px)
            for ground, own in zip(said.grounds, birds, strict=True)
        ]
        labels = [label or PLAIN for each in self._marked for label in each.dots["label"]]
        labels += [each.label for each in carried]
        if classes := classes_told_apart(labels, said.left_out):
            self._guess(result, record, carried, some_of_each(labels, classes))

    def parted(self) -> tuple[list[Records], list[Records], list[Records]]:
        """For each image: the birds that count, those left out, and the guesses for people's."""
        left_out = self.said.left_out
        if not left_out:
            return self._birds, [each[:0] for each in self._birds], self._guesses
        counted, others = [], []
        for birds, marked in zip(self._birds, self._marked, strict=True):
            theirs, found = marked.dots["label"], marked.partner >= 0
            out, vouched = _among(birds["label"], left_out), _among(theirs, left_out)
            # What a person called a bird stays in the count, unless they themselves say otherwise.
            saved = marked.partner[found & ~vouched]
            birds["label"][saved[out[saved]]] = UNSURE
            birds["label"][marked.partner[found & vouched]] = theirs[found & vouched]
            out[marked.partner[found]] = vouched[found]
            counted.append(birds[~out])
            others.append(np.concatenate([birds[out], marked.dots[vouched & ~found]]))
        return counted, others, self._guesses

    def _guess(
        self, result: str, record: Record, carried: Sequence[Example], kept: Indices
    ) -> None:
        from birdsurvey.survey.naming import Looker, Names

        said = self.said
        looker = Looker(Sources.of(record), result if said.corrections else None)
        starts = np.cumsum([0, *(len(each.dots) for each in self._marked)])
        *own, rest = np.split(kept, np.searchsorted(kept, starts[1:]))
        chosen = [
            (ground, marked.dots[some - start])
            for ground, marked, some, start in zip(
                said.grounds, self._marked, own, starts, strict=False
            )
        ]
        known: Sequence[Example] = ()
        with suppress(UsageError):
            known = ModelFile.load(storage.join(result, models.TAUGHT)).card.examples
        self.examples = looker.examples(chosen, known, self._usual_px)
        self.examples += [carried[at] for at in rest - starts[-1]]
        if said.grounds and (names := Names.of(self.examples, said.left_out, self._sizes)):
            unnamed = [_among(each.dots["label"], {None}) for each in self._marked]
            others = [each.dots[at] for each, at in zip(self._marked, unnamed, strict=True)]
            for index, labels in enumerate(looker.labels(names, said.grounds, self._birds, others)):
                birds, guesses = self._birds[index], self._marked[index].as_marked[unnamed[index]]
                birds["label"], guesses["label"] = np.split(labels, [len(birds)])
                guesses["label"][_among(guesses["label"], said.left_out)] = UNSURE
                self._guesses[index] = guesses
        self.unread = looker.unread


def _among(labels: Records, some: set[str] | set[None]) -> NDArray[np.bool_]:
    return np.fromiter((label in some for label in labels), bool, len(labels))


def _save(
    result: str, record: Record, model: ModelFile, lessons: tuple[Lesson, ...], names: _Naming
) -> None:
    """Write the one file that holds all that was learnt."""
    if record.settings.get("model"):  # It may be the very file that is about to be replaced.
        models.keep(result, model)
    known = {
        at.name: BirdClass(name=at.name, scientific_name=at.scientific_name, left_out=at.left_out)
        for at in names.said.classes
    }
    labels = dict.fromkeys([*known, *(each.label for each in names.examples if each.label)])
    taught = model.changed(
        name=f"{model.name.removesuffix(', taught')}, taught",
        decisions=model.card.with_lessons(lessons).decisions,
        classes=tuple(known.get(name) or BirdClass(name=name) for name in labels),
        examples=tuple(names.examples),
    )
    storage.write(storage.join(result, models.TAUGHT), taught.data)
