"""Aggregates that keep their values, in an array or a string."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from bqmv.errors import BigQueryError
from bqmv.functions.aggregates.definitions import Reducer, Rows, aggregate, constant, struct_from
from bqmv.functions.aggregates.grouping import group_key
from bqmv.functions.ordering import sort_order
from bqmv.plan.expressions import AggregateCall, Expr
from bqmv.plan.sizes import leaf_sizes
from bqmv.plan.types import BYTES, Type, array_of
from bqmv.plan.values import flattened


def unless_empty(lists: pl.Series, value: pl.Expr) -> pl.Series:
    """Computes `value` from `pl.first()`, a group's list of inputs. A group with none gets NULL."""
    return lists.to_frame().select(pl.when(pl.first().list.len() > 0).then(value)).to_series()


def kept(call: AggregateCall, rows: Rows, ignore_nulls: bool) -> pl.Expr | None:
    """Which rows are left after IGNORE NULLS and DISTINCT, unless all are."""
    conditions = [rows[0].is_not_null()] if ignore_nulls and rows.has_nulls else []
    if call.distinct:
        conditions.append(group_key(rows[0], call.args[0].type).is_first_distinct())
    return pl.all_horizontal(conditions) if conditions else None


def _arranged(call: AggregateCall, items: pl.Expr, keys: Sequence[pl.Expr]) -> pl.Expr:
    """Applies ORDER BY and LIMIT. Ties keep their order, so merging gives what reading all the rows at once would."""
    if call.order:
        by, descending, nulls_last = sort_order(zip(keys, call.order, strict=True))
        items = items.sort_by(by, descending=descending, nulls_last=nulls_last, maintain_order=True)
    return items if call.limit is None else items.head(min(constant(call.limit), 2**31))


def _collected(call: AggregateCall, rows: Rows, items: pl.Expr, ignore_nulls: bool) -> pl.Expr:
    """One of `items` for each row that the call's clauses leave, in the order that they ask for."""
    keys = rows.after(len(call.args))
    if (condition := kept(call, rows, ignore_nulls)) is not None:
        items, keys = items.filter(condition), [key.filter(condition) for key in keys]
    return _arranged(call, items, keys)


def _array_type(args: Sequence[Expr]) -> Type:
    if args[0].type.kind == "ARRAY":
        raise BigQueryError(f"The argument to ARRAY_AGG must not be an array type but was {args[0].type}")
    return array_of(args[0].type)


@aggregate(
    "ARRAY_AGG", "(ANY) -> ?", clauses="DISTINCT, NULLS, ORDER BY, LIMIT, OVER", incremental=True, typed=_array_type
)
def _array_agg(call: AggregateCall) -> Reducer:
    """The state lists each value with its sort keys, which a merge needs."""
    keys = {f"key {i}": key.expr.type.dtype for i, key in enumerate(call.order)}

    def start(rows: Rows) -> pl.Expr:
        items = struct_from(dict(zip(["value", *keys], rows.after(0), strict=True)))
        return _collected(call, rows, items, bool(call.ignore_nulls)).implode()

    def merge(states: pl.Expr) -> pl.Expr:
        items = flattened(states)
        return _arranged(call, items, [items.struct.field(key) for key in keys]).implode()

    def finish(states: pl.Series) -> pl.Series:
        return unless_empty(states, pl.first().list.eval(pl.element().struct.field("value")))

    def stored_size(states: pl.Series) -> int:
        arrays = finish(states)
        return 2 * arrays.count() + sum(leaf_sizes(arrays, call.type).values())

    state = pl.List(pl.Struct({"value": call.type.element.dtype, **keys}))
    return Reducer(state, start, merge, finish, stored_size, collects=True, sees_repeats=True)


@aggregate("ARRAY_CONCAT_AGG", "(ARRAY<T>) -> ARRAY<T>", clauses="ORDER BY, LIMIT")
def _array_concat_agg(call: AggregateCall) -> Reducer:
    return Reducer(
        pl.List(call.type.dtype),
        start=lambda rows: _collected(call, rows, rows[0], ignore_nulls=True).implode(),
        finish=lambda states: unless_empty(states, pl.first().list.eval(flattened(pl.element()))),
    )


@aggregate(
    "STRING_AGG",
    "(STRING, py STRING?) -> STRING",
    "(BYTES, py BYTES?) -> BYTES",
    clauses="DISTINCT, ORDER BY, LIMIT, OVER",
)
def _string_agg(call: AggregateCall) -> Reducer:
    binary = call.type == BYTES

    def finish(states: pl.Series) -> pl.Series:
        delimiter: Any = constant(call.args[1]) if len(call.args) > 1 else b"," if binary else ","
        if delimiter is None:
            raise BigQueryError("Argument 2 to STRING_AGG must be non-NULL")
        if binary:  # Polars joins only text.
            digits = pl.first().list.eval(pl.element().bin.encode("hex"))
            return unless_empty(states, digits.list.join(delimiter.hex()).str.decode("hex"))
        return unless_empty(states, pl.first().list.join(delimiter))

    return Reducer(
        pl.List(call.type.dtype),
        start=lambda rows: _collected(call, rows, rows[0], ignore_nulls=True).implode(),
        merge=lambda states: flattened(states).implode(),
        finish=finish,
        collects=True,
        sees_repeats=True,
    )
