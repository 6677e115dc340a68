"""Arrays of evenly spaced dates and timestamps."""

import polars as pl

from bqmv import limits
from bqmv.functions.batch import Batch
from bqmv.functions.growth import check_generated
from bqmv.functions.registry import scalar
from bqmv.functions.temporal.civil import DAY, EARLIEST, LATEST, month_number, month_start
from bqmv.functions.temporal.intervals import MOST_MONTHS
from bqmv.functions.temporal.parts import MICROS_IN, MONTHS_IN, STEPS, taking
from bqmv.plan.types import DATE, TIMESTAMP, array_of
from bqmv.plan.values import regroup


@scalar(
    "GENERATE_DATE_ARRAY",
    "(DATE, DATE) -> ARRAY<DATE>",
    "(DATE, DATE, INT64, KEYWORD) -> ARRAY<DATE>",
    typed=taking("GENERATE_DATE_ARRAY", STEPS["DATE"], array_of(DATE)),
)
@scalar(
    "GENERATE_TIMESTAMP_ARRAY",
    "(TIMESTAMP, TIMESTAMP, INT64, KEYWORD) -> ARRAY<TIMESTAMP>",
    typed=taking("GENERATE_TIMESTAMP_ARRAY", STEPS["TIMESTAMP"], array_of(TIMESTAMP)),
)
def _generate(batch: Batch, start: pl.Expr, end: pl.Expr, count: pl.Expr | None = None, part: str = "DAY") -> pl.Expr:
    count = pl.lit(1, pl.Int64) if count is None else count
    batch.fail_if(count == 0, "Sequence step cannot be 0.")
    start, end = start.cast(pl.Int64), end.cast(pl.Int64)
    if part in MONTHS_IN:
        return _monthly(batch, start, end, count.clip(-MOST_MONTHS, MOST_MONTHS) * MONTHS_IN[part])
    # A longer step gives the same array, and could overflow.
    most = (LATEST - EARLIEST) // MICROS_IN[part] + 1
    step = count.clip(-most, most) * (MICROS_IN[part] // (DAY if batch.types[0] == DATE else 1))
    return _ranges(batch, start, end, step).cast(batch.result.dtype)


def _ranges(batch: Batch, first: pl.Expr, last: pl.Expr, step: pl.Expr) -> pl.Expr:
    lengths = ((last - first) // step + 1).clip(0)
    batch.fail_if(lengths > limits.GENERATED_ARRAY, batch.name + "({0}, {1}) produced too many elements")
    check_generated(int(batch.series(lengths).sum()))
    return pl.int_ranges(first, first + lengths * step, step)


def _monthly(batch: Batch, start: pl.Expr, end: pl.Expr, step: pl.Expr) -> pl.Expr:
    """Each date is one step from the one before, so a day of the month that a short month lowers stays lowered."""
    months = batch.series(_ranges(batch, month_number(start), month_number(end), step))
    spread = batch.frame.with_columns(row=pl.row_index(), month=months, step=step)
    spread = spread.explode("month", empty_as_null=False).with_columns(first=month_start(pl.col("month")))
    longest = pl.col("first").cast(pl.Date).dt.days_in_month().cum_min().over("row")
    day = pl.col("first") + pl.min_horizontal(longest, start.cast(pl.Date).dt.day()) - 1
    kept = spread.with_columns(day=day).filter((end - pl.col("day")) * pl.col("step") >= 0)
    rows, every_row = kept.get_column("row"), batch.series(pl.row_index())
    lengths = rows.search_sorted(every_row, side="right") - rows.search_sorted(every_row, side="left")
    return pl.lit(regroup(kept.get_column("day").cast(pl.Date), lengths.cast(pl.Int64)))
