"""GROUP BY: computes aggregates, their states, or merges of states, in one Polars `group_by`."""

from collections.abc import Sequence
from functools import lru_cache

import polars as pl

from bqmv.engine.expressions import Evaluator
from bqmv.functions.aggregates.definitions import Reducer, Rows
from bqmv.functions.aggregates.grouping import group_key, needs_group_key
from bqmv.functions.aggregates.registry import reducer_of, with_constants
from bqmv.plan.expressions import AggregateCall, Column, Expr, Merge, State
from bqmv.plan.values import frame_of

# From about this many rows, Polars' streaming engine makes up for the time that it takes to start.
_STREAMING_ROWS = 100_000
_AS_WRITTEN = pl.QueryOptFlags.none()


def aggregate(
    frame: pl.DataFrame,
    keys: Sequence[tuple[Column, Expr]],
    aggregates: Sequence[tuple[Column, Expr]],
    evaluator: Evaluator,
) -> pl.DataFrame:
    """One row for each group, in order of first appearance: the keys, then the aggregates. No keys make one group."""
    inputs = dict.fromkeys(child for _, expr in aggregates for child in expr.children)
    names = {expr: f"input {i}" for i, expr in enumerate(inputs)}
    rows = evaluator.frame(frame, [*((c.key, expr) for c, expr in keys), *((name, e) for e, name in names.items())])
    groups = [_grouped_by(column) for column, _ in keys]
    steps = [pl.col(column.key).first() for column, _ in keys if needs_group_key(column.type)]
    reducers: dict[Column, Reducer] = {}
    for column, expr in aggregates:
        assert isinstance(expr, AggregateCall | State | Merge)
        call = with_constants(expr if isinstance(expr, AggregateCall) else expr.call, evaluator.value)
        reducer = reducers[column] = reducer_of(call)
        sources = [names[child] for child in expr.children]
        if isinstance(expr, Merge):
            steps.append(_merge(reducer, sources[0], column.key))
            continue
        if call.distinct and not reducer.sees_repeats:
            rows = rows.with_columns(_without_repeats(pl.col(sources[0]), call, groups).alias(column.key))
            sources[0] = column.key
        if reducer.prepare:
            rows = rows.with_columns(reducer.prepare(rows.get_column(sources[0])).alias(column.key))
            sources[0] = column.key
        steps.append(_start(reducer, reducer.rows(rows, sources), column.key))

    states = _reduce(rows, groups, steps, in_order=any(reducer.rounds for reducer in reducers.values()))
    if 0 < states.width == len(keys) + len(aggregates) and not any(isinstance(e, AggregateCall) for _, e in aggregates):
        return states
    columns = [states.get_column(column.key) for column, _ in keys]
    for column, expr in aggregates:
        state = states.get_column(column.key)
        columns.append(reducers[column].finish(state).alias(column.key) if isinstance(expr, AggregateCall) else state)
    return frame_of(columns) if columns else pl.DataFrame(height=1)


# On a small delta, building these expressions would take a third as long as computing them.
@lru_cache(maxsize=1024)
def _start(reducer: Reducer, rows: Rows, name: str) -> pl.Expr:
    return reducer.start(rows).alias(name)


@lru_cache(maxsize=1024)
def _merge(reducer: Reducer, states: str, name: str) -> pl.Expr:
    assert reducer.merge is not None
    return reducer.merge(pl.col(states)).alias(name)


@lru_cache(maxsize=1024)
def _grouped_by(key: Column) -> pl.Expr:
    if needs_group_key(key.type):
        return group_key(pl.col(key.key), key.type).alias(f"{key.key} key")
    return pl.col(key.key)


def _without_repeats(values: pl.Expr, call: AggregateCall, groups: Sequence[pl.Expr]) -> pl.Expr:
    """NULL in place of each value that has come up before in its group."""
    return pl.when(pl.struct(*groups, group_key(values, call.args[0].type)).is_first_distinct()).then(values)


def _reduce(rows: pl.DataFrame, groups: Sequence[pl.Expr], steps: Sequence[pl.Expr], in_order: bool) -> pl.DataFrame:
    """The streaming engine shares rows among its threads differently in each run, so it cannot work `in_order`."""
    query = rows.lazy().group_by(groups, maintain_order=True).agg(steps) if groups else rows.lazy().select(steps)
    if in_order or rows.height < _STREAMING_ROWS:
        return query.collect(engine="in-memory", optimizations=_AS_WRITTEN)
    return query.collect(engine="streaming")
