"""Scores as a table for people."""

from collections.abc import Mapping, Sequence
from typing import Any

COLUMNS = {
    "true": ("true", "{:,}"),
    "counted": ("counted", "{:,}"),
    "count_error": ("count error", "{:.3f}"),
    "mae": ("MAE", "{:.1f}"),
    "rmse": ("RMSE", "{:.1f}"),
    "precision": ("precision", "{:.3f}"),
    "recall": ("recall", "{:.3f}"),
    "f1": ("F1", "{:.3f}"),
    "audit_coverage": ("coverage", "{:.1%}"),
    "audit_bias": ("bias", "{:+.1%}"),
    "audit_half_width": ("half-width", "±{:.1%}"),
    "uniform_half_width": ("uniform", "±{:.1%}"),
}


def score_table(rows: Sequence[tuple[str, Mapping[str, Any]]]) -> str:
    """One line for each named row of measures."""
    keys = [key for key in COLUMNS if all(key in row for _, row in rows)]
    lines = [["", *(COLUMNS[key][0] for key in keys)]]
    for name, row in rows:
        lines.append(
            [name, *("-" if row[k] is None else COLUMNS[k][1].format(row[k]) for k in keys)]
        )
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in lines
    )
