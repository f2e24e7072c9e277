"""Seeded rows: small events, and every type with its awkward values."""

import math
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from decimal import Decimal
from random import Random
from typing import Any

import pyarrow as pa

EVENTS = pa.schema({"id": pa.string(), "ts": pa.int64(), "zone": pa.string(), "v": pa.string()})
BY_ID = {"key": ["id"], "order_by": ["ts"]}
BY_ZONE = BY_ID | {"partition_by": ["zone"]}
ZONES = ("north", "south", "east")

# U+FF5E sorts before U+1F600 as UTF-8, and after it in Java.
PREFIXES = ("k", "\u00e9", "\uff5e", "\U0001f600", "\u6771\u4eac")


def key(n: int) -> str:
    return f"{PREFIXES[n % len(PREFIXES)]}{n}"


def events(ids: Iterable[int], ts: int, shift: int = 0) -> pa.Table:
    """A row stays in its zone for as long as shift is the same."""
    rows = [
        {"id": key(n), "ts": ts, "zone": ZONES[(n + shift) % len(ZONES)], "v": f"{n} at {ts}"}
        for n in ids
    ]
    return pa.Table.from_pylist(rows, EVENTS)


def keys(ids: Iterable[int]) -> pa.Table:
    return pa.table({"id": [key(n) for n in ids]})


POINT = pa.struct({"x": pa.int32(), "label": pa.string()})
FLAT = {
    "flag": pa.bool_(),
    "i32": pa.int32(),
    "i64": pa.int64(),
    "f32": pa.float32(),
    "f64": pa.float64(),
    "cents": pa.decimal128(7, 2),
    "mid": pa.decimal128(18, 4),
    "huge": pa.decimal128(38, 10),
    "day": pa.date32(),
    "at": pa.timestamp("us", "UTC"),
    "text": pa.string(),
    "blob": pa.binary(),
}
NESTED = {
    "point": POINT,
    "numbers": pa.list_(pa.int64()),
    "grid": pa.list_(pa.list_(pa.string())),
    "points": pa.list_(POINT),
    "singles": pa.list_(pa.struct({"n": pa.int32()})),
    "labels": pa.map_(pa.string(), pa.string()),
    "deep": pa.map_(pa.string(), pa.list_(pa.struct({"inner": pa.struct(FLAT)}))),
}
ALL_TYPES = pa.schema({"id": pa.string(), "ts": pa.int64(), "void": pa.int32()} | FLAT | NESTED)

TEXTS = ("", " ", "a", "\x00", "\u00e9" * 3000, "\U0010ffff" * 100, "z" * 5000, "\uff5e")
FLOATS = (math.nan, math.inf, -math.inf, 0.0, -0.0, 1e-40, 3e38)


def integer(rng: Random, limit: int) -> int:
    """In [-limit, limit), and often at an end, so that differences overflow."""
    return rng.choice((-limit, limit - 1, 0, -1, *(rng.randrange(-limit, limit),) * 4))


def flat_value(rng: Random, kind: pa.DataType) -> Any:
    awkward = rng.random() < 0.1
    if pa.types.is_boolean(kind):
        return rng.random() < 0.5
    if pa.types.is_integer(kind):
        return integer(rng, 2 ** (kind.bit_width - 1))
    if pa.types.is_floating(kind):
        return rng.choice(FLOATS) if awkward else rng.uniform(-1000, 1000)
    if pa.types.is_decimal(kind):
        return Decimal(f"{integer(rng, 10**kind.precision - 1)}E-{kind.scale}")
    if pa.types.is_date(kind):
        return date(1970, 1, 1) + timedelta(days=integer(rng, 25_000))
    if pa.types.is_timestamp(kind):
        return datetime(1970, 1, 1) + timedelta(microseconds=integer(rng, 2 * 10**15))
    if pa.types.is_binary(kind):
        return rng.choice((b"", b"\xff" * 300)) if awkward else rng.randbytes(rng.randrange(12))
    return rng.choice(TEXTS) if awkward else f"word{rng.randrange(10**6)}"


def value(rng: Random, kind: pa.DataType, nulls: float) -> Any:
    if rng.random() < nulls:
        return None
    if pa.types.is_struct(kind):
        return {field.name: value(rng, field.type, nulls) for field in kind}
    if pa.types.is_map(kind):
        return [(key(n), value(rng, kind.item_type, nulls)) for n in range(rng.randrange(3))]
    if pa.types.is_list(kind):
        return [value(rng, kind.value_type, nulls) for _ in range(rng.randrange(4))]
    return flat_value(rng, kind)


def typed(ids: Iterable[int], ts: int, distinct: int = 10**9, nulls: float = 0.2) -> pa.Table:
    """Rows of ALL_TYPES. Few distinct rows give dictionaries; ids 200 to 499 are all null."""
    rows = []
    for n in ids:
        rng = Random(f"{n % distinct} {ts}")
        share = 1 if 200 <= n < 500 else nulls
        row = {name: value(rng, kind, share) for name, kind in (FLAT | NESTED).items()}
        rows.append(row | {"id": key(n), "ts": ts})
    return pa.Table.from_pylist(rows, ALL_TYPES)
