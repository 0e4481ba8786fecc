"""`visits.parquet` and `trends.parquet`."""

from collections.abc import Sequence

import pyarrow as pa

from birdsurvey.trends.rates import Rate
from birdsurvey.trends.visits import Visit
from birdsurvey.trends.wording import FLAGS

_WHOSE = [("area", pa.string()), ("label", pa.string())]
VISITS = pa.schema(
    [
        *_WHOSE,
        ("date", pa.date32()),
        *((name, pa.float64()) for name in ("count", "estimate", "low", "high", "coverage")),
        ("season", pa.int64()),
        *((name, pa.bool_()) for name in ("year_only", "used", "checked", "expanded")),
        ("method", pa.string()),
        ("gsd_m", pa.float64()),
        ("source", pa.string()),
    ]
)
TRENDS = pa.schema(
    [
        *_WHOSE,
        ("visits", pa.int64()),
        *((name, pa.float64()) for name in ("annual_change", "low", "high")),
        ("checked", pa.bool_()),
        ("verdict", pa.string()),
        *((name, pa.int64()) for name in ("first_season", "last_season")),
        ("unadjusted_change", pa.float64()),
        *((name, pa.string()) for name in ("flags", "sentence")),
    ]
)


def visit_table(visits: Sequence[Visit]) -> pa.Table:
    columns = {
        "date": [visit.when.day for visit in visits],
        "year_only": [visit.when.year_only for visit in visits],
        "source": [visit.site.source for visit in visits],
    }
    for name in set(VISITS.names) - set(columns):
        columns[name] = [getattr(visit, name) for visit in visits]
    return pa.Table.from_pydict(columns, VISITS)


def trend_table(rates: Sequence[Rate], sentences: Sequence[str]) -> pa.Table:
    rows = [
        {
            **{name: getattr(rate, name) for name in ("area", "label", "low", "high", "verdict")},
            "visits": len(rate.seasons),
            "annual_change": rate.change,
            "checked": rate.checked,
            "first_season": rate.span[0] if rate.points else None,
            "last_season": rate.span[1] if rate.points else None,
            "unadjusted_change": rate.unadjusted,
            "flags": "; ".join(flag for flag in FLAGS if flag in rate.flags) or None,
            "sentence": sentence,
        }
        for rate, sentence in zip(rates, sentences, strict=True)
    ]
    return pa.Table.from_pylist(rows, TRENDS)
