"""Test BigQuery materialized views offline: rows, refreshes, staleness and bytes billed."""

import gc
from typing import TYPE_CHECKING

import polars  # noqa: F401
import sqlglot  # noqa: F401

# The package's own modules make no garbage, and searching them for some would take a fifth of their import time.
_collecting = gc.isenabled()
gc.disable()
try:
    from bqmv.cost.billing import Prices
    from bqmv.emulator import Emulator
    from bqmv.errors import BigQueryError, UnsupportedError
    from bqmv.jobs import Job
    from bqmv.views.policy import RefreshPolicy
finally:
    if _collecting:
        gc.enable()

if TYPE_CHECKING:
    from bqmv.scenarios import ScenarioError, compare

__all__ = [
    "BigQueryError",
    "Emulator",
    "Job",
    "Prices",
    "RefreshPolicy",
    "ScenarioError",
    "UnsupportedError",
    "compare",
]


def __getattr__(name: str) -> object:
    """Scenarios need libraries that most programs never do, so they load on first use."""
    if name not in ("compare", "ScenarioError"):
        raise AttributeError(f"module 'bqmv' has no attribute {name!r}")
    from bqmv import scenarios

    return getattr(scenarios, name)
