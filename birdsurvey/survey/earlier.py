"""The result that a count is about to replace, and which of the images it already knows."""

import collections
import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from birdsurvey import storage
from birdsurvey.cluster.spread import Spread
from birdsurvey.decision.edits import matched, xy_of
from birdsurvey.errors import ImageError, UsageError
from birdsurvey.imagery import Image, ImageFile
from birdsurvey.imagery.io.identity import image_id
from birdsurvey.imagery.io.squaring import squared
from birdsurvey.results.aliases import add_aliases, provisional_id
from birdsurvey.results.birds import model_birds_path, read_birds
from birdsurvey.results.folder import DifferentSurveyError
from birdsurvey.results.geoparquet import read_table
from birdsurvey.results.record import Record
from birdsurvey.results.tables import ImageRow
from birdsurvey.review.answers import read_answers
from birdsurvey.settings import Settings
from birdsurvey.survey.candidates import Candidates
from birdsurvey.survey.finish import has_marks
from birdsurvey.survey.retry import blamed_on, reading

Row = dict[str, Any]
_DETECTING = {"method", "bird_size", "view", "bands"}
_SAME_BIRDS, _SAME_BIRD_PX = 0.7, 3
_UNSQUARED = "unsquared.json"


class Earlier:
    def __init__(self, result: str) -> None:
        self._result, self.record = result, Record.read(result)
        self._rows: list[Row] = []
        if self.record:
            with suppress(storage.MissingError):
                table = read_table(storage.join(result, "images.parquet"))
                rows = table.drop_columns(["geometry", "bbox"]).to_pylist()
                self._rows = [{"image_id": None} | row for row in rows if row["status"] != "failed"]

    def is_of(self, files: Sequence[ImageFile], fingerprint: str) -> bool:
        """Whether this is the complete result of the very same count."""
        before = {(row["image"], row["source"], row["version"]) for row in self._rows}
        if self.record is None or self.record.fingerprint != fingerprint:
            return False
        now = {(file.name, file.source, file.version) for file in files}
        return self.record.status == "complete" and before == now

    def unsquared_sizes(self) -> set[tuple[int, int]]:
        """Marks from birdsurvey 0.1 are in their files' own pixels, so those must stay in use."""
        if self.record and has_marks(self._result) and not any(r["image_id"] for r in self._rows):
            return {(row["width"], row["height"]) for row in self._rows}
        with suppress(storage.MissingError):
            return set(map(tuple, json.loads(storage.read(storage.join(self._result, _UNSQUARED)))))
        return set()

    def note_unsquared(self, images: Sequence[Image]) -> None:
        """Keep those sizes that matter for later counts, which will not find the old result."""
        if sizes := self.unsquared_sizes():
            square = {at.file_size_px for at in images if squared(at) is at}
            long = {at.file_size_px for at in images if squared(at) is not at}
            if kept := sizes - (square - long):
                storage.write(
                    storage.join(self._result, _UNSQUARED), json.dumps(sorted(kept)).encode()
                )

    def identify(
        self, images: Sequence[Image], spread: Spread
    ) -> tuple[dict[str, str], dict[str, ImageRow]]:
        """By name, the id of each image, and the rows of those that could not be read for one.

        A file that is as it was is not read again. Of identical images, each keeps its own id.
        """
        known = {(row["source"], row["version"]): row["image_id"] for row in self._rows}
        contents = {
            image.name: content_of(before)
            for image in images
            if (before := known.get((image.source, image.version)))
        }
        failed, new = {}, [image for image in images if image.name not in contents]
        for image, found in zip(new, spread.map(_identified, new), strict=True):
            if isinstance(found, ImageRow):
                failed[image.name] = found
            else:
                contents[image.name] = found
        named = {storage.name(row["image"]): row["image_id"] for row in self._rows}

        def seniority(image: Image) -> tuple[bool, str, str]:
            before = known.get((image.source, image.version)) or named.get(storage.name(image.name))
            idle = image.unusable or (image.owned is not None and image.owned.is_empty)
            return bool(idle), before or "~", image.name

        ids, twins = {}, collections.Counter[str]()
        for image in sorted((at for at in images if at.name in contents), key=seniority):
            twins[content := contents[image.name]] += 1
            ids[image.name] = content if twins[content] == 1 else f"{content}-{twins[content]}"
        return ids, failed

    def check_settings(self, settings: Settings, model_sha256: str | None) -> None:
        """Refuse to replace a count that was made in another way. None allows any model."""
        now = settings.model_dump(mode="json", include=_DETECTING)
        if self.record and (
            model_sha256 not in (None, self.record.model.sha256)
            or any(self.record.settings.get(name) != value for name, value in now.items())
        ):
            raise self._different("other settings or another model")

    def check_images(
        self, files: Sequence[ImageFile], images: Sequence[Image], ids: Mapping[str, str]
    ) -> None:
        """Refuse to replace a count of images that are not all among these. A spare copy may go."""
        listed = {(file.source, file.version) for file in files}
        contents, alike = set(map(content_of, ids.values())), _by_size(images)
        for row in self._rows:
            if (row["source"], row["version"]) in listed or row.get("stands_in"):
                continue
            if not (content_of(row["image_id"]) in contents if row["image_id"] else alike(row)):
                raise self._different(f"other images, such as {row['image']}")

    def note_ids(
        self, images: Sequence[Image], ids: Mapping[str, str], candidates: Callable[[Image], str]
    ) -> None:
        """Tie what a result of birdsurvey 0.1 holds to its images' ids, before it goes."""
        aliases = {}
        with suppress(UsageError):
            unchanged = {provisional_id(at.name, at.version): ids[at.name] for at in images}
            marked = {answer.image_id for answer in read_answers(self._result)}
            aliases = {old: unchanged[old] for old in marked & set(unchanged)}
        rows = [row for row in self._rows if not row["image_id"] and row["status"] == "counted"]
        alike, birds = _by_size(images), read_birds(model_birds_path(self._result)) if rows else {}
        for row in rows:
            for image in alike(row):
                same = (
                    image.version == row["version"] or image.file.size < image.width * image.height
                )
                if not same:  # Files with no compression have one size, whatever they show.
                    with suppress(storage.MissingError):
                        peaks = xy_of(Candidates.read(candidates(image)).found.findings.peaks)
                        peaks *= image.to_stored
                        found = matched(birds[row["image"]], peaks, _SAME_BIRD_PX) >= 0
                        same = found.sum() >= _SAME_BIRDS * len(found)
                if same:
                    aliases[provisional_id(row["image"], row["version"])] = ids[image.name]
                    break
        if rows:
            from birdsurvey.review.checked_totals import carry_over

            carry_over(self._result, aliases)
        add_aliases(self._result, aliases)

    def _different(self, cause: str) -> DifferentSurveyError:
        return DifferentSurveyError(
            f"{self._result}: this holds a different survey, counted with {cause}. Choose another "
            "--out, or add --overwrite to replace it. What people marked is kept."
        )


def content_of(image_id: str) -> str:
    """An id without the number that tells identical images apart."""
    return image_id.partition("-")[0]


def _identified(image: Image) -> str | ImageRow:
    try:
        with blamed_on(image.name):
            return reading(partial(image_id, image), image.source)
    except ImageError as error:
        return ImageRow(image, "failed", str(error))


def _by_size(images: Sequence[Image]) -> Callable[[Row], list[Image]]:
    """Finds the images that a row of birdsurvey 0.1 may stand for, the likeliest first.

    Its version starts with the file's size on a disk, and is the ETag on S3.
    """
    found = collections.defaultdict(list)
    for image in images:
        for mark in {image.version.split()[0], str(image.file.size)}:
            found[*image.file_size_px, mark].append(image)

    def alike(row: Row) -> list[Image]:
        version = row["version"].split()[0]
        mark = version if storage.is_s3(row["source"]) else version.partition("-")[0]
        return sorted(
            found.get((row["width"], row["height"], mark), ()),
            key=lambda at: (
                at.source != row["source"],
                at.version != row["version"],
                storage.name(at.name) != storage.name(row["image"]),
            ),
        )

    return alike
