"""What a scan reads, and the size model that turns it into bytes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from bqmv.frozen import frozen
from bqmv.plan.catalog import TableName
from bqmv.plan.partitioning import PartitionKey
from bqmv.storage.blocks import Leaf, Partition


@frozen(eq=False)
class Portion:
    """Some leaves of some partitions."""

    table: TableName  # A view's name, for its cache.
    source: str  # cache, delta or base.
    partitions: Mapping[PartitionKey, Partition]
    leaves: frozenset[Leaf]
    upper_bound: bool = False
    wildcard: str | None = None  # The pattern, which is billed as one table.
    version: object = None  # Tells apart reads of one table at different times.


class SizeModel:
    """Gives the stored bytes. A scenario has a model that gives production bytes."""

    def size(self, portion: Portion) -> int:
        return sum([part.sizes.get(leaf, 0) for part in portion.partitions.values() for leaf in portion.leaves])

    def bounds(self, portion: Portion) -> tuple[int, int] | None:
        """The least and the most that the size may be, where it is an estimate."""
        return None


def counted_once(portions: Iterable[Portion]) -> Iterator[Portion]:
    """A statement pays once for a column of a partition, however often it reads it."""
    by_table: dict[object, list[Portion]] = defaultdict(list)
    for portion in portions:
        by_table[portion.table, portion.version].append(portion)
    for group in by_table.values():
        yield from group if len(group) == 1 else _disjoint(group)


def _disjoint(group: list[Portion]) -> Iterator[Portion]:
    """Deltas of one partition all end with its newest rows, so the longest read of it holds the others."""
    longest: dict[tuple[PartitionKey, Leaf], Portion] = {}
    for portion in sorted(group, key=lambda portion: (portion.source == "delta", portion.upper_bound)):
        for key, partition in portion.partitions.items():
            for leaf in portion.leaves:
                if partition.rows > longest.setdefault((key, leaf), portion).partitions[key].rows:
                    longest[key, leaf] = portion
    for portion in group:
        by_leaves: dict[frozenset[Leaf], dict[PartitionKey, Partition]] = defaultdict(dict)
        for key, partition in portion.partitions.items():
            by_leaves[frozenset(leaf for leaf in portion.leaves if longest[key, leaf] is portion)][key] = partition
        parts = [replace(portion, partitions=partitions, leaves=leaves) for leaves, partitions in by_leaves.items()]
        yield from parts or [portion]
