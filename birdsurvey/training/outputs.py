"""The files that are written beside a trained model: its losses, their curves and its scores."""

import json
import math
from collections.abc import Sequence

from birdsurvey import storage
from birdsurvey.training.loop import Report
from birdsurvey.training.run import Trained

PANEL = 300, 170


def write_outputs(trained: Trained, out: str) -> None:
    stem, history = out.removesuffix(".safetensors"), trained.history
    lines = [",".join(["step", *history[0].losses])]
    lines += [",".join([str(r.step), *(f"{v:.5g}" for v in r.losses.values())]) for r in history]
    storage.write(out, trained.model.data)
    storage.write(f"{stem}.losses.csv", "\n".join([*lines, ""]).encode())
    storage.write(f"{stem}.losses.svg", _curves(history).encode())
    storage.write(f"{stem}.scores.json", json.dumps(trained.scores, indent=2).encode())


def _curves(history: Sequence[Report]) -> str:
    """One panel for each loss, on a log scale."""
    (width, height), steps, panels = PANEL, history[-1].step, []
    for index, name in enumerate(history[0].losses):
        values = [math.log(max(report.losses[name], 1e-6)) for report in history]
        top, span = max(values), max(values) - min(values) or 1
        points = " ".join(
            f"{10 + (width - 30) * report.step / steps:.1f},"
            f"{30 + (height - 45) * (top - value) / span:.1f}"
            for report, value in zip(history, values, strict=True)
        )
        first, last = history[0].losses[name], history[-1].losses[name]
        panels.append(
            f'<g transform="translate({index % 3 * width} {index // 3 * height})">'
            f'<text x="10" y="18">{name}: {first:.3g} to {last:.3g} in {steps:,} steps</text>'
            f'<polyline points="{points}" fill="none" stroke="#1f6f8b"/></g>'
        )
    size = f'width="{3 * width}" height="{math.ceil(len(panels) / 3) * height}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
        f'<rect {size} fill="white"/>{"".join(panels)}</svg>'
    )
