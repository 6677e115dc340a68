"""A value's place among others: the greatest, the least, and its bucket."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from bqmv.errors import BigQueryError
from bqmv.functions.batch import Batch
from bqmv.functions.ordering import comparable
from bqmv.functions.registry import on_one_array, scalar
from bqmv.plan.expressions import Expr
from bqmv.plan.types import FLOAT64, INT64, Type
from bqmv.plan.values import to_series


def _orderable(args: Sequence[Expr]) -> Type:
    if not args[0].type.orderable:
        raise BigQueryError(f"No matching signature: values of type {args[0].type} have no order")
    return args[0].type


@scalar("GREATEST, LEAST", "(T, T...) -> T", typed=_orderable)
def _extreme(batch: Batch, best: pl.Expr, *others: pl.Expr) -> pl.Expr:
    for other in others:
        new, old = comparable(other, batch.result), comparable(best, batch.result)
        wins = new > old if batch.name == "GREATEST" else new < old
        if batch.result == FLOAT64:
            wins = other.is_nan() | (wins & best.is_not_nan())
        best = batch.keep(pl.when(wins).then(other).otherwise(best))
    return best


def _bucket_type(args: Sequence[Expr]) -> Type:
    _orderable(args)
    return INT64


@scalar("RANGE_BUCKET", "(T, py ARRAY<T>) -> INT64", typed=_bucket_type)
def _range_bucket(batch: Batch, point: pl.Expr, boundaries: Sequence[Any]) -> pl.Expr:
    return _bucket(batch, point, to_series(boundaries, batch.types[0]))


@on_one_array("RANGE_BUCKET")
def _bucket(batch: Batch, point: pl.Expr, boundaries: pl.Series) -> pl.Expr:
    type_ = batch.types[0]
    edges = pl.select(comparable(pl.lit(boundaries), type_)).to_series()
    if edges.has_nulls() or (type_ == FLOAT64 and edges.is_nan().any()):
        raise BigQueryError("Elements in input array to RANGE_BUCKET cannot be null or NaN")
    if not edges.is_sorted():
        raise BigQueryError("Elements in input array to RANGE_BUCKET must be in ascending order")
    bucket = pl.lit(edges.search_sorted(batch.series(comparable(point, type_)), side="right"))
    return pl.when(point.is_not_nan()).then(bucket) if type_ == FLOAT64 else bucket
