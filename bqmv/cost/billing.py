"""Bytes processed, bytes billed and on-demand prices."""

from collections.abc import Iterable

from bqmv.cost.sizes import Portion, SizeModel, counted_once
from bqmv.frozen import frozen

MIB, GIB, TIB = 2**20, 2**30, 2**40
MINIMUM = 10 * MIB  # For each table that a statement refers to.


@frozen
class Prices:
    """On-demand prices in US dollars. The defaults are those of the US multi-region."""

    usd_per_tib: float = 6.25
    storage_usd_per_gib_month: float = 0.02

    def __post_init__(self) -> None:
        if not (self.usd_per_tib >= 0 and self.storage_usd_per_gib_month >= 0):
            raise ValueError("A price cannot be negative")

    @classmethod
    def of_region(cls, region: str) -> "Prices":
        if region.lower() not in _REGIONS:
            raise ValueError(f"No prices are listed for the region {region!r}, only for {', '.join(_REGIONS)}")
        return cls(*_REGIONS[region.lower()])


# Dollars per TiB billed, and per GiB-month of active logical storage.
_REGIONS = {"us": (6.25, 0.02), "eu": (6.25, 0.02), "us-central1": (6.25, 0.023), "asia-northeast1": (7.5, 0.023)}


@frozen
class Read:
    """The bytes that a job read from one source."""

    table: str
    source: str  # cache, delta or base.
    bytes: int
    upper_bound: bool = False  # BigQuery may read less, by skipping clustered blocks.

    @property
    def bounds(self) -> tuple[int, int]:
        return self.bytes, self.bytes


@frozen
class EstimatedRead(Read):
    """From a size model that knows the bytes only within a range."""

    low: int = 0
    high: int = 0

    @property
    def bounds(self) -> tuple[int, int]:
        return self.low, self.high


@frozen
class Bill:
    reads: tuple[Read, ...] = ()
    processed: int = 0
    billed: int = 0


def bill(portions: Iterable[Portion], model: SizeModel) -> Bill:
    reads: dict[tuple[str, str], Read] = {}
    for portion in counted_once(portions):
        key = portion.wildcard or str(portion.table), portion.source
        size = model.size(portion)
        (low, high), upper_bound = model.bounds(portion) or (size, size), portion.upper_bound and size > 0
        if before := reads.get(key):
            size, upper_bound = size + before.bytes, upper_bound or before.upper_bound
            low, high = low + before.bounds[0], high + before.bounds[1]
        reads[key] = Read(*key, size, upper_bound) if low == high else EstimatedRead(*key, size, upper_bound, low, high)
    processed = sum(read.bytes for read in reads.values())
    return Bill(tuple(reads.values()), processed, billed(processed, len({table for table, _ in reads})))


def billed(processed: int, tables: int) -> int:
    """Rounds up to a whole MiB and applies the minimum. Reading nothing is free."""
    return processed and max(-(-processed // MIB) * MIB, MINIMUM * tables)
