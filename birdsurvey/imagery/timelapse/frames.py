"""A fixed camera's frames: which show nothing, and how far each has moved."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from birdsurvey.errors import ImageError
from birdsurvey.geometry import Floats
from birdsurvey.imagery.grouping.features import Features, find_features, grey_thumbnail, match
from birdsurvey.imagery.grouping.occasions import Map
from birdsurvey.imagery.image import Image

_SQUARES = (8, 6)
_NIGHT_LEVEL = 40
_LOST_SHARE = 0.4
_STILL = 0.002
_RECENT = 6
_LAYOUT_PX = 160
_NO_LIKENESS, _CLEAR_LIKENESS = 0.08, 0.4
"""Correlations. Unrelated views stay below the first, and chance never reaches the second."""


@dataclass(frozen=True)
class _View:
    brightest: float
    sharpest: float
    level: Floats
    """The median grey of each square."""
    detail: Floats
    """The median contrast of each square, which neither a few birds nor the sensor's noise move."""
    features: Features | None
    layout: Floats


def inspect_frames(frames: Sequence[Image], align_to: str | None, map: Map) -> list[Image]:
    """One camera's frames, which are in order of time, with those that show nothing marked.

    With `align_to`, each is matched to the frame of that name, or else to the first usable one.
    """
    views = map(_view_of, [(frame, align_to is not None) for frame in frames])
    by_day = [at for at in views if isinstance(at, _View) and at.brightest >= _NIGHT_LEVEL]
    usual = _usual(by_day) if by_day else None
    judged = [
        replace(frame, fault=view)
        if isinstance(view, str)
        else replace(frame, unusable=_hindrance(view, usual))
        for frame, view in zip(frames, views, strict=True)
    ]
    usable = [at for at, frame in enumerate(judged) if not (frame.fault or frame.unusable)]
    if align_to is not None and usable:
        start = next((n for n, at in enumerate(usable) if frames[at].name == align_to), 0)
        for run in (usable[start:], usable[start::-1]):
            moves = _follow([views[at] for at in run])
            for at, (homography, aligned) in zip(run, moves, strict=True):
                matrix = tuple(homography.ravel().tolist())
                judged[at] = replace(judged[at], from_reference=matrix, aligned=aligned)
    return judged


def _view_of(task: tuple[Image, bool]) -> _View | str:
    import cv2

    frame, with_features = task
    try:
        grey = grey_thumbnail(frame)
    except ImageError as error:
        return str(error)
    smooth = grey.astype(np.float32)
    contrast = np.abs(cv2.GaussianBlur(smooth, (0, 0), 2) - cv2.GaussianBlur(smooth, (0, 0), 6))
    level, detail = _medians(smooth), _medians(contrast)
    features = find_features(grey, (frame.width, frame.height)) if with_features else None
    layout = _layout(smooth) if with_features else np.empty(0)
    return _View(
        float(np.percentile(grey, 95)), float(contrast.max()), level, detail, features, layout
    )


def _medians(picture: NDArray[Any]) -> Floats:
    import cv2

    samples = cv2.resize(
        picture, np.multiply(_SQUARES, 16).tolist(), interpolation=cv2.INTER_NEAREST
    )
    return np.asarray(np.median(samples.reshape(_SQUARES[1], 16, -1, 16), axis=(1, 3)), float)


def _usual(views: Sequence[_View]) -> _View:
    """A camera's view on a clear day, which at least a quarter of its days must be."""
    detail = np.percentile([view.detail for view in views], 75, axis=0)
    return replace(views[0], level=np.median([view.level for view in views], axis=0), detail=detail)


def _hindrance(view: _View, usual: _View | None) -> str | None:
    """Why a frame cannot be counted, judged against what its camera usually sees."""
    if usual is None or view.brightest < _NIGHT_LEVEL:
        return "it is too dark to show anything"
    # Dusk takes detail too, but only in proportion to the light.
    lost = (view.detail < 0.3 * usual.detail - 0.05) & (view.detail < 0.01 * view.level)
    weights = usual.detail.clip(1e-6, np.median(usual.detail) + 0.5)
    # Plain ground has no detail to lose, but fog over it is of another shade.
    blank = view.sharpest < 3 and np.abs(view.level - usual.level).mean() > 25
    if blank or np.average(lost, weights=weights) > _LOST_SHARE:
        return "fog, or something on the lens, hides the view"
    return None


def _follow(views: Sequence[_View]) -> list[tuple[Floats, bool]]:
    """Each frame's homography from the first, and False where it has moved but is not matched.

    The ground changes through a season, so a frame that no longer matches the first is matched
    to recent ones that are aligned.
    """
    moves: list[tuple[Floats, bool]] = [(np.eye(3), True)]
    recent = deque([(views[0], moves[0][0])], maxlen=_RECENT)
    for view in views[1:]:
        anchors = [
            (views[0], moves[0][0]),
            *(at for at in reversed(recent) if at[0] is not views[0]),
        ]
        for anchor, to_anchor in anchors:
            if (
                anchor.features
                and view.features
                and (found := match(anchor.features, view.features))
            ):
                # Noise would add up from frame to frame, so what has hardly moved has not.
                moves.append(
                    (to_anchor if found.shift < _STILL else found.homography @ to_anchor, True)
                )
                break
        else:
            before = [anchor.layout for anchor, _ in recent]
            moves.append((moves[-1][0], not _has_moved(before, view.layout)))
        if moves[-1][1]:
            recent.append((view, moves[-1][0]))
    return moves


def _layout(grey: Floats) -> Floats:
    """The view's large shapes, which outlast changes of light and of leaves."""
    import cv2

    size = [max(round(side * _LAYOUT_PX / max(grey.shape)), 8) for side in grey.shape[::-1]]
    light = np.log(cv2.resize(grey, size, interpolation=cv2.INTER_AREA) + 8)
    shapes = cv2.GaussianBlur(light, (0, 0), 0.7) - cv2.GaussianBlur(light, (0, 0), 6)
    return np.asarray(shapes, np.float16)


def _has_moved(before: list[Floats], now: Floats) -> bool:
    """Whether a view's shapes lie elsewhere than they did, or are other shapes altogether."""
    import cv2

    if now.std(dtype=float) < 0.005:
        return False  # Plain ground shows nothing either way.
    y, x = (side // 6 for side in now.shape)
    inner = [each[y:-y, x:-x].astype(np.float32) for each in before]
    fits = np.array(
        [cv2.matchTemplate(now.astype(np.float32), at, cv2.TM_CCOEFF_NORMED) for at in inner]
    )
    in_place = fits[:, y - 1 : y + 2, x - 1 : x + 2].max()
    return bool(in_place < _NO_LIKENESS or fits.max() > max(2 * in_place, _CLEAR_LIKENESS))
