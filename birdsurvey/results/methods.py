"""How a result was made, in a paragraph for a paper.

It names no file, folder or area, since it is published with archives that hide their sites.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from birdsurvey.results import expanded
from birdsurvey.results.classes import UNSURE
from birdsurvey.results.estimates import SAMPLING_ERROR, Estimate, in_words, is_in_full
from birdsurvey.results.geoparquet import read_table
from birdsurvey.results.record import Record
from birdsurvey.results.seasons import seasons
from birdsurvey.results.survey import Survey
from birdsurvey.results.words import days_in_words, ground_in_words, listed, many

Row = Mapping[str, Any]
_DAM = "a density activation map (DAM) network"
_ACCNN = "an adaptive counting network (A-CCNN)"
_IMAGES = {"mosaic": "mosaic image", "flight": "drone photo", "frame": "frame"}


def methods(record: Record, images: Sequence[Row], checked_areas: int = 0) -> str:
    """`images` are the rows of `images.parquet`."""
    if not record.images.counted:
        return "No image could be counted."
    sentences = [
        f"We counted {record.target} in {imagery_in_words(record, images)}, with birdsurvey "
        f"{record.versions['birdsurvey']} (model {record.model.name}, SHA-256 "
        f"{record.model.sha256[:12]}).",
        *_detection(record, images),
        *_teaching(record),
        *_classes(record),
        *_ground(record),
        *_counts(record, images),
        *_review(record, checked_areas),
        *_expansion(record),
    ]
    return " ".join(sentences)


def methods_of(survey: Survey) -> str:
    images = read_table(survey.table_path("images")).drop_columns("geometry").to_pylist()
    checked = 0
    if survey.has("areas"):
        checked = len(read_table(survey.table_path("areas"), ["estimate"]).drop_null())
    return methods(survey.record, images, checked)


def imagery_in_words(record: Record, images: Sequence[Row]) -> str:
    """What was counted: how many images of what kind, their days and their ground."""
    counted = [image for image in images if image["status"] == "counted"]
    kinds = {group.kind for group in record.groups if group.total is not None}
    placed = any(image["placed_by"] == "georeference" for image in counted)
    noun = _IMAGES.get(min(kinds, default=""), "image" if placed else "photo")
    text = many(len(images), noun if len(kinds) == 1 else "image")
    if len(images) == 1:
        text = "one mosaic" if kinds == {"mosaic"} else f"one {noun}"
    if len(counted) < len(images):
        text = f"{len(counted):,} of {text}"
    if kinds == {"frame"}:
        cameras = len({image["camera"] for image in counted})
        text += f" from {'a fixed camera' if cameras == 1 else many(cameras, 'fixed camera')}"

    def known(column: str) -> list[Any]:
        values = [image[column] for image in counted]
        return [] if None in values else values

    if times := known("taken_at"):
        text += f", taken {days_in_words(time.date() for time in times)}"
    facts = []
    if record.total_kind == "birds" and (areas_m2 := known("area_m2")):
        facts.append(f"{ground_in_words(sum(areas_m2))} of counted ground")
    if sizes_m := known("gsd_m"):
        ends = dict.fromkeys(f"{100 * end(sizes_m):.1f}" for end in (min, max))
        facts.append(f"{' to '.join(ends)} cm per pixel")
    return f"{text} ({', at '.join(facts)})" if facts else text


def is_excluding(record: Record) -> bool:
    """Whether `--exclude` was given, and touched the imagery."""
    idle = any("--exclude left nothing out" in note for note in record.notes)
    return bool(record.settings.get("exclude")) and not idle


def is_marked(record: Record) -> bool:
    """Whether a person has said anything of the birds."""
    marked = record.marked
    return bool(marked and (marked.plots or marked.corrections or marked.answers))


def _detection(record: Record, images: Sequence[Row]) -> list[str]:
    settings, method = record.settings, record.settings.get("method", "both")
    network = _ACCNN if method == "accnn" else _DAM
    sentences = [f"It maps density with {network}, and places individuals at the map's peaks."]
    # Version 0.1.0, which had no threshold, ran A-CCNN even where it gave it no say.
    if method == "both" and "threshold" in settings and any(at["count_accnn"] for at in images):
        sentences.append(f"In crowds, the map was blended with that of {_ACCNN}.")
    if size := settings.get("bird_size"):
        sentences.append(f"We gave it their size as {size}.")
    if (threshold := settings.get("threshold")) is not None:
        sentences.append(f"We set the least score of an individual to {threshold:g}, of 1.")
    return sentences


def _teaching(record: Record) -> list[str]:
    sentences = []
    if record.learnt and record.learnt.kept == "after":
        sentences.append(
            "We trained the network further on an observer's marks from this survey, which "
            "improved it on marks that were held back."
        )
    elif ", adapted" in record.model.name:
        sentences.append("The network had been trained further on an observer's marks.")
    if record.model.name.endswith(", taught"):
        sentences.append("The model carried what an observer had taught it in an earlier count.")
    if record.taught and record.taught.lessons:
        sentences.append(
            "Which peaks are individuals was then decided again, from an observer's verdicts on "
            f"{record.taught.lessons:,} of them."
        )
    return sentences


def _classes(record: Record) -> list[str]:
    classes = [each for each in record.classes if each.name != UNSURE and each.count]
    if not classes:
        return []
    names = listed((each.name for each in classes), 20)
    sentences = [f"An observer put individuals into classes ({names})."]
    if record.model.classes or any(each.count > each.examples for each in classes):
        sentences = [
            f"Individuals were put into classes ({names}) by their appearance, with a classifier "
            "that was fitted to examples named by an observer."
        ]
    if any(each.name == UNSURE for each in record.classes):
        sentences.append("Those whose class was not clear are reported as unsure.")
    if left_out := [f"{each.name} ({each.count:,})" for each in classes if each.left_out]:
        sentences.append(f"We left {listed(left_out, 20)} out of every count.")
    return sentences


def _ground(record: Record) -> list[str]:
    sentences = []
    if record.settings.get("within"):
        sentences.append("We counted only inside chosen polygons, and left out all other ground.")
    if is_excluding(record):
        sentences.append("We left out the ground inside polygons that we excluded.")
    if any(group.overlap >= 0.005 for group in record.groups):
        sentences.append("Ground shown by several images of one occasion was counted once.")
    causes = {"as unusable or repeated": record.images.unusable}
    causes["as unreadable"] = record.images.failed
    if left_out := [f"{many(n, 'image')} {cause}" for cause, n in causes.items() if n]:
        sentences.append(f"We left out {listed(left_out)}.")
    return sentences


def _counts(record: Record, images: Sequence[Row]) -> list[str]:
    sentences = []
    if record.total_kind == "birds" or record.expanded:
        sentences.append(f"The automatic count{_of_seen(record)} was {record.model_count:,}.")
    elif peaks := [each.peak.birds for each in seasons(record, images) if each.peak]:
        sentences.append(
            "Frames show the same individuals again, so we report the highest count in one frame, "
            f"for each day and for the season ({listed((f'{n:,.0f}' for n in peaks), 12)})."
        )
    else:
        sentences.append(
            f"The images form {many(len(record.groups), 'occasion')}, which may show the same "
            "individuals, so we report each on its own."
        )
    marked = record.marked
    if marked and (marked.corrections or marked.answers or (marked.plots and not record.estimate)):
        is_edited = marked.corrections or marked.answers
        where = "" if is_edited else f" in {many(marked.plots, 'small plot')}"
        outcome = f", which gave {record.total:,}" * (
            record.total_kind == "birds" and not record.estimate
        )
        sentences.append(
            f"An observer corrected {'some points' if is_edited else 'the points'}{where}{outcome}."
        )
    return sentences


def _of_seen(record: Record) -> str:
    return " on the ground seen" if record.expanded else ""


def _expansion(record: Record) -> list[str]:
    if not (whole := record.expanded) or whole["estimate"] is None:
        return []
    total = "{estimate:,.0f} ({low:,.0f} to {high:,.0f})".format_map(whole)
    doubt = ["The sample was too poor for that interval to be relied on."] * (not whole["reliable"])
    return [expanded.methods_of(record), f"The estimate for the whole was {total}.", *doubt]


def _review(record: Record, checked_areas: int) -> list[str]:
    if is_in_full(record.estimate):
        outcome = f": {record.estimate['estimate']:,.0f}" * (record.total_kind == "birds")
        return [f"An observer counted all of the ground seen in full{outcome}."]
    groups: list[Estimate] = [group.estimate for group in record.groups if group.estimate]
    sampled = [each for each in [record.estimate, *groups] if each and not is_in_full(each)]
    if not sampled:
        parts = [
            many(n, noun) for n, noun in ((len(groups), "occasion"), (checked_areas, "area")) if n
        ]
        if not parts:
            return ["No estimate of the count's error has been made for this site."]
        return [
            f"An observer checked {listed(parts)}, in full or in plots drawn at random. "
            "No estimate of the error of the rest has been made."
        ]
    total = sampled[0]
    plots = total["plots"] if record.estimate else sum(each["plots"] for each in sampled)
    sentences = [
        f"An observer checked {many(plots, 'small plot')}, drawn at random without replacement "
        "with probabilities that rose with the plot's area and with the evidence of "
        f"{record.target} in and around it (model {total['model']}).",
        "Totals were estimated by regression on the model's output, with the residuals weighted by "
        "the inverse of those probabilities, and with an interval that allows for skew and for "
        "missed groups.",
    ]
    if total["known_plots"]:
        known = many(total["known_plots"], "plot")
        sentences.append(f"We added {known} from earlier checks as known counts.")
    if total["cannot_tell"]:
        unreadable = many(total["cannot_tell"], "unreadable plot")
        sentences.append(f"The interval was widened for {unreadable}.")
    if total.get("classes"):
        sentences.append(
            "The observer checked each individual's class too, and each class's total was "
            "estimated in the same way."
        )
    if record.estimate and record.total_kind == "birds":
        sentences.append(
            f"The checked total{_of_seen(record)}, with its 95% interval, was {in_words(total)}."
        )
    return [*sentences, SAMPLING_ERROR]
