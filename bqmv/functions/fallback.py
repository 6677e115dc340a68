"""Row-by-row Python for only those rows that a vectorised expression cannot get right."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import polars as pl

from bqmv.functions.batch import Batch
from bqmv.plan.values import spread


def per_row_where(batch: Batch, hard: pl.Expr, function: Callable[..., Any], otherwise: pl.Expr) -> pl.Expr:
    """`batch.per_row(function)` where `hard` holds. `otherwise` may be wrong on those rows, but must not fail."""
    rows = batch.series(hard.fill_null(False))
    if not rows.any():
        return otherwise
    if rows.all():
        return batch.per_row(function)
    few = replace(batch, frame=batch.frame.filter(rows))
    return pl.when(rows).then(spread(few.series(few.per_row(function)), rows)).otherwise(otherwise)
