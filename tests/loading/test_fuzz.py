"""Damaged files end in a result or in one of bqmv's two errors."""

import io
import random
from collections import Counter

import polars as pl
import pytest

from bqmv.errors import BigQueryError, UnsupportedError
from bqmv.plan.types import (
    BOOL,
    BYTES,
    DATE,
    FLOAT64,
    INT64,
    JSON,
    NUMERIC,
    STRING,
    TIME,
    TIMESTAMP,
    array_of,
    struct_of,
)
from tests.loading.helpers import fields, rows

SAMPLES = {
    "CSV": (
        b'i,s,f,t,d,n\n1,"a,""b",1.5,2024-01-02 03:04:05.6+09:00,2024-01-02,1.25\n2,x,1e3,2024/1/2 3:04,,.5\n',
        fields(i=INT64, s=STRING, f=FLOAT64, t=TIMESTAMP, d=DATE, n=NUMERIC),
        {
            "skip_leading_rows": [1, 1, 2],
            "allow_jagged_rows": [True],
            "allow_quoted_newlines": [True, False],
            "null_markers": [["x"], ["", "1"]],
            "quote": ["", "'", "-"],
            "field_delimiter": [",", ",", ";", "\xfe", "\\"],
            "source_column_match": ["NAME"],
            "preserve_ascii_control_characters": [True],
            "encoding": ["ISO-8859-1", "UTF-16LE"],
        },
    ),
    "JSON": (
        b'{"i": 1, "r": [{"b": true, "t": ["03:04:05"]}], "y": "YWI=", "f": 1.5}\n'
        b'{"i": 2, "j": {"a": [1e3, "\\u00e9"]}}\n',
        fields(i=INT64, r=array_of(struct_of([("b", BOOL), ("t", array_of(TIME))])), y=BYTES, f=FLOAT64, j=JSON),
        {"column_name_character_map": ["V1", "V2"]},
    ),
}
COMMON = {"max_bad_records": [1, 100], "ignore_unknown_values": [True], "time_zone": ["Asia/Tokyo"]}
PIECES = [
    *(bytes([byte]) for byte in b'\n\r\0\x01\xff",;|\t {}[]:\\-+.0e9/'),
    *(b"null", b"\\ud800", b"\xef\xbb\xbf", b"9" * 30, b"{}", b"[]", b'""', b"e999", b"NaN", "é".encode()),
]


def damaged(data, rng):
    for _ in range(rng.randint(0, 4)):
        start, other = rng.randint(0, len(data)), rng.randint(0, len(data))
        piece = rng.choice([rng.choice(PIECES), rng.choice(PIECES), b"", data[other : other + 12]])
        data = data[:start] + piece + data[start + rng.choice([0, 0, 1, 1, 3, 10, 200]) :]
    return data


def outcome(read, format_, seed):
    rng = random.Random(seed)
    data, given, choices = SAMPLES[format_]
    options = {name: rng.choice(values) for name, values in (choices | COMMON).items() if rng.random() < 0.25}
    try:
        rows(read(damaged(data, rng), rng.choice([given, None]), format=format_, **options))
    except (BigQueryError, UnsupportedError):
        return "refused"
    return "loaded"


@pytest.mark.parametrize("format_", SAMPLES)
@pytest.mark.parametrize("count", [40, pytest.param(10_000, marks=pytest.mark.slow)])
def test_damaged_files(read, format_, count):
    outcomes = Counter(outcome(read, format_, seed) for seed in range(count))
    assert outcomes["loaded"] > 5
    assert outcomes["refused"] > 5


@pytest.mark.parametrize("compression", ["uncompressed", "zstd"])
@pytest.mark.parametrize("count", [40, pytest.param(10_000, marks=pytest.mark.slow)])
def test_damaged_parquet(read, compression, count):
    numbers = [i if i % 7 else None for i in range(300)]
    frame = pl.DataFrame({"a": numbers, "s": [n and f"x{n % 9}" for n in numbers], "l": [[n, 2] for n in numbers]})
    frame.write_parquet(sound := io.BytesIO(), compression=compression)
    outcomes = Counter()
    for rng in map(random.Random, range(count)):
        data = bytearray(sound.getvalue())
        for _ in range(rng.randint(1, 3)):
            data[rng.randrange(len(data))] = rng.choice([rng.randrange(256), 1, 127, 255])
        try:
            rows(read(bytes(data), format="PARQUET"))
            outcomes["loaded"] += 1
        except (BigQueryError, UnsupportedError):
            outcomes["refused"] += 1
    assert outcomes["loaded"] > 0
    assert outcomes["refused"] > 5
