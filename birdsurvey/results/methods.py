"""How a result was made, in a paragraph for a paper."""

from collections.abc import Sequence
from typing import Any

from birdsurvey.results.estimates import SAMPLING_ERROR, Estimate, in_words, is_in_full
from birdsurvey.results.record import Record
from birdsurvey.results.summary import many

_DAM = "a density activation map (DAM) network"
_ACCNN = "an adaptive counting network (A-CCNN)"
_METHODS = {"both": f"{_DAM} together with {_ACCNN}", "dam": _DAM, "accnn": _ACCNN}


def methods(record: Record, images: Sequence[dict[str, Any]]) -> str:
    """`images` are the rows of `images.parquet`."""
    counted = [image for image in images if image["status"] == "counted"]
    method = _METHODS.get(record.settings.get("method", "both"), "a neural network")
    sentences = [
        f"We counted {record.target} in {many(len(counted), 'image')}{_extent(counted)} with "
        f"birdsurvey {record.versions['birdsurvey']} (model {record.model.name}, SHA-256 "
        f"{record.model.sha256[:12]}).",
        f"It maps density with {method}, and places individuals at the peaks of the map.",
    ]
    if any(group.overlap >= 0.005 for group in record.groups):
        sentences.append("Ground shown by several images of one occasion was counted once.")
    if left_out := record.images.unusable + record.images.failed:
        sentences.append(f"We left out {many(left_out, 'image')} as unusable or unreadable.")
    if record.total_kind == "sightings":
        sentences.append(
            f"The images form {many(len(record.groups), 'occasion')}, which may show the same "
            "individuals, so we report each on its own."
        )
    elif counted:
        sentences.append(f"The automatic count was {record.model_count:,}.")
    if record.marked and record.marked.corrections:
        outcome = f", which with any checked plots gave {record.total:,}"
        sentences.append(
            f"An observer corrected the points{outcome * (record.total_kind == 'birds')}."
        )
    return " ".join(sentences + _review(record))


def _extent(images: Sequence[dict[str, Any]]) -> str:
    days = [f"{image['taken_at']:%Y-%m-%d}" for image in images if image["taken_at"]]
    sizes_m = [image["gsd_m"] for image in images if image["gsd_m"]]
    facts = []
    if days and len(days) == len(images):
        facts.append(f"taken {_span(min(days), max(days))}")
    if sizes_m and len(sizes_m) == len(images):
        facts.append(f"{_span(*(f'{100 * end(sizes_m):.1f}' for end in (min, max)))} cm per pixel")
    return f" ({'; '.join(facts)})" if facts else ""


def _span(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"


def _review(record: Record) -> list[str]:
    every = [record.estimate, *(group.estimate for group in record.groups)]
    total: Estimate | None = next(filter(None, every), None)
    if total is None:
        return ["No estimate of its error has been made for this site."]
    if is_in_full(record.estimate):
        return [f"An observer counted all of the imagery in full: {total['estimate']:,.0f}."]
    if all(is_in_full(each) for each in every if each):
        return ["An observer counted some of the occasions in full."]
    plots = total["plots"] if record.estimate else sum(each["plots"] for each in every if each)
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
        sentences.append(f"It was widened for {many(total['cannot_tell'], 'unreadable plot')}.")
    if record.estimate and record.total_kind == "birds":
        sentences.append(f"The checked total, with its 95% interval, was {in_words(total)}.")
    return [*sentences, SAMPLING_ERROR]
