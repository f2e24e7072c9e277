"""Spark reads Weir's logs, whatever their types, and the base files under them."""

from datetime import UTC, date, datetime
from decimal import Decimal
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from engines import hudi_rs_rows, latest_files, step
from model import Model, assert_same, rows_of
from samples import BY_ID, events, typed

WITH_LOGS = ("--key", "id", "--order-by", "ts", "--type", "merge-on-read")


def test_every_type(weir, spark, path):
    model = Model()
    weir.write(path, model.upsert(typed(range(100), 1)), *WITH_LOGS)
    assert weir.write(path, model.upsert(typed(range(20), 2)))["logs"] == 1
    assert_same("Spark", spark.rows(path), model.rows)
    weir.check(path, model.rows)


def test_the_zero_time_of_go(weir, spark, path):
    """Unlike a base file, a log has no place to say which calendar it uses."""

    def rows(ts):
        at, day = datetime(1, 1, 1, tzinfo=UTC), date(1, 1, 1)
        return pa.table({"id": ["a"], "ts": [ts], "at": [at], "day": [day]})

    weir.write(path, rows(1), *WITH_LOGS)
    assert weir.write(path, rows(2))["logs"] == 1
    assert_same("Spark", spark.rows(path), rows_of(rows(2)))


@pytest.mark.parametrize(
    "values",
    [
        ["a", "\uff5e", "\U0001f600"],  # UTF-16 sorts the last two the other way
        [Decimal("1.5"), Decimal("2.5"), Decimal("3.5")],
        [date(2020, 1, day) for day in (1, 2, 3)],
    ],
)
def test_ordering_values(weir, spark, path, values):
    for value in values:
        weir.write(path, pa.table({"id": ["a", "b"], "ts": [value] * 2}), *WITH_LOGS)
    assert weir.write(path, pa.table({"id": ["a"]}), command="delete")["logs"] == 1
    assert_same("Spark", spark.rows(path), weir.rows(path))


def test_a_base_file_with_a_key_index(weir, spark, path):
    """The index lies between the last row group and the footer, where no reader may look."""
    model = Model()
    scattered = Random(1).sample(range(20_000), 20_000)
    steps = [step(model.upsert(events(scattered, 1))), step(model.upsert(events(range(50), 2)))]
    weir.apply(path, steps, BY_ID | {"type": "merge-on-read"}, FileBytes=2 << 20, PageBytes=8 << 10)
    (base,) = latest_files(path)
    assert b"weir.key.index.1" in pq.read_metadata(base).metadata
    assert_same("Spark", spark.rows(path), model.rows)
    assert_same("hudi-rs", hudi_rs_rows(path), model.rows)
