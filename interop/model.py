"""What a table should hold: a map from key to row."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import pyarrow as pa

Row = dict[str, Any]


def rows_of(table: pa.Table) -> list[Row]:
    """The rows of a table, without Hudi's meta columns."""
    names = [name for name in table.column_names if not name.startswith("_hoodie_")]
    rows: list[Row] = table.select(names).to_pylist(maps_as_pydicts="strict")
    return rows


def spell(value: Any) -> str:
    """Text that is equal for equal values. NaN equals itself, and -0.0 is not 0.0."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{k}: {spell(v)}" for k, v in sorted(value.items())) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(spell, value)) + "]"
    return value.isoformat() if isinstance(value, datetime) else repr(value)


def assert_same(reader: str, got: Iterable[Row], want: Iterable[Row]) -> None:
    have, need = Counter(map(spell, got)), Counter(map(spell, want))
    extra, missing = sorted((have - need).elements()), sorted((need - have).elements())
    if extra or missing:
        lines = [f"{reader}: {len(extra)} rows too many, {len(missing)} missing"]
        lines += [f"+ {row[:2000]}" for row in extra[:3]]
        lines += [f"- {row[:2000]}" for row in missing[:3]]
        raise AssertionError("\n".join(lines))


class Model:
    """Each method returns its input, so that one expression feeds model and engine."""

    def __init__(self, key: Sequence[str] = ("id",), order_by: str | None = "ts") -> None:
        self.key, self.order_by = key, order_by
        self.stored: dict[tuple[Any, ...], Row] = {}

    @property
    def rows(self) -> list[Row]:
        return list(self.stored.values())

    def key_of(self, row: Row) -> tuple[Any, ...]:
        return tuple(row[name] for name in self.key)

    def upsert(self, table: pa.Table) -> pa.Table:
        """Columns that the input lacks keep their values."""
        for row in rows_of(table):
            old = self.stored.get(self.key_of(row), {})
            if not old or not self.order_by or row[self.order_by] >= old[self.order_by]:
                self.stored[self.key_of(row)] = old | row
        return table

    def delete(self, keys: pa.Table) -> pa.Table:
        for row in rows_of(keys):
            self.stored.pop(self.key_of(row), None)
        return keys

    def drop(self, column: str, value: Any) -> None:
        self.stored = {key: row for key, row in self.stored.items() if row[column] != value}
