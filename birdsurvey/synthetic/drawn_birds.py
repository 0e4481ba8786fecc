"""Made-up species of bird. They carry the model to sites unlike any that it has labels for."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from birdsurvey.geometry import Floats
from birdsurvey.synthetic.sprites import Sketch, Sprite, oval

COLOURS = {
    "white": (238, 238, 235),
    "pale": (190, 194, 200),
    "grey": (120, 124, 132),
    "black": (24, 24, 28),
    "sooty": (58, 54, 54),
    "brown": (104, 78, 56),
    "buff": (178, 152, 116),
    "rust": (140, 70, 42),
    "green": (24, 72, 52),
    "pink": (238, 170, 170),
    "yellow": (226, 180, 70),
}
PLUMAGES = (
    # back, wing tips, head, front
    "white white white white",
    "white white white white",
    "white black white white",
    "white black yellow white",
    "pale black white white",
    "pale pale black white",
    "grey black white white",
    "grey sooty pale grey",
    "sooty black white white",
    "black black black black",
    "black black black white",
    "black black black white",
    "sooty sooty sooty sooty",
    "sooty sooty sooty pale",
    "brown sooty brown buff",
    "brown brown buff brown",
    "brown black black pale",
    "buff brown buff white",
    "pale sooty green rust",
    "pink black pink pink",
)
POSES = ("sitting", "side", "upright", "flying")


@dataclass(frozen=True)
class Build:
    """What the birds of one species share. Lengths are in half body lengths."""

    back: Floats
    tips: Floats
    head: Floats
    front: Floats
    bill: Floats
    girth: float
    neck: float
    skull: float
    beak: float
    tail: float
    huddled: float
    """The share of sitting birds whose head is drawn in."""
    span: float
    chord: float


def species(rng: Generator, birds: int = 5) -> tuple[list[Sprite], str]:
    """Some birds of one new species, and the pose that most of them are in."""
    plump = rng.random() < 0.25
    names = str(rng.choice(PLUMAGES)).split() if rng.random() < 0.85 else rng.choice([*COLOURS], 4)
    tint, light = rng.normal(0, 7, 3), rng.uniform(0.8, 1.15)
    back, tips, head, front = (np.array(COLOURS[name]) * light + tint for name in names)
    long_necked = not plump and rng.random() < 0.25
    build = Build(
        back,
        tips,
        head,
        front,
        bill=np.array(COLOURS[rng.choice(["yellow", "black", "rust", "sooty"])], float),
        girth=rng.uniform(0.58, 0.78) if plump else rng.uniform(0.38, 0.62),
        neck=rng.uniform(0.5, 1.1) if long_necked else rng.uniform(-0.15, 0.25),
        skull=rng.uniform(0.13, 0.19) if long_necked else rng.uniform(0.19, 0.3),
        beak=rng.uniform(0.08, 0.45),
        tail=rng.uniform(0, 0.3 if plump else 0.65),
        huddled=rng.choice([0.1, 0.4, 0.9]),
        span=rng.uniform(1.7, 2.7),
        chord=rng.uniform(0.5, 0.95),
    )
    pose = str(rng.choice(POSES, p=(0.52, 0.17, 0.13, 0.18)))
    relief, mottle = rng.uniform(0.05, 0.55), rng.uniform(0.02, 0.22) * (1.15 - back.mean() / 255)
    poses = [pose if rng.random() < 0.88 else str(rng.choice(POSES)) for _ in range(birds)]
    return [_bird(rng, build, each).lit(rng, relief, mottle) for each in poses], pose


def _bird(rng: Generator, build: Build, pose: str) -> Sketch:
    """One bird, facing right."""
    sketch = Sketch(24 if pose == "flying" else 29)
    girth = build.girth * rng.uniform(0.9, 1.1) * (0.7 if pose == "flying" else 1)
    fan = rng.uniform(0.02, 0.3 if pose == "flying" else 0.14)
    tail = -0.95 - build.tail * (0.3 if pose == "upright" else 1)
    if pose == "side":
        for hip in rng.uniform(-0.3, 0.2, 2):
            foot = (hip + rng.normal(0, 0.15), girth + 0.25 + max(build.neck, 0))
            sketch.line([(hip, 0), foot], 0.05, build.bill)
    sketch.shape([(-0.5, -girth * 0.6), (tail, -fan), (tail, fan), (-0.5, girth * 0.6)], build.tips)
    sketch.shape(oval(0, 0, 1, girth, rng.uniform(0.1, 0.4)), build.back)
    if pose == "flying":
        _wings(rng, sketch, build)
    elif pose == "upright":
        sketch.patch(oval(-0.05, girth * rng.uniform(-1.7, 1.7), 0.9, girth * 0.85), build.front)
        for side in (-1, 1):
            tip = (-0.35, side * (girth + rng.uniform(-0.05, 0.3)))
            sketch.line([(0.45, side * girth * 0.8), tip], 0.11, build.back)
    else:
        _folded_wings(rng, sketch, build, girth, pose == "side")
    _head(rng, sketch, build, pose)
    return sketch


def _folded_wings(
    rng: Generator, sketch: Sketch, build: Build, girth: float, side_on: bool
) -> None:
    if side_on:
        sketch.patch(oval(0.3, girth * rng.uniform(0.6, 1), 1, girth * 0.9), build.front)
    elif rng.random() < 0.6:
        sketch.patch(oval(rng.uniform(0.9, 1.3), rng.normal(0, 0.2), 0.45, girth), build.front)
    for side in (-1,) if side_on else (-1, 1):
        wing = oval(-0.25, side * girth * 0.38, 0.85, girth * 0.48, 0.5)
        sketch.shape(wing, build.back * rng.uniform(0.82, 1.08))
        tip = [(-0.6, side * girth * 0.6), (-1 - build.tail * 0.8, 0), (-0.7, side * girth * 0.1)]
        sketch.shape(tip, build.tips)
    if rng.random() < 0.3:
        sketch.line([(0.3, 0), (-0.7, rng.normal(0, 0.05))], 0.06, build.back * 0.6)


def _wings(rng: Generator, sketch: Sketch, build: Build) -> None:
    sweep, wrist, chord = rng.uniform(-1.3, 0.3), rng.uniform(0.4, 0.9), build.chord
    spans = np.array([-1, 1]) * build.span * rng.uniform(0.55, 1) * rng.uniform(0.8, 1, 2)
    if rng.random() < 0.4:  # Seen from the side, the far wing is short or on the same side.
        spans[1] *= rng.uniform(-0.9, 0.5)
    for span in spans:
        elbow, trailing = (wrist, span * 0.45), (wrist - chord, span * 0.45)
        tip = (sweep + rng.normal(0, 0.2), span)
        sketch.shape(
            [(0.55, 0), elbow, trailing, (0.45 - chord, 0)], build.back * rng.uniform(0.7, 1.1)
        )
        x, y = (elbow[0] + tip[0]) / 2 + 0.15, span * 0.725
        sketch.shape([elbow, (x, y), tip, (x - chord * 0.7, y), trailing], build.back * 0.9)
        sketch.patch(oval(*tip, 0.9, abs(span) * rng.uniform(0.15, 0.4)), build.tips)


def _head(rng: Generator, sketch: Sketch, build: Build, pose: str) -> None:
    turn = rng.normal(-1.0 if pose == "side" else 0, 0.1 if pose == "flying" else 0.4)
    tucked = pose == "sitting" and rng.random() < build.huddled
    length = -0.1 if tucked else 0.3 + build.neck * rng.uniform(0.6, 1)
    base = np.array([0.7, 0])
    skull = base + length * np.array([np.cos(turn), np.sin(turn)])
    bend = (base + skull) / 2 + rng.normal(0, 0.12 * abs(length), 2)
    sketch.line(
        [base, bend, skull], build.skull * 1.3, build.front if pose == "side" else build.head
    )
    gaze = rng.normal(0.2 if pose == "side" else turn, 1.2 if pose == "upright" else 0.4)
    ahead = np.array([np.cos(gaze), np.sin(gaze)])
    across = ahead[::-1] * (-1, 1) * build.skull * 0.45
    sketch.shape(
        [skull + across, skull + ahead * (build.skull + build.beak), skull - across], build.bill
    )
    sketch.shape(oval(skull[0], skull[1], build.skull * 1.15, build.skull), build.head)
