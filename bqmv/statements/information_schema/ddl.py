"""Options as SQL, and the CREATE statement that would make an object again."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any

from bqmv.functions.text.printing import sql_literal
from bqmv.plan.catalog import Field, TableSchema
from bqmv.plan.partitioning import Partitioning
from bqmv.plan.types import BOOL, FLOAT64, INT64, INTERVAL, STRING, TIMESTAMP, Type
from bqmv.plan.values import Interval
from bqmv.sql.quoting import identifier
from bqmv.statements.information_schema.system_view import location_of
from bqmv.storage.tables import Dataset

_TYPES = {bool: BOOL, int: INT64, float: FLOAT64, str: STRING, Interval: INTERVAL}


def options_as_sql(options: Mapping[str, Any]) -> Iterator[tuple[str, str, str]]:
    """The name, the type and the literal of each option."""
    for name, value in sorted(options.items()):
        if isinstance(value, datetime):
            precision = "microseconds" if value.microsecond % 1000 else "milliseconds"
            yield name, str(TIMESTAMP), f'TIMESTAMP "{value.replace(tzinfo=None).isoformat(timespec=precision)}Z"'
        elif type_ := _TYPES.get(type(value)):
            yield name, str(type_), sql_literal(value, type_)
        elif value:
            pairs = (f"STRUCT({sql_literal(key, STRING)}, {sql_literal(text, STRING)})" for key, text in value)
            yield name, "ARRAY<STRUCT<STRING, STRING>>", f"[{', '.join(pairs)}]"


def dataset_options(dataset: Dataset) -> Mapping[str, Any]:
    return {**dataset.options, "location": location_of(dataset).lower()}


def dataset_ddl(dataset: Dataset) -> str:
    return _statement(f"CREATE SCHEMA `{dataset.project}.{dataset.name}`", _options(dataset_options(dataset)))


def table_ddl(table: TableSchema) -> str:
    if table.kind == "SNAPSHOT" and table.origin:
        base, moment = table.origin
        copy = f"CLONE `{base}`\nFOR SYSTEM_TIME AS OF {sql_literal(moment, TIMESTAMP)}"
        return _statement(f"CREATE SNAPSHOT TABLE `{table.name}`", copy, _options(table.options))
    listed = table.query is None or table.query.names
    key = [f"PRIMARY KEY ({_names(table.primary_key)}) NOT ENFORCED"] if table.primary_key else []
    return _statement(
        f"CREATE {table.kind} `{table.name}`",
        _block([*(_column(f, typed=table.query is None) for f in table.fields), *key]) if listed else "",
        f"PARTITION BY {_partitioning(table.partitioning)}" if table.partitioning else "",
        f"CLUSTER BY {_names(table.clustering)}" if table.clustering else "",
        _options(table.options),
        f"AS {table.query.sql}" if table.query else "",
    )


def type_sql(type_: Type, *, declared: bool = False) -> str:
    """`declared` adds what CREATE TABLE says of nested fields."""
    if type_.kind == "ARRAY":
        return f"ARRAY<{type_sql(type_.element, declared=declared)}>"
    if type_.kind != "STRUCT":
        return str(type_)
    parts = [
        _column(Field(f.name, f.type, f.required, options={"description": f.description} if f.description else {}))
        if declared
        else f"{_names([f.name])} {type_sql(f.type)}"
        for f in type_.fields
    ]
    return f"STRUCT<{', '.join(part.lstrip() for part in parts)}>"


def _column(field: Field, *, typed: bool = True) -> str:
    options = ", ".join(_assignments(field.options))
    parts = (
        _names([field.name]),
        type_sql(field.type, declared=True) if typed else "",
        field.default and f"DEFAULT {field.default}",
        "NOT NULL" if field.required else "",
        options and f"OPTIONS({options})",
    )
    return " ".join(filter(None, parts))


def _partitioning(partitioning: Partitioning) -> str:
    column, kind, unit = _names([partitioning.column]), partitioning.type.kind, partitioning.unit
    if unit == "RANGE":
        return f"RANGE_BUCKET({column}, GENERATE_ARRAY{partitioning.range})"
    if unit == "DAY":
        return column if kind == "DATE" else f"DATE({column})"
    return f"{kind}_TRUNC({column}, {unit})"


def _names(names: Iterable[str]) -> str:
    return ", ".join(name and identifier(name) for name in names)


def _assignments(options: Mapping[str, Any]) -> list[str]:
    return [f"{name}={value}" for name, _, value in options_as_sql(options)]


def _options(options: Mapping[str, Any]) -> str:
    assignments = _assignments(options)
    return f"OPTIONS{_block(assignments)}" if assignments else ""


def _block(lines: Iterable[str]) -> str:
    return "(\n  " + ",\n  ".join(lines) + "\n)"


def _statement(*clauses: str) -> str:
    return "\n".join(filter(None, clauses)) + ";"
