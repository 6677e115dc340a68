"""Refuses a step whose result would be far larger than its input, since Polars ends the process if memory runs out."""

import polars as pl

from bqmv import limits
from bqmv.errors import BigQueryError, unsupported
from bqmv.functions.batch import Batch


def exceeded(what: str, limit: int) -> BigQueryError:
    return BigQueryError(f"Resources exceeded: {what}; the limit is {limit:,}", "resourcesExceeded")


def _values_in(column: pl.Series) -> int:
    """A string is one value, because its copies share their text."""
    if isinstance(column.dtype, pl.List):
        return column.len() + _values_in(column.explode(empty_as_null=False, keep_nulls=False))
    if isinstance(column.dtype, pl.Struct):
        return sum(map(_values_in, column.struct.unnest()))
    return column.len()


def most_rows(*inputs: pl.DataFrame) -> int:
    """How many rows a step may make, if each of them repeats a row from each input."""
    sizes = [(sum(map(_values_in, frame)), frame.height) for frame in inputs if frame.height]
    allowed = limits.STEP_VALUES + limits.GROWTH * sum(values for values, _ in sizes)
    width = sum(values / rows for values, rows in sizes)
    return min(int(allowed / width), limits.INTERMEDIATE_ROWS) if width else limits.INTERMEDIATE_ROWS


def check_rows(rows: int, limit: int = limits.INTERMEDIATE_ROWS) -> None:
    if rows > limit:
        wide = "" if limit == limits.INTERMEDIATE_ROWS else ", each with its own copy of columns or arrays"
        raise exceeded(f"a step of the query makes {rows:,} rows{wide}", limit)


def check_repeats(values: pl.Series, rows: int) -> None:
    """For values that are about to be spread over so many rows. Only arrays can make that much."""
    if rows > values.len() and values.dtype.is_nested():
        check_rows(rows, most_rows(values.to_frame()))


def check_text(batch: Batch, added: pl.Expr) -> None:
    """`added` is about how many bytes a function makes for each row."""
    if (size := batch.series(added).cast(pl.Int64).sum()) > limits.GENERATED_TEXT:
        raise exceeded(f"{batch.name} makes {size:,} bytes in one step", limits.GENERATED_TEXT)


def check_generated(elements: int) -> None:
    if elements > limits.GENERATED_ELEMENTS:
        raise unsupported(f"Generating more than {limits.GENERATED_ELEMENTS:,} array elements at once")
