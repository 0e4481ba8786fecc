"""`estimates.json`: each checked total by the digest of its ground, to outlive a recount."""

import hashlib
import json
import math
from collections.abc import Mapping
from typing import Any, cast

from birdsurvey import storage
from birdsurvey.results.estimates import ESTIMATES, Estimate
from birdsurvey.review import scopes
from birdsurvey.review.draw import Counted
from birdsurvey.review.scopes import Name
from birdsurvey.review.session import Review

_SAME_GROUND = 0.01
_SAMPLE, _NAMES = "sampled_birds", "sampled_names"


def checked_totals(review: Review, fresh: Mapping[Name, Estimate]) -> dict[Name, Estimate]:
    """Until this round has an estimate for some ground, that of an earlier round stands.

    One that rests on ground counted whole is kept apart, since that can be taken back.
    """
    # What a deleted plots.parquet has left behind rests on nothing.
    earlier_rounds = {answer.round for answer in review.answers} - {review.round.number}
    stored = {k: t for k, t in _read(review.result).items() if t["round"] in earlier_rounds}
    totals = {}
    for name in review.shapes if stored else fresh:
        shapes = review.shapes[name]
        plain = key = scopes.identity(review.counted, shapes)
        if whole := review.whole_in(name):
            outlines = sorted(shape.wkb for shape in whole.values())
            key += "-" + hashlib.sha256(b"".join(outlines)).hexdigest()[:8]
        if name in fresh:
            sample: Any = {_SAMPLE: review.sampled_birds(name, review.round.number)}
            if "classes" in fresh[name]:
                sample[_NAMES] = review.sampled_names(name, review.round.number)
            stored[key] = {**fresh[name], **sample}
            if whole and (sampled := review.estimate_by_sample(name)):
                stored[plain] = {**sampled, **sample}
        elif plain not in stored and any("pixels" in total for total in stored.values()):
            older = stored.get(scopes.outline(review.counted, shapes), {})
            pixels = scopes.pixels(review.counted, shapes)
            if math.isclose(older.get("pixels", -1), pixels, rel_tol=_SAME_GROUND):
                stored[plain] = {field: older[field] for field in older if field != "pixels"}
        if total := stored.get(key) or stored.get(plain):
            totals[name] = review.at_least_marked(name, _corrected(review, name, total))
    if stored or storage.stat(storage.join(review.result, ESTIMATES)):
        _write(review.result, stored)
    return totals


def _corrected(review: Review, name: Name, stored: Mapping[str, Any]) -> Estimate:
    """A stored total, after what has since been corrected in the plots that it rests on.

    Its round cannot be drawn again. A changed bird stands for itself at least, and for all those
    that its plot stood for at most, so each end of the interval moves by the more cautious.
    """
    total: Any = {field: value for field, value in stored.items() if field not in (_SAMPLE, _NAMES)}
    if total["round"] != review.round.number and review.corrections:
        then = stored.get(_SAMPLE) or review.sampled_birds(name, total["round"], corrected=False)
        now = review.sampled_birds(name, total["round"])
        if "classes" in total and stored[_NAMES] != review.sampled_names(name, total["round"]):
            del total["classes"]
        gains = now[0] - then[0], round(now[1] - then[1], 1)
        total["estimate"] = max(round(total["estimate"] + gains[1], 1), 0)
        total["low"] = max(total["low"] + math.floor(min(gains)), 0)
        total["high"] = max(total["high"] + math.ceil(max(gains)), 0)
    return cast(Estimate, total)


def carry_over(result: str, aliases: Mapping[str, str]) -> None:
    """File the totals of a result of birdsurvey 0.1 under its images' true ids as well.

    That release traced the edge of the counted ground in whole pixels, so only its size is noted.
    """
    if stored := _read(result):
        counted = Counted(result)
        for shapes in scopes.every_scope(counted).values():
            if total := stored.get(scopes.identity(counted, shapes)):
                size = {"pixels": scopes.pixels(counted, shapes)}
                stored[scopes.outline(counted, shapes, aliases)] = total | size
        _write(result, stored)


def _read(result: str) -> dict[str, Any]:
    path = storage.join(result, ESTIMATES)
    return dict(json.loads(storage.read(path))) if storage.stat(path) else {}


def _write(result: str, totals: Mapping[str, Any]) -> None:
    storage.write(storage.join(result, ESTIMATES), json.dumps(totals, indent=2).encode())
