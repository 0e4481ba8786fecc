"""One plot, as the page draws it."""

import math
from dataclasses import asdict
from typing import Any

import shapely

from birdsurvey.geometry import Window
from birdsurvey.review.sampling import Question
from birdsurvey.review.scopes import Name
from birdsurvey.review.session import Review


def card(review: Review, asked: Question, focus: Name) -> dict[str, Any]:
    shown = window_of(review, asked)
    image, answer = review.round.plots["image"][asked.plot], review.answered.get(asked)
    area = review.shapes[asked.part or focus].get(image) or shapely.Polygon()
    birds = review.dots(asked)[["x", "y", "label"]].tolist()
    return {
        "image": review.counted.grounds[image].name,
        "shown": asdict(shown),
        "outline": _lines(shapely.get_rings(shapely.get_parts(review.ground(asked)))),
        "area_outline": _lines(
            shapely.get_parts(shapely.clip_by_rect(area.boundary, *shown.bounds))
        ),
        "bird_px": review.bird_px(asked.plot) or 12,
        "dots_shown": bool(review.round.dots_shown[asked.plot]),
        "marks": [[x, y, label] if label else [x, y] for x, y, label in birds],
        "answer": answer
        and {
            "key": answer.key,
            "unsure": answer.count is None,
            "observer": answer.observer,
            "checked_at": answer.checked_at.isoformat(),
        },
    }


def window_of(review: Review, asked: Question) -> Window:
    """The ground that is asked about, with its surroundings."""
    row = review.round.plots[asked.plot]
    plot = Window(*(int(row[name]) for name in ("x", "y", "width", "height")))
    if asked.part:
        left, top, right, bottom = map(math.floor, review.ground(asked).bounds)
        plot = Window(left, top, right - left + 1, bottom - top + 1)
    ground, bird_px = review.counted.grounds[row["image"]], review.bird_px(asked.plot) or 0
    margin_px = round(max(min(plot.width, plot.height) / 10, 3 * bird_px, 24))
    return plot.grown(margin_px, ground.width, ground.height)


def _lines(lines: Any) -> list[Any]:
    return [shapely.get_coordinates(line).tolist() for line in lines if not line.is_empty]
