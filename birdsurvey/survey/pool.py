"""All of a result's candidates with the judge's scores, from which lessons decide it again."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from birdsurvey import storage
from birdsurvey.cluster.spread import cpu_count
from birdsurvey.decision.birds import judged, standing_for, tally_of, taught, whole_peaks
from birdsurvey.decision.edits import Edit
from birdsurvey.decision.exemplars import exemplars
from birdsurvey.decision.ground import on_ground
from birdsurvey.decision.lessons import Teacher, odds_of
from birdsurvey.decision.verdicts import verdicts
from birdsurvey.detection.scene import PEAK, Findings
from birdsurvey.errors import UsageError
from birdsurvey.geometry import Floats, Records
from birdsurvey.imagery.grouping.occasions import in_threads
from birdsurvey.models.card import Card, Lesson
from birdsurvey.results.folder import CANDIDATES
from birdsurvey.results.geoparquet import read_table
from birdsurvey.results.ground import Ground
from birdsurvey.results.record import Record
from birdsurvey.survey.candidates import Candidates

MOST_LESSONS = 2000
_LAST: dict[object, "Pool"] = {}
"""Questions and answers take turns, so the last pool is kept for the next round."""


@dataclass(frozen=True)
class Judged:
    """The candidates on one image's counted ground."""

    ground: Ground
    cells: Records
    peaks: Records
    chance: Floats
    """Before any lesson."""


class Pool:
    def __init__(self, result: str, record: Record, grounds: Sequence[Ground], card: Card) -> None:
        check_teachable(result, record, card)
        self._decisions, self._threshold = card.decisions, record.settings.get("threshold")
        files = storage.list_files(storage.join(result, CANDIDATES))
        paths = {storage.name(at.path).partition("-")[0]: at.path for at in files}
        scales = read_table(storage.join(result, "images.parquet"), ["image", "gsd_m"]).to_pydict()
        sized = record.settings.get("bird_size")
        gsd_m = {} if sized else dict(zip(scales["image"], scales["gsd_m"], strict=True))
        plain = card.with_lessons(()).decisions

        def read(ground: Ground) -> tuple[Records, Records, Records]:
            findings = Findings.join([])
            if not ground.seen.is_empty:
                if (path := paths.get(ground.id.partition("-")[0])) is None:
                    raise _no_candidates(result)
                found = Candidates.read(path).found
                findings = found.findings
                if found.seen.area != ground.seen.area:
                    findings = on_ground(findings, ground.seen, ground.seen)
            peaks = whole_peaks(findings)
            return findings.cells, peaks, exemplars(peaks)

        def judge(ground: Ground, own: tuple[Records, Records, Records]) -> Judged:
            cells, peaks, _ = own
            chance = judged(peaks, plain, surest, gsd_m.get(ground.name))[1]
            return Judged(ground, cells, peaks, chance)

        every = in_threads(read, grounds)
        surest = exemplars(np.concatenate([np.empty(0, PEAK), *(own[2] for own in every)]))
        with ThreadPoolExecutor(cpu_count()) as threads:
            self.images = list(threads.map(judge, grounds, every))

    @staticmethod
    def of(result: str, record: Record, grounds: Sequence[Ground], card: Card) -> "Pool":
        key = result, record.finished_at, record.model.sha256
        if (pool := _LAST.get(key)) is None:
            _LAST.clear()
            pool = _LAST[key] = Pool(result, record, grounds, card)
        return pool

    def odds(self, image: Judged) -> Floats:
        return odds_of(image.chance, self._decisions.least)

    def verdicts(
        self, edits: Mapping[str, Sequence[Edit]], asked: Mapping[str, Floats]
    ) -> dict[str, Records]:
        """By the id of each image that has marks."""
        return {
            at.ground.id: verdicts(
                at.peaks, self.odds(at), own, asked.get(at.ground.id, np.empty((0, 2)))
            )
            for at in self.images
            if (own := edits.get(at.ground.id))
        }

    def lessons(self, said: Mapping[str, Records], own: Sequence[str]) -> tuple[Lesson, ...]:
        """Those of some verdicts, and the model's from any images but these `own`."""
        rng, ranked = np.random.default_rng(0), list[tuple[float, Lesson]]()
        for image in sorted(self.images, key=lambda at: at.ground.id):
            if (found := said.get(image.ground.id)) is not None:
                # Of too many, those in doubt teach most, but a few sure ones may be wrong too.
                ranks = found["in_passing"] * (1 + np.abs(found["odds"])) * rng.random(len(found))
                for at in np.argsort(ranks, kind="stable")[:MOST_LESSONS]:
                    verdict, peak = found[at], image.peaks[found["peak"][at]]
                    facts = verdict["is_bird"], verdict["doubt"], verdict["odds"], peak["size_px"]
                    look = tuple(peak["descriptor"].tolist())
                    lesson = Lesson._make([image.ground.id, *(f.item() for f in facts), look])
                    ranked.append((ranks[at], lesson))
        ours = [lesson for _, lesson in sorted(ranked, key=lambda each: each[0])]
        carried = [each for each in self._decisions.lessons if each.image_id not in own]
        return tuple(
            [*ours[: MOST_LESSONS - min(len(carried), MOST_LESSONS // 4)], *carried][:MOST_LESSONS]
        )

    def birds(self, lessons: tuple[Lesson, ...], threshold: float | None = None) -> list[Records]:
        """Each image's, as a count with these lessons in its model would find them."""
        teacher = Teacher.of(lessons) if lessons else None
        threshold = self._threshold if threshold is None else threshold

        def decide(image: Judged) -> Records:
            peaks, chance = image.peaks, image.chance
            if teacher:
                chance = taught(peaks, chance, teacher, self._decisions.least)
            counts = standing_for(peaks, chance, self._decisions, threshold)
            return tally_of(peaks, counts, chance, image.cells, image.ground.seen).birds

        with ThreadPoolExecutor(cpu_count()) as threads:
            return list(threads.map(decide, self.images))


def is_judged(record: Record, card: Card) -> bool:
    """Whether the count's birds came from a judge, whose scores lessons can move."""
    return card.architecture.strong and record.settings.get("method") != "accnn"


def check_teachable(result: str, record: Record, card: Card) -> None:
    if not is_judged(record, card):
        raise UsageError(
            f"{result}: it was counted by density alone, which gives no scores to teach. "
            "Count it with the bundled model and the default --method."
        )


def _no_candidates(result: str) -> UsageError:
    return UsageError(
        f"{result}: its candidates are missing, as in a result of version 0.1.0, so it cannot be "
        "taught. Count it again with --overwrite. What people marked is kept."
    )
